"""The interaction formula, and the published SYNTAX formula."""
