"""Packing of rows into blocks, for an objective whose terms involve several rows."""

from typing import NamedTuple

import numpy as np

_MIN_BLOCK_SIZE = 128


class RowLayout(NamedTuple):
    """The row indices in the order that an objective needs, in groups that no block may split."""

    order: np.ndarray
    group_sizes: np.ndarray


class Packing(NamedTuple):
    """Where a `RowLayout` puts each row.

    `sources` has the row index of each slot, and `slots` the slot of each row. A slot that
    `is_padding` repeats the row before it with weight 0. `groups` numbers the groups from 0 within
    each block.
    """

    block_size: int
    sources: np.ndarray
    slots: np.ndarray
    is_padding: np.ndarray
    groups: np.ndarray


def round_up_to_power_of_two(count: int, minimum: int) -> int:
    """The first power of two that is at least `count` and `minimum`."""
    return max(minimum, 1 << (count - 1).bit_length())


def pack_groups(layout: RowLayout) -> Packing:
    """Fill blocks with whole groups, in order. A block can hold the largest group."""
    sizes = layout.group_sizes
    block_size = round_up_to_power_of_two(int(sizes.max()), _MIN_BLOCK_SIZE)
    starts, end = [], 0
    for size in sizes.tolist():
        if end % block_size + size > block_size:
            end += -end % block_size
        starts.append(end)
        end += size
    slot_count = end + -end % block_size
    shifts = np.array(starts) - (np.cumsum(sizes) - sizes)
    slots = np.empty(len(layout.order), int)
    slots[layout.order] = np.arange(len(slots)) + np.repeat(shifts, sizes)
    is_padding = np.ones(slot_count, bool)
    is_padding[slots] = False
    is_start = np.bincount(starts, minlength=slot_count).reshape(-1, block_size)
    sources = layout.order[np.cumsum(~is_padding) - 1]
    return Packing(block_size, sources, slots, is_padding, is_start.cumsum(axis=1) - 1)
