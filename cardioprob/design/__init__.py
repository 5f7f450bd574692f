"""From a formula and a cohort to the arrays that a likelihood takes."""
