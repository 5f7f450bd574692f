"""Predictions for every patient from a procedure repeated on resamples."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from cardioprob.data.cohort import Cohort
from cardioprob.design.spec import DesignSpec
from cardioprob.errors import CardioprobError
from cardioprob.estimation.assembly import build_problem
from cardioprob.estimation.problem import Problem
from cardioprob.estimation.resampling import map_resamples
from cardioprob.estimation.solution import Solution
from cardioprob.inference.arrays import transfer_to_device
from cardioprob.inference.loss import LossFunction
from cardioprob.inference.optimisation import refit_many
from cardioprob.models.model import Model
from cardioprob.results.scoring import Prediction, Scorer, Scores, build_scorer
from cardioprob.validation.reduction import build_reduced_problem, replace_absent_levels


class PointEstimate(NamedTuple):
    """What a procedure estimated from some patients, and whether a parameter is infinite."""

    spec: DesignSpec
    theta: np.ndarray
    diverged: bool = False

    @classmethod
    def from_solution(cls, spec: DesignSpec, solution: Solution) -> "PointEstimate":
        """From a maximum or a limit, at which every patient must still get a prediction."""
        spec = solution.apply_limit(spec, classify_all=True)
        return cls(spec, solution.theta, solution.has_infinite_limit)


class ResamplePredictions(NamedTuple):
    """Predictions by resample and row, and whether each resample's fit failed or diverged."""

    predicted: Prediction
    failed: np.ndarray
    diverged: np.ndarray


type Procedure = Callable[[Cohort], PointEstimate]


def fit_resample(model: Model, cohort: Cohort) -> PointEstimate:
    """The model's own fit, without the columns that these rows cannot estimate."""
    model, problem = build_reduced_problem(model, cohort)
    return PointEstimate.from_solution(problem.spec, model.solve(problem))


@dataclass(frozen=True, eq=False)
class Refitter:
    """A model on a cohort. A `procedure` replaces the model's own fit.

    Resamples are drawn over the cohort's rows as they are given, so pass it in canonical order.
    """

    model: Model
    cohort: Cohort
    procedure: Procedure | None = None

    @cached_property
    def problem(self) -> Problem:
        """The model on the whole cohort."""
        return build_problem(self.model, self.cohort)

    @cached_property
    def solution(self) -> Solution:
        """The model's fit to the whole cohort."""
        return self.model.solve(self.problem)

    @cached_property
    def scorer(self) -> Scorer[Prediction]:
        """The scorer of the whole cohort's outcomes."""
        return build_scorer(self.problem.spec, self.problem.outcome)

    @cached_property
    def is_batched(self) -> bool:
        """Whether resamples differ only in their weights, and so can share a compiled call."""
        if (
            self.procedure
            or not self.model.has_single_start
            or self.model.parsed.has_learned_columns
        ):
            return False
        return self.problem.packing is None and not self.solution.limits

    @cached_property
    def estimate(self) -> PointEstimate:
        """The procedure's estimate from the whole cohort."""
        if self.procedure:
            return self.procedure(self.cohort)
        return PointEstimate.from_solution(self.problem.spec, self.solution)

    @cached_property
    def apparent_predictions(self) -> Prediction:
        """The predictions of that estimate for the same patients."""
        return self._predict_cohort(self.estimate, self.cohort)

    def score_batches(
        self,
        score_batch: Callable[[np.ndarray], Scores],
        batches: Iterable[np.ndarray],
        batch_sizes: Sequence[int],
    ) -> Scores:
        """Score batches of row weights, and concatenate each metric's values in order."""
        scores = map_resamples(
            score_batch,
            batches,
            batch_sizes,
            "Validating",
            problem=self.problem,
            is_compiled=self.is_batched,
        )
        return {name: np.concatenate([batch[name] for batch in scores]) for name in scores[0]}

    def predict_resamples(self, weights: np.ndarray) -> ResamplePredictions:
        """Refit under each row of `weights`, and predict the whole cohort."""
        scorer, count = self.scorer, len(weights)
        if self.is_batched:
            predicted, is_solved = self._predict_batched(weights)
        else:
            predicted, is_solved = scorer.create_missing(count), np.zeros(count, bool)
        procedure = self.procedure or partial(fit_resample, self.model)
        failed, diverged = np.zeros(count, bool), np.zeros(count, bool)
        for index in np.flatnonzero(~is_solved).tolist():
            try:
                training = self.cohort.reweighted(weights[index])
                estimate = procedure(training)
                scorer.assign(predicted, index, self._predict_cohort(estimate, training))
                diverged[index] = estimate.diverged
            except CardioprobError:
                scorer.assign(predicted, index, scorer.select(scorer.create_missing(1), 0))
                failed[index] = True
        return ResamplePredictions(predicted, failed, diverged)

    def _predict_batched(self, weights: np.ndarray) -> tuple[Prediction, np.ndarray]:
        """Predictions from one compiled call, and which resamples it solved."""
        thetas, is_solved = refit_many(self._unsharded_loss, self.solution, weights)
        thetas[~is_solved] = self.solution.theta
        predicted = self.scorer.predict(self.problem.spec, thetas, *self._design_arrays)
        return (predicted if is_solved.all() else self.scorer.copy(predicted)), is_solved

    def _predict_cohort(self, estimate: PointEstimate, training: Cohort) -> Prediction:
        """Predictions for the whole cohort, from an estimate on `training`."""
        spec, formula = estimate.spec, estimate.spec.design.formula
        cohort = spec.design.conform_cohort(replace_absent_levels(self.cohort, training, formula))
        x, offsets = spec.build_matrix(cohort), spec.compute_offsets(cohort)
        return self.scorer.select(self.scorer.predict(spec, estimate.theta[None], x, offsets), 0)

    @cached_property
    def _design_arrays(self) -> tuple[np.ndarray, np.ndarray]:
        rows = self.problem.read_rows()
        return np.ascontiguousarray(rows.x), np.ascontiguousarray(rows.offsets)

    @cached_property
    def _unsharded_loss(self) -> LossFunction:
        """Resamples are batched on one device, even where single fits are sharded."""
        loss_function = self.problem.loss_function
        if loss_function.arrays.mesh is None:
            return loss_function
        return replace(loss_function, arrays=transfer_to_device(self.problem.arrays, shard=False))
