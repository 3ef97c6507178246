"""Gathers cells into upright 1 m columns, and links each column to the eight around it.

A column counts its leaves in five *bands* of height. The counts share one word, so that one
addition sums them all:

    bit  59     48 47      36 35      24 23     12 11         0
        | overhead | to 2.6 m | to 1.8 m |  to 1 m | to 0.25 m |
"""

from typing import NamedTuple

import numpy as np

from .grid import Grid
from .jit import Scratch, element, greater, int32, int64, kernel, lesser, uint32, uint64
from .packing import METRE, beside, count_octants, count_quadrants, plan_key, position
from .table import clear, enrol, probe, size_for

# A row of `cells`: its lowest and highest leaves' heights, where the highest is in plan, how many
# leaves it has and how many quadrants they cover, and its column.
BOTTOM, HIGH, X, Y, LEAVES, FOOTPRINT, COLUMN = range(7)
CELL_FIELDS = 8  # a power of two, for quick indexing
PLAN_SHIFT = 6
PLAN_METRE = METRE >> PLAN_SHIFT  # X and Y are coarse, so that sums of their squares fit

# A row of `heights`. LOW_TOP is the top of what starts under LOW; WIDE_FLOOR is of all nine.
FLOOR, TOP, LOW_TOP, WIDE_FLOOR, HEIGHT_FIELDS = range(5)
NO_FLOOR = 2**31 - 1
LOW = METRE * 11 // 5

# A row of `sums`: the bands, then the moments in plan of the leaves at body height.
BANDS, SUM_X, SUM_Y, SUM_XX, SUM_XY, SUM_YY, SUM_FIELDS = range(7)
ANKLE, WAIST, HEAD, ROOF, OVERHEAD = range(5)  # the bands
BAND_TOPS = METRE // 4, METRE, METRE * 9 // 5, METRE * 13 // 5
BAND_BITS = 12
BODY = 1 << WAIST | 1 << HEAD  # the set of bands that is body height

FLAT, STEP = METRE * 7 // 100, METRE * 2 // 5  # over a column's floor, and over its wide floor
PLACES, OWN = 9, 4  # around a column, and its own among them
Nine = tuple[int, ...]


class Columns(NamedTuple):
    """Row 0 of each table is a blank that stands for none."""

    cells: np.ndarray  # (cells, CELL_FIELDS) int32
    table: np.ndarray  # hash table of column numbers
    keys: np.ndarray  # (columns,) int64
    near: np.ndarray  # (columns, PLACES) uint32
    heights: np.ndarray  # (columns, HEIGHT_FIELDS) int32
    sums: np.ndarray  # (columns, SUM_FIELDS) int64


@element
def measure_cell(cell: np.ndarray, key: int, summary: np.void) -> None:
    x, y, cell[HIGH] = position(key, summary["top"])
    cell[X], cell[Y] = x >> PLAN_SHIFT, y >> PLAN_SHIFT
    cell[BOTTOM] = position(key, summary["bottom"])[2]
    cell[LEAVES] = count_octants(summary["octants"])
    cell[FOOTPRINT] = count_quadrants(summary["octants"])


@element
def column_key(key: int) -> int:
    return plan_key(key, 1)


@element
def blank_column(heights: np.ndarray, sums: np.ndarray) -> None:
    heights[FLOOR], heights[TOP], heights[LOW_TOP], heights[WIDE_FLOOR] = NO_FLOOR, 0, 0, NO_FLOOR
    for i in range(SUM_FIELDS):
        sums[i] = 0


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
    heights[near[OWN], WIDE_FLOOR] = min(a, b, c, d, e, f, g, h, k)


@element
def in_band(bands: int, band: int) -> int:
    return bands >> BAND_BITS * band & (1 << BAND_BITS) - 1


@element
def contribution(cell: np.ndarray, heights: np.ndarray) -> tuple[int, tuple[int, ...]]:
    """What a cell gives its column: its height if it starts low, and a row of sums."""
    rise = cell[HIGH] - heights[WIDE_FLOOR]
    band = int64(rise > BAND_TOPS[ANKLE]) + int64(rise > BAND_TOPS[WAIST])
    band += int64(rise > BAND_TOPS[HEAD]) + int64(rise > BAND_TOPS[ROOF])
    low_top = cell[HIGH] * int64(cell[BOTTOM] - heights[FLOOR] < LOW)
    x, y, leaves = int64(cell[X]), int64(cell[Y]), int64(cell[LEAVES])
    weight = leaves * (BODY >> band & 1)
    u, v = weight * x, weight * y
    return low_top, (leaves << BAND_BITS * band, u, v, u * x, u * y, v * y)


@element
def worth_scoring(cell: np.ndarray, heights: np.ndarray) -> bool:
    """False for flat floor and for what is far overhead, which score 0 unasked."""
    rise, wide_rise = cell[HIGH] - heights[FLOOR], cell[HIGH] - heights[WIDE_FLOOR]
    return (rise < BAND_TOPS[ROOF]) & ((rise > FLAT) | (wide_rise > STEP))


@kernel
def _find(grid: Grid, cells: np.ndarray, table: np.ndarray, keys: np.ndarray) -> int:
    clear(table)
    clear(cells[0])
    count = 1
    for c in range(uint64(1), uint64(len(cells))):
        measure_cell(cells[c], grid.keys[c], grid.summary[c])
        cells[c, COLUMN], count = enrol(table, keys, column_key(grid.keys[c]), count)
    return count


@element
def link(table: np.ndarray, keys: np.ndarray, near: np.ndarray) -> None:
    """Fill `near`. Each neighbour found is told of its finder, which halves the look-ups."""
    for square in range(len(near)):
        for place in range(OWN + 1, PLACES):
            near[square, place] = 0
    for square in range(uint64(1), uint64(len(near))):
        near[square, OWN] = square
        for place in range(OWN):
            near[square, place] = other = probe(table, keys, beside(keys[square], place))[1]
            near[other, PLACES - 1 - place] = square


@kernel
def _fill(columns: Columns, shortlist: np.ndarray) -> int:
    cells, table, keys, near, heights, sums = columns
    link(table, keys, near)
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
        shortlist[listed] = c  # Always written and seldom kept, since a branch would mispredict.
        listed += uint64(worth_scoring(cells[c], own))
        own[LOW_TOP] = greater(own[LOW_TOP], low_top)
        for i in range(SUM_FIELDS):
            totals[i] += added[i]
    return listed


def build_columns(grid: Grid, scratch: Scratch) -> tuple[Columns, np.ndarray]:
    """The columns of a full-size grid, and the (M,) uint32 cells that are worth scoring."""
    room = len(grid.keys)
    cells, keys = (
        scratch("cells", int32, room, CELL_FIELDS),
        scratch("column keys", int64, room + 1),
    )
    table = scratch("column table", uint32, size_for(room) // 2)
    count = _find(grid, cells, table, keys)
    columns = Columns(
        cells,
        table,
        keys,
        scratch("near", uint32, count, PLACES),
        scratch("heights", int32, count, HEIGHT_FIELDS),
        scratch("sums", int64, count, SUM_FIELDS),
    )
    shortlist = scratch("shortlist", uint32, room)
    return columns, shortlist[: _fill(columns, shortlist)]
