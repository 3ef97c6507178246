"""The one pass over all points: hashes them into cells.

Each octant keeps its highest point and counts its returns, and each cell keeps its lowest point.
"""

from typing import NamedTuple

import numpy as np

from .frame import is_valid
from .jit import (
    Scratch,
    cloud_kernel,
    element,
    float32,
    greater,
    int32,
    int64,
    kernel,
    uint8,
    uint16,
    uint32,
    uint64,
)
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

MOST_RETURNS = 64  # counted for a leaf, so that a pile or a wall at arm's length sways nothing
RICH_RETURNS = (
    12  # Beside a leaf with so many, one with a single return does not speak for its cell.
)

SUMMARY = np.dtype(
    [
        ("top", int64),  # the leaf that represents the cell: the highest, until a hole is found
        ("bottom", int64),  # the lowest leaf
        ("returns", uint16),
        ("squares", uint16),  # the sum of each leaf's returns, squared
        ("octants", uint8),  # the set of those that have a leaf
        ("leaves", uint8),
        ("singles", uint8),  # leaves with one return
        ("lone", uint8),  # 1 for rain and the like, once `blocks` has judged it
    ],
    align=True,
)
# `Grid.counts`: its halvings, the points that went in, and the leaves that have a point.
HALVINGS, VALID, FILLED, GRID_COUNTS = range(4)


class Grid(NamedTuple):
    """Occupied cells of side CELL_M / 2**halvings. Cell 0 is a blank that stands for none."""

    counts: np.ndarray  # int64
    table: np.ndarray  # hash table of cell numbers
    keys: np.ndarray  # (cells,) int64
    leaves: np.ndarray  # (cells, OCTANTS) int64
    returns: np.ndarray  # (cells, OCTANTS) int32
    deepest: np.ndarray  # (cells,) int64: ABOVE_ALL less the lowest point's leaf, so 0 is none
    summary: np.ndarray  # (cells,) SUMMARY


@element
def cell_at(grid: Grid, x: int, y: int, z: int) -> int:
    return probe(grid.table, grid.keys, key_at(x, y, z))[1]


@element
def lowest_leaf(grid: Grid, cell: int) -> int:
    return ABOVE_ALL - grid.deepest[cell]


@element
def sink(grid: Grid, cell: int) -> None:
    """Let the cell's lowest point represent it, as it must in a hole."""
    grid.summary[cell]["top"] = leaf = lowest_leaf(grid, cell)
    grid.leaves[cell, leaf & OCTANT_MASK] = leaf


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
    returns: np.ndarray,
    deepest: np.ndarray,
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
        clear(returns[OCTANTS * blank : OCTANTS * count])
        clear(deepest[blank:count])
        blank = count
        for i in range(len(chunk)):
            cell, leaf = runs[uint64(run_of[i])], point_leaves[i]
            slot = uint64(OCTANTS * cell + (leaf & OCTANT_MASK))
            leaves[slot] = greater(leaves[slot], leaf)
            returns[slot] += 1
            deepest[uint64(cell)] = greater(deepest[uint64(cell)], ABOVE_ALL - leaf)
    keys[0] = 0
    clear(leaves[:OCTANTS])
    clear(returns[:OCTANTS])
    return count, valid


@element
def summarise(summary: np.void, leaves: np.ndarray, returns: np.ndarray, start: int) -> int:
    """Of the eight leaves from `start`. Returns how many are filled."""
    top, firm_top, bottom, octants = 0, 0, ABOVE_ALL, 0
    total = squares = richest = singles = 0
    for octant in range(OCTANTS):
        leaf = leaves[uint64(start + octant)]
        # Less one, an empty leaf wraps round to the largest, and a full one keeps its position.
        top, bottom = max(top, leaf), min(bottom, leaf - 1 & ABOVE_ALL)
        octants |= int64(leaf != 0) << octant
        count = min(returns[uint64(start + octant)], MOST_RETURNS)
        total, squares, richest = total + count, squares + count * count, max(richest, count)
        singles, firm_top = singles + int64(count == 1), max(firm_top, leaf if count > 1 else 0)
    summary["top"], summary["bottom"] = firm_top if richest >= RICH_RETURNS else top, bottom
    summary["returns"], summary["squares"], summary["singles"] = total, squares, singles
    summary["octants"], summary["leaves"], summary["lone"] = octants, count_octants(octants), 0
    return count_octants(octants)


@kernel
def _summarise_cells(leaves: np.ndarray, returns: np.ndarray, summary: np.ndarray) -> int:
    filled = 0
    for cell in range(len(summary)):
        filled += summarise(summary[cell], leaves, returns, OCTANTS * cell)
    return filled


def build_grid(
    xyz: np.ndarray, frame: np.ndarray, halvings: int, scratch: Scratch, name: str = ""
) -> Grid:
    """Bin an (N, 3) cloud. Grids of different names have their own buffers."""
    axes = scratch(xyz.dtype.char, xyz.dtype, 3, CHUNK)
    codes = scratch("codes", int64, 4, CHUNK + 8)
    for room in (size_for(len(xyz) // POINTS_PER_CELL + 2 * CHUNK) // 4, len(xyz) + 2 * CHUNK):
        table = scratch(name + "table", uint32, size_for(room))
        keys = scratch(name + "keys", int64, room)
        leaves = scratch(name + "leaves", int64, room, OCTANTS)
        returns = scratch(name + "returns", int32, room, OCTANTS)
        deepest = scratch(name + "deepest", int64, room)
        flat = leaves.ravel(), returns.ravel()
        count, valid = _fill(xyz, frame, halvings, table, keys, *flat, deepest, axes, codes)
        if count:
            break
    summary = scratch(name + "summary", SUMMARY, count)
    counts = np.array([halvings, valid, _summarise_cells(*flat, summary)])
    return Grid(counts, table, keys[:count], leaves[:count], returns, deepest, summary)


@cloud_kernel
def _pack_rows(xyz: np.ndarray, packed: np.ndarray) -> None:
    for row in range(len(xyz)):
        for axis in range(3):
            packed[3 * row + axis] = xyz[row, axis]


def pack_cloud(xyz: np.ndarray, packed: np.ndarray) -> np.ndarray:
    """Copy a strided view into contiguous `packed`, which numpy is slow at for rows so short."""
    _pack_rows(xyz, packed.ravel())
    return packed
