"""Changes a scan from a car's roof as the field would. The sensor is at the origin.

These are plainer than the simulator's conditions, and share nothing with them but its ray caster:
the weights train on the simulator, and should not be judged only by it. A scan's rows keep their
places, and new points follow them.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy.random import Generator
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from pc_selforder.simulate import Kind, World
from pc_selforder.simulate.raycast import cast_solids
from pc_selforder.simulate.world import BOX

from .methods import cell_numbers
from .scans import Scan

FALSE_SHARE = 0.02  # of the rays in rain, and of the road's rays when it is wet
ROLL, HILL = np.radians(40), np.radians(15)
STOREY_M = 5.0
CLEARANCE_M = 0.15  # from the ground to an object's lowest labelled point
# Length, width and height, and the height of the underside, in metres.
OBSTACLES = {
    "Box": ((0.2, 0.2, 0.2), 0.0),
    "Cone": ((0.25, 0.25, 0.6), 0.0),
    "Child": ((0.3, 0.3, 1.0), 0.0),
    "Bar": ((0.1, 1.5, 0.1), 1.0),
}
OBSTACLES_PER_SCAN, HOLES_PER_SCAN = 12, 6
HOLE_SIDE_M, HOLE_DEPTH_M = 0.6, 0.3
DOWN_A_HOLE_M = 0.06  # A point this far down shows that the hole is there.
OBSTACLE_HITS, HOLE_HITS, WIRE_HITS = 3, 5, 40  # With fewer, a thing is not counted.
SPOT_M, SPOT_RELIEF_M = 1.2, 0.12  # the radius of a flat spot, and how flat it is


def _road(xyz: np.ndarray) -> np.ndarray:
    """Rows near the usual floor of their 2 m column, and well below the sensor."""
    column = cell_numbers(xyz[:, :2] / 2)
    upward, counts = np.lexsort((xyz[:, 2], column)), np.bincount(column)
    floor = xyz[upward[np.cumsum(counts) - counts + counts // 10], 2][column]
    return np.flatnonzero((np.abs(xyz[:, 2] - floor) < 0.1) & (xyz[:, 2] < -1))


def _feet(scan: Scan) -> Iterator[tuple[np.ndarray, float]]:
    """Each object's points, and the height of the ground under it."""
    for thing in scan.objects:
        yield scan.xyz[thing.rows], scan.xyz[thing.rows, 2].min() - CLEARANCE_M


def stray(scan: Scan, rng: Generator) -> np.ndarray:
    """One false return under each object."""
    strays = [(*np.median(xyz[:, :2], 0), z - rng.uniform(0.5, 3)) for xyz, z in _feet(scan)]
    return np.vstack([scan.xyz, *strays])


def wet(scan: Scan, rng: Generator) -> np.ndarray:
    """Some rays bounce off the road and go on, and a tenth of each object is mirrored in it."""
    xyz, road = scan.xyz.copy(), _road(scan.xyz)
    bounced = rng.choice(road, int(FALSE_SHARE * len(road)), replace=False)
    xyz[bounced] *= 1 - rng.uniform(0.5, 4, (len(bounced), 1)) / xyz[bounced, 2:]
    return np.vstack([xyz, *(own[::10] * (1, 1, -1) + (0, 0, 2 * z) for own, z in _feet(scan))])


def rain(scan: Scan, rng: Generator) -> np.ndarray:
    """Some rays end in the air, well short of what they would have hit."""
    xyz, ranges = scan.xyz.copy(), np.linalg.norm(scan.xyz, axis=1)
    early = rng.uniform(1, 20, len(xyz))
    cut = rng.permutation(np.flatnonzero(early < ranges - 0.7))[: int(FALSE_SHARE * len(xyz))]
    xyz[cut] *= (early[cut] / ranges[cut])[:, None]
    return xyz


def roll(scan: Scan, rng: Generator) -> np.ndarray:
    """The sensor leans, and nothing says so."""
    heading = rng.uniform(0, 2 * np.pi)
    return Rotation.from_rotvec([ROLL * np.cos(heading), ROLL * np.sin(heading), 0]).apply(scan.xyz)


def hill(scan: Scan, rng: Generator) -> np.ndarray:
    """The ground rises or falls from 5 m ahead."""
    grade = rng.choice([-1, 1]) * np.tan(HILL)
    return scan.xyz + np.maximum(scan.xyz[:, :1] - 5, 0) * (0, 0, grade)


def deck(scan: Scan, rng: Generator) -> np.ndarray:
    """The street is an upper storey, and another floor shows under it."""
    return np.vstack([scan.xyz, scan.xyz[_road(scan.xyz)[::5]] - (0, 0, STOREY_M)])


CONDITIONS: dict[str, Callable[[Scan, Generator], np.ndarray]] = {
    "Clean": lambda scan, _: scan.xyz,
    "Stray": stray,
    "Wet": wet,
    "Rain": rain,
    "Roll": roll,
    "Hill": hill,
    "Deck": deck,
}


def _flat_spots(xyz: np.ndarray, reach_m: float, count: int, rng: Generator) -> list[np.ndarray]:
    """Up to `count` points on open road, apart from each other, from 3 m to `reach_m` away."""
    plan, road, spots = cKDTree(xyz[:, :2]), xyz[_road(xyz)], []
    away_m = np.linalg.norm(road[:, :2], axis=1)
    for spot in rng.permutation(road[(away_m > 3) & (away_m < reach_m)])[:400]:
        is_apart = all(np.linalg.norm(spot - other) > SPOT_M for other in spots)
        if is_apart and np.ptp(xyz[plan.query_ball_point(spot[:2], SPOT_M), 2]) < SPOT_RELIEF_M:
            spots.append(spot)
            if len(spots) == count:
                break
    return spots


def with_obstacles(
    xyz: np.ndarray, rng: Generator
) -> tuple[np.ndarray, list[tuple[str, np.ndarray]]]:
    """Stops the rays that small obstacles would have stopped. Gives each one's name and rows."""
    world, names = World(rng), list(OBSTACLES) * OBSTACLES_PER_SCAN
    spots = _flat_spots(xyz, 15, OBSTACLES_PER_SCAN, rng)
    for name, (x, y, z) in zip(names, spots, strict=False):
        size, lift = OBSTACLES[name]
        world.place(Kind.OBSTACLE, x, y, 0.0).add(BOX, (0, 0, z + lift), size)
    ranges = np.linalg.norm(xyz.astype(float), axis=1).clip(1e-3)
    rays = xyz / ranges[:, None]
    hit = cast_solids(world.solids(), np.zeros(3), rays, ranges, 0)
    placed = [(names[number], np.flatnonzero(hit == number)) for number in range(len(spots))]
    return rays * ranges[:, None], [pair for pair in placed if len(pair[1]) >= OBSTACLE_HITS]


def with_holes(xyz: np.ndarray, rng: Generator) -> tuple[np.ndarray, list[np.ndarray]]:
    """Lets rays go on to the walls and bottoms of square holes. Gives the rows down each."""
    dug, holes = xyz.copy(), []
    for centre in _flat_spots(xyz, 9, HOLES_PER_SCAN, rng):
        rows = np.flatnonzero((np.abs(xyz[:, :2] - centre[:2]) < HOLE_SIDE_M / 2).all(1))
        walls = centre + np.sign(xyz[rows]) * (HOLE_SIDE_M / 2, HOLE_SIDE_M / 2, HOLE_DEPTH_M)
        with np.errstate(divide="ignore", invalid="ignore"):
            dug[rows] *= np.nanmin(np.abs(walls / xyz[rows]), axis=1)[:, None]
        holes.append(rows[dug[rows, 2] < xyz[rows, 2] - DOWN_A_HOLE_M])
    return dug, [rows for rows in holes if len(rows) >= HOLE_HITS]


def with_wire(xyz: np.ndarray, rng: Generator) -> tuple[np.ndarray, list[np.ndarray]]:
    """Adds a sagging wire 6 m long, which a ray hits every 8 cm. Gives its rows, if it is clear."""
    along = np.linspace(-3, 3, 75)
    heights = rng.uniform(-0.5, 3) + 0.02 * along**2
    wire = np.c_[np.full_like(along, rng.uniform(4, 10)), along, heights]
    wire = Rotation.from_euler("z", rng.uniform(0, 2 * np.pi)).apply(rng.normal(wire, 0.015))
    wire = wire[cKDTree(xyz).query(wire)[0] > 0.5]
    rows = len(xyz) + np.arange(len(wire))
    return np.vstack([xyz, wire]), [rows] if len(rows) >= WIRE_HITS else []
