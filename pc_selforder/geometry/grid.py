"""The one pass over all points: hashes them into cells.

Each octant keeps its highest point and counts its returns, and each cell keeps its lowest point.
"""

from typing import NamedTuple

import numpy as np

from .frame import ORIGIN, is_valid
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
    CELL_BITS,
    OCTANT_MASK,
    OCTANTS,
    count_octants,
    key_at,
    leaf_of,
    locate,
    pack,
    rotation_to_units,
    spot_at,
)
from .table import clear, enrol, probe, size_for

CHUNK = 256  # points at once: their keys and leaves then stay in the first cache
# The rows of `work`. For each point of a chunk: its cell (x is 0 if it is invalid), its spot, 1 if
# it starts a run, and its run. For each run: one of its points, and then its cell's number.
CELL_X, CELL_Y, CELL_Z, SPOT, NEW, RUN_OF, RUNS, WORK_ROWS = range(8)
POINTS_PER_CELL = 5  # the first guess, which sizes the table. A wrong one costs a second pass.

MOST_RETURNS = 64  # counted for a leaf, so that a pile or a wall at arm's length sways nothing
RICH_RETURNS = (
    12  # Beside a leaf with so many, one with a single return does not speak for its cell.
)

# What a leaf with n returns adds to its cell, looked up as one word so that one addition sums all:
#     bit  63  48 47    32 31   16 15  0
#         | rich | n == 1 | n * n |  n  |
SQUARES_SHIFT, SINGLES_SHIFT, RICH_SHIFT, TALLY_MASK = 16, 32, 48, 0xFFFF
_TALLIES = np.array(
    [
        (n >= RICH_RETURNS) << RICH_SHIFT | (n == 1) << SINGLES_SHIFT | n * n << SQUARES_SHIFT | n
        for n in range(MOST_RETURNS + 1)
    ]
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
def find_runs(
    xyz: np.ndarray, frame: np.ndarray, halvings: int, axes: np.ndarray, work: np.ndarray
) -> tuple[int, int]:
    """Fill `work` for a chunk, and count its valid points and its runs of points in one cell.

    Copying first lets the rest vectorise, and staying in 32 bits lets eight points go at once.
    """
    xs, ys, zs = axes[0], axes[1], axes[2]
    for i in range(len(xyz)):
        xs[i], ys[i], zs[i] = xyz[i, 0], xyz[i, 1], xyz[i, 2]
    real = axes.dtype.type
    ox, oy, oz = real(frame[ORIGIN, 0]), real(frame[ORIGIN, 1]), real(frame[ORIGIN, 2])
    cx, cy, cz, spots, new = work[CELL_X], work[CELL_Y], work[CELL_Z], work[SPOT], work[NEW]
    rotation, valid = rotation_to_units(frame, halvings), int32(0)
    for i in range(len(xyz)):
        x, y, z = locate(float32(xs[i] - ox), float32(ys[i] - oy), float32(zs[i] - oz), rotation)
        good = is_valid(xs[i], ys[i], zs[i])
        cx[i], cy[i], cz[i] = (
            int32(x >> CELL_BITS) if good else int32(0),
            y >> CELL_BITS,
            z >> CELL_BITS,
        )
        spots[i], valid = spot_at(x, y, z), int32(valid + good)
    new[0] = 1
    for i in range(len(xyz) - 1):
        new[i + 1] = (cx[i] != cx[i + 1]) | (cy[i] != cy[i + 1]) | (cz[i] != cz[i + 1])
    run_of, runs, last = work[RUN_OF], work[RUNS], uint64(0)
    for i in range(len(xyz)):
        last += uint64(new[i])
        run_of[i], runs[last] = last, i
    return valid, last


def chunk_buffers(xyz: np.ndarray, scratch: Scratch) -> tuple[np.ndarray, np.ndarray]:
    """`axes` and `work` for `find_runs`. The rows of `work` are padded to spread over the cache."""
    return scratch(xyz.dtype.char, xyz.dtype, 3, CHUNK), scratch(
        "chunk", int32, WORK_ROWS, CHUNK + 16
    )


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
    work: np.ndarray,
) -> tuple[int, int]:
    """Returns the counts of cells and of valid points, or no cells if `keys` is too short."""
    clear(table)
    cx, cy, cz, spots = work[CELL_X], work[CELL_Y], work[CELL_Z], work[SPOT]
    run_of, runs = work[RUN_OF], work[RUNS]
    count, blank, valid = 1, 0, 0
    for start in range(0, len(xyz), CHUNK):
        if count + CHUNK >= len(keys):
            return 0, 0
        chunk = xyz[start : start + CHUNK]
        good, last = find_runs(chunk, frame, halvings, axes, work)
        valid += good
        # Consecutive points mostly share a cell, so only runs are hashed. Invalid ones get cell 0.
        for run in range(uint64(1), last + uint64(1)):
            point, runs[run] = uint32(runs[run]), 0
            if cx[point]:
                runs[run], count = enrol(table, keys, pack(cx[point], cy[point], cz[point]), count)
        clear(leaves[OCTANTS * blank : OCTANTS * count])
        clear(returns[OCTANTS * blank : OCTANTS * count])
        clear(deepest[blank:count])
        blank = count
        for i in range(len(chunk)):
            cell, leaf = uint32(runs[uint32(run_of[i])]), leaf_of(spots[i], start + i)
            slot = uint64(OCTANTS) * cell + uint64(leaf & OCTANT_MASK)
            leaves[slot] = greater(leaves[slot], leaf)
            returns[slot] += 1
            deepest[cell] = greater(deepest[cell], ABOVE_ALL - leaf)
    keys[0] = 0
    clear(leaves[:OCTANTS])
    clear(returns[:OCTANTS])
    return count, valid


@element
def summarise(summary: np.void, leaves: np.ndarray, returns: np.ndarray, start: int) -> int:
    """Of the eight leaves from `start`. Returns how many are filled."""
    top, bottom, octants, tally = 0, ABOVE_ALL, 0, 0
    for octant in range(OCTANTS):
        leaf, count = leaves[uint64(start + octant)], uint32(returns[uint64(start + octant)])
        # Less one, an empty leaf wraps round to the largest, and a full one keeps its position.
        top, bottom = max(top, leaf), min(bottom, leaf - 1 & ABOVE_ALL)
        octants |= int64(leaf != 0) << octant
        tally += _TALLIES[min(count, uint32(MOST_RETURNS))]
    if (tally >> RICH_SHIFT != 0) & (returns[uint64(start + (top & OCTANT_MASK))] == 1):
        top = 0
        for octant in range(OCTANTS):
            top = max(top, leaves[uint64(start + octant)] * (returns[uint64(start + octant)] > 1))
    summary["top"], summary["bottom"] = top, bottom
    summary["returns"], summary["squares"] = tally & TALLY_MASK, tally >> SQUARES_SHIFT & TALLY_MASK
    summary["singles"] = tally >> SINGLES_SHIFT & TALLY_MASK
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
    axes, work = chunk_buffers(xyz, scratch)
    for room in (size_for(len(xyz) // POINTS_PER_CELL + 2 * CHUNK) // 4, len(xyz) + 2 * CHUNK):
        table = scratch(name + "table", uint32, size_for(room) // 2)
        keys = scratch(name + "keys", int64, room)
        leaves = scratch(name + "leaves", int64, room, OCTANTS)
        returns = scratch(name + "returns", int32, room, OCTANTS)
        deepest = scratch(name + "deepest", int64, room)
        flat = leaves.ravel(), returns.ravel()
        count, valid = _fill(xyz, frame, halvings, table, keys, *flat, deepest, axes, work)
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
