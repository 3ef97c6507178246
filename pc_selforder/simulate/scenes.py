"""Random streets and rooms. The x axis is kept clear, as the sensor's path."""

import math
from collections.abc import Callable, Iterator
from itertools import pairwise

import numpy as np

from . import things
from .world import BOX, TUBE, Kind, Terrain, World

REACH_M = 80.0


def _spaced(w: World, start: float, end: float, low: float, high: float) -> Iterator[float]:
    while (start := start + w.between(low, high)) < end:
        yield start


def _scatter(
    w: World,
    build: Callable[[World, float, float], None],
    count: float,
    xs: tuple[float, float],
    ys: tuple[float, float],
) -> None:
    for _ in range(w.rng.poisson(count)):
        x, y = w.between(*xs), w.between(*ys)
        if abs(y) > 0.8:
            build(w, x, y)


def _parking(w: World, xs: tuple[float, float], y: float, across: bool) -> None:
    full, yaw = w.between(0.3, 1), (math.pi / 2 + w.between(-0.4, 0.4)) * across
    for x in _spaced(w, *xs, *((2.4, 3.0) if across else (5.0, 6.5))):
        if w.chance(full):
            (things.car if w.chance(0.94) else things.lorry)(
                w, x, y + w.between(-0.3, 0.3), yaw + w.between(-0.06, 0.06)
            )


def _plot(w: World, xs: tuple[float, float], side: int, rural: float) -> None:
    """One stretch of roadside, from the kerb outward."""
    kerb = w.terrain.half_width_m
    edge = kerb + w.terrain.pavement_m
    middle, length = (xs[0] + xs[1]) / 2, xs[1] - xs[0]

    def strip(near: float, far: float) -> tuple[float, float]:
        return side * near, side * far

    if w.chance(0.6 * (1 - rural)):
        _parking(w, xs, side * max(kerb + w.between(-1.1, 0.6), 2.2), across=False)
    _scatter(w, things.pole, length / 20, xs, strip(kerb + 0.2, edge))
    _scatter(w, things.tree, length / 8 * w.chance(0.3), xs, strip(kerb + 0.5, edge + 1))
    _scatter(w, things.person, length / 14 * w.between(0, 1) ** 2 * 3, xs, strip(kerb - 0.5, edge))
    _scatter(w, things.bicycle, length / 40, xs, strip(kerb - 1, edge))
    _scatter(w, things.furniture, length / 60, xs, strip(edge - 0.5, edge + 1))
    if w.chance(0.6):
        things.boundary(
            w, middle, side * (edge + 0.5), length * w.between(0.5, 1), w.between(-0.03, 0.03)
        )
    if w.chance(0.4):
        run = w.between(4, 20)
        things.boundary(w, xs[0], side * (edge + run / 2), run, math.pi / 2)
    if w.chance(rural):
        for build, spacing in ((things.tree, 2.0), (things.bush, 1.2), (things.weeds, 1.5)):
            _scatter(
                w,
                build,
                length / spacing * w.between(0, 1),
                xs,
                strip(edge + 1, edge + w.between(4, 35)),
            )
        return
    yard = w.between(0, 8)
    if w.chance(0.2):
        yard = w.between(6, 26)
        for row in _spaced(w, edge - 3, edge + yard - 2, 5.5, 9):
            _parking(w, xs, side * row, across=True)
    else:
        for build, spacing in (
            (things.tree, 70),
            (things.bush, 25),
            (things.weeds, 80),
            (things.car, 250),
        ):
            _scatter(w, build, length * yard / spacing, xs, strip(edge + 1.5, edge + yard + 1))
    for offset in (edge + yard, edge + yard + w.between(20, 35)):
        depth = w.between(6, 14)
        skew = w.between(-0.4, 0.4) * w.chance(0.3)
        things.building(
            w, middle, side * (offset + depth / 2), length * w.between(0.5, 1), depth, skew
        )
    _scatter(w, things.tree, length / 8, xs, strip(edge + yard + 8, edge + 50))


def street(rng: np.random.Generator) -> World:
    w = World(rng)
    rural = w.between(0, 1) ** 2
    half_width = w.between(2.8, 6) if w.chance(0.7) else w.between(6, 14)
    w.terrain = Terrain(
        table=rng.normal(size=(32, 32)),
        half_width_m=half_width,
        crossing_m=w.between(-50, 50) if w.chance(0.6) else 1e4,
        kerb_m=w.between(0.04, 0.17) * w.chance(0.8),
        pavement_m=w.between(0.3, 4),
        relief_m=w.between(0, 0.22),
        lumps_m=w.between(0, 0.07),
        bank=w.between(0, 0.5) * w.chance(0.3 + 0.5 * rural),
        grade=w.between(-0.06, 0.06),
        grass_m=w.between(0, 0.25) * w.chance(0.7),
    )
    crossing = w.terrain.crossing_m
    for side in (-1, 1):
        ends = list(_spaced(w, -REACH_M - 20, REACH_M + 20, 10, 30))
        for start, end in pairwise(ends):
            if end > crossing - half_width - 2 and start < crossing + half_width + 2:
                start, end = (
                    (start, crossing - half_width - 2)
                    if start + end < 2 * crossing
                    else (crossing + half_width + 2, end)
                )
            if end - start > 3:
                _plot(w, (start, end), side, rural)
        for lane in _spaced(w, 0, half_width - 2.5, 2.8, 3.5):
            for x in _spaced(w, -REACH_M, REACH_M, 7, w.between(20, 120)):
                (things.car if w.chance(0.85) else things.lorry)(
                    w, x, side * lane, w.between(-0.05, 0.05)
                )
        for y in _spaced(w, half_width, 60, 6, 40):
            things.car(w, crossing + w.between(-1, 1) * half_width, side * y, math.pi / 2)
        things.car(w, side * w.between(25, 90), w.between(-0.5, 0.5), 0.0)
    wide = half_width + w.terrain.pavement_m
    _scatter(w, things.obstacle, w.between(2, 22), (-22, 22), (-wide, wide))
    _scatter(w, things.person, w.between(0, 3), (-40, 40), (-wide, wide))
    return w


def room(rng: np.random.Generator) -> World:
    """Anything from an office to a warehouse."""
    w = World(rng)
    scale = 3 * math.exp(w.between(0, 2))
    xs = -scale * w.between(0.5, 1.3), scale * w.between(0.8, 1.5)
    ys = -max(scale * w.between(0.1, 1), 1.1), max(scale * w.between(0.1, 1), 1.1)
    length, width, height = xs[1] - xs[0], ys[1] - ys[0], w.between(2.4, 2.8 + scale / 3)
    x, y = sum(xs) / 2, sum(ys) / 2
    w.place(Kind.BUILDING, x, y, 0.0)
    w.add(BOX, (0, 0, height), (length + 1, width + 1, 0.2))
    for side in (-1, 1):
        w.add(BOX, (side * length / 2, 0, 0), (0.1, width, height), dark=w.between(0, 0.1))
        w.add(BOX, (0, side * width / 2, 0), (length, 0.1, height), dark=w.between(0, 0.1))
    for beam in _spaced(w, -length / 2, length / 2, 2, 12):
        w.add(BOX, (beam, 0, height - 0.3), (w.between(0.2, 0.6), width, 0.3))

    def partition(w: World, x: float, y: float) -> None:
        w.place(Kind.BUILDING, x, y, math.pi / 2 * w.chance(0.5))
        run, choice = min(w.between(1, 8), 2 * abs(y) - 1.2), w.between(0, 1)
        if choice < 0.3:
            w.add(BOX if w.chance(0.5) else TUBE, (0, 0, 0), (0.45, 0.45, height))
        elif choice < 0.7:
            w.add(BOX, (0, 0, 0), (run, 0.12, height))
        else:
            w.add(
                BOX,
                (0, 0, 0),
                (run, min(run, 0.8), w.between(1.9, height)),
                depth_m=w.between(0, 0.4),
            )

    area = length * width
    for build, per_m2 in (
        (partition, 0.05),
        (things.furniture, 0.25),
        (things.person, 0.05),
        (things.obstacle, 0.1),
    ):
        _scatter(w, build, w.between(0.1, 1) * per_m2 * min(area, 300) + 0.5, xs, ys)
    return w
