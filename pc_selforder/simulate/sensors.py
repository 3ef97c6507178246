"""Beam patterns. Each gives every ray's azimuth and elevation in degrees, and its ring."""

from collections.abc import Callable
from functools import partial

import numpy as np

Pattern = tuple[np.ndarray, np.ndarray, np.ndarray]


def _raster(
    rings: int, columns: int, low: float, high: float, field: float, rng: np.random.Generator
) -> Pattern:
    """Rings that crowd toward the horizon by a random amount, as makers' patterns do."""
    crowding = rng.uniform(1, 1.5)
    even = np.linspace(-(abs(low) ** (1 / crowding)), high ** (1 / crowding), rings)
    elevations = np.sign(even) * np.abs(even) ** crowding + rng.normal(0, 0.03, rings)
    ring = np.repeat(np.arange(rings), columns)
    azimuth = np.tile(np.linspace(-field / 2, field / 2, columns, endpoint=False), rings)
    return azimuth + rng.uniform(0, field / columns, rings)[ring], elevations[ring], ring


def _rosette(rng: np.random.Generator) -> Pattern:
    """Two counter-rotating prisms, which never repeat a path."""
    phase = np.arange(48_000) * 0.005 + rng.uniform(0, 100)
    path = 18 * (np.exp(1j * phase) + np.exp(-0.637j * phase))
    return path.real, path.imag, np.zeros(len(path), int)


SENSORS: dict[str, Callable[[np.random.Generator], Pattern]] = {
    "spin16": partial(_raster, 16, 1800, -15, 15, 360),
    "spin32": partial(_raster, 32, 1800, -28, 12, 360),
    "spin64": partial(_raster, 64, 2000, -25, 3, 360),
    "spin128": partial(_raster, 128, 1024, -22.5, 22.5, 360),
    "dome": partial(_raster, 64, 1024, -45, 45, 360),
    "solid": partial(_raster, 125, 625, -12.5, 12.5, 120),
    "rosette": _rosette,
}


def beams(sensor: str, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) unit rays in the sensor's frame, and (N,) ring numbers."""
    azimuth, elevation, ring = SENSORS[sensor](rng)
    azimuth, elevation = np.radians(azimuth), np.radians(elevation)
    level = np.cos(elevation)
    return np.stack(
        [level * np.cos(azimuth), level * np.sin(azimuth), np.sin(elevation)], 1
    ), ring.astype(np.uint16)
