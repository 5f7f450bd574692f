"""The largest inputs that the package accepts."""

MAX_COLUMNS = 1_000
MAX_LEVELS = 500
MAX_UPPER = 1_000
MAX_FORMULA = 10_000
MAX_CLASSES = 50
MAX_REPEATED = 50_000_000
"""Patients, counting weights, where rows must be written out: for knots, folds and permutations."""
