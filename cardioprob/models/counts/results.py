"""The results of count regression. A fit and a posterior bind the functions that they share."""

from typing import ClassVar

import numpy as np
import pandas as pd

from cardioprob.design.transform import ParameterTransform
from cardioprob.errors import DataError
from cardioprob.estimation.small_samples import estimate_dispersion_dof
from cardioprob.likelihoods.counts import LARGEST_SHIFT, CountFamily
from cardioprob.models.counts.equation import build_count_equation
from cardioprob.models.counts.ratio_tests import widen_ratio_intervals
from cardioprob.models.counts.spec import CountSpec
from cardioprob.results.equation import Equation
from cardioprob.results.fit import Fit
from cardioprob.results.posterior import Posterior

_EFFECTS_CAPTION = "Average marginal effects on the expected count"


def _has_rate_ratios(family: CountFamily) -> bool:
    """Whether the expected count is proportional to exp(x β)."""
    return family.upper is None and not family.inflated and not family.has_scaled_eta


def _tabulate_rate_ratios(self: "CountFit | CountPosterior") -> pd.DataFrame:
    """exp(β) with 95% limits, for the models in which that is a ratio of expected counts.

    With an offset and no intercept, a level's value is its ratio to the offset: for
    ``0 + site + offset(log(expected))``, each site's standardised ratio.
    """
    part = self.spec.design.formula.parts[0]
    if not _has_rate_ratios(self.spec.family):
        raise DataError(
            "exp(coefficient) is no rate ratio in this model. Use effects() or contrast()."
        )
    if not (part.intercept or part.offsets):
        raise DataError(
            "With no intercept and no offset, exp(coefficient) can be an expected count and no "
            "rate ratio. Add an intercept, or an offset of the log expected count."
        )
    slopes = self.summary().iloc[self.spec.get_slope_columns()]
    with np.errstate(over="ignore"):
        return slopes[["estimate", "lower", "upper"]].apply(np.exp)


def _describe_coefficients(spec: CountSpec, transform: ParameterTransform) -> list[str]:
    """Notes on the coefficients that can be misread."""
    notes = []
    if not _has_rate_ratios(spec.family) and spec.get_slope_columns():
        note = "exp(coefficient) is not a ratio of expected counts here"
        if spec.family.mixture:
            note += ", and under the mixture even its sign can mislead"
        notes.append(f"{note}. Read the marginal effects.")
    if spec.family.inflated and any(name.startswith("zero.") for name in transform.names):
        notes.append(
            "The zero.* terms are log odds of an extra zero, so a positive one means more zeros "
            "and a lower expected count."
        )
    return notes


class CountFit(Fit):
    """A count regression."""

    spec: CountSpec
    _default_resample_count: ClassVar[int] = 200

    rate_ratios = _tabulate_rate_ratios

    @property
    def notes(self) -> list[str]:
        """What the reader must know: about the maximum, the data and the coefficients."""
        notes = super().notes + _describe_coefficients(self.spec, self.transform)
        if self.needs_bootstrap and not self.bootstrapped:
            notes.append(
                "Under the mixture the usual errors are too small for effects; effects() "
                "bootstraps them."
            )
        return notes

    @property
    def needs_bootstrap(self) -> bool:
        return self.spec.family.mixture

    @property
    def _model_dof(self) -> float:
        family = self.spec.family
        if not family.params or self.solution.robust:
            return self.solution.dof
        # The tests of ratios allow for the variance of phi already.
        return estimate_dispersion_dof(
            self.n, len(self.spec.parts[0]), allows_for_variance=not family.has_scaled_eta
        )

    def _compute_summary(self) -> pd.DataFrame:
        table = super()._compute_summary()
        if self.spec.family.has_scaled_eta and not self.solution.variant:
            ratios = table.iloc[: len(self.spec.parts[0])].dropna()
            dof = self.dof[ratios.index].to_numpy()
            table.update(widen_ratio_intervals(ratios, self.transform, self.solution, dof))
        return table

    def _build_printed_tables(self) -> dict[str, pd.DataFrame]:
        tables = super()._build_printed_tables()
        if not self.spec.design.formula.covariates:
            return tables
        if self.needs_bootstrap and not self.bootstrapped:
            return tables | {_EFFECTS_CAPTION: self._compute_point_effects()}
        return tables | {_EFFECTS_CAPTION: self.effects()}

    def _build_equation(self) -> Equation:
        design, family = self.spec.design, self.spec.family
        is_pi_zero = self.surrogate_params.get("zero.Intercept", 0) < -LARGEST_SHIFT
        has_extra_zeros = family.inflated and not is_pi_zero
        return build_count_equation(
            design, family, self.params, self._coefficients, has_extra_zeros=has_extra_zeros
        )


class CountPosterior(Posterior):
    """The posterior of a count regression."""

    spec: CountSpec

    rate_ratios = _tabulate_rate_ratios

    @property
    def notes(self) -> list[str]:
        """What the reader must know: about the sampler, the prior and the coefficients."""
        return super().notes + _describe_coefficients(self.spec, self.transform)

    def _build_printed_tables(self) -> dict[str, pd.DataFrame]:
        tables = super()._build_printed_tables()
        if not self.spec.design.formula.covariates:
            return tables
        return tables | {_EFFECTS_CAPTION: self.effects()}

    def _build_equation(self) -> Equation:
        design, family, params = self.spec.design, self.spec.family, self.params
        return build_count_equation(design, family, params, params, has_extra_zeros=family.inflated)
