"""The notes of a count fit on its limits and on the other maxima of the search."""

import numpy as np

from cardioprob.estimation.limits import describe_limits
from cardioprob.models.counts.runs import Candidate
from cardioprob.models.counts.selection import SECONDARY_MARGIN

NO_INFLATION = (
    "No zero inflation: the likelihood is highest with no extra zeros (pi → 0), so the zero part "
    "has no estimates or tests."
)
CONSTANT_ZERO_PART = (
    "The zero part's slopes have no regular maximum: they only run off to a step or a ridge. They "
    "are held at 0, so this is the fit with a constant zero part."
)
RIDGE = (
    "The mixture has no maximum: its likelihood rises along a ridge on which mu → ∞ and the zero "
    "part → -∞. This is a high point of that ridge, so -2LL is an upper bound, probabilities are "
    "approximate and no coefficient has meaning. Use truncate='count'."
)
MERGED_LIMIT = (
    "The mixture is at the limit where {limit} and its zero intercept → -∞. The count part is then "
    "the same for all, and every covariate acts on the log odds of an extra zero (limit.*). Only "
    "probabilities and their contrasts keep their meaning; truncate='count' has no such limit."
)
_MIN_DEVIANCE_DIFFERENCE = 0.01


def describe_divergence(limits: dict[str, float], *, is_truncated: bool) -> tuple[str, ...]:
    """A note for each part that has infinite or undetermined parameters."""
    zero_limits = {name: limits[name] for name in limits if name.startswith(("zero.", "limit."))}
    count_limits = {name: limits[name] for name in limits if name not in zero_limits}
    can_mu_diverge = is_truncated and np.inf in count_limits.values() and "phi" not in count_limits
    mu_limit = "∞ or 0" if can_mu_diverge else "0"
    count_cause = f"The count part is at a limit, where mu → {mu_limit} for some or all patients"
    if count_limits.get("phi") == np.inf:
        count_cause = "The counts vary less than any finite phi allows"
    zero_cause = "Separation in the zero part, where pi → 0 or 1 for some patients"
    return describe_limits(count_limits, count_cause) + describe_limits(zero_limits, zero_cause)


def describe_step(best: Candidate) -> tuple[str, ...]:
    """A note if the reported maximum is a step function."""
    if not best.step_covariates:
        return ()
    return (
        f"The fit is a step in {', '.join(best.step_covariates)}. It is kept because no smooth "
        "maximum comes near it or beats a simpler model; steps round a few patients predict badly.",
    )


def describe_other_maxima(best: Candidate, others: list[Candidate]) -> tuple[str, ...]:
    """A note on the best rejected step, on the best ridge and on the best secondary maximum."""
    if best.restriction.zero_part == "ridge":
        return ()
    notes: dict[str, str] = {}
    for other in sorted(others, key=lambda other: -other.loss):
        difference = 2 * (other.loss - best.loss)
        is_regular = other.maximum.converged and not other.step_covariates
        if difference < -_MIN_DEVIANCE_DIFFERENCE and other.step_covariates:
            notes["step"] = (
                f"A spurious maximum, with -2LL lower by {-difference:.2f}, was set aside: it is "
                f"a step in {', '.join(other.step_covariates)}."
            )
        elif difference < -_MIN_DEVIANCE_DIFFERENCE:
            notes["ridge"] = (
                f"The likelihood rises (-2LL lower by {-difference:.2f} or more) along a ridge "
                "that reaches no maximum. This is the best maximum found; a simpler model is safer."
            )
        elif is_regular and _MIN_DEVIANCE_DIFFERENCE < difference < 2 * SECONDARY_MARGIN:
            notes["secondary"] = (
                f"A second maximum is nearly as high (-2LL higher by {difference:.2f}). The "
                "coefficients are not well determined; rely on probabilities and marginal effects."
            )
    return tuple(notes.values())
