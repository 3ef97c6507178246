"""Fills the networks' inputs from `statistics.TABLE`."""

from collections.abc import Sequence

import numpy as np

from .balls import balls_around
from .columns import COLUMN, FLOOR, HIGH, SUM_X, SUM_Y, Columns
from .finer import cells_at
from .grid import Grid
from .jit import Element, Scratch, element, float32, int64, kernel, uint32, uint64
from .measures import Seen, centre, patch_of
from .packing import METRE
from .statistics import OF_CELLS, OF_POINTS, TABLE, Of
from .table import clear

CELL_WIDTH, POINT_WIDTH = len(OF_CELLS), len(OF_POINTS)
# A column's *pooled* row has the slots that its cells share, and then its patch's centre.
HEIGHTS, SHARED = (sum(row.of <= of for row in TABLE) for of in (Of.HEIGHT, Of.PATCH))
CENTRE_X, CENTRE_Y, POOLED_WIDTH = range(SHARED, SHARED + 3)
_HEIGHT_SCALES = np.array([row.scale / METRE for row in TABLE[:HEIGHTS]], float32)


def _filler(slots: Sequence[int]) -> Element:
    """An element that measures its subject for each of these slots of the table.

    A compiled loop cannot go through a list of functions, so this chains them. Every value is
    found before any is stored, which lets the compiler share their loads and sums.
    """
    if not slots:
        return element(lambda out, subject: None)
    slot, fill_others = slots[0], _filler(slots[1:])
    measure = TABLE[slot].measure
    scale = float32(1 if slot < HEIGHTS else TABLE[slot].scale)  # `describe` scales the heights

    def fill(out: np.ndarray, subject: object) -> None:
        value = float32(measure(subject)) * scale
        fill_others(out, subject)
        out[slot] = value

    return element(fill)


_fill_patch, _fill_cell, _fill_small_ball, _fill_large_ball = (
    _filler([slot for slot, row in enumerate(TABLE) if row.of in group])
    for group in ((Of.HEIGHT, Of.PATCH), (Of.CELL,), (Of.SMALL_BALL,), (Of.LARGE_BALL,))
)


@element
def pool(pooled: np.ndarray, columns: Columns, column: int) -> None:
    patch = patch_of(columns, column)
    x, y = centre(patch, SUM_X), centre(patch, SUM_Y)
    _fill_patch(pooled, patch)
    pooled[CENTRE_X], pooled[CENTRE_Y] = x, y


@element
def describe(out: np.ndarray, columns: Columns, c: int, z: int, pooled: np.ndarray) -> None:
    """The statistics of cell `c` as seen from height `z` in it, ready for `squash`."""
    cell = columns.cells[c]
    rise = float32(z - columns.heights[uint32(cell[COLUMN]), FLOOR])
    for i in range(HEIGHTS):
        out[i] = (pooled[i] - rise) * _HEIGHT_SCALES[i]
    for i in range(HEIGHTS, SHARED):
        out[i] = pooled[i]
    _fill_cell(out, Seen(columns, cell, pooled[CENTRE_X], pooled[CENTRE_Y]))


@element
def describe_point(
    out: np.ndarray, spot: np.ndarray, grid: Grid, columns: Columns, c: int, pooled: np.ndarray
) -> None:
    """The same for a point in cell `c`, and the balls around it."""
    x, y, z = int64(spot[0]), int64(spot[1]), int64(spot[2])
    describe(out, columns, c, z, pooled)
    small, large = balls_around(grid, x, y, z)
    _fill_small_ball(out, small)
    _fill_large_ball(out, large)


@element
def squash(value: float) -> float:
    """Into -2 to 2. It keeps the small differences that tell a box from the road."""
    return float32(2) * value / (float32(1) + abs(value))


@element
def _squash_all(values: np.ndarray) -> None:
    for i in range(len(values)):
        values[i] = squash(values[i])


@kernel
def _pool_wanted(
    chosen: np.ndarray, columns: Columns, marks: np.ndarray, wanted: np.ndarray, pooled: np.ndarray
) -> None:
    clear(marks)
    clear(pooled[0])
    count, marks[0] = uint64(0), 1
    for c in chosen:
        wanted[count] = column = uint32(columns.cells[c, COLUMN])
        count += uint64(marks[column] == 0)
        marks[column] = 1
    for column in wanted[:count]:
        pool(pooled[column], columns, column)


def pool_columns(columns: Columns, chosen: np.ndarray, scratch: Scratch) -> np.ndarray:
    """(columns, POOLED_WIDTH) float32, filled for the columns that hold the `chosen` cells."""
    count = len(columns.near)
    marks, wanted = scratch("listed", np.uint8, count), scratch("wanted", uint32, count + 1)
    pooled = scratch("pooled", float32, count, POOLED_WIDTH)
    _pool_wanted(chosen, columns, marks, wanted, pooled)
    return pooled


@kernel
def _describe_cells(
    chosen: np.ndarray, columns: Columns, pooled: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(chosen)):
        cell, row = columns.cells[chosen[i]], out[i * CELL_WIDTH : (i + 1) * CELL_WIDTH]
        describe(row, columns, chosen[i], cell[HIGH], pooled[uint32(cell[COLUMN])])
    _squash_all(out)  # One flat loop vectorises best.


def cell_statistics(
    columns: Columns, pooled: np.ndarray, chosen: np.ndarray, scratch: Scratch
) -> np.ndarray:
    """(M, CELL_WIDTH) float32 for the `chosen` cells."""
    out = scratch("statistics", float32, len(chosen) * CELL_WIDTH)
    _describe_cells(chosen, columns, pooled, out)
    return out.reshape(-1, CELL_WIDTH)


@kernel
def _describe_points(
    spots: np.ndarray,
    homes: np.ndarray,
    grid: Grid,
    columns: Columns,
    pooled: np.ndarray,
    out: np.ndarray,
) -> None:
    for i in range(len(spots)):
        column = columns.cells[homes[i], COLUMN]
        describe_point(out[i], spots[i], grid, columns, homes[i], pooled[column])
        _squash_all(out[i])


def point_statistics(
    spots: np.ndarray, grid: Grid, columns: Columns, scratch: Scratch
) -> np.ndarray:
    """(K, POINT_WIDTH) float32."""
    out, homes = np.empty((len(spots), POINT_WIDTH), float32), cells_at(spots, grid)
    _describe_points(spots, homes, grid, columns, pool_columns(columns, homes, scratch), out)
    return out
