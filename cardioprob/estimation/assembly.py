"""From a model and a cohort to a `Problem`: learn the design, standardise it, write the arrays."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from cardioprob.data.cohort import Cohort, require_patients
from cardioprob.design import scaling
from cardioprob.design.matrix import Design, iterate_chunks, learn_design
from cardioprob.design.outliers import SCREENING_ROWS, Fences, find_fences, find_narrow_cluster
from cardioprob.design.scaling import Scaling
from cardioprob.errors import CardioprobError
from cardioprob.estimation.estimator import Estimator
from cardioprob.estimation.problem import Problem
from cardioprob.inference import devices
from cardioprob.inference.arrays import RowData, allocate_arrays
from cardioprob.inference.row_layout import pack_groups

_CHUNK_ROWS = 16384
_STEEP_SLOPE = 4.0  # a standardised slope that the default priors would shrink appreciably
_SATURATED_PREDICTOR = 20.0  # beyond a threshold by this much, a row has no information left
_MIN_INFORMATIVE_ROWS = 10
_MIN_PILOT_EIGENVALUE = 1e-8


def build_problem(
    model: Estimator,
    cohort: Cohort,
    *,
    exact: bool = False,
    tight: bool = False,
    design: Design | None = None,
) -> Problem:
    """Learn a model's design from a cohort, check it, and write the standardised rows.

    A large cohort is standardised by its pilot, unless `exact`. `tight` is as in `allocate_arrays`.
    A `design` that is given must have been learned from this cohort, which is then conformed.
    """
    require_patients(cohort)
    if design is None:
        design, cohort = learn_design(model.parsed, cohort, model.design_options.ranges)
    problem = _assemble_problem(model, design, cohort, None, exact=exact, tight=tight)
    if model.design_options.exact_scaling or not problem.spec.support.is_discrete:
        return problem
    if (informative := _find_informative_rows(model, problem.screening_problem)) is None:
        return problem
    return _assemble_problem(model, design, cohort, informative, exact=exact, tight=tight)


def _find_informative_rows(model: Estimator, problem: Problem) -> Cohort | None:
    """The rows with an uncertain outcome, if the other rows would set a column's scale.

    Quantiles cannot separate those others once they are more than a quarter of the cohort.
    """
    # A spline's columns are near 0 in many rows by construction, so they are not searched.
    columns = [
        column
        for column, components in enumerate(problem.spec.design.encoding.components)
        if all(component.table is not None or not component.label for component in components)
    ]
    row_count = len(problem.cohort)
    subsample = np.arange(0, row_count, math.ceil(row_count / SCREENING_ROWS))
    if (cluster := find_narrow_cluster(problem.read_rows(subsample).x[columns])) is None:
        return None
    try:
        solution = model.solve(problem)
    except CardioprobError:
        # The scale may be too coarse to resolve the cluster, so take the rows in and around it.
        distances = np.abs(problem.read_rows().x[columns[cluster.column]] - cluster.start)
        return problem.cohort.take(distances < 100 * cluster.width)
    coefficients, scalars = problem.spec.family.split_theta(solution.theta)
    if np.abs(coefficients[0, columns]).max() < _STEEP_SLOPE or solution.has_infinite_limit:
        return None
    thresholds, eta = (
        problem.spec.family.get_thresholds(scalars),
        coefficients[0] @ problem.read_rows().x,
    )
    is_uncertain = eta > thresholds[0] - _SATURATED_PREDICTOR
    is_uncertain &= eta < thresholds[-1] + _SATURATED_PREDICTOR
    if is_uncertain.all() or is_uncertain.sum() < _MIN_INFORMATIVE_ROWS:
        return None
    return problem.cohort.take(is_uncertain)


def _assemble_problem(
    model: Estimator,
    design: Design,
    cohort: Cohort,
    informative: Cohort | None,
    *,
    exact: bool,
    tight: bool,
) -> Problem:
    """Standardise the design, with fences from the `informative` rows if they are given."""
    options, (coding, outcome) = model.design_options, model.read_outcome(cohort)
    pilot_rows = _choose_pilot_rows(len(cohort), len(design.encoding.names))
    sample = cohort if pilot_rows is None else cohort.take(pilot_rows)
    is_robust = not options.exact_scaling
    moments, fences, x = _standardise_sample(design, sample, is_robust=is_robust)
    needs_all_rows = pilot_rows is not None and (
        exact
        or options.exact_scaling
        or not scaling.is_well_conditioned(design, moments, _MIN_PILOT_EIGENVALUE)
    )
    if informative is not None or needs_all_rows:
        fence_rows = sample if informative is None else informative
        moments, fences = _measure_cohort(design, cohort, fence_rows, moments, is_robust=is_robust)
        x = None
    scaling.check_columns(design, moments, cohort, full_rank=options.full_rank)

    spec = model.build_spec(design, coding, moments.centre, moments.scale)
    objective = model.build_objective(spec)
    layout = objective.arrange_rows(outcome, cohort.clusters)
    packing = None if layout is None else pack_groups(layout)
    x, offsets = spec.build_matrix(sample) if x is None else x, spec.compute_offsets(sample)
    shapes = [array.shape[:-1] for array in (x, offsets, outcome)]
    arrays = allocate_arrays(len(cohort), shapes, packing, tight=tight)
    fences = fences and fences.standardise(moments.centre, moments.scale)
    gram = moments.products * cohort.patient_count
    problem = Problem(spec, objective, cohort, outcome, arrays, gram, fences, packing)
    if pilot_rows is None and packing is None:
        arrays.write_rows(0, RowData(x, offsets, outcome, cohort.counts))
    else:
        _write_chunks(problem)
    if pilot_rows is None or packing is not None:
        return model.prepare_problem(problem)
    weights = sample.counts * (cohort.patient_count / sample.patient_count)
    rows = RowData(x, offsets, outcome[..., pilot_rows], weights)
    sample = replace(sample, weights=weights)
    pilot = replace(problem, cohort=sample, outcome=rows.outcome, arrays=arrays.refill(rows))
    problem = model.prepare_problem(replace(problem, pilot=pilot))
    # The pilot is solved too, so it needs what `prepare_problem` estimated.
    return replace(problem, pilot=replace(pilot, spec=problem.spec, eta_unit=problem.eta_unit))


def _standardise_sample(
    design: Design, sample: Cohort, *, is_robust: bool
) -> tuple[Scaling, Fences | None, np.ndarray | None]:
    """The scaling and fences of rows that fit in memory, and their design if it is standardised."""
    x = design.build_matrix(sample)
    fences = find_fences(x, sample.weights) if is_robust else None
    if fences is None:
        return scaling.standardise(design, x, sample.weights), None, x
    return scaling.measure_inliers(design, lambda: [(x, sample.counts)], fences), fences, None


def _measure_cohort(
    design: Design, cohort: Cohort, fence_rows: Cohort, approximate: Scaling, *, is_robust: bool
) -> tuple[Scaling, Fences | None]:
    """The scaling of all rows of a cohort, with fences from some of them."""
    fences = None
    if is_robust:
        extremes = scaling.measure_extremes(design, cohort)
        fences = find_fences(design.build_matrix(fence_rows), fence_rows.weights, extremes)
    if fences is None:
        return scaling.measure_scaling(design, cohort, approximate.centre), None

    def read_blocks() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for _, chunk in iterate_chunks(cohort, _CHUNK_ROWS):
            yield design.build_matrix(chunk), chunk.counts

    return scaling.measure_inliers(design, read_blocks, fences), fences


def _choose_pilot_rows(row_count: int, column_count: int) -> np.ndarray | None:
    """One random row from each of several equal strata, or None for a small cohort."""
    size = max(4096 if row_count <= 2**17 else 16384, 100 * column_count)
    if row_count <= 3 * size:
        return None
    positions = np.arange(size) + np.random.default_rng(0).random(size)
    return (positions * (row_count / size)).astype(int)


def _write_chunks(problem: Problem) -> None:
    """Write the arrays a chunk at a time, so that the design is never held twice."""
    spec, packing = problem.spec, problem.packing
    chunk_size = max(_CHUNK_ROWS, problem.arrays.x.shape[-1])
    slot_count = len(problem.cohort) if packing is None else len(packing.sources)

    def write_chunk(start: int) -> None:
        slots = slice(start, start + chunk_size)
        indices = slots if packing is None else packing.sources[slots]
        chunk = problem.cohort.take(indices)
        weights = chunk.counts if packing is None else chunk.counts * ~packing.is_padding[slots]
        x, offsets = spec.build_matrix(chunk), spec.compute_offsets(chunk)
        problem.arrays.write_rows(
            start, RowData(x, offsets, problem.outcome[..., indices], weights)
        )

    is_large = slot_count * len(spec.names) > 2**21
    devices.map_threads(write_chunk, range(0, slot_count, chunk_size), worthwhile=is_large)
