"""What the logistic models of a binary outcome share."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logit

from cardioprob.data.cohort import Cohort
from cardioprob.data.columns import Level, plain
from cardioprob.design.outcome import (
    CodedOutcome,
    OutcomeCoding,
    OutcomeSource,
    read_outcome,
)
from cardioprob.errors import DataError
from cardioprob.estimation.problem import Problem
from cardioprob.estimation.starts import Start
from cardioprob.likelihoods import BINARY, Bernoulli, Family
from cardioprob.models.model import F, Model, P

_MIN_EVENTS_PER_PARAMETER = 10


@dataclass(frozen=True)
class BinaryModel(Model[F, P]):
    """A model of the log odds that the outcome is `event`."""

    event: Level | None = None

    def check_options(self) -> None:
        object.__setattr__(self, "event", None if self.event is None else plain(self.event))

    def read_outcome(self, cohort: Cohort, coding: OutcomeCoding | None = None) -> CodedOutcome:
        return read_outcome(BINARY, OutcomeSource(self.parsed.outcome, cohort, coding, self.event))

    def build_family(self, coding: OutcomeCoding) -> Family:
        return Bernoulli()

    def find_start(self, problem: Problem) -> Start:
        rate = problem.compute_mean(problem.outcome)
        if not 0 < rate < 1:
            raise DataError("The outcome has one class in these rows.")
        theta = np.zeros(problem.spec.size)
        if (intercept := problem.spec.get_intercept_column()) is not None:
            theta[intercept] = logit(rate) - problem.mean_offset
        return Start(theta, rate * (1 - rate))


def describe_few_events(problem: Problem, parameter_count: float) -> tuple[str, ...]:
    """A note if the rarer class is too rare for this many parameters besides the intercept."""
    rate = problem.compute_mean(problem.outcome)
    rarer_count = round(min(rate, 1 - rate) * problem.patient_count)
    if rarer_count >= _MIN_EVENTS_PER_PARAMETER * parameter_count:
        return ()
    rarer_class = "events" if rate <= 0.5 else "non-events"
    noun = "parameter" if parameter_count == 1 else "parameters"
    return (
        f"Few events per parameter: {rarer_count} {rarer_class} for {parameter_count:g} {noun} "
        "besides the intercept. Expect overfitting, and check it with cp.validate.",
    )
