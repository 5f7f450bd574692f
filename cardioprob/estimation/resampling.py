"""The resampling loop, resamples as row weights, and a fit's bootstrap."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from threading import Lock
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from cardioprob.data.cohort import Cohort
from cardioprob.design.row_order import find_canonical_order, number_clusters
from cardioprob.design.scaling import Scaling, is_well_conditioned
from cardioprob.design.spec import DesignSpec
from cardioprob.design.transform import ParameterTransform
from cardioprob.display.progress import create_progress_bar
from cardioprob.errors import CardioprobError, ConvergenceError
from cardioprob.estimation.estimator import Estimator
from cardioprob.estimation.problem import Problem
from cardioprob.estimation.solution import Solution
from cardioprob.inference import devices
from cardioprob.metrics.moments import Z95

_MIN_THREADED_ROWS = 5000
_DRAW_BATCH_SIZE = 16


class BootstrapReplicates(NamedTuple):
    """Refits to bootstrap resamples: their thetas and usual parameters, and how many failed."""

    thetas: np.ndarray
    params: np.ndarray
    failed: int

    @property
    def notes(self) -> tuple[str, ...]:
        total = len(self.thetas) + self.failed
        failures = f"; {self.failed:,} could not be fitted and were left out" if self.failed else ""
        return (
            f"Intervals of effects and predictions are percentiles of {total:,} bootstrap "
            f"refits{failures}.",
        )


class Refit(NamedTuple):
    """A model fitted to one resample."""

    spec: DesignSpec
    solution: Solution


def map_resamples[B, R](
    process_batch: Callable[[B], R],
    batches: Iterable[B],
    batch_sizes: Sequence[int],
    description: str,
    *,
    problem: Problem | None = None,
    is_compiled: bool = False,
) -> list[R]:
    """Process batches of resamples under a progress bar, and return the results in order.

    Parameters
    ----------
    batches
        Consumed lazily and in order. If they come from one random stream, a resample therefore
        depends on its index alone, and not on the batch size, the device or the threads.
    batch_sizes, description
        The number of resamples in each batch, and the label of the progress bar.
    problem, is_compiled
        What each resample refits, and whether a whole batch is one compiled call. These decide
        whether threads are used. With no `problem`, all work stays in the calling thread.
    """
    lock, indexed_batches, results = Lock(), enumerate(batches), dict[int, R]()

    def process_next(_: int) -> None:
        with lock:
            index, batch = next(indexed_batches)
        results[index] = process_batch(batch)
        progress_bar.update(batch_sizes[index])

    uses_threads = problem is not None and (is_compiled or _is_dominated_by_native_code(problem))
    with create_progress_bar(sum(batch_sizes), description) as progress_bar:
        process_next(0)  # Compiles once, before the threads start.
        devices.map_threads(process_next, range(1, len(batch_sizes)), worthwhile=uses_threads)
    return [results[index] for index in range(len(batch_sizes))]


def _is_dominated_by_native_code(problem: Problem) -> bool:
    """Whether a fit spends most of its time in XLA or NumPy, which release the GIL."""
    return problem.spec.family.predictor_count > 1 or len(problem.cohort) > _MIN_THREADED_ROWS


def split_batches(total: int, max_size: int) -> list[int]:
    """Sizes of batches that add up to `total`."""
    return [min(max_size, total - start) for start in range(0, total, max_size)]


def draw_bootstrap_weights(cohort: Cohort, count: int, random: np.random.Generator) -> np.ndarray:
    """How often each row is drawn, by resample: patients one by one, or whole clusters.

    Consecutive calls give the same resamples as one call for their total `count`.
    """
    if cohort.clusters is not None:
        cluster = number_clusters(cohort.clusters)
        return _draw_uniform_counts(cluster.max() + 1, count, random)[:, cluster] * cohort.counts
    if cohort.weights is None:
        return _draw_uniform_counts(len(cohort), count, random)
    probabilities = cohort.weights / cohort.patient_count
    return random.multinomial(cohort.patient_count, probabilities, count).astype(float)


def _draw_uniform_counts(size: int, count: int, random: np.random.Generator) -> np.ndarray:
    drawn = random.integers(size, size=(count, size)) + size * np.arange(count)[:, None]
    return np.bincount(drawn.ravel(), minlength=count * size).reshape(count, size).astype(float)


def refit_resample(
    model: Estimator, problem: Problem, weights: np.ndarray, outcome: np.ndarray | None = None
) -> Refit | None:
    """The fit under other weights or coded outcomes, or None if it fails."""
    try:
        resample = problem.resample(weights, outcome)
        if model.design_options.full_rank and not _has_full_rank(resample):
            return None
        resample = model.prepare_problem(resample)
        return Refit(resample.spec, model.solve(resample))
    except (CardioprobError, np.linalg.LinAlgError):  # fmt: skip
        return None


def _has_full_rank(problem: Problem) -> bool:
    size = len(problem.gram)
    scaling = Scaling(np.zeros(size), np.ones(size), problem.gram / problem.patient_count)
    return is_well_conditioned(problem.spec.design, scaling)


def bootstrap_fit(
    model: Estimator, problem: Problem, resamples: int, seed: int
) -> BootstrapReplicates:
    """Refit to resamples, with the design fixed and all that depends on the outcome repeated."""
    random, order = np.random.default_rng(seed), find_canonical_order(problem.cohort, model.parsed)
    sorted_cohort, inverse_order = problem.cohort.take(order), np.argsort(order)
    resample_weights = (
        weights[inverse_order]
        for size in split_batches(resamples, _DRAW_BATCH_SIZE)
        for weights in draw_bootstrap_weights(sorted_cohort, size, random)
    )
    refit_weights = partial(refit_resample, model, problem)
    attempts = map_resamples(
        refit_weights, resample_weights, [1] * resamples, "Bootstrap", problem=problem
    )
    refits = [refit for refit in attempts if refit is not None]
    if len(refits) < resamples / 2:
        raise ConvergenceError(
            f"Only {len(refits)} of {resamples} bootstrap resamples could be fitted."
        )
    thetas = np.array([refit.solution.theta for refit in refits])
    params = np.array(
        [_report_params(model.build_transform(spec), solution) for spec, solution in refits]
    )
    if problem.cohort.clusters is not None:
        inflation = _compute_cluster_inflation(problem.cohort)
        for values in (thetas[:, : problem.spec.coefficient_count], params):
            with np.errstate(invalid="ignore"):
                values += (inflation - 1) * (values - np.median(values, axis=0))
    return BootstrapReplicates(thetas, params, resamples - len(refits))


def count_effective_clusters(cohort: Cohort) -> float:
    """Kish's effective number of clusters, which is infinite for independent patients."""
    if cohort.clusters is None:
        return np.inf
    sizes = np.bincount(cohort.clusters, cohort.counts)
    return float(sizes.sum() ** 2 / (sizes @ sizes))


def _compute_cluster_inflation(cohort: Cohort) -> float:
    """The factor that widens percentiles over few clusters to Student's interval."""
    cluster_count = max(count_effective_clusters(cohort), 2)
    dof = cluster_count - 1
    return float(np.sqrt(cluster_count / dof) * stdtrit(dof, 0.975) / Z95)


def _report_params(transform: ParameterTransform, solution: Solution) -> np.ndarray:
    """The named parameters, with ±infinity, 0 or NaN for those at a limit."""
    with np.errstate(all="ignore"):
        values = transform.constrain(solution.theta)
    return np.array(
        [solution.limits.get(*pair) for pair in zip(transform.names, values, strict=True)]
    )
