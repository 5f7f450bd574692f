"""Linear regression, and the least-squares base that it shares with the interaction formula."""

from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
from scipy.special import fdtrc

from cardioprob.bayes.priors import Prior, build_normal_prior
from cardioprob.data.cohort import Cohort, Data
from cardioprob.design.evaluation import evaluate_numeric
from cardioprob.design.matrix import find_observed_range
from cardioprob.design.outcome import OutcomeCoding
from cardioprob.design.spec import DesignSpec
from cardioprob.design.transform import ParameterTransform
from cardioprob.errors import DataError
from cardioprob.estimation.estimator import DesignOptions
from cardioprob.estimation.problem import Problem
from cardioprob.estimation.solution import Solution
from cardioprob.likelihoods import Family, Gaussian
from cardioprob.models import backend
from cardioprob.models.linear import least_squares
from cardioprob.models.linear.least_squares import LeastSquaresSolution
from cardioprob.models.linear.results import LinearFit, LinearPosterior
from cardioprob.models.linear.ridge import compute_shrinkage_basis
from cardioprob.models.model import F, Model, P


@dataclass(frozen=True)
class LeastSquares(Model[F, P]):
    """A squared loss on a standardised outcome, with an optional ridge penalty."""

    ridge: float | str = 0

    @property
    def design_options(self) -> DesignOptions:
        return DesignOptions(full_rank=not self.ridge, exact_scaling=True)

    @property
    def is_maximum_likelihood(self) -> bool:
        return not self.ridge

    def check_options(self) -> None:
        ridge = self.ridge
        if (
            not (isinstance(ridge, int | float | np.number) and 0 <= float(ridge) < np.inf)
            and str(ridge) != "auto"
        ):
            raise DataError(f"ridge must be >= 0 or 'auto'; got {ridge!r}.")

    def loss(self, data: Data, *, weights: str | None = None) -> backend.ParamsFunction:
        """The sum of squared residuals, with no penalty, as a pure JAX function of `params`."""
        problem = self.build_problem(data, weights)
        return backend.build_squared_loss(
            problem, self.build_transform(problem.spec), self.get_params_scale(problem.spec)[1]
        )

    def read_outcome(
        self, cohort: Cohort, coding: OutcomeCoding | None = None
    ) -> tuple[OutcomeCoding, np.ndarray]:
        outcome = evaluate_numeric(self.parsed.outcome.node, cohort, {})
        coding = coding or OutcomeCoding((), *self.measure_outcome(outcome, cohort))
        return coding, (outcome - coding.centre) / coding.scale

    def measure_outcome(self, outcome: np.ndarray, cohort: Cohort) -> tuple[float, float]:
        """The centre and the scale that standardise the outcome."""
        if not self.parsed.parts[0].intercept:
            return 0.0, float(np.sqrt(np.average(outcome * outcome, weights=cohort.weights))) or 1.0
        find_observed_range(outcome, self.parsed.outcome.text)
        centre = float(np.average(outcome, weights=cohort.weights))
        return centre, float(np.sqrt(np.average((outcome - centre) ** 2, weights=cohort.weights)))

    def get_params_scale(self, spec: DesignSpec) -> tuple[float, float]:
        """The centre and scale that lead from the standardised outcome to that of `params`."""
        return spec.outcome.centre, spec.outcome.scale

    def compute_ridge_basis(self, problem: Problem) -> np.ndarray:
        """The standardised coefficients that each have a ridge penalty of 1, by column."""
        return compute_shrinkage_basis(problem, per_sd=True)

    def build_family(self, coding: OutcomeCoding) -> Family:
        return Gaussian()

    def build_transform(self, spec: DesignSpec, variant: str = "") -> ParameterTransform:
        return super().build_transform(spec).rescale_outcome(*self.get_params_scale(spec))

    def solve(self, problem: Problem) -> LeastSquaresSolution:
        return least_squares.solve(
            problem, self.ridge, self.compute_ridge_basis(problem) if self.ridge else None
        )

    def estimate_robust_errors(self, problem: Problem, solution: Solution) -> Solution:
        if solution.limits:
            return solution
        bread = solution.covariance_factor.copy()
        bread[:-1] *= np.sqrt(solution.dof / problem.patient_count)  # from RSS / (n - p) to RSS / n
        return super().estimate_robust_errors(problem, replace(solution, covariance_factor=bread))

    def compute_f_test_p(
        self, solution: Solution, statistic: float, df: int, patient_count: int
    ) -> float:
        f_statistic = np.expm1(statistic / patient_count) * solution.dof / df
        return float(fdtrc(df, solution.dof, f_statistic))

    def build_prior(self, problem: Problem) -> Prior:
        spec = problem.spec
        origin = np.zeros(spec.size)
        sd = np.append(np.full(len(spec.names), 5.0), 2.0)
        if (intercept := spec.get_intercept_column()) is not None:
            origin[intercept] = -problem.mean_offset
        origin[spec.coefficient_count] = np.log(0.5)  # log sigma
        return self._build_slope_prior(problem, origin, sd)

    def _build_slope_prior(self, problem: Problem, origin: np.ndarray, sd: np.ndarray) -> Prior:
        """Normals with these SDs. With `ridge`, the slopes' prior is the penalty instead."""
        basis, slopes = np.eye(problem.spec.size), problem.spec.get_slope_columns()
        if self.ridge:
            solution = self.solve(problem)
            basis[:-1, slopes] = self.compute_ridge_basis(problem)[:, slopes]
            sd[slopes] = solution.residual_sd / np.sqrt(solution.ridge)
        else:
            basis[:-1, :-1] = compute_shrinkage_basis(problem, per_sd=True)
        return build_normal_prior(basis, origin, sd)


@dataclass(frozen=True)
class Linear(LeastSquares[LinearFit, LinearPosterior]):
    """Linear regression: squared loss, and a normal likelihood with `sigma`.

    Errors use RSS / (n - p) and Student's t. `sigma` and `loglik` use RSS / n.

    Parameters
    ----------
    formula
        Such as ``"y ~ age + sex + cr(bmi, df=3)"``.
    ridge
        Adds ``ridge × Σ (slope × SD of its column)²`` to the loss. ``"auto"`` chooses it by
        restricted maximum likelihood.

    Examples
    --------
    >>> import cardioprob as cp
    >>> fit = cp.Linear("max_heart_rate ~ age + sex").fit(cp.datasets.angiography())
    >>> fit.params.round(2).to_dict()
    {'Intercept': 207.33, 'age': -1.06, 'sex[T.male]': -14.35, 'sigma': 24.64}
    """

    fit_type: ClassVar = LinearFit
    posterior_type: ClassVar = LinearPosterior

    @property
    def title(self) -> str:
        return "Ridge regression" if self.ridge else "Linear regression"
