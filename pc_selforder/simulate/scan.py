"""Mounts a sensor in a scene and takes one scan."""

import math
from dataclasses import dataclass

import numpy as np

from .raycast import cast_solids, cast_terrain
from .scenes import room, street
from .sensors import SENSORS, beams
from .world import Kind, World

SCENES = {"street": street, "room": room}


@dataclass(frozen=True)
class Scan:
    xyz: np.ndarray  # (N, 3) float32, metres, in the sensor's frame
    ring: np.ndarray  # (N,) uint16
    kind: np.ndarray  # (N,) uint8, a Kind
    thing: np.ndarray  # (N,) int32: which object was hit; 0 for the terrain


def rotation(yaw: float, pitch: float, roll: float) -> np.ndarray:
    """(3, 3) turn about z, then the new y, then the new x, in radians."""
    matrix = np.eye(3)
    for angle, a, b in ((yaw, 0, 1), (pitch, 2, 0), (roll, 1, 2)):
        turn = np.eye(3)
        turn[[a, a, b, b], [a, b, a, b]] = (
            math.cos(angle),
            -math.sin(angle),
            math.sin(angle),
            math.cos(angle),
        )
        matrix = matrix @ turn
    return matrix


def _observe(
    world: World, origin: np.ndarray, rays: np.ndarray, reach_m: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each ray its range (infinite for no return), the kind it hit and the thing."""
    terrain, solids = world.terrain, world.solids()
    ranges = cast_terrain(terrain.table, terrain.shape, origin, rays, reach_m)
    hit = cast_solids(solids, origin, rays, ranges, int(rng.integers(2**31)))
    ground = hit < 0
    kind = np.where(ground, Kind.GROUND, solids["kind"][hit]).astype(np.uint8)
    x, y = origin[:2, None] + rays[:, :2].T * ranges
    beyond = np.minimum(np.abs(y), np.abs(x - terrain.crossing_m)) - terrain.half_width_m
    kind[ground & (np.abs(beyond) < 0.1) & (terrain.kerb_m > 0.06)] = Kind.KERB
    grass = ground & (beyond > terrain.pavement_m)
    blades = terrain.grass_m * rng.random(len(rays)) ** 3 / np.maximum(np.abs(rays[:, 2]), 0.15)
    ranges[grass] -= np.minimum(blades, ranges / 4)[grass]
    # Far, grazing ground returns little light.
    dark = np.where(
        ground, (ranges / world.between(45, 130)) ** 4, solids["dark"][hit]
    ) + world.between(0, 0.1)
    ranges[(rng.random(len(rays)) < dark) | (ranges > reach_m) | (ranges < 0.3)] = np.inf
    # Wet road and glossy paint throw ghosts below the ground; dust and rain return early.
    ghost = (
        (rays[:, 2] < 0)
        & (kind == Kind.VEHICLE)
        & (rng.random(len(rays)) < world.between(-0.004, 0.004))
    )
    stray = ghost | (rng.random(len(rays)) < world.between(-0.0004, 0.0003))
    ranges[stray] *= rng.uniform(0.4, 2, stray.sum())
    kind[stray] = Kind.NOISE
    return ranges, kind, np.where(ground | stray, 0, solids["thing"][hit]).astype(np.int32)


def simulate(
    seed: int,
    scene: str = "street",
    sensor: str = "spin64",
    advance_m: float = 0.0,
) -> Scan:
    """One scan. The seed fixes the scene and the mount; `advance_m` drives the sensor forward."""
    for name, known in ((scene, SCENES), (sensor, SENSORS)):
        if name not in known:
            raise ValueError(f"the simulator has no {name!r}; choose from {', '.join(known)}")
    world = SCENES[scene](np.random.default_rng(seed))
    rays, ring = beams(sensor, world.rng)
    on_a_car = scene == "street" and world.chance(0.8)
    height_m = world.between(1.5, 2.3) if on_a_car else world.between(0.3, 1.6)
    origin = np.array([advance_m, 0, world.ground(advance_m, 0) + height_m])
    mount = rotation(0, *world.rng.normal(0, 0.015 if world.chance(0.8) else 0.1, 2))
    reach_m, noise_m, ring_error_m = (
        world.between(70, 120),
        world.between(0.005, 0.025),
        world.between(0, 0.04),
    )
    rng = np.random.default_rng([seed, int(abs(advance_m) * 1000)])
    ranges, kind, thing = _observe(world, origin, rays @ mount.T, reach_m, rng)
    ranges += (
        rng.normal(0, noise_m, len(rays)) + world.rng.normal(0, ring_error_m, ring.max() + 1)[ring]
    )
    seen = np.isfinite(ranges)
    return Scan(
        (rays[seen] * ranges[seen, None]).astype(np.float32), ring[seen], kind[seen], thing[seen]
    )
