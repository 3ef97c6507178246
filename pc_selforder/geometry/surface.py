"""Tells single points apart: those on the ground, and noise. Only some settings need it.

The ground in a column starts at its lowest return, and is then held down by its neighbours' plus
the steepest slope that is believable, so that it passes under a car. In each cell of a column that
reaches the ground, a *span* of heights is ground. What is *usual* around a column sets how rough
it may be: on a road a low box stands out, and on grass or a hill a tuft does not.
"""

import numpy as np

from .blocks import NO_HEIGHT, own_floor, slices_of
from .columns import (
    BENEATH,
    COLUMN,
    DEEPEST,
    FIRM,
    FLAGS,
    FLOOR,
    HIGH,
    LEVEL,
    LOW_TOP,
    LOWEST,
    RIM,
    SOLID,
    SUNKEN,
    TOP,
    Columns,
    storey_of,
)
from .grid import CELL_X, CELL_Y, CELL_Z, CHUNK, RUN_OF, RUNS, SPOT, Grid, chunk_buffers, find_runs
from .jit import Scratch, cloud_kernel, element, int32, int64, kernel, uint32, uint64
from .noise import ALL_OCTANTS, noisy_octants
from .packing import CELL_BITS, METRE, OCTANT_BITS, OCTANT_MASK, OWN, PLACES, pack
from .survey import Survey
from .table import probe

GROUND, NOISE = 1, 2  # the bits of a point's class

ROUNDS = 2  # of holding down: the widest thing that hides the ground has a side within 2 m
# A row of `terrain`: the usual thickness around, 1 if the column is bare, and its ground's height
# before the rounds and after each.
USUAL, BARE, START = range(3)
SETTLED = START + ROUNDS
TERRAIN_FIELDS = SETTLED + 1
FROM, TO, NOISY, SPAN_FIELDS = range(4)  # a row of `spans`: two heights, and a set of octants

CM = METRE / 100
LEAF = round(25 * CM)
THICKEST_USUAL, THICKEST_BARE = round(50 * CM), round(30 * CM)
BARE_RISE, COVERED_RISE = round(38 * CM), round(15 * CM)  # for each metre
HIGHEST = 3 * METRE  # over the storey's level
ON_OWN_FLOOR = round(10 * CM)  # Ground there is not held down, even beside a drop.
REACHES = round(15 * CM)  # the ground, if a column starts no higher
IN_A_HOLE = round(5 * CM)
SMOOTH = round(10 * CM)  # the most that a cell of road is thick
OVER_BARE, OVER_COVERED, UNDER_LEVEL = round(25 * CM), round(17 * CM), round(30 * CM)


@element
def _start(heights: np.ndarray) -> int:
    """A return far under its own leaf is a stray, or in a hole."""
    if heights[TOP] == 0:
        return int64(heights[FLOOR])
    floor = int64(heights[FLOOR])
    return max(int64(heights[DEEPEST]), floor - LEAF, min(int64(heights[RIM]), floor))


@element
def start_terrain(terrain: np.ndarray, columns: Columns, column: int) -> None:
    total = count = 0
    for place in range(PLACES):
        other = columns.heights[columns.near[column, place]]
        thickness = other[LOW_TOP] - _start(other)
        if place != OWN and other[TOP] and thickness < THICKEST_USUAL:
            total, count = total + thickness, count + 1
    own, usual = columns.heights[column], total // max(count, 2)
    terrain[column, USUAL] = usual
    terrain[column, BARE] = own[LOW_TOP] - _start(own) < THICKEST_BARE + usual * 7 // 10
    terrain[column, START] = min(_start(own), own[LEVEL] + HIGHEST)


@element
def hold_down(terrain: np.ndarray, columns: Columns, column: int, done: int, floor: int) -> None:
    """One more round, after those `done`."""
    height, rise = (
        int64(terrain[column, START + done]),
        BARE_RISE if terrain[column, BARE] else COVERED_RISE,
    )
    if abs(terrain[column, START] - floor) >= ON_OWN_FLOOR:
        for place in range(PLACES):
            other, diagonal = columns.near[column, place], place % 2 == 0
            if other and place != OWN:
                height = min(
                    height, terrain[other, START + done] + (rise * 7 // 5 if diagonal else rise)
                )
    terrain[column, START + done + 1] = height


@element
def _firm_neighbour(grid: Grid, columns: Columns, c: int, step: int) -> int:
    """The cell over or under this one or, if that is not firm, this one."""
    key, solid = grid.keys[c] + step, columns.sums[uint32(columns.cells[c, COLUMN]), SOLID]
    if not solid & slices_of(key, ALL_OCTANTS):  # On open road, this spares the look-up.
        return uint64(c)
    other = probe(grid.table, grid.keys, key)[1]
    return other if columns.cells[other, FLAGS] & FIRM else uint64(c)


@element
def find_span(
    span: np.ndarray, terrain: np.ndarray, grid: Grid, columns: Columns, c: int, classes: int
) -> None:
    cell = columns.cells[c]
    column = uint32(cell[COLUMN])
    heights, ground, bare = (
        columns.heights[column],
        int64(terrain[column, SETTLED]),
        terrain[column, BARE],
    )
    allowance = int64(terrain[column, USUAL]) * bare
    highest = ground + (OVER_BARE + allowance if bare else OVER_COVERED)
    span[FROM], span[TO] = NO_HEIGHT, 0
    span[NOISY] = noisy_octants(grid, columns, c) if classes & NOISE else 0
    # What lies over the sensor's storey cannot be told from a ceiling.
    walkable = storey_of(columns.keys[column]) <= 0 and not cell[FLAGS] & BENEATH
    if not (walkable and cell[LOWEST] <= highest and _start(heights) <= ground + REACHES):
        return
    low = int64(columns.cells[_firm_neighbour(grid, columns, c, -1), LOWEST])
    high = int64(columns.cells[_firm_neighbour(grid, columns, c, 1), HIGH])
    base, span[FROM] = max(low, ground - SMOOTH), heights[LEVEL] - UNDER_LEVEL
    if cell[FLAGS] & SUNKEN:
        base, span[FROM] = int64(heights[RIM]), heights[RIM] - IN_A_HOLE - allowance // 3
    rough = SMOOTH + allowance * 4 // 5
    span[TO] = min(high + SMOOTH if high - base < rough else base + (SMOOTH + rough) // 2, highest)


@element
def class_at(span: np.ndarray, z: int, octant: int) -> int:
    """A point on the ground is never noise."""
    ground = int64((span[FROM] <= z) & (z <= span[TO]))
    return GROUND * ground + NOISE * (span[NOISY] >> octant & 1 - ground)


@kernel
def _find_spans(
    grid: Grid,
    columns: Columns,
    frame: np.ndarray,
    terrain: np.ndarray,
    spans: np.ndarray,
    classes: int,
) -> None:
    one, floor = uint64(1), own_floor(frame)
    spans[0, FROM], spans[0, TO], spans[0, NOISY] = NO_HEIGHT, 0, 0  # for invalid points
    for column in range(one, uint64(len(terrain))):
        start_terrain(terrain, columns, column)
    for done in range(ROUNDS):
        for column in range(one, uint64(len(terrain))):
            hold_down(terrain, columns, column, done, floor)
    for c in range(one, uint64(len(spans))):
        find_span(spans[c], terrain, grid, columns, c, classes)


@cloud_kernel
def _classify(
    xyz: np.ndarray,
    frame: np.ndarray,
    grid: Grid,
    spans: np.ndarray,
    axes: np.ndarray,
    work: np.ndarray,
    classes: np.ndarray,
) -> None:
    cx, cy, cz, spots = work[CELL_X], work[CELL_Y], work[CELL_Z], work[SPOT]
    run_of, runs = work[RUN_OF], work[RUNS]
    for start in range(0, len(xyz), CHUNK):
        chunk, answers = xyz[start : start + CHUNK], classes[start : start + CHUNK]
        for run in range(uint64(1), find_runs(chunk, frame, 0, axes, work)[1] + uint64(1)):
            point = uint32(runs[run])
            runs[run] = probe(grid.table, grid.keys, pack(cx[point], cy[point], cz[point]))[1]
        for i in range(len(chunk)):
            z = cz[i] << CELL_BITS | spots[i] >> OCTANT_BITS + 2 * CELL_BITS
            answers[i] = class_at(spans[uint32(runs[uint32(run_of[i])])], z, spots[i] & OCTANT_MASK)


def classify(xyz: np.ndarray, surveyed: Survey, scratch: Scratch, classes: int) -> np.ndarray:
    """(N,) uint8 for the cloud that was surveyed: GROUND, NOISE if `classes` has it, or 0."""
    frame, grid, columns, _ = surveyed
    terrain = scratch("terrain", int32, len(columns.near), TERRAIN_FIELDS)
    spans, found = (
        scratch("spans", int32, len(grid.keys), SPAN_FIELDS),
        np.empty(len(xyz), np.uint8),
    )
    _find_spans(grid, columns, frame, terrain, spans, classes)
    _classify(xyz, frame, grid, spans, *chunk_buffers(xyz, scratch), found)
    return found


@cloud_kernel
def _copy_but(xyz: np.ndarray, classes: np.ndarray, unwanted: int, rest: np.ndarray) -> None:
    for row in range(len(xyz)):
        rest[row, 0] = np.nan if classes[row] & unwanted else xyz[row, 0]
        rest[row, 1], rest[row, 2] = xyz[row, 1], xyz[row, 2]


def sift(xyz: np.ndarray, surveyed: Survey, unwanted: int, scratch: Scratch) -> np.ndarray:
    """A copy of the cloud in which points of the `unwanted` classes are invalid."""
    rest = scratch("sifted " + xyz.dtype.char, xyz.dtype, len(xyz), 3)
    _copy_but(xyz, classify(xyz, surveyed, scratch, unwanted), unwanted, rest)
    return rest
