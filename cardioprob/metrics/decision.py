"""Decision curves: the net benefit of treating by predicted risk, of treating all and of none."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from cardioprob.errors import DataError
from cardioprob.metrics.input_validation import count_by_risk
from cardioprob.metrics.score_counts import count_at_or_above
from cardioprob.metrics.ties import LOGIT_TOLERANCE


def decision_curve(
    outcome: ArrayLike,
    risk: ArrayLike,
    *,
    weights: ArrayLike | None = None,
    thresholds: ArrayLike | None = None,
) -> pd.DataFrame:
    """The net benefit, (TP - FP × t / (1 - t)) / n, of treating those whose risk is ≥ t.

    Parameters
    ----------
    outcome, risk, weights
        Per row: 0 or 1, the predicted probability of 1, and the number of patients.
    thresholds
        The risks t at which treating and not treating are judged equal; by default 0.01, 0.02 and
        so on to 0.99.

    Returns
    -------
    DataFrame
        `threshold`, and the net benefit of `model`, `treat_all` and `treat_none`.

    Examples
    --------
    >>> from cardioprob.metrics.decision import decision_curve
    >>> decision_curve([0, 0, 1, 1], [0.1, 0.3, 0.2, 0.9], thresholds=[0.2, 0.5])
       threshold   model  treat_all  treat_none
    0        0.2  0.4375      0.375         0.0
    1        0.5  0.2500      0.000         0.0
    """
    threshold_values = (
        np.arange(1, 100) / 100 if thresholds is None else np.ravel(thresholds).astype(float)
    )
    is_valid = (threshold_values >= 0) & (threshold_values < 1)
    if not is_valid.all():
        invalid = threshold_values[~is_valid]
        raise DataError(f"thresholds must be risks in [0, 1); got {invalid[0]:g}.")
    counts = count_by_risk(outcome, risk, weights)
    true_positives = np.append(count_at_or_above(counts.cases), 0)
    false_positives = np.append(count_at_or_above(counts.controls), 0)

    def compute_net_benefit(first_treated_index: np.ndarray | int) -> np.ndarray:
        harm = false_positives[first_treated_index] * threshold_values / (1 - threshold_values)
        return (true_positives[first_treated_index] - harm) / (
            true_positives[0] + false_positives[0]
        )

    # A fitted risk of 20 in 100 reaches a threshold of 0.2, whichever way it was rounded.
    model = compute_net_benefit(
        np.searchsorted(counts.values, threshold_values * (1 - LOGIT_TOLERANCE))
    )
    return pd.DataFrame(
        {
            "threshold": threshold_values,
            "model": model,
            "treat_all": compute_net_benefit(0),
            "treat_none": 0.0,
        }
    )
