"""Predictions and simulations for each patient, computed in chunks of rows."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from cardioprob.data.cohort import Cohort
from cardioprob.design.matrix import iterate_chunks
from cardioprob.design.spec import DesignSpec
from cardioprob.errors import DataError
from cardioprob.inference import devices, pointwise
from cardioprob.results.estimate import Draws, Estimate
from cardioprob.results.quantity import Quantity, count_possible_values

_VALUES_PER_BLOCK = 16
_MAX_CELLS = 200_000_000
_TAIL_PROBABILITY = 1e-9


class _RowQuantity(NamedTuple):
    """One quantity of each row, as a `ParameterFunction`."""

    spec: DesignSpec
    quantity: Quantity
    x: np.ndarray
    offsets: np.ndarray

    def evaluate_draws(self, thetas: np.ndarray) -> np.ndarray:
        return self.quantity.evaluate(self.spec, thetas, self.x, self.offsets)[:, 0]

    def differentiate(self, theta: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        spec, x = self.spec, self.x
        stacked = self.quantity.evaluate(spec, theta[None], x, self.offsets, derivatives=True)[:, 0]
        return stacked[0], pointwise.compute_gradients(spec.family, stacked[1:], x).T


def map_chunks[T](
    spec: DesignSpec,
    cohort: Cohort,
    draw_count: int,
    function: Callable[[slice, Cohort, np.ndarray, np.ndarray], T],
) -> list[T]:
    """Call ``function(rows, chunk, x, offsets)`` on each chunk of a conformed cohort."""

    def process_chunk(item: tuple[slice, Cohort]) -> T:
        rows, chunk = item
        return function(rows, chunk, spec.build_matrix(chunk), spec.compute_offsets(chunk))

    chunks = list(iterate_chunks(cohort, pointwise.choose_tile_rows(draw_count)))
    return devices.map_threads(process_chunk, chunks, worthwhile=len(chunks) > 3 or draw_count > 1)


def predict_estimates(
    spec: DesignSpec, point: Draws, cohort: Cohort, quantity: Quantity, quantity_count: int = 1
) -> np.ndarray:
    """Estimates by row and quantity."""
    estimates = np.empty((quantity_count, len(cohort)))

    def predict_chunk(rows: slice, _: Cohort, x: np.ndarray, offsets: np.ndarray) -> None:
        estimates[:, rows] = point.average(quantity.evaluate(spec, point.thetas, x, offsets))

    map_chunks(spec, cohort, len(point.thetas), predict_chunk)
    return estimates.T


def predict_intervals(
    spec: DesignSpec, estimate: Estimate, cohort: Cohort, quantity: Quantity, level: float
) -> np.ndarray:
    """One quantity's estimate, standard error and limits, by row."""
    bounds = quantity.get_bounds(spec)

    def predict_chunk(_: slice, __: Cohort, x: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        function = _RowQuantity(spec, quantity, x, offsets)
        return np.column_stack(estimate.compute_interval(function, level, bounds))

    chunks = map_chunks(spec, cohort, estimate.draw_count, predict_chunk)
    return np.concatenate([np.empty((0, 4)), *chunks])


def tabulate_intervals(
    spec: DesignSpec, estimate: Estimate, cohort: Cohort, quantity: Quantity, level: float
) -> pd.DataFrame:
    """`estimate`, `lower` and `upper`, on the index of the table that was read."""
    values, index = cohort.restore(predict_intervals(spec, estimate, cohort, quantity, level))
    return pd.DataFrame(values[:, [0, 2, 3]], index, ["estimate", "lower", "upper"])


def predict_probabilities(
    spec: DesignSpec, point: Draws, cohort: Cohort, upto: int | None = None
) -> np.ndarray:
    """Probabilities by row and value: up to `upto`, or until every row's tail is negligible."""
    possible_count = count_possible_values(spec)
    value_count = possible_count if upto is None else min(upto + 1, possible_count or upto + 1)
    block_size = min(possible_count or _VALUES_PER_BLOCK, _VALUES_PER_BLOCK)
    blocks, remaining = [], np.ones(len(cohort))
    for values in iterate_value_blocks(value_count, block_size):
        if (values[-1] + 1) * max(len(cohort), 2000) > _MAX_CELLS:
            raise DataError("These counts are too large to list every probability. Pass `upto`.")
        blocks.append(predict_estimates(spec, point, cohort, Quantity(values), len(values)))
        if value_count is not None:
            continue
        remaining = remaining - blocks[-1].sum(axis=1)
        if values[-1] >= spec.outcome.largest and not np.any(remaining > _TAIL_PROBABILITY):
            tails = np.cumsum(np.hstack(blocks)[:, ::-1], axis=1)[:, ::-1].max(axis=0, initial=0)
            value_count = max(int(np.sum(tails > _TAIL_PROBABILITY)), spec.outcome.largest + 1)
            break
    return (blocks[0] if len(blocks) == 1 else np.hstack(blocks))[:, :value_count]


def iterate_value_blocks(value_count: int | None, block_size: int) -> Iterator[np.ndarray]:
    """The values 0, 1, … in blocks of one size, until they cover `value_count`."""
    start = 0
    while value_count is None or start < value_count:
        yield np.arange(start, start + block_size)
        start += block_size


def evaluate_by_draw(
    spec: DesignSpec,
    thetas: np.ndarray,
    cohort: Cohort,
    name: pointwise.QuantityName,
    given: np.ndarray | None = None,
) -> np.ndarray:
    """A method of the family by theta, value and row. `given` has an outcome for each row."""

    def evaluate_chunk(rows: slice, _: Cohort, x: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        return spec.evaluate(name, thetas, x, offsets, None if given is None else given[None, rows])

    chunks = map_chunks(spec, cohort, len(thetas), evaluate_chunk)
    return np.concatenate(chunks or [np.empty((len(thetas), 1, 0))], axis=-1)


def simulate_outcomes(
    spec: DesignSpec, thetas: np.ndarray, cohort: Cohort, random: np.random.Generator
) -> np.ndarray:
    """One outcome for each theta and row, in the outcome's units or as a class number."""
    seeds = random.integers(2**50, size=len(cohort)).astype(float)
    coded = evaluate_by_draw(spec, thetas, cohort, "sample", seeds)[:, 0]
    return spec.outcome.to_outcome_units(coded)


def tabulate_simulations(
    spec: DesignSpec, point: Draws, cohort: Cohort, draw_count: int, seed: int
) -> pd.DataFrame:
    """Outcomes by row and draw with their own labels, on the index of the table that was read."""
    random = np.random.default_rng(seed)
    thetas = random.choice(point.thetas, draw_count)
    table = pd.DataFrame(*cohort.restore(simulate_outcomes(spec, thetas, cohort, random).T))
    if spec.outcome.levels:
        return table.map(dict(enumerate(spec.outcome.levels)).get)
    if spec.support.is_discrete and cohort.kept is None:
        return table.astype(int)
    return table
