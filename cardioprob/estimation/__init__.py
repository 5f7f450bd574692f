"""Maximum likelihood on a cohort: starts, limits, robust errors, profiles and the bootstrap."""
