import numpy as np
import pytest
from scipy.spatial import cKDTree

from pc_selforder.simulate import SCENES, SENSORS, Kind, simulate
from pc_selforder.simulate.raycast import MISS, cast_solids, cast_terrain
from pc_selforder.simulate.sensors import beams
from pc_selforder.simulate.terrain import Terrain
from pc_selforder.simulate.world import BALL, BOX, TUBE, World

RNG = np.random.default_rng(0)
RAYS = beams("dome", RNG)[0]
SURFACES = {
    BOX: lambda unit: np.abs(unit).max(1),
    BALL: lambda unit: np.linalg.norm(unit, axis=1),
    TUBE: lambda unit: np.maximum(np.linalg.norm(unit[:, :2], axis=1), np.abs(unit[:, 2])),
}


@pytest.mark.parametrize("shape", SURFACES)
@pytest.mark.parametrize("x", [4, -4])
def test_rays_stop_at_the_near_surface_of_a_solid(shape, x):
    world, ranges = World(RNG), np.full(len(RAYS), MISS)
    world.place(Kind.OBSTACLE, x, 0.2, 0.0).add(shape, (0, 0, -1), (2, 1, 3))
    hit = cast_solids(world.solids(), np.zeros(3), RAYS, ranges, 0) >= 0

    def depth(points):
        return SURFACES[shape]((points - (x, 0.2, 0.5)) / (1, 0.5, 1.5))

    points = RAYS[hit] * ranges[hit, None]
    assert depth(points) == pytest.approx(1)
    assert (depth(points * 0.999) > 1).all()
    assert (depth(RAYS[~hit] * 4) > 1).all()


def test_rays_stop_on_a_slope():
    terrain = Terrain(grade=0.1)
    ranges = cast_terrain(terrain.table, terrain.shape, np.array([0, 0, 1.5]), RAYS, 50.0)
    x, _, z = (RAYS * ranges[:, None])[ranges < MISS].T
    assert z + 1.5 == pytest.approx(0.1 * x, abs=0.02)
    assert (ranges[RAYS[:, 2] < -0.2] < MISS).all()


@pytest.mark.parametrize(
    ("scene", "sensor"),
    [("room", sensor) for sensor in SENSORS] + [(scene, "spin16") for scene in SCENES],
)
def test_a_seed_gives_one_scan_of_valid_points(scene, sensor):
    scan = simulate(1, scene, sensor)
    assert len(scan.xyz) == len(scan.ring) == len(scan.kind) == len(scan.thing) > 10_000
    assert np.isfinite(scan.xyz).all()
    assert np.array_equal(scan.xyz, simulate(1, scene, sensor).xyz)


def test_streets_hold_every_kind():
    scans = [simulate(seed, "hills", "spin32") for seed in range(4)]
    assert set(np.concatenate([scan.kind for scan in scans])) == set(Kind)


def test_advancing_moves_the_sensor_through_the_same_scene():
    here, there = (simulate(1, advance_m=x) for x in (0, 2))
    poles = cKDTree(here.xyz[here.kind == Kind.POLE])
    assert np.median(poles.query(there.xyz[there.kind == Kind.POLE] + (2, 0, 0))[0]) < 0.3


@pytest.mark.parametrize(
    ("wrong", "said"),
    [
        ({"sensor": "radar"}, "spin64"),
        ({"scene": "moon"}, "warehouse"),
        ({"weather": "hail"}, "snow"),
        ({"height_m": -1}, "above its floor"),
    ],
)
def test_a_wrong_argument_is_told_what_would_be_right(wrong, said):
    with pytest.raises(ValueError, match=said):
        simulate(0, **wrong)
