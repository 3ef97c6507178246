"""What a scene is made of: a terrain, and solids that stand on it."""

import math
from dataclasses import dataclass, field
from enum import IntEnum

import numpy as np

from pc_selforder.geometry.cache import compiled

Triple = tuple[float, float, float]


class Kind(IntEnum):
    """What a ray hit."""

    GROUND = 0
    KERB = 1
    BUILDING = 2
    PLANT = 3
    VEHICLE = 4
    PERSON = 5  # bicycles too
    POLE = 6
    OBSTACLE = 7  # boxes, cones, bars
    FURNITURE = 8
    NOISE = 9


BOX, BALL, TUBE = 0, 1, 2
SOLID = np.dtype(
    [
        ("shape", "i4"),
        ("kind", "i4"),
        ("thing", "i4"),
        ("centre", "f8", 3),
        ("half", "f8", 3),
        ("yaw", "f8"),
    ]
    + [(name, "f8") for name in ("taper", "chamfer", "depth_m", "clear", "dark", "rough_m")]
)
RELIEF_CELL_M = 12.0


@compiled(fastmath=True)
def _noise(table: np.ndarray, x: float, y: float) -> float:
    """Smooth noise that repeats every 32 units, from a (32, 32) table."""
    i, j = math.floor(x), math.floor(y)
    u, v = x - i, y - j
    u, v = u * u * (3 - 2 * u), v * v * (3 - 2 * v)
    near = table[i & 31, j & 31] * (1 - v) + table[i & 31, (j + 1) & 31] * v
    far = table[(i + 1) & 31, j & 31] * (1 - v) + table[(i + 1) & 31, (j + 1) & 31] * v
    return near * (1 - u) + far * u


@compiled(fastmath=True)
def beyond_kerb(shape: tuple[float, ...], x: float, y: float) -> float:
    """Metres from the edge of the nearer road; negative on it."""
    return min(abs(y), abs(x - shape[1])) - shape[0]


@compiled(fastmath=True)
def elevation(table: np.ndarray, shape: tuple[float, ...], x: float, y: float) -> float:
    _, _, kerb_m, pavement_m, relief_m, lumps_m, bank, grade = shape
    z = grade * x + relief_m * _noise(table, x / RELIEF_CELL_M, y / RELIEF_CELL_M)
    beyond = beyond_kerb(shape, x, y)
    if beyond < 0:
        return z - 0.015 * beyond
    verge = beyond - pavement_m
    if verge > 0:
        z += lumps_m * min(verge, 1.0) * _noise(table, x * 0.8, y * 0.8)
        z += bank * min(verge, 6.0) * _noise(table, x / 40, y / 20)
    return z + kerb_m


@dataclass
class Terrain:
    """Two crossing roads with kerbs, pavements and uneven verges. The default is a flat floor."""

    table: np.ndarray = field(default_factory=lambda: np.zeros((32, 32)))
    half_width_m: float = 0.0
    crossing_m: float = 1e4
    kerb_m: float = 0.0
    pavement_m: float = 1e4
    relief_m: float = 0.0
    lumps_m: float = 0.0
    bank: float = 0.0
    grade: float = 0.0
    grass_m: float = 0.0

    @property
    def shape(self) -> tuple[float, ...]:
        road = self.half_width_m, self.crossing_m, self.kerb_m, self.pavement_m
        return tuple(map(float, (*road, self.relief_m, self.lumps_m, self.bank, self.grade)))


class World:
    """A scene being built: `place` starts a thing, and `add` gives it parts in its own frame."""

    def __init__(self, rng: np.random.Generator, terrain: Terrain | None = None) -> None:
        self.rng, self.terrain = rng, terrain or Terrain()
        self.floor_m = 0.0  # lifts what is placed next, for standing things on a real scan
        self._parts: list[tuple[object, ...]] = []
        self._things, self._kind, self._pose = 0, Kind.BUILDING, (0.0, 0.0, 0.0, 0.0)

    def between(self, low: float, high: float) -> float:
        return low + (high - low) * self.rng.random()

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def ground(self, x: float, y: float) -> float:
        return self.floor_m + elevation(self.terrain.table, self.terrain.shape, float(x), float(y))

    def place(self, kind: Kind, x: float, y: float, yaw: float | None = None) -> "World":
        self._things += 1
        self._kind = kind
        self._pose = x, y, self.ground(x, y), self.between(0, math.tau) if yaw is None else yaw
        return self

    def add(
        self,
        shape: int,
        foot: Triple,
        size: Triple,
        *,
        taper: float = 0.0,
        chamfer: float = 0.0,
        depth_m: float = 0.0,
        clear: float = 0.0,
        dark: float = 0.0,
        rough_m: float = 0.0,
    ) -> None:
        """Add a solid whose underside is centred on `foot`.

        A box narrows upward by the share `taper`, and loses the share `chamfer` at its corners.
        Rays sink `depth_m` into it on average, as into leaves. The share `clear` passes through,
        the share `dark` never returns, and the rest get `rough_m` of extra range noise.
        """
        x, y, z, yaw = self._pose
        cos, sin = math.cos(yaw), math.sin(yaw)
        centre = (
            x + cos * foot[0] - sin * foot[1],
            y + sin * foot[0] + cos * foot[1],
            z + foot[2] + size[2] / 2,
        )
        half = size[0] / 2, size[1] / 2, size[2] / 2
        surface = taper, chamfer, depth_m, clear, dark, rough_m
        self._parts.append((shape, int(self._kind), self._things, centre, half, yaw, *surface))

    def solids(self) -> np.ndarray:
        return np.array(self._parts, SOLID)
