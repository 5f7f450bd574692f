"""Internal validation of a whole procedure, by bootstrap optimism or cross-validation."""

import numpy as np
import pandas as pd

from cardioprob.data.cohort import Data, read_cohort
from cardioprob.design.row_order import sort_cohort
from cardioprob.metrics.intervals import METRIC_RANGES
from cardioprob.models.model import Model, check_model
from cardioprob.options import check_choice, check_integer
from cardioprob.validation.corrected_intervals import compute_intervals, has_too_few_clusters
from cardioprob.validation.refitting import Refitter
from cardioprob.validation.replicates import BootstrapScores, score_bootstrap, score_folds

# The minimum number of bootstrap refits behind an interval, whose variance they alone give if
# there are clusters.
_INTERVAL_RESAMPLES, _CLUSTERED_INTERVAL_RESAMPLES = 50, 200


def validate(
    model: Model,
    data: Data,
    method: str = "bootstrap",
    resamples: int = 1000,
    seed: int = 0,
    *,
    weights: str | None = None,
    cluster: str | None = None,
    folds: int = 10,
) -> pd.DataFrame:
    """Estimate how well a model will predict new patients like these.

    Every resample repeats all that was learned from the data: scaling, knots, fuzzy weights, the
    ridge penalty, the fit, and Youden's cut-off.

    Parameters
    ----------
    method
        ``"bootstrap"`` subtracts the mean optimism. ``"cv"`` repeats stratified cross-validation;
        prefer it with few events or many terms, where the bootstrap stays optimistic.
    resamples
        The number of refits. Cross-validation is repeated ``resamples // folds`` times.
        Its intervals take a fifth as many bootstrap refits besides. An interval takes at least 50,
        or 200 with `cluster`.
    weights, cluster
        Columns of frequency weights, and of groups that are resampled whole.

    Returns
    -------
    DataFrame
        By metric: `apparent`, `corrected`, and 95% `lower` and `upper`, which allow for the
        sampling of the patients and for the fitting. `failed` counts the resamples that gave no
        value. If a value is withheld, a further column `note` gives the reason.

    Examples
    --------
    >>> import cardioprob as cp
    >>> model = cp.Logit("death ~ age + ejection_fraction")
    >>> table = cp.validate(model, cp.datasets.heart_failure(), resamples=200)
    >>> table.loc["auc", ["apparent", "corrected"]].round(2).tolist()
    [0.74, 0.74]
    """
    check_model(model)
    cohort = read_cohort(data, model.parsed.variables, weights=weights, cluster=cluster)
    refitter = Refitter(model, sort_cohort(cohort, model.parsed))
    return validate_procedure(refitter, method, resamples, seed, folds)


def validate_procedure(
    refitter: Refitter, method: str, resamples: int, seed: int, folds: int = 10
) -> pd.DataFrame:
    """The table of `validate`, for any procedure."""
    check_choice("method", method, ("bootstrap", "cv"))
    check_integer("resamples", resamples, 1)
    check_integer("seed", seed, 0)
    check_integer("folds", folds, 2)
    apparent = _score_apparent(refitter)
    by_fold = score_folds(refitter, resamples, seed, folds) if method == "cv" else None
    cohort, too_few_clusters = refitter.cohort, has_too_few_clusters(refitter.cohort)
    is_clustered = cohort.clusters is not None and not too_few_clusters
    min_count = _CLUSTERED_INTERVAL_RESAMPLES if is_clustered else _INTERVAL_RESAMPLES
    bootstrap_count = max(resamples if by_fold is None else resamples // 5, min_count)
    bootstrap = score_bootstrap(refitter, bootstrap_count, seed)
    if by_fold is None:
        requested = BootstrapScores(*(scores.iloc[:resamples] for scores in bootstrap))
        values = _subtract_optimism(apparent, requested)
    else:
        values = by_fold[apparent.index]

    reasons = _explain_missing_estimates(refitter, apparent, values)
    corrected = _average_in_range(values).where(reasons == "")
    estimates = [_average_in_range(_subtract_optimism(apparent, bootstrap)), corrected]
    limits = compute_intervals(refitter, bootstrap, estimates).where(corrected.notna())
    cause = "too few clusters" if too_few_clusters else "resamples failed or did not vary"
    reasons = reasons.mask((reasons == "") & limits["lower"].isna(), f"no interval: {cause}")

    table = pd.DataFrame({"apparent": apparent, "corrected": corrected}).join(limits)
    table["failed"] = values.isna().sum()
    if (reasons != "").any():
        table["note"] = reasons
    table.attrs = {
        "n": cohort.patient_count,
        "dropped": len(cohort.dropped),
        "resamples": len(values),
    }
    return table.rename_axis("metric")


def _score_apparent(refitter: Refitter) -> pd.Series:
    predicted, counts = refitter.apparent_predictions, refitter.cohort.counts
    scores = refitter.scorer.compute_metrics(predicted, counts)
    scores |= refitter.scorer.compute_cutoff_metrics(predicted, counts, counts)
    return pd.Series({metric: float(value) for metric, value in scores.items()})


def _subtract_optimism(apparent: pd.Series, bootstrap: BootstrapScores) -> pd.DataFrame:
    """By resample, the apparent performance less the optimism."""
    corrected = apparent - (bootstrap.on_resample - bootstrap.on_cohort)
    if "slope" in corrected:
        corrected["slope"] = bootstrap.corrected_slopes
    return corrected


def _average_in_range(values: pd.DataFrame) -> pd.Series:
    minima, maxima = np.array([METRIC_RANGES[metric] for metric in values]).T
    return values.mean().clip(minima, maxima)


def _explain_missing_estimates(
    refitter: Refitter, apparent: pd.Series, values: pd.DataFrame
) -> pd.Series:
    """Why a metric has no corrected value, or "". pandas prints up to 49 characters of each."""
    scorer, reasons = refitter.scorer, pd.Series("", apparent.index)
    is_log_loss = reasons.index.isin(scorer.log_loss_metrics)
    mostly_failed = values.isna().mean() > 0.5
    reasons[mostly_failed] = "most resamples gave no value"
    reasons[mostly_failed & is_log_loss] = "separation or no fit in most resamples"
    reasons[apparent.isna() & mostly_failed] = "undefined for these predictions"
    for metric, reason in scorer.explain_unavailable_metrics().items():
        reasons[metric] = reason
    predicted = refitter.apparent_predictions
    if refitter.estimate.diverged and scorer.predicts_impossible_outcome(predicted):
        reasons[is_log_loss] = "separation: a predicted probability is 0 or 1"
    return reasons
