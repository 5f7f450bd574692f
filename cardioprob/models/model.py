"""The base of every model: its public methods, and the steps of a fit that a model overrides."""

__lazy_modules__ = [
    "cardioprob.bayes.joint_prior",
    "cardioprob.bayes.numpyro_model",
    "cardioprob.bayes.sampling",
    "numpyro.distributions",
]

from collections.abc import Callable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass, fields
from typing import ClassVar, Generic, TypeVar, cast

import numpy as np
import pandas as pd
from numpyro.distributions import Distribution

from cardioprob.bayes.joint_prior import build_joint_prior, draw_thetas
from cardioprob.bayes.numpyro_model import export_model
from cardioprob.bayes.priors import Prior, build_default_prior
from cardioprob.bayes.sampling import sample_posterior
from cardioprob.data.cleaning.markers import MissingOption
from cardioprob.data.cohort import Cohort, Data, read_cohort
from cardioprob.design.formula import Formula, parse_formula
from cardioprob.design.matrix import Design
from cardioprob.design.outcome import CodedOutcome, OutcomeCoding, OutcomeSource, read_outcome
from cardioprob.design.spec import DesignSpec
from cardioprob.design.transform import ParameterTransform
from cardioprob.errors import DataError, FormulaError
from cardioprob.estimation.assembly import build_problem
from cardioprob.estimation.estimator import Constructor, DesignOptions
from cardioprob.estimation.limits import NO_FINITE_MAXIMUM, resolve_general_limit
from cardioprob.estimation.problem import Problem
from cardioprob.estimation.profile import Profile
from cardioprob.estimation.sandwich import apply_sandwich
from cardioprob.estimation.solution import Solution
from cardioprob.estimation.starts import Start, maximise_from_start
from cardioprob.inference.devices import single_threaded_blas
from cardioprob.inference.objective import NegativeLogLikelihood, Objective
from cardioprob.likelihoods import Family
from cardioprob.models import backend
from cardioprob.options import check_choice, check_integer
from cardioprob.results.fit import Fit
from cardioprob.results.posterior import Posterior
from cardioprob.results.prediction import simulate_outcomes
from cardioprob.results.training import Training

# Jedi, which completes names in Jupyter, does not follow the syntax `class Model[F, P]`.
F = TypeVar("F", bound=Fit)
P = TypeVar("P", bound=Posterior)


@dataclass(frozen=True)
class Model(Generic[F, P]):  # noqa: UP046
    """An immutable description of a model. It holds no data, and fitting never changes it."""

    formula: str
    fit_type: ClassVar[type[Fit]] = Fit
    posterior_type: ClassVar[type[Posterior]] = Posterior
    profile_type: ClassVar[type[Profile]] = Profile
    has_ordered_outcome: ClassVar[bool] = False

    def __post_init__(self) -> None:
        if len(parse_formula(self.formula).parts) > self.max_part_count:
            count = self.max_part_count - 1
            allowed = {0: "no '|' part", 1: "one '|' at most"}.get(count, f"{count} '|' at most")
            raise FormulaError(f"{type(self).__name__} takes a formula with {allowed}.")
        if parse_formula(self.formula).outcome.node.calls("C") and not self.has_ordered_outcome:
            raise FormulaError(
                f"{type(self).__name__} takes no C(…) before '~'. It orders the classes of an "
                "Ordinal model; a binary model has event=."
            )
        self.check_options()

    def fit(
        self,
        data: Data,
        *,
        weights: str | None = None,
        robust: bool = False,
        cluster: str | None = None,
        missing: MissingOption | None = None,
    ) -> F:
        """Fit by maximum likelihood.

        Parameters
        ----------
        data
            A pandas or Polars frame, a dict of columns or the path of a file. Rows with a missing
            value in a column that the model uses are left out and counted.
        weights
            A column of frequency weights: a row of weight w counts as w patients.
        robust
            Use sandwich standard errors.
        cluster
            A column of groups within which patients may be correlated.
        missing
            Values that stand for a missing value, such as ``[999]``, as in `read_table`.

        Returns
        -------
        Fit

        Examples
        --------
        >>> import cardioprob as cp
        >>> fit = cp.Logit("death ~ age + ejection_fraction").fit(cp.datasets.heart_failure())
        >>> fit.status, fit.n
        ('converged', 299)
        """
        check_choice("robust", robust, (False, True))
        cohort = read_cohort(
            data, self.parsed.variables, weights=weights, cluster=cluster, missing=missing
        )
        with single_threaded_blas if len(cohort) > 1000 else nullcontext():
            problem = build_problem(self, cohort)
            solution = self.solve(problem)
        if robust or cluster is not None:
            solution = self.estimate_robust_errors(problem, solution)
        spec = solution.apply_limit(problem.spec)
        return cast(F, self.fit_type(self, spec, Training.from_problem(problem, weights), solution))

    def sample(
        self,
        data: Data,
        *,
        weights: str | None = None,
        priors: "Mapping[str, Distribution] | None" = None,
        draws: int = 1000,
        chains: int = 4,
        seed: int = 0,
        missing: MissingOption | None = None,
    ) -> P:
        """Sample the posterior with NumPyro's NUTS.

        Parameters
        ----------
        data, weights, missing
            As in `fit`.
        priors
            NumPyro distributions by parameter name, in the units that the summary shows. Other
            parameters keep their default priors, which scale with the data.
        draws, chains, seed
            Draws kept in each chain. The same seed gives the same draws.

        Returns
        -------
        Posterior
        """
        check_integer("draws", draws, 4)
        check_integer("chains", chains, 1)
        check_integer("seed", seed, 0)
        cohort = read_cohort(data, self.parsed.variables, weights=weights, missing=missing)
        problem = self.build_problem(cohort, tight=True)
        found = sample_posterior(self, problem, priors, draws=draws, chains=chains, seed=seed)
        return cast(
            P,
            self.posterior_type(self, problem.spec, Training.from_problem(problem, weights), found),
        )

    def prior_predictive(
        self,
        data: Data,
        *,
        priors: "Mapping[str, Distribution] | None" = None,
        draws: int = 500,
        seed: int = 0,
    ) -> pd.DataFrame:
        """Outcomes that the prior expects for these patients, with a column for each draw.

        Classes appear as 0, 1, … in their order.
        """
        check_integer("draws", draws, 1)
        check_integer("seed", seed, 0)
        problem = self.build_problem(data)
        thetas = draw_thetas(build_joint_prior(self, problem, priors), draws, seed)
        outcomes = simulate_outcomes(
            problem.spec, thetas, problem.cohort, np.random.default_rng(seed)
        )
        return pd.DataFrame(outcomes.T, problem.cohort.index)

    def log_likelihood(self, data: Data, *, weights: str | None = None) -> backend.ParamsFunction:
        """The log-likelihood as a pure JAX function of a dict with `params`' names and units.

        It works under `jit`, `grad` and `vmap`, in the precision of its inputs.

        Examples
        --------
        >>> import cardioprob as cp
        >>> model, data = cp.Logit("death ~ age"), cp.datasets.heart_failure()
        >>> fit = model.fit(data)
        >>> bool(abs(model.log_likelihood(data)(dict(fit.params)) - fit.loglik) < 1e-9)
        True
        """
        problem = self.build_problem(data, weights)
        variants = self.list_variants(problem.spec)
        transforms = [self.build_transform(problem.spec, variant) for variant in variants]
        return backend.build_log_likelihood(problem, transforms)

    def numpyro_model(
        self,
        data: Data,
        *,
        weights: str | None = None,
        priors: "Mapping[str, Distribution] | None" = None,
    ) -> Callable:
        """The posterior of `sample` as a NumPyro model with no required arguments.

        Each parameter is a site of its own name, and so is the outcome. Call it with
        ``observed=False`` to draw outcomes.
        """
        return export_model(self, self.build_problem(data, weights), priors)

    def build_problem(
        self, data: Data, weights: str | None = None, *, tight: bool = False
    ) -> Problem:
        """This model's problem on a cohort, standardised by all its rows."""
        cohort = read_cohort(data, self.parsed.variables, weights=weights)
        return build_problem(self, cohort, exact=True, tight=tight)

    def describe_constructor(self) -> Constructor:
        """What a saved file needs to construct this model again."""
        names = [field.name for field in fields(self) if field.init and field.name != "formula"]
        return Constructor(
            class_name=type(self).__name__,
            is_builtin=type(self).__module__.startswith("cardioprob."),
            options={name: getattr(self, name) for name in names},
        )

    # A model defines `title` and `build_family`, and overrides any of the rest.

    @property
    def title(self) -> str:
        """The model's name in a printed result."""
        raise NotImplementedError

    def build_family(self, coding: OutcomeCoding) -> Family:
        """The family, which may depend on the outcome's classes."""
        raise NotImplementedError

    @property
    def parsed(self) -> Formula:
        """The formula, with whatever the model adds to it."""
        return parse_formula(self.formula)

    @property
    def max_part_count(self) -> int:
        """The largest number of linear predictors that the formula may have."""
        return 1

    @property
    def design_options(self) -> DesignOptions:
        """How the design is learned and checked."""
        return DesignOptions()

    @property
    def is_maximum_likelihood(self) -> bool:
        """Whether the fit maximises the likelihood, with no penalty and no earlier step."""
        return True

    @property
    def has_single_start(self) -> bool:
        """Whether `solve` is one maximisation of the objective, which resamples can batch."""
        return self.is_maximum_likelihood

    @property
    def declared_family(self) -> Family:
        """The family before any outcome is read, and so without its classes."""
        return self.build_family(OutcomeCoding())

    @property
    def is_invariant_to_event(self) -> bool:
        """Whether a binary outcome's fitted probabilities do not depend on which is the event."""
        return self.declared_family.link == "logit"

    def check_options(self) -> None:
        """Refuse options and formulas that do not suit the model."""

    def read_outcome(self, cohort: Cohort, coding: OutcomeCoding | None = None) -> CodedOutcome:
        """Check and code the outcome: for training, or with the `coding` of training."""
        support = self.build_family(coding or OutcomeCoding()).support
        return read_outcome(support, OutcomeSource(self.parsed.outcome, cohort, coding))

    def build_spec(
        self, design: Design, coding: OutcomeCoding, centre: np.ndarray, scale: np.ndarray
    ) -> DesignSpec:
        """The spec, before `prepare_problem` adds to it."""
        return DesignSpec(design, self.build_family(coding), coding, centre, scale)

    def build_objective(self, spec: DesignSpec) -> Objective:
        """The loss that is minimised and sampled."""
        return NegativeLogLikelihood(spec.family)

    def prepare_problem(self, problem: Problem) -> Problem:
        """Estimate what precedes the likelihood. Every resample repeats this."""
        return problem

    def list_variants(self, spec: DesignSpec) -> tuple[str, ...]:
        """The sets of named parameters: the usual one, and any that a limit needs."""
        return ("",)

    def build_transform(self, spec: DesignSpec, variant: str = "") -> ParameterTransform:
        """The named parameters: each part's coefficients, then the family's `params`."""
        transform = ParameterTransform.create_empty(spec).add_coefficients(spec)
        for part, name in enumerate(spec.family.linear_params, 1):
            transform = transform.add_coefficients(spec, part, f"{name}.")
        return transform.add_scalars(spec)

    def find_start(self, problem: Problem) -> Start:
        """Where the search begins."""
        return Start(np.zeros(problem.spec.size), curvature=1.0)

    def solve(self, problem: Problem) -> Solution:
        """Find the maximum, or name the limit."""
        transform = self.build_transform(problem.spec)
        found = maximise_from_start(problem, self.find_start(problem), transform.basis)
        supremum = resolve_general_limit(problem, transform, found)
        return supremum.build_solution(len(transform.names), NO_FINITE_MAXIMUM)

    def estimate_robust_errors(self, problem: Problem, solution: Solution) -> Solution:
        """The solution with a sandwich covariance."""
        transform = self.build_transform(problem.spec, solution.variant)
        return apply_sandwich(problem, solution, transform)

    def build_profiles(
        self, problem: Problem, solution: Solution, names: list[str]
    ) -> list[Profile]:
        """The profile likelihood of each named parameter."""
        transform = self.build_transform(problem.spec, solution.variant)
        indices = map(transform.names.index, names)
        return [self.profile_type(problem, transform, solution, index) for index in indices]

    def build_prior(self, problem: Problem) -> Prior:
        """The default prior."""
        return build_default_prior(problem, self.find_start(problem).theta)

    # Nested models, for `compare` and `lr_test`.

    def contains_family(self, smaller: "Model") -> bool:
        """Whether the family of `smaller` is this model's, or a special case of it."""
        return self.declared_family == smaller.declared_family

    def count_boundary_params(self, spec: DesignSpec, smaller_spec: DesignSpec) -> int:
        """How many parameters a nested model fixes at the boundary of their range."""
        return 0

    def compute_f_test_p(
        self, solution: Solution, statistic: float, df: int, patient_count: int
    ) -> float | None:
        """The exact p-value of a likelihood-ratio statistic, or None if there is no F test."""
        return None

    def shares_search(self, smaller: "Model") -> bool:
        """Whether this model's search for a maximum also finds that of `smaller`."""
        return False

    def solve_nested(
        self, problem: Problem, models: Mapping[str, "Model"]
    ) -> dict[str, Solution | None]:
        """By name, the solution of this model and those that share its search, or None."""
        return dict.fromkeys(models, self.solve(problem))


def check_model(model: object) -> None:
    """Refuse what is not a model, such as a fit or a formula."""
    if not isinstance(model, Model):
        raise DataError(
            f"Expected a model such as cp.Logit('y ~ x'), not a {type(model).__name__}."
        )
