"""The one pass over all points: hashes them into cells, keeping the highest in each octant.

A cell's *key* packs its three 21-bit coordinates. A *leaf* is one of its eight octants, stored as
z, y, x within the cell (9 bits each), the point's row counted down, and the octant (3 bits).
So the larger of two leaves is the higher point, and of equal points the earlier. Empty is 0.
"""

import math
from dataclasses import dataclass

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
    uint32,
    uint64,
)
from .table import clear, enrol, size_for

CELL_M = 0.5
CELL_BITS = 9
CELL_UNITS = 1 << CELL_BITS
METRE = round(CELL_UNITS / CELL_M)
AXIS_BITS = 21
AXIS_MASK = (1 << AXIS_BITS) - 1
ROW_MASK = (1 << 31) - 1
MAX_HALVINGS = 7
CHOICE = 1.5  # leaves wanted for each point of the budget
# Alternate bits put the origin well inside a cell at every level of the pyramid.
BIAS = 0x15555555
REACH_UNITS = 3e8
CHUNK = 256


# The highest and lowest leaves of a cell, and a bit for each octant that has one.
SUMMARY = np.dtype([("top", int64), ("bottom", int64), ("octants", int64)])
NO_LEAF = 2**63 - 1


@dataclass(frozen=True)
class Grid:
    """Occupied cells of side CELL_M / 2**halvings. Cell 0 is a blank that stands for none."""

    halvings: int
    valid: int  # points that went in
    filled: int  # leaves that have a point
    table: np.ndarray  # uint32 hash table of cell numbers
    keys: np.ndarray  # (cells,) int64
    leaves: np.ndarray  # (cells, 8) int64
    summary: np.ndarray  # (cells,) SUMMARY


@element
def _axis(x: float, y: float, z: float, a: float, b: float, c: float) -> int:
    units = a * x + b * y + c * z
    units = (
        units if units > float32(-REACH_UNITS) else float32(-REACH_UNITS)
    )  # NaN too, from an overflow
    units = units if units < float32(REACH_UNITS) else float32(REACH_UNITS)
    whole = int32(units)
    return int32(whole - int32(float32(whole) > units) + BIAS)  # CUDA has no np.floor


@element
def locate(x: float, y: float, z: float, turn: tuple[float, ...]) -> tuple[int, int, int]:
    """Integer position of a point that is given in float32 from the frame's origin."""
    return (
        _axis(x, y, z, turn[0], turn[1], turn[2]),
        _axis(x, y, z, turn[3], turn[4], turn[5]),
        _axis(x, y, z, turn[6], turn[7], turn[8]),
    )


@element
def scaled_turn(frame: np.ndarray, halvings: int) -> tuple[float, ...]:
    """The frame's rotation, from metres to grid units."""
    f, s = frame, (CELL_UNITS << halvings) / CELL_M
    first = float32(f[0, 0] * s), float32(f[0, 1] * s), float32(f[0, 2] * s)
    second = float32(f[1, 0] * s), float32(f[1, 1] * s), float32(f[1, 2] * s)
    return first + second + (float32(f[2, 0] * s), float32(f[2, 1] * s), float32(f[2, 2] * s))


@element
def pack(x: int, y: int, z: int) -> int:
    return int64(x) << 2 * AXIS_BITS | int64(y) << AXIS_BITS | int64(z)


@element
def unpack(key: int) -> tuple[int, int, int]:
    return key >> 2 * AXIS_BITS, key >> AXIS_BITS & AXIS_MASK, key & AXIS_MASK


@element
def coarser(key: int, levels: int) -> int:
    """The key of the cell that holds this one, so many doublings up."""
    keep = AXIS_MASK >> levels
    return key >> levels & pack(keep, keep, keep)


@element
def key_and_leaf(x: int, y: int, z: int, row: int) -> tuple[int, int]:
    inside, half = CELL_UNITS - 1, CELL_BITS - 1
    spot = (z & inside) << 2 * CELL_BITS | (y & inside) << CELL_BITS | (x & inside)
    octant = (z >> half & 1) << 2 | (y >> half & 1) << 1 | (x >> half & 1)
    return pack(x >> CELL_BITS, y >> CELL_BITS, z >> CELL_BITS), int64(spot) << 34 | int64(
        ROW_MASK - row
    ) << 3 | octant


@element
def leaf_row(leaf: int) -> int:
    return ROW_MASK - (leaf >> 3 & ROW_MASK)


@element
def leaf_spot(leaf: int) -> tuple[int, int, int]:
    """x, y, z within the cell, in grid units."""
    return (
        leaf >> 34 & CELL_UNITS - 1,
        leaf >> 34 + CELL_BITS & CELL_UNITS - 1,
        leaf >> 34 + 2 * CELL_BITS,
    )


@element
def position(key: int, leaf: int) -> tuple[int, int, int]:
    x, y, z = unpack(key)
    dx, dy, dz = leaf_spot(leaf)
    return x << CELL_BITS | dx, y << CELL_BITS | dy, z << CELL_BITS | dz


@element
def _encode(
    xyz: np.ndarray,
    start: int,
    frame: np.ndarray,
    halvings: int,
    near: np.ndarray,
    codes: np.ndarray,
) -> int:
    """Keys and leaves of a chunk, and its valid count. Copying first lets the rest vectorise."""
    xs, ys, zs, keys, leaves = near[0], near[1], near[2], codes[0], codes[1]
    for i in range(len(xyz)):
        xs[i], ys[i], zs[i] = xyz[i, 0], xyz[i, 1], xyz[i, 2]
    ox, oy, oz = (
        near.dtype.type(frame[3, 0]),
        near.dtype.type(frame[3, 1]),
        near.dtype.type(frame[3, 2]),
    )
    turn, valid = scaled_turn(frame, halvings), 0
    for i in range(len(xyz)):
        x, y, z = locate(float32(xs[i] - ox), float32(ys[i] - oy), float32(zs[i] - oz), turn)
        key, leaves[i] = key_and_leaf(x, y, z, start + i)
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
    near: np.ndarray,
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
        valid += _encode(chunk, start, frame, halvings, near, codes)
        # Consecutive points mostly share a cell, so only runs are hashed. Invalid ones get cell 0.
        last, previous = uint64(0), -1
        for i in range(len(chunk)):
            last += uint64(point_keys[i] != previous)
            runs[last] = previous = point_keys[i]
            run_of[i] = last
        for run in range(uint64(1), last + uint64(1)):
            if runs[run]:
                runs[run], count = enrol(table, keys, runs[run], count)
        clear(leaves[8 * blank : 8 * count])
        blank = count
        for i in range(len(chunk)):
            slot = uint64(8 * runs[uint64(run_of[i])] + (point_leaves[i] & 7))
            leaves[slot] = greater(leaves[slot], point_leaves[i])
    keys[0] = 0
    clear(leaves[:8])
    return count, valid


@element
def ones(nibble: int) -> int:
    return 0x4332322132212110 >> 4 * nibble & 15


@element
def summarise(summary: np.void, leaves: np.ndarray, start: int) -> int:
    """Of the eight leaves from `start`. Returns how many are filled."""
    top, bottom, octants = 0, NO_LEAF, 0
    for octant in range(8):
        leaf = leaves[uint64(start + octant)]
        top, bottom = max(top, leaf), min(bottom, leaf - 1 & NO_LEAF)
        octants |= int64(leaf != 0) << octant
    summary["top"], summary["bottom"], summary["octants"] = top, bottom, octants
    return ones(octants & 15) + ones(octants >> 4)


@kernel
def _summarise_cells(leaves: np.ndarray, summary: np.ndarray) -> int:
    filled = 0
    for cell in range(len(summary)):
        filled += summarise(summary[cell], leaves, 8 * cell)
    return filled


def build_grid(xyz: np.ndarray, frame: np.ndarray, halvings: int, scratch: Scratch) -> Grid:
    """Bin an (N, 3) cloud. A halved grid has its own buffers, to stand beside the full-size one."""
    name = "fine " if halvings else ""
    near, codes = (
        scratch(xyz.dtype.char, xyz.dtype, 3, CHUNK),
        scratch("codes", int64, 4, CHUNK + 8),
    )
    for room in (size_for(len(xyz) // 5 + 2 * CHUNK) // 4, len(xyz) + 2 * CHUNK):
        table, keys = (
            scratch(name + "table", uint32, size_for(room)),
            scratch(name + "keys", int64, room),
        )
        leaves = scratch(name + "leaves", int64, room, 8)
        count, valid = _fill(xyz, frame, halvings, table, keys, leaves.ravel(), near, codes)
        if count:
            break
    summary = scratch(name + "summary", SUMMARY, count)
    filled = _summarise_cells(leaves.ravel(), summary)
    return Grid(halvings, valid, filled, table, keys[:count], leaves[:count], summary)


@element
def next_halvings(halvings: int, leaves: int, before: int, valid: int, budget: int) -> int:
    """How fine the next grid should be, or `halvings` again if this one has leaves enough.

    `before` is the number of leaves in the grid tried before this one. When it stops growing, the
    remaining points are repeats.
    """
    wanted = min(CHOICE * budget, 0.85 * valid)
    if leaves >= wanted or leaves < 1.02 * before:
        return halvings
    # A halving multiplies a surface's leaves by nearly four, and by less as its points run out.
    growth = 3.5 - 2.3 * wanted / valid
    more = int64(math.ceil(math.log(wanted / leaves) / math.log(growth)))
    return min(halvings + more, MAX_HALVINGS)


def refine_grid(
    xyz: np.ndarray, frame: np.ndarray, grid: Grid, budget: int, scratch: Scratch
) -> Grid:
    """`grid` itself, or a finer one where the scene is small for the budget."""
    before = 0
    while (
        finer := next_halvings(grid.halvings, grid.filled, before, grid.valid, budget)
    ) > grid.halvings:
        before, grid = grid.filled, build_grid(xyz, frame, finer, scratch)
    return grid


@cloud_kernel
def _pack_rows(xyz: np.ndarray, packed: np.ndarray) -> None:
    for row in range(len(xyz)):
        packed[3 * row], packed[3 * row + 1], packed[3 * row + 2] = (
            xyz[row, 0],
            xyz[row, 1],
            xyz[row, 2],
        )


def pack_cloud(xyz: np.ndarray, packed: np.ndarray) -> np.ndarray:
    """Copy a strided view into contiguous `packed`, which numpy is slow at for rows so short."""
    _pack_rows(xyz, packed.ravel())
    return packed
