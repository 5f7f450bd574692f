"""Cross-validation folds, as row weights."""

from collections.abc import Iterator

import numpy as np

from cardioprob.design.row_order import number_clusters
from cardioprob.errors import DataError
from cardioprob.estimation.problem import Problem
from cardioprob.results.scoring import build_scorer


def draw_fold_repetitions(
    problem: Problem, folds: int, resamples: int, seed: int
) -> tuple[Iterator[np.ndarray], list[int]]:
    """Each repetition's held-out weights and its fold count, for about `resamples` refits."""
    fold_count, random = limit_fold_count(problem, folds), np.random.default_rng(seed)
    fold_counts = [fold_count] * max(1, resamples // fold_count)
    return (draw_held_out_weights(problem, count, random) for count in fold_counts), fold_counts


def limit_fold_count(problem: Problem, folds: int) -> int:
    """`folds`, but no more than there are clusters, or patients of the rarer class."""
    cohort, scorer = problem.cohort, build_scorer(problem.spec, problem.outcome)
    max_folds = round(scorer.count_informative_patients(cohort.counts))
    if cohort.clusters is not None:
        max_folds = min(max_folds, len(np.unique(cohort.clusters)))
    if max_folds < 2:
        raise DataError(
            "Cross-validation needs at least two clusters, and two patients of each class."
        )
    return min(folds, max_folds)


def draw_held_out_weights(
    problem: Problem, fold_count: int, random: np.random.Generator
) -> np.ndarray:
    """How many of each row's patients are held out, by fold.

    Patients, or whole clusters, are shuffled within the outcome's strata and assigned round-robin,
    so that every fold has its share of each class.
    """
    cohort, strata = problem.cohort, build_scorer(problem.spec, problem.outcome).assign_strata()
    if cohort.clusters is not None:
        cluster = number_clusters(cohort.clusters)
        fold = _assign_folds(np.bincount(cluster, strata) > 0, fold_count, random)[cluster]
        return (fold == np.arange(fold_count)[:, None]) * cohort.counts
    rows = cohort.repeated(np.arange(len(cohort)))
    cells = _assign_folds(strata[rows], fold_count, random) * len(cohort) + rows
    counts = np.bincount(cells, minlength=fold_count * len(cohort))
    return counts.reshape(fold_count, -1).astype(float)


def _assign_folds(strata: np.ndarray, fold_count: int, random: np.random.Generator) -> np.ndarray:
    order, fold = np.argsort(strata + random.random(len(strata))), np.empty(len(strata), int)
    fold[order] = np.arange(len(strata)) % fold_count
    return fold
