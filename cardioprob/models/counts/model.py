"""`Count`, and the paper's two models as cases of it."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from cardioprob.bayes.priors import Prior
from cardioprob.data.limits import MAX_UPPER
from cardioprob.design.formula import Formula, add_zero_part, parse_formula
from cardioprob.design.matrix import Design
from cardioprob.design.outcome import OutcomeCoding
from cardioprob.design.spec import DesignSpec
from cardioprob.design.transform import ParameterTransform
from cardioprob.estimation.problem import Problem
from cardioprob.estimation.profile import Profile
from cardioprob.estimation.solution import Solution
from cardioprob.likelihoods import DoublePoisson, NegativeBinomial, Poisson
from cardioprob.likelihoods.counts import CountFamily
from cardioprob.models.counts import variants
from cardioprob.models.counts.kernels import get_kernel_type
from cardioprob.models.counts.limits import build_solution
from cardioprob.models.counts.nested import solve_nested_families
from cardioprob.models.counts.priors import build_count_prior
from cardioprob.models.counts.profile import CountProfile, RatioProfile
from cardioprob.models.counts.results import CountFit, CountPosterior
from cardioprob.models.counts.search import Search
from cardioprob.models.counts.spec import CountSpec, cast_spec, find_merged_columns
from cardioprob.models.counts.zero_part import check_zero_part
from cardioprob.models.model import Model
from cardioprob.options import check_choice, check_integer

_FAMILIES: dict[str, type[CountFamily]] = {
    "poisson": Poisson,
    "negbin": NegativeBinomial,
    "double_poisson": DoublePoisson,
}


@dataclass(frozen=True)
class Count(Model[CountFit, CountPosterior]):
    """Count regression: ``log mu = x β``, and ``logit pi = z γ`` for extra zeros.

    Parameters
    ----------
    formula
        Such as ``"y ~ age + offset(log(days))"``. A part after ``|`` adds zero inflation.
    family
        ``"poisson"``, ``"negbin"`` (variance mu + alpha mu²) or ``"double_poisson"`` (phi).
    upper
        The largest possible count, if there is one.
    truncate
        ``"count"`` truncates the count and then adds the zeros; ``"mixture"`` truncates the whole.

    Examples
    --------
    >>> import cardioprob as cp
    >>> model = cp.Count("vessels ~ age + sex + asymptomatic", upper=3)
    >>> round(-2 * model.fit(cp.datasets.angiography()).loglik, 2)
    1545.89
    """

    family: str = "poisson"
    upper: int | None = None
    truncate: str = "count"
    fit_type: ClassVar = CountFit
    posterior_type: ClassVar = CountPosterior

    @property
    def max_part_count(self) -> int:
        return 2

    @property
    def inflated(self) -> bool:
        """Whether it has extra zeros."""
        return len(self.parsed.parts) > 1

    @property
    def mixture(self) -> bool:
        """Whether the truncation differs from that of the count."""
        return self.inflated and self.upper is not None and self.truncate == "mixture"

    @property
    def has_dispersion(self) -> bool:
        """Whether the family has a dispersion parameter."""
        return bool(_FAMILIES[self.family]().params)

    @property
    def title(self) -> str:
        title = f"{get_kernel_type(_FAMILIES[self.family]).title} regression"
        if self.inflated:
            title = f"zero-inflated {title}"
        if self.upper is not None:
            title += f", {'mixture' if self.mixture else 'count'} truncated at {self.upper}"
        return title[0].upper() + title[1:]

    @property
    def has_single_start(self) -> bool:
        return not (self.has_dispersion or self.inflated)

    def check_options(self) -> None:
        check_choice("family", self.family, tuple(_FAMILIES))
        check_choice("truncate", self.truncate, ("count", "mixture"))
        if self.upper is not None:
            check_integer("upper", self.upper, 1, MAX_UPPER)
            object.__setattr__(self, "upper", int(self.upper))

    def build_family(self, coding: OutcomeCoding) -> CountFamily:
        return _FAMILIES[self.family](self.inflated, self.upper, self.mixture)

    def build_spec(
        self, design: Design, coding: OutcomeCoding, centre: np.ndarray, scale: np.ndarray
    ) -> CountSpec:
        return CountSpec(design, self.build_family(coding), coding, centre, scale)

    def prepare_problem(self, problem: Problem) -> Problem:
        spec = cast_spec(problem.spec)
        if not spec.has_merged_limit:
            return problem
        columns = find_merged_columns(spec, problem.gram)
        return replace(problem, spec=replace(spec, merged_columns=columns))

    def build_profiles(
        self, problem: Problem, solution: Solution, names: list[str]
    ) -> list[Profile]:
        transform, profiles = self.build_transform(problem.spec, solution.variant), list[Profile]()
        has_ratios = cast_spec(problem.spec).kernel.is_eta_scaled and not solution.variant
        for index in map(transform.names.index, names):
            is_ratio = has_ratios and index < len(problem.spec.parts[0])
            profile_type = RatioProfile if is_ratio else CountProfile
            profiles.append(profile_type(problem, transform, solution, index))
        return profiles

    def list_variants(self, spec: DesignSpec) -> tuple[str, ...]:
        return variants.list_variants(cast_spec(spec))

    def build_transform(self, spec: DesignSpec, variant: str = "") -> ParameterTransform:
        return variants.build_transform(cast_spec(spec), variant)

    def solve(self, problem: Problem) -> Solution:
        search = Search(problem)
        best, others = search.find_maxima(
            is_inflated=self.inflated, is_dispersion_free=self.has_dispersion
        )
        solution = build_solution(problem, best, others)
        return replace(solution, notes=solution.notes + check_zero_part(search, best))

    def build_prior(self, problem: Problem) -> Prior:
        return build_count_prior(problem)

    def contains_family(self, smaller: Model) -> bool:
        if not isinstance(smaller, Count):
            return super().contains_family(smaller)
        if smaller.inflated and not (self.inflated and smaller.mixture == self.mixture):
            return False
        is_same_or_poisson = smaller.family == self.family or not smaller.has_dispersion
        return is_same_or_poisson and smaller.upper == self.upper

    def count_boundary_params(self, spec: DesignSpec, smaller_spec: DesignSpec) -> int:
        added_parts = spec.parts[len(smaller_spec.parts) :]
        count = sum(map(len, added_parts))
        adds_dispersion = self.has_dispersion and not smaller_spec.family.params
        if adds_dispersion and cast_spec(spec).kernel.poisson_dispersion == 0:
            count += 1
        return count

    def shares_search(self, smaller: Model) -> bool:
        """The search passes through this model without its inflation or its dispersion."""
        if not (isinstance(smaller, Count) and self.contains_family(smaller)):
            return False
        parts, smaller_parts = self.parsed.parts, smaller.parsed.parts
        return parts == smaller_parts or (parts[:1] == smaller_parts and parts[-1].intercept)

    def solve_nested(
        self, problem: Problem, models: Mapping[str, Model]
    ) -> dict[str, Solution | None]:
        if list(models.values()) == [self]:
            return super().solve_nested(problem, models)
        families = {name: model.declared_family for name, model in models.items()}
        return solve_nested_families(problem, families)


@dataclass(frozen=True)
class ZIDP(Count):
    """Zero-inflated double Poisson regression. A formula with no zero part gets ``| 1``."""

    family: str = field(default="double_poisson", init=False, repr=False)
    upper: int | None = field(default=None, init=False, repr=False)
    truncate: str = field(default="count", init=False, repr=False)

    @property
    def parsed(self) -> Formula:
        return add_zero_part(parse_formula(self.formula))


@dataclass(frozen=True)
class TZIDP(ZIDP):
    """Truncated zero-inflated double Poisson regression, for the number of diseased vessels.

    Parameters
    ----------
    formula, upper, truncate
        As in `Count`. A formula with no zero part gets ``| 1``.

    Examples
    --------
    >>> import cardioprob as cp
    >>> model = cp.TZIDP("vessels ~ age + sex + asymptomatic | age + sex")
    >>> round(-2 * model.fit(cp.datasets.angiography()).loglik, 1)
    1509.4
    """

    upper: int = 3
    truncate: str = "count"

    def check_options(self) -> None:
        check_integer("upper", self.upper, 1, MAX_UPPER)
        super().check_options()
