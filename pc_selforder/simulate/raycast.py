"""Finds where rays from one origin meet the terrain, the pits and the solids."""

import math

import numpy as np

from pc_selforder.geometry.cache import compiled

from .terrain import PLAIN_SLOPE, Shape, elevation
from .world import BALL, BOX

MISS = 1e9
SECTORS = 720  # of bearing: a solid is tried only against the rays of those that it covers
RIM_M = 0.03  # A return less far down a pit than this cannot be told from the floor.


@compiled(fastmath=True)
def cast_terrain(
    table: np.ndarray,
    shape: Shape,
    origin: np.ndarray,
    rays: np.ndarray,
    reach_m: float,
) -> np.ndarray:
    """(N,) range to the terrain along (N, 3) unit `rays`, or MISS."""
    ranges = np.full(len(rays), MISS)
    steepest = PLAIN_SLOPE + shape.hill_slope + abs(shape.ramp_grade)
    for i in range(len(rays)):
        dx, dy, dz = rays[i]
        above, t = 0.0, 0.0
        while t < reach_m:
            clearance = (
                origin[2] + t * dz - elevation(table, shape, origin[0] + t * dx, origin[1] + t * dy)
            )
            if clearance < 0:
                for _ in range(7):
                    mid = (above + t) / 2
                    if origin[2] + mid * dz < elevation(
                        table, shape, origin[0] + mid * dx, origin[1] + mid * dy
                    ):
                        t = mid
                    else:
                        above = mid
                ranges[i] = t
                break
            above = t
            t += max(clearance / max(steepest - dz, 0.1), 0.15 + 0.02 * t)
    return ranges


@compiled(fastmath=True, inline="always")
def _clip(span: tuple[float, float], offset: float, rate: float) -> tuple[float, float]:
    """The part of `span` where offset + t * rate <= 0."""
    if abs(rate) < 1e-12:
        return span if offset <= 0 else (MISS, -MISS)
    return (
        (span[0], min(span[1], -offset / rate))
        if rate > 0
        else (max(span[0], -offset / rate), span[1])
    )


@compiled(fastmath=True)
def _span(solid: np.void, origin: np.ndarray, lift: float, ray: np.ndarray) -> tuple[float, float]:
    """Where a ray from `lift` above `origin` enters and leaves a solid.

    It is worked out where the solid is unsheared and spans -1 to 1.
    """
    cos, sin, half = math.cos(solid["yaw"]), math.sin(solid["yaw"]), solid["half"]
    ox, oy, oz = (
        origin[0] - solid["centre"][0],
        origin[1] - solid["centre"][1],
        origin[2] + lift - solid["centre"][2],
    )
    x, y, z = (cos * ox + sin * oy) / half[0], (cos * oy - sin * ox) / half[1], oz / half[2]
    u, v, w = (
        (cos * ray[0] + sin * ray[1]) / half[0],
        (cos * ray[1] - sin * ray[0]) / half[1],
        ray[2] / half[2],
    )
    shear_x, shear_y = solid["slope"][0] * half[0] / half[2], solid["slope"][1] * half[1] / half[2]
    z, w = z - shear_x * x - shear_y * y, w - shear_x * u - shear_y * v
    span = _clip(_clip((-MISS, MISS), z - 1, w), -z - 1, -w)
    if solid["shape"] == BOX:
        lean, corner = solid["taper"] / 2, 2 - solid["chamfer"]
        for a in (-1.0, 1.0):
            span = _clip(span, a * x + lean * (z + 1) - 1, a * u + lean * w)
            span = _clip(
                span,
                a * y + lean * half[1] / half[0] * (z + 1) - 1,
                a * v + lean * half[1] / half[0] * w,
            )
            span = _clip(_clip(span, a * x + y - corner, a * u + v), a * x - y - corner, a * u - v)
        return span
    if solid["shape"] != BALL:
        z = w = 0.0
    square, cross = u * u + v * v + w * w + 1e-12, x * u + y * v + z * w
    discriminant = cross * cross - square * (x * x + y * y + z * z - 1)
    if discriminant <= 0:
        return MISS, -MISS
    root = math.sqrt(discriminant)
    return max(span[0], (-cross - root) / square), min(span[1], (root - cross) / square)


@compiled(fastmath=True)
def sink_into_pits(
    pits: np.ndarray,
    table: np.ndarray,
    shape: Shape,
    origin: np.ndarray,
    rays: np.ndarray,
    ranges: np.ndarray,
) -> np.ndarray:
    """Lengthen `ranges` that end on terrain that was dug away. Returns (N,): the pit, or -1."""
    sunk = np.full(len(rays), -1)
    for i in np.flatnonzero(ranges < MISS):
        for number in range(len(pits)):
            enter, leave = _span(pits[number], origin, 0.0, rays[i])
            if enter < ranges[i] < leave:
                x, y, z = origin + leave * rays[i]
                depth = elevation(table, shape, x, y) - z
                ranges[i] = leave if depth > -RIM_M else MISS
                sunk[i] = number if depth > RIM_M else -1
    return sunk


def cast_solids(
    solids: np.ndarray,
    origin: np.ndarray,
    rays: np.ndarray,
    ranges: np.ndarray,
    seed: int,
    bounce_m: np.ndarray | None = None,
) -> np.ndarray:
    """Shorten `ranges` where a solid is nearer. Returns (N,): the solid each ray hit, or -1.

    With `bounce_m`, each ray glances off a level mirror at that range, and is cast from there.
    """
    if bounce_m is None:
        return _cast_solids(solids, origin, rays, np.zeros(len(rays)), ranges, seed)
    return _cast_solids(solids, origin, rays * (1, 1, -1), bounce_m, ranges, seed)


@compiled(fastmath=True)
def _cast_solids(
    solids: np.ndarray,
    origin: np.ndarray,
    rays: np.ndarray,
    bounce_m: np.ndarray,
    ranges: np.ndarray,
    seed: int,
) -> np.ndarray:
    # A bounced ray comes from the sensor's mirror image, straight below it, so sectors still hold.
    lifts = -2 * bounce_m * rays[:, 2]
    np.random.seed(seed)
    sector = (
        np.floor(np.arctan2(rays[:, 1], rays[:, 0]) / math.tau * SECTORS).astype(np.int64) % SECTORS
    )
    by_sector = np.argsort(sector, kind="mergesort")
    starts = np.searchsorted(sector[by_sector], np.arange(SECTORS + 1))
    hit = np.full(len(rays), -1)
    for number, solid in enumerate(solids):
        dx, dy, height = solid["centre"] - origin
        distance, radius = math.hypot(dx, dy), math.hypot(solid["half"][0], solid["half"][1])
        rise = math.hypot(solid["slope"][0], solid["slope"][1]) * radius
        bounds = math.hypot(radius, solid["half"][2] + rise)
        width = math.asin(radius / distance) if distance > radius else math.pi
        first = math.floor((math.atan2(dy, dx) - width) / math.tau * SECTORS)
        for turn in range(first, first + min(int(width / math.pi * SECTORS) + 2, SECTORS)):
            for i in by_sector[starts[turn % SECTORS] : starts[turn % SECTORS + 1]]:
                dz = height - lifts[i]
                along = dx * rays[i, 0] + dy * rays[i, 1] + dz * rays[i, 2]
                if along - bounds > ranges[i] or distance**2 + dz**2 - along**2 > bounds**2:
                    continue
                enter, leave = _span(solid, origin, lifts[i], rays[i])
                if enter <= bounce_m[i] or enter >= leave or np.random.random() < solid["clear"]:
                    continue
                enter += solid["depth_m"] * np.random.exponential(1.0)
                if enter < min(leave, ranges[i]):
                    ranges[i], hit[i] = enter + solid["rough_m"] * np.random.randn(), number
    return hit
