"""Rows in fixed-size blocks, so that cohorts of similar size share compiled programs.

The arrays have capacity for more blocks and columns than are used. The number of blocks in use is
data, not shape: unused blocks are never read, and cost neither time nor resident memory.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from cardioprob.inference import devices
from cardioprob.inference.row_layout import Packing, round_up_to_power_of_two


class RowData(NamedTuple):
    """Unblocked arrays, with the rows on the last axis. `outcome` may have leading axes."""

    x: np.ndarray
    offsets: np.ndarray
    outcome: np.ndarray
    weights: np.ndarray


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class ModelArrays:
    """`RowData` by block: NumPy arrays on the host, and JAX arrays on a device or under `jit`.

    `groups` is that of a `Packing`, if the objective has a row layout.
    """

    x: np.ndarray
    offsets: np.ndarray
    outcome: np.ndarray
    weights: np.ndarray
    groups: np.ndarray | None
    block_count: np.ndarray
    mesh: Mesh | None = field(default=None, metadata={"static": True})

    def write_rows(self, start: int, rows: RowData) -> None:
        """Store rows from slot `start`, which begins a block.

        A last, partial block is padded with copies of a real row at weight 0, so that its
        likelihood is finite.
        """
        size, column_count = self.x.shape[-1], len(rows.x)
        first, (full_count, remainder) = start // size, divmod(len(rows.weights), size)
        last = first + full_count
        self.x[first : last + bool(remainder), column_count:] = 0
        targets = self.x[:, :column_count], self.offsets, self.outcome, self.weights
        for target, source in zip(targets, rows, strict=True):
            blocks = source[..., : full_count * size].reshape(*source.shape[:-1], full_count, size)
            target[first:last] = _move_axis_first(blocks, -2)
            if remainder:
                target[last, ..., :remainder] = source[..., -remainder:]
                target[last, ..., remainder:] = source[..., -1:]
        if remainder:
            self.weights[last, remainder:] = 0

    def read_rows(self, slots: np.ndarray, column_count: int) -> RowData:
        """The rows in these slots."""
        block, index = np.divmod(slots, self.x.shape[-1])
        return RowData(
            self.x[block, :column_count, index].T,
            self.offsets[block, :, index].T,
            np.moveaxis(self.outcome[block, ..., index], 0, -1),
            self.weights[block, index],
        )

    def refill(self, rows: RowData) -> Self:
        """Other rows in arrays of the same shapes, and so for the same programs."""
        arrays = self.x, self.offsets, self.outcome, self.weights
        x, offsets, outcome, weights = (_allocate_aligned(array.shape) for array in arrays)
        block_count = np.array([math.ceil(len(rows.weights) / x.shape[-1])])
        refilled = type(self)(x, offsets, outcome, weights, self.groups, block_count)
        refilled.write_rows(0, rows)
        return refilled


def _move_axis_first(array: np.ndarray, axis: int) -> np.ndarray:
    """`np.moveaxis` to 0, whose argument checks would take a twentieth of a small fit."""
    axes = list(range(array.ndim))
    return array.transpose(axes.pop(axis), *axes)


def allocate_arrays(
    row_count: int, row_shapes: Sequence[tuple[int, ...]], packing: Packing | None, *, tight: bool
) -> ModelArrays:
    """Uninitialised host arrays, given the shapes of one row's `x`, `offsets` and `outcome`.

    `tight` pads the columns less, which suits programs that run long.
    """
    if devices.is_accelerated():
        size, min_capacity, column_step = (
            min(2**18, round_up_to_power_of_two(row_count, 2048)),
            1,
            8,
        )
    elif row_count <= 2048:
        size, min_capacity, column_step = 128, 16, 32
    else:
        size, min_capacity, column_step = 1024, 128, 16 if row_count <= 2**17 else 8
    groups = None
    if packing is not None:
        size, min_capacity, row_count = packing.block_size, 1, len(packing.sources)
    block_count = math.ceil(row_count / size)
    capacity = round_up_to_power_of_two(block_count, min_capacity)
    if packing is not None:
        groups = np.pad(packing.groups, ((0, capacity - block_count), (0, 0)))
    column_step = 4 if tight else column_step
    (column_count,), *other_shapes = row_shapes
    shapes = [(column_step * math.ceil(column_count / column_step),), *other_shapes, ()]
    x, offsets, outcome, weights = (_allocate_aligned((capacity, *shape, size)) for shape in shapes)
    return ModelArrays(x, offsets, outcome, weights, groups, np.array([block_count]))


def _allocate_aligned(shape: tuple[int, ...]) -> np.ndarray:
    """A float64 array on a 64-byte boundary, which JAX reads without a copy on the CPU."""
    element_count = math.prod(shape)
    buffer = np.empty(element_count + 8)
    start = -buffer.__array_interface__["data"][0] % 64 // 8
    return buffer[start : start + element_count].reshape(shape)


@devices.float64
def transfer_to_device(arrays: ModelArrays, *, shard: bool = True) -> ModelArrays:
    """Move the arrays to the default device, or divide their blocks over a `sharded` mesh."""
    mesh = devices.get_current_mesh() if shard else None
    if mesh is None:
        return jax.device_put(arrays) if devices.is_accelerated() else arrays
    sharding = NamedSharding(mesh, PartitionSpec(devices.AXIS))
    bounds = np.linspace(0, arrays.block_count[0], mesh.size + 1).round().astype(int)
    capacity = math.ceil(len(arrays.x) / mesh.size)

    def shard_array(array: np.ndarray) -> jax.Array:
        def build_shard(index: tuple[slice, ...] | None) -> np.ndarray:
            device = (index[0].start or 0) // capacity if index else 0
            blocks = array[bounds[device] : bounds[device + 1]]
            shard = _allocate_aligned((capacity, *array.shape[1:])).view(array.dtype)
            shard[: len(blocks)] = blocks
            return shard

        shape = (capacity * mesh.size, *array.shape[1:])
        return jax.make_array_from_callback(shape, sharding, build_shard)

    counts = jax.make_array_from_callback((mesh.size,), sharding, np.diff(bounds).__getitem__)
    return replace(
        jax.tree.map(shard_array, _select_blocked(arrays)), block_count=counts, mesh=mesh
    )


def _select_blocked(arrays: ModelArrays) -> ModelArrays:
    """A pytree of the arrays that have a block axis."""
    return replace(arrays, block_count=None, mesh=None)  # type: ignore[arg-type]


def sum_blocks[S, T](term: Callable[[S, ModelArrays], T], shared: S, arrays: ModelArrays) -> T:
    """Σ term(shared, block) over the blocks in use, on however many devices hold them."""
    term = jax.jit(term)

    def sum_on_device(shared: S, arrays: ModelArrays) -> T:
        def get_block(index: int) -> ModelArrays:
            block = jax.tree.map(
                lambda array: lax.dynamic_index_in_dim(array, index, 0, False),
                _select_blocked(arrays),
            )
            # Fused into later loops, the slicing would keep them from being vectorised.
            return lax.optimization_barrier(block)

        def add_block(index: int, total: T) -> T:
            return jax.tree.map(jnp.add, total, term(shared, get_block(index)))

        zeros = jax.tree.map(jnp.zeros_like, jax.eval_shape(term, shared, get_block(0)))
        total = lax.fori_loop(0, arrays.block_count[0], add_block, zeros)
        return total if arrays.mesh is None else lax.psum(total, devices.AXIS)

    if arrays.mesh is None:
        return sum_on_device(shared, arrays)
    replicated, split = PartitionSpec(), PartitionSpec(devices.AXIS)
    sum_on_mesh = jax.shard_map(
        sum_on_device,
        mesh=arrays.mesh,
        in_specs=(replicated, split),
        out_specs=replicated,
        check_vma=False,
    )
    return sum_on_mesh(shared, arrays)
