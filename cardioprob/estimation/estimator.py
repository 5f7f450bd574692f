"""What the layers below the models need from one, in order to fit or refit it."""

from collections.abc import Mapping
from typing import NamedTuple, Protocol

import numpy as np

from cardioprob.data.cohort import Cohort
from cardioprob.design.formula import Formula
from cardioprob.design.matrix import Design
from cardioprob.design.outcome import CodedOutcome, OutcomeCoding
from cardioprob.design.spec import DesignSpec
from cardioprob.design.transform import ParameterTransform
from cardioprob.estimation.problem import Problem
from cardioprob.estimation.profile import Profile
from cardioprob.estimation.solution import Solution
from cardioprob.inference.objective import Objective


class DesignOptions(NamedTuple):
    """How a model's design is learned and checked.

    `ranges` are those stated for a rescaled formula. With `full_rank`, collinear columns are an
    error. With `exact_scaling`, the estimates depend on the standardisation, so all rows set it.
    """

    ranges: Mapping[str, tuple[float, float]] = {}
    full_rank: bool = True
    exact_scaling: bool = False


class Constructor(NamedTuple):
    """A model's class, whether cardioprob defines it, and its keywords other than `formula`."""

    class_name: str
    is_builtin: bool
    options: dict[str, object]


class Estimator(Protocol):
    """A model, as `cardioprob.models.model.Model` documents these members."""

    @property
    def title(self) -> str: ...

    @property
    def formula(self) -> str: ...

    @property
    def parsed(self) -> Formula: ...

    @property
    def design_options(self) -> DesignOptions: ...

    def describe_constructor(self) -> Constructor: ...

    def read_outcome(self, cohort: Cohort, coding: OutcomeCoding | None = None) -> CodedOutcome: ...

    def build_spec(
        self, design: Design, coding: OutcomeCoding, centre: np.ndarray, scale: np.ndarray
    ) -> DesignSpec: ...

    def build_objective(self, spec: DesignSpec) -> Objective: ...

    def prepare_problem(self, problem: Problem) -> Problem: ...

    def build_transform(self, spec: DesignSpec, variant: str = "") -> ParameterTransform: ...

    def solve(self, problem: Problem) -> Solution: ...

    def build_profiles(
        self, problem: Problem, solution: Solution, names: list[str]
    ) -> list[Profile]: ...
