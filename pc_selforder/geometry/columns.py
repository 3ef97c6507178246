"""Gathers cells into upright 1 m columns, and links each column to the eight around it."""

from dataclasses import dataclass

import numpy as np

from .grid import AXIS_BITS, AXIS_MASK, METRE, Grid, coarser, ones, position
from .jit import Scratch, element, greater, int32, int64, kernel, lesser, uint32, uint64
from .table import clear, enrol, probe, size_for

BOTTOM, HIGH, X, Y, LEAVES, FOOTPRINT, COLUMN = range(7)  # a row of `cells`
FLOOR, TOP, LOW_TOP, WIDE_FLOOR = range(4)  # a row of `heights`
SUMS = 6  # a row of `sums`: leaves in five height bands, BAND_BITS each, then five moments in plan
BAND_BITS = 12
NO_FLOOR = 2**31 - 1
Nine = tuple[int, ...]


@dataclass(frozen=True)
class Columns:
    """Row 0 of each table is a blank that stands for none."""

    cells: np.ndarray  # (cells, 8) int32
    near: np.ndarray  # (columns, 9) uint32; place 4 is the column itself
    heights: np.ndarray  # (columns, 4) int32
    sums: np.ndarray  # (columns, SUMS) int64
    shortlist: np.ndarray  # (M,) uint32: the cells worth scoring


@element
def measure_cell(cell: np.ndarray, key: int, summary: np.void) -> None:
    x, y, cell[HIGH] = position(key, summary["top"])
    cell[X], cell[Y] = x >> 6, y >> 6  # sixteenths of a metre
    cell[BOTTOM] = position(key, summary["bottom"])[2]
    under, over = summary["octants"] & 15, summary["octants"] >> 4
    cell[LEAVES], cell[FOOTPRINT] = ones(under) + ones(over), ones(under | over)


@element
def column_key(key: int) -> int:
    return coarser(key, 1) & ~AXIS_MASK


@element
def blank_column(heights: np.ndarray, sums: np.ndarray) -> None:
    heights[FLOOR], heights[TOP], heights[LOW_TOP], heights[WIDE_FLOOR] = NO_FLOOR, 0, 0, NO_FLOOR
    for i in range(SUMS):
        sums[i] = 0


@element
def beside(key: int, place: int) -> int:
    """The key of one of the nine columns around a column."""
    return key + (place // 3 - 1 << 2 * AXIS_BITS) + (place % 3 - 1 << AXIS_BITS)


@element
def nine(near: np.ndarray) -> Nine:
    """As a tuple they stay in registers."""
    return near[0], near[1], near[2], near[3], near[4], near[5], near[6], near[7], near[8]


@element
def around(values: np.ndarray, near: Nine, i: int) -> Nine:
    v, (a, b, c, d, e, f, g, h, k) = values, near
    return v[a, i], v[b, i], v[c, i], v[d, i], v[e, i], v[f, i], v[g, i], v[h, i], v[k, i]


@element
def widen_floor(heights: np.ndarray, near: Nine) -> None:
    a, b, c, d, e, f, g, h, k = around(heights, near, FLOOR)
    heights[near[4], WIDE_FLOOR] = min(a, b, c, d, e, f, g, h, k)


@element
def contribution(cell: np.ndarray, heights: np.ndarray) -> tuple[int, tuple[int, ...]]:
    """What a cell gives its column: its height if it is low, and its sums.

    Only cells at body height count toward the moments.
    """
    rise = cell[HIGH] - heights[WIDE_FLOOR]
    band = int64(rise > METRE // 4) + int64(rise > METRE)
    band += int64(rise > METRE * 9 // 5) + int64(rise > METRE * 13 // 5)
    low_top = cell[HIGH] * int64(cell[BOTTOM] - heights[FLOOR] < METRE * 11 // 5)
    x, y, leaves = int64(cell[X]), int64(cell[Y]), int64(cell[LEAVES])
    u, v = leaves * (6 >> band & 1) * x, leaves * (6 >> band & 1) * y
    return low_top, (leaves << BAND_BITS * band, u, v, u * x, u * y, v * y)


@element
def worth_scoring(cell: np.ndarray, heights: np.ndarray) -> bool:
    """False for flat floor and for what is far overhead, which score 0 unasked."""
    rise, wide_rise = cell[HIGH] - heights[FLOOR], cell[HIGH] - heights[WIDE_FLOOR]
    return (rise < METRE * 13 // 5) & ((rise > METRE * 7 // 100) | (wide_rise > METRE * 2 // 5))


@kernel
def _find(
    keys: np.ndarray, summary: np.ndarray, cells: np.ndarray, table: np.ndarray, found: np.ndarray
) -> int:
    clear(table)
    clear(cells[0])
    count = 1
    for c in range(uint64(1), uint64(len(keys))):
        measure_cell(cells[c], keys[c], summary[c])
        cells[c, COLUMN], count = enrol(table, found, column_key(keys[c]), count)
    return count


@element
def _link(table: np.ndarray, keys: np.ndarray, near: np.ndarray) -> None:
    for column in range(len(near)):
        for place in range(5, 9):
            near[column, place] = 0
    for column in range(uint64(1), uint64(len(near))):
        near[column, 4] = column
        for place in range(4):  # Each neighbour found is also told of this column.
            near[column, place] = other = probe(table, keys, beside(keys[column], place))[1]
            near[other, 8 - place] = column


@kernel
def _fill(
    table: np.ndarray,
    keys: np.ndarray,
    cells: np.ndarray,
    near: np.ndarray,
    heights: np.ndarray,
    sums: np.ndarray,
    shortlist: np.ndarray,
) -> int:
    _link(table, keys, near)
    for column in range(len(near)):
        blank_column(heights[column], sums[column])
    for c in range(uint64(1), uint64(len(cells))):
        own = heights[uint32(cells[c, COLUMN])]
        own[FLOOR] = lesser(own[FLOOR], cells[c, BOTTOM])
        own[TOP] = greater(own[TOP], cells[c, HIGH])
    for column in range(uint64(1), uint64(len(near))):
        widen_floor(heights, nine(near[column]))
    listed = uint64(0)
    for c in range(uint64(1), uint64(len(cells))):
        own, totals = heights[uint32(cells[c, COLUMN])], sums[uint32(cells[c, COLUMN])]
        low_top, added = contribution(cells[c], own)
        shortlist[listed] = c
        listed += uint64(worth_scoring(cells[c], own))
        own[LOW_TOP] = greater(own[LOW_TOP], low_top)
        for i in range(SUMS):
            totals[i] += added[i]
    return listed


def build_columns(grid: Grid, scratch: Scratch) -> Columns:
    """For a full-size grid."""
    room = len(grid.keys)
    cells, keys = scratch("cells", int32, room, 8), scratch("column keys", int64, room + 1)
    table = scratch("column table", uint32, size_for(room) // 2)
    count = _find(grid.keys, grid.summary, cells, table, keys)
    near, heights = scratch("near", uint32, count, 9), scratch("heights", int32, count, 4)
    sums, shortlist = scratch("sums", int64, count, SUMS), scratch("shortlist", uint32, room)
    listed = _fill(table, keys, cells, near, heights, sums, shortlist)
    return Columns(cells, near, heights, sums, shortlist[:listed])
