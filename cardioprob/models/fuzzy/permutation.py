"""Permutation tests for scores that were fitted to the outcome."""

from collections.abc import Callable
from typing import cast

import numpy as np

from cardioprob.data.cohort import Cohort
from cardioprob.design.row_order import find_canonical_order
from cardioprob.errors import DataError
from cardioprob.estimation.problem import Problem
from cardioprob.estimation.resampling import map_resamples, split_batches
from cardioprob.metrics.ranks import compute_auc
from cardioprob.models.fuzzy.spec import FuzzySpec

_MAX_BATCH_SIZE, _MAX_BATCH_CELLS = 500, 2**20


def compute_permutation_p(
    compute_statistics: Callable[[np.ndarray], np.ndarray],
    outcome: np.ndarray,
    permutations: int,
    seed: int,
) -> float:
    """The fraction of permuted outcomes whose statistic is as large, the observed one included.

    `compute_statistics` maps outcomes by permutation and patient to a value for each permutation.
    """
    random, observed = np.random.default_rng(seed), compute_statistics(outcome[None])[0]
    batch_size = max(1, min(_MAX_BATCH_SIZE, _MAX_BATCH_CELLS // len(outcome)))
    batch_sizes = split_batches(permutations, batch_size)
    batches = (random.permuted(np.tile(outcome, (size, 1)), axis=1) for size in batch_sizes)
    statistics = map_resamples(compute_statistics, batches, batch_sizes, "Permutations")
    is_smaller = np.concatenate(statistics) < observed - 1e-9
    return float((1 + np.sum(~is_smaller)) / (permutations + 1))


def _list_patients(problem: Problem) -> tuple[Cohort, np.ndarray]:
    """One row for each patient in canonical order, and the outcomes to permute."""
    if problem.cohort.clusters is not None:
        raise DataError(
            "A permutation test treats patients as exchangeable, so it is invalid for a fit with "
            "cluster=. Use cp.validate(model, data, cluster=...). With weighting='equal', "
            "summary() has a clustered test."
        )
    order = find_canonical_order(problem.cohort, problem.spec.design.formula)
    ordered = problem.cohort.take(order)
    return ordered.expanded(), ordered.repeated(problem.outcome[order])


def compute_fuzzy_p(problem: Problem, permutations: int, seed: int) -> float:
    """The p-value of a fuzzy score's slope, by its score statistic with the weights refitted."""
    spec = cast(FuzzySpec, problem.spec)
    if spec.weighting == "learned":
        raise DataError("weighting='learned' has no permutation test. Use cp.validate.")
    patients, outcome = _list_patients(problem)
    predictors = spec.compute_directed_predictors(patients)
    memberships = spec.design.build_matrix(patients)[1:]

    def compute_statistics(outcomes: np.ndarray) -> np.ndarray:
        aucs = np.column_stack([compute_auc(outcomes, predictor) for predictor in predictors])
        scores = spec.compute_weights(aucs) @ memberships
        scores -= scores.mean(axis=1, keepdims=True)
        norms = np.maximum(np.linalg.norm(scores, axis=1), 1e-12)
        return np.abs(np.sum(scores * outcomes, axis=1)) / norms

    return compute_permutation_p(compute_statistics, outcome, permutations, seed)


def compute_logit_p(problem: Problem, permutations: int, seed: int) -> float:
    """The p-value of all a logit's slopes together, by their score statistic."""
    patients, outcome = _list_patients(problem)
    basis = np.linalg.qr(problem.spec.build_matrix(patients).T)[0]

    def compute_statistics(outcomes: np.ndarray) -> np.ndarray:
        return np.sum((outcomes @ basis) ** 2, axis=1)

    return compute_permutation_p(compute_statistics, outcome, permutations, seed)
