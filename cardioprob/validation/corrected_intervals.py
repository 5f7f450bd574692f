"""95% intervals for validated performance, with the variance of the patients and of the fitting."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from cardioprob.data.cohort import Cohort
from cardioprob.estimation.resampling import count_effective_clusters
from cardioprob.metrics.intervals import METRIC_RANGES, PERFECT_SCORES, compute_log_interval
from cardioprob.metrics.moments import compute_wilson_interval
from cardioprob.validation.refitting import Refitter
from cardioprob.validation.replicates import BootstrapScores, winsorise

# Below these, a resampled variance is too unreliable for an interval that covers.
_MIN_CLUSTERS, _MIN_RESAMPLES = 10, 10
_MIN_EFFECTIVE_CLUSTERS = 4
_LARGE_CLASS_SIZE = 50  # From this size of the rarer class, the AUC's variance needs no floor.
# These change to first order with the fit, so their optimism has the variance of fitting already.
_FIRST_ORDER_METRICS = ["slope", "intercept", "sensitivity", "specificity"]
# A cluster's mean loss is as skewed as a chi-square, so its variance has fewer degrees of freedom.
_LOSS_DF_DIVISOR = 3
_PROPORTIONS = ("auc", "sensitivity", "specificity")


def has_too_few_clusters(cohort: Cohort) -> bool:
    """Whether the variance between clusters cannot be estimated well enough for an interval."""
    return cohort.clusters is not None and (
        len(np.unique(cohort.clusters)) < _MIN_CLUSTERS
        or count_effective_clusters(cohort) < _MIN_EFFECTIVE_CLUSTERS
    )


def compute_intervals(
    refitter: Refitter, bootstrap: BootstrapScores, estimates: list[pd.Series]
) -> pd.DataFrame:
    """`lower` and `upper` by metric, spanning the interval around each of the `estimates`.

    The variance is that of the optimism over the resamples, or that of fixed predictions if it is
    larger, plus that of the refits' performance on the whole cohort. The first of the `estimates`
    is the bootstrap's.
    """
    cohort, scorer = refitter.cohort, refitter.scorer
    limits = pd.DataFrame(np.nan, bootstrap.on_cohort.columns, ["lower", "upper"])
    if has_too_few_clusters(cohort):
        return limits
    cluster_count = count_effective_clusters(cohort)
    for metric, variance in _estimate_variances(refitter, bootstrap, cluster_count).items():
        informative_count = scorer.count_informative_patients(cohort.counts, metric)
        cluster_df = (cluster_count - 1) / (_LOSS_DF_DIVISOR if metric in PERFECT_SCORES else 1)
        critical = stdtrit(min(informative_count - 1, cluster_df), 0.975)
        centres = np.array([estimate[metric] for estimate in estimates])
        centres = centres[np.isfinite(centres)]
        with np.errstate(all="ignore"):
            if metric in _PROPORTIONS:
                max_size = _cap_sample_size(metric, informative_count, cohort.patient_count)
                proportion = centres[:1].clip(0.01, 0.99)
                sample_size = np.fmin(max_size, proportion * (1 - proportion) / variance)
                lower, upper = compute_wilson_interval(centres, sample_size, critical)
            else:
                lower, upper = compute_log_interval(metric, centres, critical * np.sqrt(variance))
        if len(centres) and upper.max() - lower.min() > 1e-12 * abs(upper.max()):
            limits.loc[metric] = np.clip([lower.min(), upper.max()], *METRIC_RANGES[metric])
    return limits


def _estimate_variances(
    refitter: Refitter, bootstrap: BootstrapScores, cluster_count: float
) -> dict[str, float]:
    """The variance of each corrected metric for which enough resamples gave a value."""
    scorer = refitter.scorer
    on_cohort, optimism = bootstrap.on_cohort, bootstrap.on_resample - bootstrap.on_cohort
    if "slope" in on_cohort:
        optimism["slope"] = bootstrap.corrected_slopes
    if scorer.has_heavy_tailed_metrics:
        on_cohort, optimism = winsorise(on_cohort), winsorise(optimism)
    fixed = scorer.estimate_variances(refitter.apparent_predictions, refitter.cohort.counts)
    resampled = optimism.var() / (1 - 1 / cluster_count)
    fitting = on_cohort.var().where(~on_cohort.columns.isin(_FIRST_ORDER_METRICS), 0)
    return {
        metric: np.fmax(fixed.get(metric, np.nan), resampled[metric]) + fitting[metric]
        for metric in optimism.columns[optimism.count() >= _MIN_RESAMPLES]
    }


def _cap_sample_size(metric: str, informative_count: float, patient_count: int) -> float:
    """A bound on a proportion's effective sample size, as few patients understate its variance.

    For the AUC, it is the size of a binomial sample with the variance of an untied AUC of 0.5.
    """
    if metric != "auc":
        return informative_count
    if informative_count >= _LARGE_CLASS_SIZE:
        return np.inf
    return 3 * informative_count * (patient_count - informative_count) / (patient_count + 1)
