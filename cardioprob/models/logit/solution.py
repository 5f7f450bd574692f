"""The statistics that a logistic regression adds to its maximum."""

from dataclasses import dataclass

from cardioprob.estimation.solution import Solution


@dataclass(frozen=True, eq=False, kw_only=True)
class LogitSolution(Solution):
    """`lr_statistic` tests all slopes; it is that of the penalised likelihood if `is_firth`."""

    lr_statistic: float
    is_firth: bool
