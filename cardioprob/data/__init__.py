"""From formulas, tables and files to checked arrays."""
