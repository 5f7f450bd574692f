"""Timings. Each suite prints ratios measured in one run."""
