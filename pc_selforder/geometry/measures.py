"""The function behind each row of `statistics.TABLE`, and the three things that they measure."""

import math
from typing import NamedTuple

import numpy as np

from . import frame
from .blocks import FRACTION, slices_around
from .columns import (
    BANDS,
    BASE,
    BLOCK,
    BOTTOM,
    COLUMN,
    FLAGS,
    FLOOR,
    FOOTPRINT,
    HEAD,
    HIGH,
    LEAVES,
    LEVEL,
    LOW_TOP,
    LOWEST,
    PLAN_METRE,
    RETURNS,
    RIM,
    SLAB,
    SOLID,
    SUM_X,
    SUM_XX,
    SUM_XY,
    SUM_Y,
    SUM_YY,
    TOP,
    WAIST,
    WIDE_FLOOR,
    Columns,
    Nine,
    X,
    Y,
    around,
    in_band,
    nine,
)
from .jit import Element, element, float32, greater, int64, uint32
from .packing import BIAS, METRE, OWN, PLACES, unpack

# A patch's centre is kept modulo 256 m and to 1/128 m, which a float32 holds exactly.
WRAP, CENTRE_STEPS = 256 * PLAN_METRE, 8
FIRST_CENTRE_M = 0.5 - BIAS / METRE  # of column 0
NEARBY_M = 12.0  # Beyond this all ranges are alike, so that a map is scored evenly.


class Patch(NamedTuple):
    """A column and the eight around it. Heights are in grid units, from the column's floor."""

    columns: Columns
    heights: np.ndarray
    sums: np.ndarray
    near: Nine
    floor: int
    bands: int  # of all nine
    weight: int  # their leaves at body height, or 1 if there are none


class Seen(NamedTuple):
    """A cell, and the centre in plan of what stands at body height in its patch: NaN for none."""

    columns: Columns
    cell: np.ndarray
    centre_x: float
    centre_y: float


class Ball(NamedTuple):
    """The leaves around a point, in metres from it.

    Their covariance's invariants stand in for its eigenvalues, and a cofactor for the normal's z.
    """

    leaves: float
    per_third: float  # from metres to thirds of the radius
    x: float  # the mean
    y: float
    z: float
    zz: float
    plan_minor: float
    trace: float
    minors: float
    determinant: float


@element
def _total(values: np.ndarray, near: Nine, i: int) -> int:
    a, b, c, d, e, f, g, h, k = around(values, near, i)
    return a + b + c + d + e + f + g + h + k


@element
def _at_body_height(bands: int) -> int:
    return in_band(bands, WAIST) + in_band(bands, HEAD)


@element
def patch_of(columns: Columns, column: int) -> Patch:
    near, floor = nine(columns.near[column]), int64(columns.heights[column, FLOOR])
    bands = _total(columns.sums, near, BANDS)
    weight = max(_at_body_height(bands), 1)
    return Patch(columns, columns.heights, columns.sums, near, floor, bands, weight)


@element
def centre(patch: Patch, field: int) -> float:
    """Along SUM_X or SUM_Y, for `Seen`."""
    mean = np.float64(_total(patch.sums, patch.near, field)) / np.float64(patch.weight)
    wrapped = float32(int64(mean * CENTRE_STEPS) & WRAP * CENTRE_STEPS - 1)
    return wrapped * float32(1 / CENTRE_STEPS) if _at_body_height(patch.bands) else float32(np.nan)


# Of a patch


def own_height(field: int) -> Element:
    return element(lambda patch: patch.heights[patch.near[OWN], field] - patch.floor)


def own_leaves(band: int) -> Element:
    return element(lambda patch: in_band(patch.sums[patch.near[OWN], BANDS], band))


def leaves_around(band: int) -> Element:
    return element(lambda patch: in_band(patch.bands, band))


floor, low_top, top, lowest_floor = map(own_height, (FLOOR, LOW_TOP, TOP, WIDE_FLOOR))
storey_floor, base = map(own_height, (LEVEL, BASE))


@element
def neighbours(patch: Patch) -> int:
    count = -1
    for place in range(PLACES):
        count += int64(patch.near[place] != 0)
    return count


@element
def raised_columns(patch: Patch) -> int:
    count = 0
    for place in range(PLACES):
        count += int64(_at_body_height(patch.sums[patch.near[place], BANDS]) != 0)
    return count


@element
def _highest_beside(patch: Patch, field: int) -> int:
    highest = 0
    for place in range(PLACES):
        if place != OWN:
            highest = greater(highest, patch.heights[patch.near[place], field])
    return highest - patch.floor


@element
def _mean_beside(patch: Patch, field: int) -> float:
    total, count = 0, neighbours(patch)
    for place in range(PLACES):
        if place != OWN:
            total += patch.heights[patch.near[place], field] * int64(patch.near[place] != 0)
    return float32(total - count * patch.floor) * (float32(1) / float32(max(count, 1)))


@element
def highest_low_top(patch: Patch) -> int:
    return _highest_beside(patch, LOW_TOP)


@element
def highest_top(patch: Patch) -> int:
    return greater(_highest_beside(patch, TOP), top(patch))


@element
def mean_floor(patch: Patch) -> float:
    return _mean_beside(patch, FLOOR)


@element
def mean_low_top(patch: Patch) -> float:
    return _mean_beside(patch, LOW_TOP)


@element
def _extent(patch: Patch, sign: float) -> float:
    """The root of twice an eigenvalue of the covariance in plan: the larger for a sign of 1."""
    sums, near, weight = patch.sums, patch.near, patch.weight
    x, y = _total(sums, near, SUM_X), _total(sums, near, SUM_Y)
    # The products may wrap around, but their differences are small and so come out exact.
    xx = float32(weight * _total(sums, near, SUM_XX) - x * x)
    xy = float32(weight * _total(sums, near, SUM_XY) - x * y)
    yy = float32(weight * _total(sums, near, SUM_YY) - y * y)
    skew = math.sqrt((xx - yy) * (xx - yy) + float32(4) * xy * xy)
    return math.sqrt(abs(xx + yy + sign * skew)) * (float32(1 / PLAN_METRE) / float32(weight))


@element
def length(patch: Patch) -> float:
    return _extent(patch, float32(1))


@element
def width(patch: Patch) -> float:
    return _extent(patch, float32(-1))


@element
def overhead_share(patch: Patch) -> float:
    return patch.columns.frame[frame.FLOOR, frame.OVERHEAD_SHARE]


@element
def from_middle(patch: Patch) -> float:
    x, y, _ = unpack(patch.columns.keys[patch.near[OWN]])
    middle = patch.columns.frame[frame.MIDDLE]
    dx, dy = float32(x + FIRST_CENTRE_M - middle[0]), float32(y + FIRST_CENTRE_M - middle[1])
    return min(math.sqrt(dx * dx + dy * dy), float32(NEARBY_M))


@element
def _block(patch: Patch) -> int:
    return uint32(patch.heights[patch.near[OWN], BLOCK])


@element
def typical(patch: Patch) -> float:
    return float32(patch.columns.facts[_block(patch)]["typical"]) * float32(1 / FRACTION)


@element
def weather(patch: Patch) -> float:
    return float32(patch.columns.facts[_block(patch)]["weather"]) * float32(1 / FRACTION)


# Of a cell


@element
def drop(seen: Seen) -> float:
    return float32(seen.cell[HIGH] - seen.cell[LOWEST]) * float32(1 / METRE)


@element
def dip(seen: Seen) -> float:
    rim = seen.columns.heights[uint32(seen.cell[COLUMN]), RIM]
    return float32(max(rim - seen.cell[LOWEST], 0)) * float32(1 / METRE)


@element
def richness(seen: Seen) -> float:
    return float32(seen.cell[RETURNS]) / float32(seen.cell[LEAVES])


@element
def slab(seen: Seen) -> bool:
    return seen.cell[FLAGS] & SLAB != 0


@element
def layer(seen: Seen) -> int:
    near, count = seen.columns.near[uint32(seen.cell[COLUMN])], 0
    three_slices = slices_around(seen.cell[HIGH])
    for place in range(PLACES):
        count += int64(seen.columns.sums[near[place], SOLID] & three_slices != 0)
    return count


@element
def thickness(seen: Seen) -> float:
    return float32(seen.cell[HIGH] - seen.cell[BOTTOM]) * float32(1 / METRE)


@element
def leaves(seen: Seen) -> int:
    return seen.cell[LEAVES]


@element
def footprint(seen: Seen) -> int:
    return seen.cell[FOOTPRINT]


@element
def off_centre(seen: Seen) -> float:
    dx = abs(float32(seen.cell[X] & WRAP - 1) - seen.centre_x)
    dy = abs(float32(seen.cell[Y] & WRAP - 1) - seen.centre_y)
    dx, dy = min(dx, float32(WRAP) - dx), min(dy, float32(WRAP) - dy)
    distance = math.sqrt(dx * dx + dy * dy) * float32(1 / PLAN_METRE)
    return distance if distance > 0 else float32(0)


# Of a ball


@element
def ball_leaves(ball: Ball) -> float:
    return ball.leaves


@element
def extent(ball: Ball) -> float:
    return math.sqrt(ball.trace) * ball.per_third


@element
def breadth(ball: Ball) -> float:
    return math.sqrt(ball.minors / ball.trace) * ball.per_third


@element
def depth(ball: Ball) -> float:
    return math.sqrt(ball.determinant / ball.minors) * ball.per_third


@element
def height(ball: Ball) -> float:
    return math.sqrt(ball.zz) * ball.per_third


@element
def level(ball: Ball) -> float:
    return ball.plan_minor / ball.minors


@element
def below_mean(ball: Ball) -> float:
    return ball.z * ball.per_third


@element
def beside_mean(ball: Ball) -> float:
    return math.sqrt(ball.x * ball.x + ball.y * ball.y) * ball.per_third
