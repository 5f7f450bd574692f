"""A model's posterior draws."""

__lazy_modules__ = [
    "cardioprob.display.figures.estimates",
    "cardioprob.results.saving.model_formats",
    "cardioprob.results.saving.posterior",
    "cardioprob.results.saving.schema",
    "matplotlib.figure",
    "xarray",
]

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from xarray import DataTree

from cardioprob.bayes.sample import Sample
from cardioprob.display.figures.estimates import plot_predictive_check
from cardioprob.errors import DataError
from cardioprob.options import check_integer
from cardioprob.results import inference_data, posterior_diagnostics, predictive_checks
from cardioprob.results.estimate import Draws, Estimate
from cardioprob.results.loo import LeaveOneOut, estimate_loo
from cardioprob.results.posterior_estimate import PosteriorEstimate
from cardioprob.results.result import Result
from cardioprob.results.saving.model_formats import ModelFormat
from cardioprob.results.saving.posterior import encode_sample
from cardioprob.results.saving.schema import EstimateRecord


@dataclass(frozen=True, eq=False, repr=False)
class Posterior(Result):
    """Draws from the posterior. Estimates are means, and intervals are central."""

    sample: Sample

    @property
    def point(self) -> Draws:
        thetas = self.sample.thetas
        return Draws(thetas.reshape(-1, thetas.shape[-1]), len(thetas))

    @property
    def draws(self) -> pd.DataFrame:
        """The draws in the data's units, indexed by chain and draw."""
        levels = [range(size) for size in self.sample.thetas.shape[:2]]
        index = pd.MultiIndex.from_product(levels, names=["chain", "draw"])
        return pd.DataFrame(self.transform.constrain(self.point.thetas), index, self._param_index)

    @property
    def se(self) -> pd.Series:
        """Posterior standard deviations by name."""
        return self.draws.std().rename("se")

    @property
    def divergences(self) -> int:
        """How many of the kept transitions diverged."""
        return int(self.sample.statistics["diverging"].sum())

    @cached_property
    def idata(self) -> "DataTree":
        """The draws for ArviZ, with the groups that its diagnostics and predictive plots need.

        It is built on first use, since it holds arrays of draws × patients.
        """
        if self.training.cohort is None:
            return inference_data.export_draws(self.transform, self.sample, self.point)
        return inference_data.export_draws_and_predictions(
            self.spec, self.transform, self.sample, self.point, *self.read_observed(None)
        )

    def _encode_estimate(self, model_format: ModelFormat) -> EstimateRecord:
        return {"posterior": encode_sample(self.sample)}

    def loo(self) -> LeaveOneOut:
        """The expected log predictive density of a patient left out, summed over patients."""
        return estimate_loo(self.spec, self.transform, self.point, *self.read_observed(None))

    def replications(self, *, prior: bool = False, draws: int = 500, seed: int = 0) -> pd.DataFrame:
        """Outcomes simulated for the training patients, from the posterior or from the prior.

        There is a column for each draw. Classes appear as 0, 1, … in their order.
        """
        check_integer("draws", draws, 1)
        check_integer("seed", seed, 0)
        spec, cohort = self.spec, self.training.require_cohort("a predictive check").expanded()
        if not prior:
            return predictive_checks.replicate_from_posterior(spec, self.point, cohort, draws, seed)
        if self.sample.prior is None:
            raise DataError("prior=True needs the prior, which a saved posterior does not hold.")
        return predictive_checks.replicate_from_prior(spec, self.sample.prior, cohort, draws, seed)

    def predictive_check(
        self, *, prior: bool = False, draws: int = 500, seed: int = 0
    ) -> pd.DataFrame:
        """Statistics of the observed outcomes, against the 95% range of their `replications`.

        `tail` is the share of replications at or beyond the observed value, on its nearer side.
        """
        replicated = self.replications(prior=prior, draws=draws, seed=seed).to_numpy()
        return predictive_checks.tabulate_statistics(self.spec, self._list_outcomes(), replicated)

    def plot_predictive(self, *, prior: bool = False, draws: int = 200, seed: int = 0) -> Figure:
        """The distribution of the observed outcomes over that of their `replications`."""
        replicated = self.replications(prior=prior, draws=draws, seed=seed).to_numpy()
        return plot_predictive_check(
            self._list_outcomes(),
            replicated,
            self._outcome_name,
            discrete=self.spec.support.is_discrete,
            prior=prior,
        )

    def prior_sensitivity(self) -> pd.DataFrame:
        """How far the prior moves each estimate, in posterior standard deviations.

        `shift` is the derivative of the posterior mean with respect to a power on the prior: about
        what the prior has added to the estimate. That misses a prior which overwhelms the data. So
        where the user's priors narrow a posterior, it is the distance from the mean under the
        default priors if that is larger. `sd_ratio` is the posterior SD over that under the default
        priors. A parameter is `sensitive` if `shift` is beyond ±1 or `sd_ratio` is under 0.5.
        """
        return posterior_diagnostics.tabulate_prior_sensitivity(self.sample, self.draws)

    @property
    def sampler_notes(self) -> list[str]:
        """The notes on the reliability of the draws."""
        return posterior_diagnostics.describe_sampler_problems(self.sample, self.summary())

    @property
    def notes(self) -> list[str]:
        """What the reader must know: about the sampler, the prior and the data."""
        prior_notes = posterior_diagnostics.describe_prior_sensitivity(self.prior_sensitivity())
        return [*self.sampler_notes, *prior_notes, *super().notes]

    @property
    def _estimate(self) -> Estimate:
        return PosteriorEstimate(self.point)

    def _compute_summary(self) -> pd.DataFrame:
        params = self.transform.constrain(self.point.thetas)
        return PosteriorEstimate(self.point).tabulate_values(params, self._param_index)

    def _list_outcomes(self) -> np.ndarray:
        """Each training patient's outcome, with classes as numbers."""
        cohort, coded = self.read_observed(None)
        return self.spec.outcome.to_outcome_units(cohort.repeated(coded))

    def _describe_method(self) -> str:
        chain_count, draw_count = self.sample.thetas.shape[:2]
        return (
            f"NUTS: {chain_count} chains of {draw_count:,} draws, seed {self.sample.seed}, "
            f"{self.divergences} divergences"
        )

    def _list_equation_caveats(self) -> list[str]:
        return [
            "These are posterior means. predict() averages over the draws, so it can differ a "
            "little."
        ]
