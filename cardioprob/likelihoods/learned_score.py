"""A fuzzy score whose weights and knots are parameters of the logistic likelihood."""

from collections.abc import Mapping
from dataclasses import dataclass

from jaxtyping import Array

from cardioprob.likelihoods.bernoulli import Bernoulli
from cardioprob.likelihoods.family import Params, PerRow, Predictors
from cardioprob.likelihoods.memberships import high
from cardioprob.likelihoods.support import (
    NON_NEGATIVE,
    POSITIVE,
    REAL,
    AnyArray,
    Interval,
    get_namespace,
)

ROUNDING = 0.05
"""Scale of a learned membership's rounded corners, as a fraction of its stated ramp."""


@dataclass(frozen=True)
class LearnedScore(Bernoulli):
    """Log odds of an intercept plus a weighted sum of memberships with free knots.

    The offsets hold the predictors, scaled so that each stated ramp rises from -½ to ½.
    """

    term_count: int = 1

    @property
    def params(self) -> Mapping[str, Interval]:
        ranges = {"weights": NON_NEGATIVE, "centres": REAL, "widths": POSITIVE}
        return {name: interval.repeat(self.term_count) for name, interval in ranges.items()}

    def memberships(self, eta: PerRow, params: Params) -> Array:
        """Each term's membership, by term and row."""
        centres, half_widths = params["centres"][:, None], params["widths"][:, None] / 2
        return high(
            params["inputs"], centres - half_widths, centres + half_widths, rounding=ROUNDING
        )

    def build_arguments(
        self, predictors: Predictors, offsets: Array, scalars: Array
    ) -> tuple[PerRow, Params]:
        params = self.name_scalars(scalars) | {"inputs": offsets}
        return predictors[0] + params["weights"] @ self.memberships(predictors[0], params), params

    def constrain_params[A: AnyArray](self, theta: A) -> A:
        """Theta with the weights, then the lower knots, then the upper knots."""
        rest, centres, widths = self._split_ramps(super().constrain_params(theta))
        knots = [centres - widths / 2, centres + widths / 2]
        return get_namespace(theta).concat([rest, *knots], axis=-1)

    def unconstrain_params[A: AnyArray](self, constrained: A) -> A:
        rest, lower, upper = self._split_ramps(constrained)
        ramps = get_namespace(constrained).concat(
            [rest, (lower + upper) / 2, upper - lower], axis=-1
        )
        return super().unconstrain_params(ramps)

    def _split_ramps(self, theta: AnyArray) -> list[AnyArray]:
        starts = [theta.shape[-1] - 2 * self.term_count, theta.shape[-1] - self.term_count]
        return get_namespace(theta).split(theta, starts, axis=-1)
