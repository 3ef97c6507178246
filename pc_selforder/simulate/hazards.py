"""What a robot must see though it gives few returns: holes, stairwells, wires and thin bars."""

import math
from itertools import pairwise

import numpy as np

from . import structures
from .world import BOX, TUBE, Kind, Span, Triple, World

DIVERGENCE = 0.002  # radians. A beam has a width, so a far wire is hit as if it were thicker.
WIRE_PIECES = 8
STANDING_ROOM_M = 0.8  # around the sensor's starting place


def hole(
    w: World, x: float, y: float, size: Triple, yaw: float | None = None, shape: int = BOX
) -> None:
    """`size` is its length, width and depth in metres."""
    length, width, depth = size
    w.place(Kind.HOLE, x, y, yaw).dig(shape, (0, 0, -depth), length, width)
    w.reserve(length, width)


def wire(
    w: World, x: float, y: float, length: float, height: float, yaw: float | None = None
) -> None:
    """A cable or chain that sags between two posts, or a straight bar, centred above (x, y)."""
    w.place(Kind.WIRE, x, y, yaw)
    thick = w.between(0.006, 0.04) + DIVERGENCE * math.hypot(x, y)
    sag = min(w.between(0, 0.08) * length, height / 2) * w.chance(0.7)
    along = np.linspace(-length / 2, length / 2, WIRE_PIECES + 1)
    heights = height - sag * (1 - (2 * along / length) ** 2)
    dark = w.between(0, 0.4)
    for (a, low), (b, high) in pairwise(zip(along, heights, strict=True)):
        foot, size = ((a + b) / 2, 0, (low + high) / 2), (b - a, thick, thick)
        w.add(BOX, foot, size, grade=(high - low) / (b - a), dark=dark)
    if w.chance(0.7):
        for end in along[[0, -1]]:
            w.add(TUBE, (end, 0, -0.5), (0.08, 0.08, height + 0.6), kind=Kind.POLE)


def _has_room(w: World, x: float, y: float, radius: float) -> bool:
    return math.hypot(x, y) > radius + STANDING_ROOM_M and w.is_free(x, y, radius)


def _pothole(w: World, x: float, y: float) -> None:
    """From a pothole to an open manhole or a short trench."""
    width = 0.25 * 6 ** w.between(0, 1)
    length = width * (w.between(1, 1.5) if w.chance(0.7) else w.between(1.5, 5))
    if _has_room(w, x, y, length / 2):
        size = length, width, 0.1 * 15 ** w.between(0, 1)
        hole(w, x, y, size, shape=BOX if w.chance(0.6) else TUBE)


def _sunken_bay(w: World, x: float, y: float) -> None:
    """A drop-off to a floor that is wide enough to be ground in its own right."""
    length, width, depth = w.between(4, 10), w.between(3, 5), w.between(0.25, 1.5)
    if _has_room(w, x, y, math.hypot(length, width) / 2):
        hole(w, x, y, (length, width, depth))
        w.add(BOX, (0, 0, -depth), (length, width, structures.SKIN_M), kind=Kind.GROUND)


def _stairwell(w: World, x: float, y: float) -> None:
    depth, width = w.between(0.5, 2.2), w.between(0.9, 2.5)
    if _has_room(w, x, y, 2 * depth + 1):
        length = structures.stairs(w.place(Kind.HOLE, x, y), depth, width, -depth)
        w.dig(BOX, (length / 2, 0, -depth), length, width)


def strew(w: World, xs: Span, ys: Span, highest_m: float, plenty: float = 1.0) -> None:
    """Hazards anywhere in a rectangle, the sensor's path included, with wires up to `highest_m`."""

    def strung(w: World, x: float, y: float) -> None:
        length = w.between(1, 9)
        if math.hypot(x, y) > STANDING_ROOM_M:
            wire(w, x, y, length, 0.1 + (highest_m - 0.1) * w.between(0, 1) ** 1.5)

    for build, most in ((_sunken_bay, 2), (_stairwell, 3), (_pothole, 16), (strung, 8)):
        w.scatter(build, plenty * w.between(0.2, 1) * most, xs, ys, lane_m=0.0)
    # A short-sighted sensor would seldom see one otherwise.
    for build in (_pothole, strung):
        w.scatter(build, plenty * 0.7, (1.5, 6), (-2.5, 2.5), lane_m=0.0)
