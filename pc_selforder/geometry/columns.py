"""Gathers each storey's cells into upright 1 m columns, and links each to the eight around it.

Only *firm* cells, which are neither lone nor under the floor, add to a column. It counts their
leaves in five *bands* of height. The counts share one word, so that one addition sums them all:

    bit  59     48 47      36 35      24 23     12 11         0
        | overhead | to 2.6 m | to 1.8 m |  to 1 m | to 0.25 m |
"""

from typing import NamedTuple

import numpy as np

from .blocks import NO_HEIGHT, STOREYS, Blocks, column_in_block
from .floors import HEADROOM, NO_SLAB, UNDER, lowest_three, storey_at
from .grid import Grid, lowest_leaf, sink
from .jit import Scratch, element, greater, int32, int64, kernel, lesser, uint32, uint64
from .mirrors import is_mirrored
from .packing import AXIS_MASK, METRE, OWN, PLACES, count_quadrants, height_of, plan_key, position
from .table import clear, enrol, link, size_for

# A row of `cells`: the heights of its lowest point and of its lowest and highest leaves, where the
# highest is in plan, how many leaves and returns it has, how many quadrants they cover, its
# column, and its flags.
LOWEST, BOTTOM, HIGH, X, Y, LEAVES, RETURNS, FOOTPRINT, COLUMN, FLAGS, CELL_FIELDS = range(11)
FIRM, BENEATH, SLAB, SUNKEN = (1 << bit for bit in range(4))  # A lone cell has none.
PLAN_SHIFT = 6
PLAN_METRE = METRE >> PLAN_SHIFT  # X and Y are coarse, so that sums of their squares fit

# A row of `heights`. FLOOR is the lowest leaf and DEEPEST the lowest point. LOW_TOP is the top of
# what starts under LOW. LEVEL is the storey's floor in the block, and WIDE_FLOOR the lowest FLOOR
# of all nine. RIM is the third lowest DEEPEST of the eight, under which a point is in a hole: two
# may share the hole, and beside a kerb three are on the road. TOP is 0 if no cell is firm.
FLOOR, TOP, LOW_TOP, WIDE_FLOOR, DEEPEST, RIM, LEVEL, BLOCK, BASE, HEIGHT_FIELDS = range(10)
LOW = METRE * 11 // 5

# A row of `sums`: the bands, the moments in plan of the leaves at body height, the filled slices.
BANDS, SUM_X, SUM_Y, SUM_XX, SUM_XY, SUM_YY, SOLID, SUM_FIELDS = range(8)
ANKLE, WAIST, HEAD, ROOF, OVERHEAD = range(5)  # the bands
BAND_TOPS = METRE // 4, METRE, METRE * 9 // 5, METRE * 13 // 5
BAND_BITS = 12
BODY = 1 << WAIST | 1 << HEAD  # the set of bands that is body height

FLAT, STEP = METRE * 7 // 100, METRE * 2 // 5  # over a column's floor, and over its wide floor
SKY = METRE * 9 // 2  # over the level, which on a steep hill can be 2 m under the ground
DIP = METRE // 32  # under the rim
WIRE_LEAVES = 4  # the most in a cell that a wire crosses
Nine = tuple[int, ...]


class Columns(NamedTuple):
    """Row 0 of each table is a blank that stands for none."""

    cells: np.ndarray  # (cells, CELL_FIELDS) int32
    table: np.ndarray  # hash table of column numbers
    keys: np.ndarray  # (columns,) int64, with STOREYS + the storey above the sensor's as z
    near: np.ndarray  # (columns, PLACES) uint32
    heights: np.ndarray  # (columns, HEIGHT_FIELDS) int32
    sums: np.ndarray  # (columns, SUM_FIELDS) int64
    facts: np.ndarray  # those of `Blocks`
    frame: np.ndarray


@element
def column_key(grid: Grid, c: int, blocks: Blocks, high: int) -> int:
    block = blocks.marks[c]["block"]
    storey = int64(storey_at(blocks, block, high)) - blocks.facts[block]["home"]
    return plan_key(grid.keys[c], 1) | STOREYS + storey


@element
def storey_of(key: int) -> int:
    """How many storeys above the sensor's a column is."""
    return (key & AXIS_MASK) - STOREYS


@element
def measure_cell(cell: np.ndarray, grid: Grid, c: int, blocks: Blocks) -> None:
    key, summary, mark = grid.keys[c], grid.summary[c], blocks.marks[c]
    x, y, high = position(key, summary["top"])
    cell[X], cell[Y], cell[HIGH] = x >> PLAN_SHIFT, y >> PLAN_SHIFT, high
    cell[LOWEST], cell[BOTTOM] = height_of(key, lowest_leaf(grid, c)), mark["height"]
    cell[LEAVES], cell[RETURNS] = summary["leaves"], summary["returns"]
    cell[FOOTPRINT] = count_quadrants(int64(summary["octants"]))
    flags, level = FIRM | SLAB * (mark["slab"] != NO_SLAB), int64(blocks.floors[mark["block"], 0])
    if high < level - UNDER:
        flags = BENEATH
        summary["lone"] |= mark["behind"] or is_mirrored(grid, c, level)
    cell[FLAGS] = flags * (summary["lone"] == 0)


@element
def blank_column(columns: Columns, column: int) -> None:
    heights, sums = columns.heights[column], columns.sums[column]
    heights[FLOOR] = heights[WIDE_FLOOR] = heights[DEEPEST] = heights[LEVEL] = NO_HEIGHT
    heights[TOP] = heights[LOW_TOP] = heights[RIM] = heights[BLOCK] = 0
    for i in range(SUM_FIELDS):
        sums[i] = 0


@element
def found_column(columns: Columns, column: int, grid: Grid, c: int, blocks: Blocks) -> None:
    """Start a column from any one of its cells."""
    block = blocks.marks[c]["block"]
    storey = storey_of(columns.keys[column]) + blocks.facts[block]["home"]
    blank_column(columns, column)
    columns.heights[column, LEVEL] = blocks.floors[block, storey]
    columns.heights[column, BLOCK] = block
    columns.sums[column, SOLID] = blocks.solid[block, column_in_block(grid.keys[c])]


@element
def extremes(cell: np.ndarray, level: int) -> tuple[int, int, int]:
    """What a cell offers its column's FLOOR, DEEPEST and TOP."""
    firm = int64(cell[FLAGS] & FIRM)
    none = NO_HEIGHT * (1 - firm)  # all ones, for a cell that offers nothing
    return greater(cell[BOTTOM], level - UNDER) | none, cell[LOWEST] | none, cell[HIGH] * firm


@element
def nine(near: np.ndarray) -> Nine:
    """As a tuple they stay in registers."""
    return near[0], near[1], near[2], near[3], near[4], near[5], near[6], near[7], near[8]


@element
def around(values: np.ndarray, near: Nine, i: int) -> Nine:
    v, (a, b, c, d, e, f, g, h, k) = values, near
    return v[a, i], v[b, i], v[c, i], v[d, i], v[e, i], v[f, i], v[g, i], v[h, i], v[k, i]


@element
def look_around(columns: Columns, column: int) -> None:
    """Unlink neighbours that are empty or on another floor, and set WIDE_FLOOR and RIM."""
    near, heights = columns.near[column], columns.heights
    own = heights[column]
    wide = floor = int64(own[FLOOR] if own[TOP] else own[LEVEL])
    first = second = third = NO_HEIGHT
    for place in range(PLACES):
        if place != OWN:
            other = heights[near[place]]
            linked = (other[TOP] != 0) & (abs(other[LEVEL] - own[LEVEL]) < HEADROOM)
            near[place] *= linked
            none = NO_HEIGHT * (1 - int64(linked))
            wide = min(wide, other[FLOOR] | none)
            first, second, third = lowest_three(first, second, third, other[DEEPEST] | none)
    base = floor
    for place in range(OWN):
        one, other = near[place], near[PLACES - 1 - place]
        one, other = one + other * (one == 0), other + one * (other == 0)  # One stands for both.
        base = min(base, int64(heights[one, FLOOR]) + heights[other, FLOOR] >> 1)
    own[FLOOR], own[WIDE_FLOOR], own[BASE] = floor, wide, base
    own[RIM] = third if third != NO_HEIGHT else min(floor, own[DEEPEST])


@element
def in_band(bands: int, band: int) -> int:
    return bands >> BAND_BITS * band & (1 << BAND_BITS) - 1


@element
def contribution(cell: np.ndarray, heights: np.ndarray) -> tuple[int, tuple[int, ...]]:
    """What a cell gives its column: its height if it starts low, and its sums up to SOLID."""
    rise, firm = cell[HIGH] - heights[BASE], int64(cell[FLAGS] & FIRM)
    band = int64(rise > BAND_TOPS[ANKLE]) + int64(rise > BAND_TOPS[WAIST])
    band += int64(rise > BAND_TOPS[HEAD]) + int64(rise > BAND_TOPS[ROOF])
    low_top = cell[HIGH] * firm * int64(cell[BOTTOM] - heights[FLOOR] < LOW)
    x, y, leaves = int64(cell[X]), int64(cell[Y]), cell[LEAVES] * firm
    weight = leaves * (BODY >> band & 1)
    u, v = weight * x, weight * y
    return low_top, (leaves << BAND_BITS * band, u, v, u * x, u * y, v * y)


@element
def sink_if_in_a_hole(cell: np.ndarray, heights: np.ndarray, grid: Grid, c: int) -> None:
    """If it goes further below the ground around it than above, which few cells do."""
    depth, rise = heights[RIM] - cell[LOWEST], cell[HIGH] - heights[RIM]
    if (depth > DIP) & (rise < max(depth, METRE // 10)) & (cell[FLAGS] != 0):
        cell[FLAGS] |= SUNKEN
        sink(grid, c)


@element
def worth_scoring(cell: np.ndarray, heights: np.ndarray) -> bool:
    """False for lone cells, flat floor and anything overhead but a wire, which score 0 unasked."""
    rise, wide_rise = cell[HIGH] - heights[FLOOR], cell[HIGH] - heights[BASE]
    above_level, flags = cell[HIGH] - heights[LEVEL], cell[FLAGS]
    low = (rise < BAND_TOPS[ROOF]) & (above_level < SKY)
    standing = low & ((rise > FLAT) | (wide_rise > STEP)) & (flags != 0)
    hanging = (flags & SLAB != 0) & (cell[LEAVES] <= WIRE_LEAVES) & (above_level > METRE)
    return standing | hanging | (flags & (BENEATH | SUNKEN) != 0)


@kernel
def _find(
    grid: Grid,
    blocks: Blocks,
    cells: np.ndarray,
    table: np.ndarray,
    keys: np.ndarray,
    any_cell: np.ndarray,
) -> int:
    clear(table)
    clear(cells[0])
    count = 1
    for c in range(uint64(1), uint64(len(cells))):
        measure_cell(cells[c], grid, c, blocks)
        column, count = enrol(table, keys, column_key(grid, c, blocks, cells[c, HIGH]), count)
        cells[c, COLUMN], any_cell[column] = column, c
    return count


@kernel
def _fill(grid: Grid, blocks: Blocks, columns: Columns, shortlist: np.ndarray) -> int:
    """`shortlist` comes with a cell of each column in it."""
    cells, table, keys, near, heights, sums, _, _ = columns
    link(table, keys, near)
    blank_column(columns, 0)
    for column in range(uint64(1), uint64(len(near))):
        found_column(columns, column, grid, shortlist[column], blocks)
    for c in range(uint64(1), uint64(len(cells))):
        own = heights[uint32(cells[c, COLUMN])]
        floor, deepest, top = extremes(cells[c], own[LEVEL])
        own[FLOOR], own[DEEPEST] = lesser(own[FLOOR], floor), lesser(own[DEEPEST], deepest)
        own[TOP] = greater(own[TOP], top)
    for column in range(uint64(1), uint64(len(near))):
        look_around(columns, column)
    listed = uint64(0)
    for c in range(uint64(1), uint64(len(cells))):
        own, totals = heights[uint32(cells[c, COLUMN])], sums[uint32(cells[c, COLUMN])]
        low_top, added = contribution(cells[c], own)
        sink_if_in_a_hole(cells[c], own, grid, c)
        shortlist[listed] = c  # Always written and seldom kept, since a branch would mispredict.
        listed += uint64(worth_scoring(cells[c], own))
        own[LOW_TOP] = greater(own[LOW_TOP], low_top)
        for i in range(SOLID):
            totals[i] += added[i]
    return listed


def build_columns(
    grid: Grid, blocks: Blocks, frame: np.ndarray, scratch: Scratch
) -> tuple[Columns, np.ndarray]:
    """The columns of a full-size grid, and the (M,) uint32 cells that are worth scoring.

    In the grid, it marks reflections as lone and lets cells in holes sink.
    """
    room = len(grid.keys)
    cells = scratch("cells", int32, room, CELL_FIELDS)
    keys, shortlist = scratch("column keys", int64, room + 1), scratch("shortlist", uint32, room)
    table = scratch("column table", uint32, size_for(room) // 2)
    count = _find(grid, blocks, cells, table, keys, shortlist)
    columns = Columns(
        cells,
        table,
        keys,
        scratch("near", uint32, count, PLACES),
        scratch("heights", int32, count, HEIGHT_FIELDS),
        scratch("sums", int64, count, SUM_FIELDS),
        blocks.facts,
        frame,
    )
    return columns, shortlist[: _fill(grid, blocks, columns, shortlist)]
