"""The one pass over all points: hashes them into cells, keeping the highest in each octant."""

from typing import NamedTuple

import numpy as np

from .frame import is_valid
from .jit import Scratch, cloud_kernel, element, float32, greater, int64, kernel, uint32, uint64
from .packing import (
    ABOVE_ALL,
    OCTANT_MASK,
    OCTANTS,
    count_octants,
    key_at,
    leaf_at,
    locate,
    rotation_to_units,
)
from .table import clear, enrol, probe, size_for

CHUNK = 256  # points at once: their keys and leaves then stay in the first cache
POINTS_PER_CELL = 5  # the first guess, which sizes the table. A wrong one costs a second pass.

# The highest and lowest leaves of a cell, and the set of octants that have one.
SUMMARY = np.dtype([("top", int64), ("bottom", int64), ("octants", int64)])
# `Grid.counts`: its halvings, the points that went in, and the leaves that have a point.
HALVINGS, VALID, FILLED, GRID_COUNTS = range(4)


class Grid(NamedTuple):
    """Occupied cells of side CELL_M / 2**halvings. Cell 0 is a blank that stands for none."""

    counts: np.ndarray  # int64
    table: np.ndarray  # hash table of cell numbers
    keys: np.ndarray  # (cells,) int64
    leaves: np.ndarray  # (cells, OCTANTS) int64
    summary: np.ndarray  # (cells,) SUMMARY


@element
def cell_at(grid: Grid, x: int, y: int, z: int) -> int:
    return probe(grid.table, grid.keys, key_at(x, y, z))[1]


@element
def _encode(
    xyz: np.ndarray,
    start: int,
    frame: np.ndarray,
    halvings: int,
    axes: np.ndarray,
    codes: np.ndarray,
) -> int:
    """Keys and leaves of a chunk, and its valid count. Copying first lets the rest vectorise."""
    xs, ys, zs, keys, leaves = axes[0], axes[1], axes[2], codes[0], codes[1]
    for i in range(len(xyz)):
        xs[i], ys[i], zs[i] = xyz[i, 0], xyz[i, 1], xyz[i, 2]
    real = axes.dtype.type
    ox, oy, oz = real(frame[3, 0]), real(frame[3, 1]), real(frame[3, 2])
    rotation, valid = rotation_to_units(frame, halvings), 0
    for i in range(len(xyz)):
        x, y, z = locate(float32(xs[i] - ox), float32(ys[i] - oy), float32(zs[i] - oz), rotation)
        key, leaves[i] = key_at(x, y, z), leaf_at(x, y, z, start + i)
        good = is_valid(xs[i], ys[i], zs[i])
        keys[i] = key if good else 0
        valid += good
    return valid


@cloud_kernel
def _fill(
    xyz: np.ndarray,
    frame: np.ndarray,
    halvings: int,
    table: np.ndarray,
    keys: np.ndarray,
    leaves: np.ndarray,
    axes: np.ndarray,
    codes: np.ndarray,
) -> tuple[int, int]:
    """Returns the counts of cells and of valid points, or no cells if `keys` is too short."""
    clear(table)
    point_keys, point_leaves, runs, run_of = codes[0], codes[1], codes[2], codes[3]
    count, blank, valid = 1, 0, 0
    for start in range(0, len(xyz), CHUNK):
        if count + CHUNK >= len(keys):
            return 0, 0
        chunk = xyz[start : start + CHUNK]
        valid += _encode(chunk, start, frame, halvings, axes, codes)
        # Consecutive points mostly share a cell, so only runs are hashed. Invalid ones get cell 0.
        last, previous = uint64(0), -1
        for i in range(len(chunk)):
            last += uint64(point_keys[i] != previous)
            runs[last] = previous = point_keys[i]
            run_of[i] = last
        for run in range(uint64(1), last + uint64(1)):
            if runs[run]:
                runs[run], count = enrol(table, keys, runs[run], count)
        clear(leaves[OCTANTS * blank : OCTANTS * count])
        blank = count
        for i in range(len(chunk)):
            slot = uint64(OCTANTS * runs[uint64(run_of[i])] + (point_leaves[i] & OCTANT_MASK))
            leaves[slot] = greater(leaves[slot], point_leaves[i])
    keys[0] = 0
    clear(leaves[:OCTANTS])
    return count, valid


@element
def summarise(summary: np.void, leaves: np.ndarray, start: int) -> int:
    """Of the eight leaves from `start`. Returns how many are filled."""
    top, bottom, octants = 0, ABOVE_ALL, 0
    for octant in range(OCTANTS):
        leaf = leaves[uint64(start + octant)]
        # Less one, an empty leaf wraps round to the largest, and a full one keeps its position.
        top, bottom = max(top, leaf), min(bottom, leaf - 1 & ABOVE_ALL)
        octants |= int64(leaf != 0) << octant
    summary["top"], summary["bottom"], summary["octants"] = top, bottom, octants
    return count_octants(octants)


@kernel
def _summarise_cells(leaves: np.ndarray, summary: np.ndarray) -> int:
    filled = 0
    for cell in range(len(summary)):
        filled += summarise(summary[cell], leaves, OCTANTS * cell)
    return filled


def build_grid(xyz: np.ndarray, frame: np.ndarray, halvings: int, scratch: Scratch) -> Grid:
    """Bin an (N, 3) cloud. A halved grid has its own buffers, to stand beside the full-size one."""
    name = "fine " if halvings else ""
    axes = scratch(xyz.dtype.char, xyz.dtype, 3, CHUNK)
    codes = scratch("codes", int64, 4, CHUNK + 8)
    for room in (size_for(len(xyz) // POINTS_PER_CELL + 2 * CHUNK) // 4, len(xyz) + 2 * CHUNK):
        table = scratch(name + "table", uint32, size_for(room))
        keys = scratch(name + "keys", int64, room)
        leaves = scratch(name + "leaves", int64, room, OCTANTS)
        count, valid = _fill(xyz, frame, halvings, table, keys, leaves.ravel(), axes, codes)
        if count:
            break
    summary = scratch(name + "summary", SUMMARY, count)
    counts = np.array([halvings, valid, _summarise_cells(leaves.ravel(), summary)])
    return Grid(counts, table, keys[:count], leaves[:count], summary)


@cloud_kernel
def _pack_rows(xyz: np.ndarray, packed: np.ndarray) -> None:
    for row in range(len(xyz)):
        for axis in range(3):
            packed[3 * row + axis] = xyz[row, axis]


def pack_cloud(xyz: np.ndarray, packed: np.ndarray) -> np.ndarray:
    """Copy a strided view into contiguous `packed`, which numpy is slow at for rows so short."""
    _pack_rows(xyz, packed.ravel())
    return packed
