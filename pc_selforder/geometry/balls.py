"""The shape of the leaves around a point, kept or not. It takes look-ups, and no search."""

from .grid import Grid, cell_at
from .jit import element, float32
from .measures import Ball
from .packing import CELL_UNITS, METRE, OCTANTS, position
from .statistics import BALL_RADII_M

NOISE_M2 = 1e-4  # added to each variance, so that a lone leaf has a shape too
Moments = tuple[float, ...]  # the count, then the sums of x, y, z, xx, xy, xz, yy, yz and zz


@element
def _accumulate(moments: Moments, x: float, y: float, z: float, radius_m: float) -> Moments:
    n, sx, sy, sz, xx, xy, xz, yy, yz, zz = moments
    w = float32(x * x + y * y + z * z < float32(radius_m * radius_m))  # A weight needs no branch.
    u, v, t = w * x, w * y, w * z
    squares = xx + u * x, xy + u * y, xz + u * z, yy + v * y, yz + v * z, zz + t * z
    return (n + w, sx + u, sy + v, sz + t) + squares  # noqa: RUF005 (numba cannot unpack here)


@element
def _ball(moments: Moments, radius_m: float) -> Ball:
    n, x, y, z, xx, xy, xz, yy, yz, zz = moments
    share, noise = float32(1) / max(n, float32(1)), float32(NOISE_M2)
    x, y, z = x * share, y * share, z * share
    xx, yy, zz = xx * share - x * x + noise, yy * share - y * y + noise, zz * share - z * z + noise
    xy, xz, yz = xy * share - x * y, xz * share - x * z, yz * share - y * z
    plan = xx * yy - xy * xy
    minors = plan + xx * zz - xz * xz + yy * zz - yz * yz
    volume = max(zz * plan - xx * yz * yz - yy * xz * xz + float32(2) * xy * xz * yz, float32(0))
    return Ball(n, float32(3 / radius_m), x, y, z, zz, plan, xx + yy + zz, minors, volume)


@element
def balls_around(grid: Grid, x: int, y: int, z: int) -> tuple[Ball, Ball]:
    """Of the leaves in the 3 x 3 x 3 cells around a position."""
    o, unit = float32(0), float32(1 / METRE)
    small = large = o, o, o, o, o, o, o, o, o, o
    for place in range(27):
        i, j, k = place // 9 - 1, place // 3 % 3 - 1, place % 3 - 1
        cell = cell_at(grid, x + i * CELL_UNITS, y + j * CELL_UNITS, z + k * CELL_UNITS)
        for octant in range(OCTANTS if cell else 0):
            if grid.leaves[cell, octant]:
                a, b, c = position(grid.keys[cell], grid.leaves[cell, octant])
                dx, dy, dz = float32(a - x) * unit, float32(b - y) * unit, float32(c - z) * unit
                small = _accumulate(small, dx, dy, dz, BALL_RADII_M[0])
                large = _accumulate(large, dx, dy, dz, BALL_RADII_M[1])
    return _ball(small, BALL_RADII_M[0]), _ball(large, BALL_RADII_M[1])
