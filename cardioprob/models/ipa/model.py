"""The interaction formula of the inverse problem algorithm."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import ClassVar

import numpy as np

from cardioprob.bayes.priors import Prior
from cardioprob.data.cohort import Cohort
from cardioprob.design.formula import Formula, add_pairwise_products, parse_formula
from cardioprob.design.matrix import find_observed_range
from cardioprob.design.spec import DesignSpec
from cardioprob.errors import DataError
from cardioprob.estimation.estimator import DesignOptions
from cardioprob.estimation.problem import Problem
from cardioprob.models.ipa.results import IPAFit, IPAPosterior
from cardioprob.models.linear.model import LeastSquares
from cardioprob.models.linear.ridge import compute_shrinkage_basis


@dataclass(frozen=True)
class IPA(LeastSquares[IPAFit, IPAPosterior]):
    """The inverse problem algorithm: least squares on factors and all their pairwise products.

    Factors and outcome are mapped to [-1, 1]. `params` and `loss` are on that scale, as in the
    paper; predictions and `loglik` are in the outcome's units.

    Parameters
    ----------
    formula
        The factors alone, such as ``"syntax ~ age + map + ldl"``.
    ridge
        Adds ``ridge × Σ coefficient²`` to the loss, the constant apart; or ``"auto"``.
    ranges
        ``(lowest, highest)`` by factor and for the outcome. Those left out come from the data.

    Examples
    --------
    >>> import cardioprob as cp
    >>> fit = cp.IPA("max_heart_rate ~ age + sbp").fit(cp.datasets.angiography())
    >>> list(fit.params.index)
    ['Intercept', 'age', 'sbp', 'age:sbp', 'sigma']
    """

    ranges: Mapping[str, tuple[float, float]] | None = field(default=None, hash=False)
    fit_type: ClassVar = IPAFit
    posterior_type: ClassVar = IPAPosterior

    @property
    def title(self) -> str:
        return "Interaction formula (IPA), ridge" if self.ridge else "Interaction formula (IPA)"

    @property
    def parsed(self) -> Formula:
        return add_pairwise_products(parse_formula(self.formula))

    @property
    def design_options(self) -> DesignOptions:
        return super().design_options._replace(ranges=self.ranges or {})

    def check_options(self) -> None:
        super().check_options()
        names = [factor.text for factor in (self.parsed.outcome, *self.parsed.factors)]
        if self.ranges is None:
            return
        try:
            ranges = {name: (float(a), float(b)) for name, (a, b) in self.ranges.items()}
        except (AttributeError, TypeError, ValueError) as error:
            raise DataError(
                f"ranges must map each name to (lowest, highest); got {self.ranges!r}."
            ) from error
        for name, (lowest, highest) in ranges.items():
            if name not in names:
                raise DataError(f"There is a range for {name!r}, but the formula has {names}.")
            if not -np.inf < lowest < highest < np.inf:
                raise DataError(f"The range of {name!r} must increase: {lowest:g} to {highest:g}.")
        object.__setattr__(self, "ranges", ranges)

    def measure_outcome(self, outcome: np.ndarray, cohort: Cohort) -> tuple[float, float]:
        name = self.parsed.outcome.text
        lowest, highest = self.design_options.ranges.get(name) or find_observed_range(outcome, name)
        return (highest + lowest) / 2, (highest - lowest) / 2

    def get_params_scale(self, spec: DesignSpec) -> tuple[float, float]:
        return 0.0, 1.0

    def compute_ridge_basis(self, problem: Problem) -> np.ndarray:
        return compute_shrinkage_basis(problem, per_sd=False)

    def build_prior(self, problem: Problem) -> Prior:
        spec = problem.spec
        is_product = np.array(
            [len(components) > 1 for components in spec.design.encoding.components] + [False]
        )
        sd = np.where(is_product, 0.02, 0.5)
        sd[0], sd[-1] = 1.0, 1.5
        origin = np.zeros(spec.size)
        origin[spec.coefficient_count] = np.log(0.25)  # log sigma
        prior = self._build_slope_prior(problem, origin, sd)
        return (
            prior
            if self.ridge
            else replace(prior, shared=is_product.astype(float), is_non_gaussian=True)
        )
