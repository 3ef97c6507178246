"""What the networks know about a cell: its own shape, its column, and the 3 x 3 columns around.

Heights are taken from the cell itself, and amounts count leaves, not points. So nothing depends on
the sensor's height, the range, the frame's origin, or how many returns fell on one spot.
"""

import math

import numpy as np

from .columns import (
    BAND_BITS,
    BOTTOM,
    COLUMN,
    FLOOR,
    FOOTPRINT,
    HIGH,
    LEAVES,
    LOW_TOP,
    TOP,
    WIDE_FLOOR,
    Columns,
    Nine,
    X,
    Y,
    around,
    nine,
)
from .grid import METRE
from .jit import Scratch, element, float32, greater, int64, kernel, uint32, uint64
from .table import clear

BANDS = ("to 0.25 m", "to 1 m", "to 1.8 m", "to 2.6 m", "overhead")
STATISTICS = (
    *("floor", "low top", "top", "lowest floor", "highest low top", "highest top"),
    *("mean floor", "mean low top", "columns", "raised columns", "length", "width"),
    *(f"leaves {band}" for band in BANDS[:3]),
    *(f"leaves around {band}" for band in BANDS),
    *("thickness", "leaves", "footprint", "off centre"),
)
# The first SHARED are the same for a whole column, but for the HEIGHTS being taken from each cell.
HEIGHTS, SHARED, WIDTH = 8, 20, len(STATISTICS)


@element
def _total(values: np.ndarray, near: Nine, i: int) -> int:
    a, b, c, d, e, f, g, h, k = around(values, near, i)
    return a + b + c + d + e + f + g + h + k


@element
def _band(bands: int, number: int) -> int:
    return bands >> BAND_BITS * number & (1 << BAND_BITS) - 1


@element
def _wrapped(total: int, weight: int) -> float:
    """A mean position, modulo 256 m so that a float32 holds it exactly."""
    return float32(int64(np.float64(total) / np.float64(weight) * 8) & 0x7FFF) * float32(0.125)


@element
def _pool_shape(context: np.ndarray, sums: np.ndarray, near: Nine, weight: int) -> None:
    """Length, width and centre, in plan, of what stands at body height."""
    x, y, scale = _total(sums, near, 1), _total(sums, near, 2), float32(1) / float32(weight)
    # The products may wrap around, but their differences are small and so come out exact.
    xx = float32(weight * _total(sums, near, 3) - x * x)
    xy = float32(weight * _total(sums, near, 4) - x * y)
    yy = float32(weight * _total(sums, near, 5) - y * y)
    skew = math.sqrt((xx - yy) * (xx - yy) + float32(4) * xy * xy)
    context[10] = math.sqrt(xx + yy + skew) * scale * float32(0.08)
    context[11] = math.sqrt(abs(xx + yy - skew)) * scale * float32(0.15)
    context[SHARED], context[SHARED + 1] = _wrapped(x, weight), _wrapped(y, weight)


@element
def pool(context: np.ndarray, heights: np.ndarray, sums: np.ndarray, near: Nine) -> None:
    """Fill a column's SHARED statistics, with heights taken from its floor, then its centre."""
    own = near[4]
    floor, present, raised, floors, low_tops, low_top, top = (
        int64(heights[own, FLOOR]),
        0,
        0,
        0,
        0,
        0,
        0,
    )
    for place in range(9):
        column = near[place]
        raised += int64(sums[column, 0] >> BAND_BITS & (1 << 2 * BAND_BITS) - 1 != 0)
        top = greater(top, heights[column, TOP])
        if place != 4:
            present += int64(column != 0)
            floors += heights[column, FLOOR] * int64(column != 0)
            low_tops += int64(heights[column, LOW_TOP])
            low_top = greater(low_top, heights[column, LOW_TOP])
    share, bands = float32(1) / float32(max(present, 1)), _total(sums, near, 0)
    context[0], context[1], context[2] = 0, heights[own, LOW_TOP] - floor, heights[own, TOP] - floor
    context[3], context[4], context[5] = (
        heights[own, WIDE_FLOOR] - floor,
        low_top - floor,
        top - floor,
    )
    context[6] = float32(floors - present * floor) * share
    context[7] = float32(low_tops - present * floor) * share
    context[8], context[9] = float32(present) * float32(0.15), float32(raised) * float32(0.2)
    for band in range(3):
        context[12 + band] = float32(_band(sums[own, 0], band)) * float32(0.15)
    for band in range(5):
        context[15 + band] = float32(_band(bands, band)) * float32(0.03)
    _pool_shape(context, sums, near, max(_band(bands, 1) + _band(bands, 2), 1))


@element
def describe(
    out: np.ndarray, cell: np.ndarray, z: int, context: np.ndarray, heights: np.ndarray
) -> None:
    """The STATISTICS of a cell, seen from height `z` in it, scaled for `squash`."""
    rise = float32(z - heights[FLOOR])
    for i in range(HEIGHTS):
        out[i] = (context[i] - rise) * float32(1.5 / METRE)
    for i in range(HEIGHTS, SHARED):
        out[i] = context[i]
    out[SHARED] = float32(cell[HIGH] - cell[BOTTOM]) * float32(4 / METRE)
    out[SHARED + 1] = float32(cell[LEAVES]) * float32(0.3)
    out[SHARED + 2] = float32(cell[FOOTPRINT]) * float32(0.4)
    dx = abs(float32(cell[X] & 4095) - context[SHARED])
    dy = abs(float32(cell[Y] & 4095) - context[SHARED + 1])
    dx, dy = min(dx, float32(4096) - dx), min(dy, float32(4096) - dy)
    out[SHARED + 3] = (
        math.sqrt(dx * dx + dy * dy) * float32(0.1) * min(context[9] * float32(8), float32(1))
    )


@element
def squash(value: float) -> float:
    """Keeps the small differences that tell a box from the road, and tames a tower."""
    return float32(2) * value / (float32(1) + abs(value))


@element
def squash_all(values: np.ndarray) -> None:
    for i in range(len(values)):
        values[i] = squash(values[i])


@kernel
def _pool_wanted(
    chosen: np.ndarray,
    cells: np.ndarray,
    near: np.ndarray,
    heights: np.ndarray,
    sums: np.ndarray,
    marks: np.ndarray,
    wanted: np.ndarray,
    context: np.ndarray,
) -> None:
    clear(marks)
    clear(context[0])
    count, marks[0] = uint64(0), 1
    for cell in chosen:
        wanted[count] = column = uint32(cells[cell, COLUMN])
        count += uint64(marks[column] == 0)
        marks[column] = 1
    for column in wanted[:count]:
        pool(context[column], heights, sums, nine(near[column]))


def pool_columns(columns: Columns, chosen: np.ndarray, scratch: Scratch) -> np.ndarray:
    """(columns, WIDTH) float32, filled for the columns that hold the `chosen` cells."""
    count = len(columns.near)
    marks, wanted = scratch("marks", np.uint8, count), scratch("wanted", uint32, count + 1)
    context = scratch("context", float32, count, WIDTH)
    _pool_wanted(
        chosen, columns.cells, columns.near, columns.heights, columns.sums, marks, wanted, context
    )
    return context


@kernel
def _describe_cells(
    chosen: np.ndarray, cells: np.ndarray, context: np.ndarray, heights: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(chosen)):
        cell, row = cells[chosen[i]], out[i * WIDTH : (i + 1) * WIDTH]
        describe(
            row, cell, cell[HIGH], context[uint32(cell[COLUMN])], heights[uint32(cell[COLUMN])]
        )
    squash_all(out)


def cell_statistics(
    columns: Columns, context: np.ndarray, chosen: np.ndarray, scratch: Scratch
) -> np.ndarray:
    """(M, WIDTH) float32: the scorer's input for the `chosen` cells."""
    out = scratch("statistics", float32, len(chosen) * WIDTH)
    _describe_cells(chosen, columns.cells, context, columns.heights, out)
    return out.reshape(-1, WIDTH)
