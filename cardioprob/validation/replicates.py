"""The metrics of each bootstrap resample and of each cross-validation fold."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from cardioprob.estimation.resampling import draw_bootstrap_weights, split_batches
from cardioprob.inference import devices
from cardioprob.results.scoring import Scores
from cardioprob.validation.folds import draw_fold_repetitions
from cardioprob.validation.refitting import Refitter

_CPU_BATCH_SIZES = (100, 25, 10, 4)
_ACCELERATOR_BATCH_SIZES = (2000, 500, *_CPU_BATCH_SIZES)


class BootstrapScores(NamedTuple):
    """Metrics by resample: of its refit on the resample itself, and on the whole cohort."""

    on_resample: pd.DataFrame
    on_cohort: pd.DataFrame

    @property
    def corrected_slopes(self) -> pd.Series:
        """The refits' calibration slopes on the whole cohort.

        For an unpenalised fit this is the apparent slope, 1, less the optimism. A penalised fit's
        slope on its own resample grows without bound near separation, so it is not subtracted.
        """
        return winsorise(self.on_cohort[["slope"]])["slope"]


def winsorise(values: pd.DataFrame) -> pd.DataFrame:
    """Clip each column at Tukey's outer fences, where its quartiles differ.

    A refit near separation, or one shrunk to a constant, gives an arbitrarily extreme value.
    """
    lower, upper = values.quantile(0.25), values.quantile(0.75)
    margin = (3 * (upper - lower)).where(upper - lower > 1e-9 * upper.abs(), np.inf)
    return values.clip(lower - margin, upper + margin, axis=1)


def score_bootstrap(refitter: Refitter, resamples: int, seed: int) -> BootstrapScores:
    """Refit to bootstrap resamples. A metric that a resample does not give is NaN."""
    scorer, cohort, random = refitter.scorer, refitter.cohort, np.random.default_rng(seed)
    batch_size = _choose_batch_size(refitter)
    batch_sizes = split_batches(resamples, batch_size)
    if refitter.is_batched:
        # A compiled batch has one shape, so the last is drawn in full and its surplus discarded.
        batch_sizes[-1] = batch_size

    def score_batch(resample_weights: np.ndarray) -> Scores:
        predicted, failed, diverged = refitter.predict_resamples(resample_weights)
        test_weights = np.stack(np.broadcast_arrays(resample_weights, cohort.counts))
        scores = scorer.compute_metrics(predicted, test_weights)
        scores |= scorer.compute_cutoff_metrics(predicted, resample_weights, test_weights)
        has_infinite_loss = scorer.find_infinite_losses(predicted, cohort.counts, diverged)
        for metric in scorer.log_loss_metrics:
            scores[metric] = np.where(has_infinite_loss, np.nan, scores[metric])
        return {
            metric: np.where(failed | np.isinf(values), np.nan, values).T
            for metric, values in scores.items()
        }

    batches = (draw_bootstrap_weights(cohort, size, random) for size in batch_sizes)
    scores = refitter.score_batches(score_batch, batches, batch_sizes)
    on_resample, on_cohort = (
        pd.DataFrame({metric: values[:resamples, column] for metric, values in scores.items()})
        for column in (0, 1)
    )
    return BootstrapScores(on_resample, on_cohort)


def score_folds(refitter: Refitter, resamples: int, seed: int, folds: int) -> pd.DataFrame:
    """Metrics by fold of repeated cross-validation. A metric that a fold does not give is NaN.

    Most metrics pool the held-out predictions of a repetition, and the rest are taken within folds.
    """
    scorer = refitter.scorer

    def score_repetition(test_weights: np.ndarray) -> Scores:
        training_weights = refitter.cohort.counts - test_weights
        predicted, failed, diverged = refitter.predict_resamples(training_weights)
        fold_indices, rows = np.nonzero(test_weights)
        held_out = scorer.select(predicted, (fold_indices, rows))

        def pool_folds(excluded: np.ndarray) -> Scores:
            weights = test_weights[fold_indices, rows] * ~excluded[fold_indices]
            pooled = scorer.compute_metrics(held_out, weights, rows)
            return {metric: np.where(excluded, np.nan, value) for metric, value in pooled.items()}

        scores = pool_folds(failed)
        has_infinite_loss = scorer.find_infinite_losses(predicted, test_weights, diverged)
        if has_infinite_loss.any():
            finite_scores = pool_folds(failed | has_infinite_loss)
            scores |= {metric: finite_scores[metric] for metric in scorer.log_loss_metrics}
        scores |= scorer.compute_within_fold_metrics(predicted, test_weights)
        return scores | scorer.compute_cutoff_metrics(predicted, training_weights, test_weights)

    repetitions, fold_counts = draw_fold_repetitions(refitter.problem, folds, resamples, seed)
    return pd.DataFrame(refitter.score_batches(score_repetition, repetitions, fold_counts))


def _choose_batch_size(refitter: Refitter) -> int:
    """As many resamples as keep the arrays small: memory does not grow with their total."""
    cells_per_resample = len(refitter.cohort) * max(refitter.scorer.value_count, 1)
    if not refitter.is_batched:
        return 10 if cells_per_resample < 2**21 else 1
    is_accelerated = devices.is_accelerated()
    max_cells = 2**25 if is_accelerated else 2**19
    sizes = _ACCELERATOR_BATCH_SIZES if is_accelerated else _CPU_BATCH_SIZES
    return next((size for size in sizes if size * cells_per_resample <= max_cells), 1)
