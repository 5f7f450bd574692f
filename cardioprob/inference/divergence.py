"""A family's quantities in the limit where theta goes to infinity along a direction."""

from dataclasses import dataclass

import numpy as np

from cardioprob.inference import pointwise
from cardioprob.inference.cones import TOLERANCE
from cardioprob.likelihoods import Family

# Predictors at which float64 cannot tell a likelihood from its limit. The first is added to cut
# points, so it is no larger than it must be. The second outweighs any term added to a zero logit.
SATURATED = np.array([1e4, 1e30])
_LOG_OF_ZERO, _INFINITE = -100.0, 1e60  # what a likelihood's own caps on exponents leave
_MARGIN = 1 - 1e-6
_MIN_DERIVATIVE = (
    1e-2  # a derivative along a flat direction that marks a quantity as not yet at its limit
)
_EIGENVECTOR_ERROR = 1e-3
_VANISHING = 15.0  # minus the log of a probability that is on its way to 0


@dataclass(frozen=True, eq=False)
class Divergence:
    """The limit of ``theta + t × direction`` as t → ∞.

    `span` is an orthonormal basis of the directions that leave the likelihood at its supremum. If
    it has several, `direction` is the one of maximum margin, which moves each separated patient's
    predictor by at least 1. A patient inside that margin is undetermined, unless `classify_all`.
    """

    direction: np.ndarray
    span: np.ndarray
    classify_all: bool = False

    def evaluate(
        self,
        family: Family,
        name: pointwise.QuantityName,
        thetas: np.ndarray,
        x: np.ndarray,
        offsets: np.ndarray,
        given: np.ndarray | None,
        *,
        derivatives: bool,
    ) -> np.ndarray:
        """The limit of `pointwise.evaluate`: exact, infinite, or NaN if it is undetermined."""
        ranks, scalar_ranks, finite, undetermined = self.rank_predictors(family, x)
        saturated = SATURATED[: family.predictor_count, None]
        coefficients, scalars = family.split_theta(thetas - thetas @ self.span @ self.span.T)
        # Each predictor gets its own copy of the design, and a last column for its saturated value.
        extended = np.pad(coefficients, ((0, 0), (0, 0), (0, 1)), constant_values=1)
        blocks = np.einsum("dkj,kl->dklj", extended, np.eye(family.predictor_count))
        limit_thetas = np.hstack(
            [blocks.reshape(len(thetas), -1), scalars + saturated[0] * scalar_ranks]
        )

        def evaluate_at(ranks: np.ndarray) -> np.ndarray:
            design = np.concatenate([x * finite[:, None], (ranks * saturated)[:, None]], axis=1)
            values = np.array(
                pointwise.evaluate(
                    family,
                    name,
                    limit_thetas,
                    design.reshape(-1, x.shape[1]),
                    offsets,
                    given,
                    derivatives=derivatives,
                )
            )
            estimates = values[: len(thetas)]
            if name == "predictors":
                np.copyto(estimates, np.copysign(np.inf, ranks), where=~finite & (ranks != 0))
            elif name.startswith("log_"):
                extreme = ~finite[0] | scalar_ranks.any() | (ranks > 0).any(axis=0)
                estimates[(estimates < _LOG_OF_ZERO) & extreme] = -np.inf
            else:
                estimates[(estimates > _INFINITE) & ~finite[0]] = np.inf
            return values

        if not undetermined.any():
            return evaluate_at(ranks)
        # A quantity may not depend on its undetermined predictor, as pi where mu is 0.
        extreme_rank = np.abs(scalar_ranks).max(initial=0) + 1
        low, high = (
            evaluate_at(np.where(undetermined, end, ranks)) for end in (-extreme_rank, extreme_rank)
        )
        agree = np.isclose(low, high, rtol=1e-12, atol=0)[: len(thetas)].all(axis=0)
        return np.where(agree, low, np.nan)

    def rank_predictors(self, family: Family, x: np.ndarray) -> tuple[np.ndarray, ...]:
        """Order the predictors and the scalars by the rate at which they diverge.

        A predictor is compared with 0, or with the cut points if those diverge too. It is finite
        if it diverges at the rate of one of them. Returns the ranks by predictor and row, the
        scalars' ranks, and masks of the finite and the undetermined predictors.
        """
        rates, scalar_rates = family.split_theta(self.direction)
        axes, scalar_axes = family.split_theta(self.span.T)
        predictor_rates, span_changes = rates @ x, axes @ x
        tolerances = TOLERANCE * (1 + np.linalg.norm(x, axis=0))
        ranks, finite = np.zeros(predictor_rates.shape), np.zeros(predictor_rates.shape, bool)
        undetermined, scalar_ranks = finite.copy(), np.zeros(len(scalar_rates))
        thresholds = self._find_thresholds(scalar_rates, scalar_axes)
        for rate, axis in thresholds:
            gaps = predictor_rates - rate
            tied = np.linalg.norm(span_changes - axis[:, None, None], axis=0) <= tolerances
            if not self.classify_all:
                exact = self.span.shape[1] == 1 and self.direction.any()
                undetermined |= ~tied & (np.abs(gaps) < _MARGIN * (not exact))
            tied |= np.abs(gaps) <= tolerances * np.linalg.norm(self.direction)
            finite |= tied
            ranks += np.where(tied, 0, np.sign(gaps))
            scalar_gaps = scalar_rates - rate
            scalar_ranks += np.sign(scalar_gaps) * (np.abs(scalar_gaps) > _MARGIN)
        return ranks, scalar_ranks, finite & ~undetermined, undetermined

    def _find_thresholds(
        self, scalar_rates: np.ndarray, scalar_axes: np.ndarray
    ) -> list[tuple[float, np.ndarray]]:
        """The distinct rates of the scalars with their changes in `span`, or 0 if none changes."""
        if np.abs(scalar_axes).max(initial=0) <= TOLERANCE:
            return [(0.0, np.zeros(self.span.shape[1]))]
        distinct = np.flatnonzero(np.diff(scalar_rates, prepend=-np.inf) > _MARGIN)
        return [(scalar_rates[index], scalar_axes[:, index]) for index in distinct]


@dataclass(frozen=True, eq=False)
class NonlinearDivergence(Divergence):
    """A limit in which a dispersion or a learned weight takes part, so that no predictor's sign
    decides it.

    A quantity that still changes along `direction` or `span` at the surrogate has not reached a
    limit. It is then infinite if it is the log of a vanishing probability, and else undetermined.
    """

    def evaluate(
        self,
        family: Family,
        name: pointwise.QuantityName,
        thetas: np.ndarray,
        x: np.ndarray,
        offsets: np.ndarray,
        given: np.ndarray | None,
        *,
        derivatives: bool,
    ) -> np.ndarray:
        values = np.array(
            pointwise.evaluate(family, name, thetas, x, offsets, given, derivatives=derivatives)
        )
        if name not in ("predictors", "log_prob", "mean"):
            return values
        differentiated = (
            values
            if derivatives
            else pointwise.evaluate(family, name, thetas[:1], x, offsets, given, derivatives=True)
        )
        directions = np.column_stack([self.direction, self.span])
        for index, value in enumerate(differentiated[0]):
            gradients = pointwise.compute_gradients(family, differentiated[1:, index], x)
            changes = np.abs(directions.T @ gradients)
            # A flat direction is an eigenvector, whose error a large gradient would magnify.
            is_real = changes[1:].max(axis=0) > _EIGENVECTOR_ERROR * np.linalg.norm(
                gradients, axis=0
            )
            change = changes.max(axis=0) * is_real
            infinite = (change > _MIN_DERIVATIVE) & (np.abs(value) > _VANISHING) & (name != "mean")
            # The change of a probability, or of a mean relative to its size.
            change *= 1 / (1 + np.abs(value)) if name == "mean" else np.exp(-np.abs(value))
            values[: len(thetas), index, infinite] = np.copysign(np.inf, value[infinite])
            if not self.classify_all:
                values[:, index, (change > _MIN_DERIVATIVE) & ~infinite] = np.nan
        return values
