"""Scorers: predictions in the form that the metrics take, with one class for each support."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import jax
import numpy as np
import pandas as pd
from scipy.special import log_expit, logsumexp

from cardioprob.data.cohort import Cohort
from cardioprob.design.spec import DesignSpec
from cardioprob.estimation.bartlett import estimate_excess
from cardioprob.likelihoods.support import Binary, Counts, Interval, OrderedClasses, Support
from cardioprob.metrics.intervals import compute_metric_table, estimate_variances
from cardioprob.metrics.ranks import compute_auc
from cardioprob.metrics.scores import Kind, OrderedPrediction, compute_metrics
from cardioprob.metrics.thresholds import compute_youden_accuracy
from cardioprob.metrics.ties import LOGIT_TOLERANCE
from cardioprob.results import prediction
from cardioprob.results.estimate import Draws

type Prediction = np.ndarray | OrderedPrediction
type Scores = dict[str, np.ndarray]
type Rows = np.ndarray | slice

_ALL_ROWS = slice(None)
_MAX_POOLED_DRAWS = 1000
_MAX_STRATUM = 5  # Larger counts share this stratum.
_VALUE_BLOCK_SIZE = 16
# Past either limit, the ranked probability score is left out. Cells are rows × values.
_MAX_CELLS, _MAX_VALUES = 20_000_000, 2000


@dataclass(frozen=True, eq=False)
class Scorer[P: Prediction]:
    """Predicts and scores one cohort's outcomes, which `coded` holds as `spec` codes them.

    A prediction is an array, or a tuple of arrays, whose leading axes are the theta and the row.
    The defaults suit a discrete outcome.

    Attributes
    ----------
    kind
        The set of metrics, as `compute_metrics` names it.
    log_loss_metrics
        The metrics that do not exist once an observed outcome is predicted with probability 0.
    has_heavy_tailed_metrics
        Whether a few refits, near separation, can dominate the variance of a metric.
    limits_are_separation
        Whether a fit reaches a limit only by separating classes.
    """

    spec: DesignSpec
    coded: np.ndarray
    kind: ClassVar[Kind]
    log_loss_metrics: ClassVar[tuple[str, ...]] = ()
    has_heavy_tailed_metrics: ClassVar[bool] = False
    limits_are_separation: ClassVar[bool] = False

    @cached_property
    def outcome(self) -> np.ndarray:
        """The outcome as the metrics take it."""
        return self.spec.outcome.to_outcome_units(self.coded)

    @property
    def class_values(self) -> tuple[float, ...] | None:
        """The numbers that the outcome's codes stand for, if they are not the codes themselves."""
        return None

    @property
    def value_count(self) -> int:
        """The number of outcome values whose probabilities a prediction holds for each row."""
        return 0

    # Predictions.

    def predict(
        self,
        spec: DesignSpec,
        thetas: np.ndarray,
        x: np.ndarray,
        offsets: np.ndarray,
        rows: Rows = _ALL_ROWS,
    ) -> P:
        """Each theta's predictions for these rows. `spec` may have been learned on a resample."""
        raise NotImplementedError

    def pool_draws(self, predicted: P) -> P:
        """The average over the first axis, on the scale of probability."""
        raise NotImplementedError

    def create_missing(self, count: int) -> P:
        """NaN in place of `count` predictions for every row."""
        raise NotImplementedError

    def predict_pooled(self, draws: Draws, cohort: Cohort) -> P:
        """One prediction for each patient of the conformed cohort, averaged over the draws."""
        thetas = draws.thin(_MAX_POOLED_DRAWS).thetas

        def predict_chunk(rows: slice, _: Cohort, x: np.ndarray, offsets: np.ndarray) -> P:
            return self.pool_draws(self.predict(self.spec, thetas, x, offsets, rows))

        chunks = prediction.map_chunks(self.spec, cohort, len(thetas), predict_chunk)
        return jax.tree.map(lambda *arrays: np.concatenate(arrays), *chunks)

    def select(self, predicted: P, index: int | tuple[np.ndarray, ...]) -> P:
        """The predictions at an index of the leading axes."""
        return jax.tree.map(lambda array: array[index], predicted)

    def copy(self, predicted: P) -> P:
        """A writable copy. `predict` may return read-only views of JAX's buffers."""
        return jax.tree.map(np.array, predicted)

    def assign(self, predicted: P, index: int, replacement: P) -> None:
        """Overwrite the predictions at an index of the first axis."""
        leaves = zip(jax.tree.leaves(predicted), jax.tree.leaves(replacement), strict=True)
        for target, source in leaves:
            target[index] = source

    # Metrics. The leading axes of predictions and weights broadcast.

    def compute_metrics(self, predicted: P, weights: np.ndarray, rows: Rows = _ALL_ROWS) -> Scores:
        """The metrics of predictions for these rows."""
        outcome = self.outcome[rows]
        return compute_metrics(
            self.kind, outcome, predicted, weights, class_values=self.class_values
        )

    def compute_cutoff_metrics(
        self, predicted: P, training_weights: np.ndarray, test_weights: np.ndarray
    ) -> Scores:
        """The metrics of a cut-off that is chosen on the training rows."""
        return {}

    def compute_within_fold_metrics(self, predicted: P, test_weights: np.ndarray) -> Scores:
        """The metrics that would be biased if the folds' predictions were pooled."""
        return {}

    def tabulate_metrics(self, predicted: P, weights: np.ndarray) -> pd.DataFrame:
        """The metrics of fixed predictions, with 95% intervals."""
        return compute_metric_table(
            self.kind, self.outcome, predicted, weights, class_values=self.class_values
        )

    def estimate_variances(self, predicted: P, weights: np.ndarray) -> dict[str, float]:
        """Each metric's variance over samples of patients, for fixed predictions."""
        return estimate_variances(
            self.kind, self.outcome, predicted, weights, class_values=self.class_values
        )

    def explain_unavailable_metrics(self) -> dict[str, str]:
        """The reason, by metric, for those that cannot be computed for this outcome."""
        return {}

    def find_infinite_losses(
        self, predicted: P, weights: np.ndarray, diverged: np.ndarray
    ) -> np.ndarray:
        """Which refits have no `log_loss_metrics` on the weighted rows."""
        return diverged

    def predicts_impossible_outcome(self, predicted: P) -> bool:
        """Whether a fit that diverged rules out an outcome that a new patient could have."""
        return True

    # The information in the outcomes.

    def assign_strata(self) -> np.ndarray:
        """Each row's stratum for cross-validation."""
        return np.minimum(self.coded, _MAX_STRATUM)

    def count_informative_patients(self, weights: np.ndarray, metric: str | None = None) -> float:
        """The number of patients that limits the precision of `metric`, or of all metrics."""
        return float(weights.sum())

    def estimate_bartlett_excess(self, squared_leverages: float, weights: np.ndarray) -> float:
        """How far leverage raises the mean of a likelihood-ratio statistic above its df."""
        value_counts = np.bincount(np.unique(self.coded, return_inverse=True)[1], weights)
        patient_count = weights.sum()
        rare_fraction = np.clip(1 - value_counts.max() / patient_count, 0.5 / patient_count, 0.5)
        return estimate_excess(squared_leverages, rare_fraction)


class ContinuousScorer(Scorer[np.ndarray]):
    """Predicts the expected outcome, in its own units."""

    kind = "continuous"

    def predict(
        self,
        spec: DesignSpec,
        thetas: np.ndarray,
        x: np.ndarray,
        offsets: np.ndarray,
        rows: Rows = _ALL_ROWS,
    ) -> np.ndarray:
        is_identity = spec.family.link == "identity"
        means = spec.evaluate("predictors" if is_identity else "mean", thetas, x, offsets)
        return spec.outcome.to_outcome_units(means[:, 0])

    def pool_draws(self, predicted: np.ndarray) -> np.ndarray:
        return predicted.mean(axis=0)

    def create_missing(self, count: int) -> np.ndarray:
        return np.full((count, len(self.coded)), np.nan)

    def find_infinite_losses(
        self, predicted: np.ndarray, weights: np.ndarray, diverged: np.ndarray
    ) -> np.ndarray:
        return np.zeros_like(diverged)

    def assign_strata(self) -> np.ndarray:
        return np.zeros(len(self.coded))

    def estimate_bartlett_excess(self, squared_leverages: float, weights: np.ndarray) -> float:
        """The term for a factor under an exponential outcome, which is as skewed as most get.

        Ties do not matter to a density. A gamma's term is this over its shape, and a normal's is 0.
        """
        return squared_leverages / 6


class BinaryScorer(Scorer[np.ndarray]):
    """Predicts the log odds of the event."""

    kind = "binary"
    log_loss_metrics = ("log_score", "slope", "intercept")
    has_heavy_tailed_metrics = True
    limits_are_separation = True

    def predict(
        self,
        spec: DesignSpec,
        thetas: np.ndarray,
        x: np.ndarray,
        offsets: np.ndarray,
        rows: Rows = _ALL_ROWS,
    ) -> np.ndarray:
        if spec.family.link == "logit":
            return spec.evaluate("predictors", thetas, x, offsets)[:, 0]
        log_probs = spec.evaluate("log_prob", thetas, x, offsets, np.array([[0], [1]]))
        return log_probs[:, 1] - log_probs[:, 0]

    def pool_draws(self, predicted: np.ndarray) -> np.ndarray:
        if len(predicted) == 1:
            return predicted[0]
        return compute_log_mean(log_expit(predicted)) - compute_log_mean(log_expit(-predicted))

    def create_missing(self, count: int) -> np.ndarray:
        return np.full((count, len(self.coded)), np.nan)

    def compute_cutoff_metrics(
        self, predicted: np.ndarray, training_weights: np.ndarray, test_weights: np.ndarray
    ) -> Scores:
        return compute_youden_accuracy(self.outcome, predicted, training_weights, test_weights)

    def compute_within_fold_metrics(
        self, predicted: np.ndarray, test_weights: np.ndarray
    ) -> Scores:
        """The AUC: pooled, the folds' different intercepts would rank the patients."""
        auc = compute_auc(self.outcome, predicted, test_weights, tolerance=LOGIT_TOLERANCE)
        return {"auc": auc}

    def count_informative_patients(self, weights: np.ndarray, metric: str | None = None) -> float:
        """The class that the metric is about, or else the rarer class."""
        event_count = float(weights @ self.outcome)
        counts = {"sensitivity": event_count, "specificity": float(weights.sum()) - event_count}
        return counts[metric] if metric in counts else min(counts.values())


class CountScorer(Scorer[OrderedPrediction]):
    """Predicts the mean, the observed value's log-probability, and each value's probability."""

    kind = "ordered"
    log_loss_metrics = ("log_score",)

    @cached_property
    def value_count(self) -> int:
        """As many values as the ranked probability score needs, or 0 if that is too many."""
        largest = max(int(self.coded.max()), self.spec.outcome.largest)
        count = self.spec.support.value_count or 3 * largest + 16
        return count if count * len(self.coded) <= _MAX_CELLS and count <= _MAX_VALUES else 0

    def predict(
        self,
        spec: DesignSpec,
        thetas: np.ndarray,
        x: np.ndarray,
        offsets: np.ndarray,
        rows: Rows = _ALL_ROWS,
    ) -> OrderedPrediction:
        log_probs = spec.evaluate("log_prob", thetas, x, offsets, self.coded[None, rows])[:, 0]
        if self.value_count:
            probabilities = _tabulate_probabilities(spec, thetas, x, offsets, self.value_count)
        else:
            probabilities = np.full((*log_probs.shape, 1), np.nan)
        means = spec.evaluate("mean", thetas, x, offsets)[:, 0]
        return OrderedPrediction(means, log_probs, probabilities)

    def pool_draws(self, predicted: OrderedPrediction) -> OrderedPrediction:
        return OrderedPrediction(
            predicted.expected.mean(axis=0),
            compute_log_mean(predicted.log_probability),
            predicted.probabilities.mean(axis=0),
        )

    def create_missing(self, count: int) -> OrderedPrediction:
        shape = (count, len(self.coded))
        probabilities = np.full((*shape, max(self.value_count, 1)), np.nan)
        return OrderedPrediction(np.full(shape, np.nan), np.full(shape, np.nan), probabilities)

    def explain_unavailable_metrics(self) -> dict[str, str]:
        return {} if self.value_count else {"rps": "too many possible values of the outcome"}

    def find_infinite_losses(
        self, predicted: OrderedPrediction, weights: np.ndarray, diverged: np.ndarray
    ) -> np.ndarray:
        """An infinite parameter, such as that of a vanishing zero part, need rule out nothing."""
        return np.any(np.isinf(predicted.log_probability) & (weights > 0), axis=-1)

    def predicts_impossible_outcome(self, predicted: OrderedPrediction) -> bool:
        in_observed_range = predicted.probabilities[:, : int(self.coded.max()) + 1]
        return bool((in_observed_range == 0).any())


class ClassScorer(CountScorer):
    """Scores ordered classes as counts, with the mean in the units of `class_values`."""

    limits_are_separation = True

    @property
    def class_values(self) -> tuple[float, ...]:
        assert isinstance(self.spec.support, OrderedClasses)
        return self.spec.support.values

    def predict(
        self,
        spec: DesignSpec,
        thetas: np.ndarray,
        x: np.ndarray,
        offsets: np.ndarray,
        rows: Rows = _ALL_ROWS,
    ) -> OrderedPrediction:
        levels, codes = self.spec.outcome.levels, self.coded[rows].astype(int)
        if spec.outcome.levels == levels:
            return super().predict(spec, thetas, x, offsets, rows)
        # A class that the resample lacks has a probability of 0.
        present = [levels.index(level) for level in spec.outcome.levels]
        probabilities = np.zeros((len(thetas), len(codes), len(levels)))
        probabilities[..., present] = _tabulate_probabilities(
            spec, thetas, x, offsets, len(present)
        )
        with np.errstate(divide="ignore"):
            log_probs = np.log(probabilities[:, np.arange(len(codes)), codes])
        return OrderedPrediction(probabilities @ self.class_values, log_probs, probabilities)


_SCORER_TYPES: dict[type[Support], type[Scorer[Any]]] = {
    Interval: ContinuousScorer,
    Binary: BinaryScorer,
    Counts: CountScorer,
    OrderedClasses: ClassScorer,
}


def build_scorer(spec: DesignSpec, coded: np.ndarray) -> Scorer[Prediction]:
    """The scorer that suits the spec's support, for these coded outcomes."""
    return _SCORER_TYPES[type(spec.support)](spec, coded)


def _tabulate_probabilities(
    spec: DesignSpec, thetas: np.ndarray, x: np.ndarray, offsets: np.ndarray, value_count: int
) -> np.ndarray:
    """The probabilities of the values from 0, by theta, row and value."""
    block_size = min(value_count, _VALUE_BLOCK_SIZE)
    blocks = [
        spec.evaluate("log_prob", thetas, x, offsets, values[:, None])
        for values in prediction.iterate_value_blocks(value_count, block_size)
    ]
    log_probs = np.concatenate(blocks, axis=1)[:, :value_count]
    return np.moveaxis(np.exp(log_probs), 1, -1)


def compute_log_densities(
    spec: DesignSpec, thetas: np.ndarray, cohort: Cohort, outcome: np.ndarray
) -> np.ndarray:
    """The log-likelihood by theta and row, in the outcome's units."""
    log_probs = prediction.evaluate_by_draw(spec, thetas, cohort, "log_prob", outcome)
    return log_probs[:, 0] - np.log(spec.outcome.scale)


def compute_log_mean(logs: np.ndarray) -> np.ndarray:
    """The log of the mean over the first axis, from logs."""
    return logsumexp(logs, axis=0) - np.log(len(logs))
