"""Weather, hazards, storeys and low sensors, checked against the geometry that should result."""

import numpy as np
import pytest
from scipy.spatial import cKDTree

from pc_selforder.simulate import Kind, World, hazards, scan_world, simulate, structures
from pc_selforder.simulate.world import BOX


@pytest.fixture
def floor():
    return World(np.random.default_rng(0))


def points_of(scan, kind):
    return scan.in_scene[scan.kind == kind]


def ranges_of(scan):
    return np.linalg.norm(scan.xyz, axis=1)


def scans_of(scene, count):
    return [simulate(seed, scene, "spin32") for seed in range(count)]


def test_an_empty_world_is_a_floor_at_the_height_asked_for(floor):
    scan = scan_world(floor, 0, "dome", height_m=0.7)
    assert np.median(scan.xyz @ scan.pose[2, :3]) == pytest.approx(-0.7, abs=0.02)


def test_a_hole_shows_its_far_wall_to_a_depth_camera(floor):
    hazards.hole(floor, 3, 0, (0.6, 0.6, 0.4), 0.0)
    scan = scan_world(floor, 0, "depth", height_m=0.5)
    x, y, z = points_of(scan, Kind.HOLE).T
    assert len(x) > 30
    assert np.median(x) == pytest.approx(3.3, abs=0.03)
    assert (np.abs(y) < 0.35).all()
    assert (z < -0.01).all()
    assert not (np.abs(points_of(scan, Kind.GROUND)[:, :2] - (3, 0)).max(1) < 0.15).any()
    assert set(scan.thing[scan.kind == Kind.HOLE]) == {1}


def test_a_wire_is_hit_along_its_length(floor):
    hazards.wire(floor, 4, 0, 6, 2.5, np.pi / 2)
    x, y, z = points_of(scan_world(floor, 0, "mid360", height_m=0.3), Kind.WIRE).T
    assert x == pytest.approx(4, abs=0.1)
    assert z == pytest.approx(2.3, abs=0.3)
    assert np.ptp(y) > 3


def test_the_top_of_a_ramp_is_ground_and_its_side_is_not(floor):
    structures.ramp(floor.place(Kind.BUILDING, 8, 3, np.pi), 1.0, 5.0, 2.0)
    scan = scan_world(floor, 0, "dome", height_m=1.5)
    x, y, z = points_of(scan, Kind.GROUND).T
    on = (np.abs(x - 5.5) < 2.3) & (np.abs(y - 3) < 0.8)
    assert on.sum() > 100
    assert z[on] == pytest.approx((x[on] - 3) / 5, abs=0.06)
    assert np.median(points_of(scan, Kind.BUILDING)[:, 1]) == pytest.approx(2, abs=0.05)


@pytest.mark.parametrize("weather", ["wet", "mirror"])
def test_a_shiny_floor_shows_a_mirror_image(floor, weather):
    floor.place(Kind.OBSTACLE, 6, 0, 0.0).add(BOX, (0, 0, 1), (0.2, 8, 1))
    ghosts = points_of(scan_world(floor, 1, "spin128", weather=weather, height_m=1), Kind.NOISE)
    image = np.abs(ghosts - (6, 0, -1.5)) < (0.5, 4.3, 0.7)
    assert len(ghosts) > 50
    assert image.all(1).mean() > 0.8


@pytest.mark.parametrize("weather", ["rain", "snow", "dust"])
def test_weather_adds_returns_in_the_air_and_moves_nothing_else(weather):
    clear, scan = (simulate(3, "dock", "spin32", weather=name) for name in ("clear", weather))
    assert (points_of(scan, Kind.NOISE)[:, 2] > 0).sum() > 100
    assert not scan.thing[scan.kind == Kind.NOISE].any()
    assert cKDTree(clear.xyz).query(scan.xyz[scan.kind != Kind.NOISE])[0].max() == 0


def test_snow_is_near_the_sensor_and_comes_with_exact_duplicates():
    scan = simulate(0, sensor="spin32", weather="snow")
    assert np.median(ranges_of(scan)[scan.kind == Kind.NOISE]) < 7
    assert len(np.unique(scan.xyz, axis=0)) < 0.92 * len(scan.xyz)


@pytest.mark.parametrize("scene", ["hills", "forest"])
def test_the_ground_climbs_and_the_sensor_leans_with_it(scene):
    scans = scans_of(scene, 4)
    assert max(np.ptp(points_of(scan, Kind.GROUND)[:, 2]) for scan in scans) > 6
    steepest = min(scans, key=lambda scan: scan.pose[2, 2])
    near = steepest.xyz[(steepest.kind == Kind.GROUND) & (ranges_of(steepest) < 4)]
    level = near @ steepest.pose[2, :3]
    assert near[:, 2].std() < level.std()


@pytest.mark.parametrize(("scene", "step_m"), [("bridge", 3), ("mezzanine", 2), ("dock", 0.3)])
def test_the_sensor_may_be_on_either_floor_and_see_both(scene, step_m):
    views = set()
    for scan in scans_of(scene, 10):
        upper = points_of(scan, Kind.GROUND)[:, 2] > step_m
        views.add((upper.mean() > 0.5, min(upper.sum(), (~upper).sum()) > 200))
    assert (True, True) in views
    assert any(not on_top for on_top, _ in views)


def test_stairs_are_a_hole_only_from_above():
    for scan in scans_of("mezzanine", 6):
        assert (points_of(scan, Kind.HOLE)[:, 2] < scan.pose[2, 3] - 0.3).all()


def test_a_mid360_in_a_warehouse_sees_racks_above_and_goods_below():
    scan = simulate(1, "warehouse", "mid360", height_m=0.3)
    elevation = np.degrees(np.arcsin(scan.xyz[:, 2] / ranges_of(scan)))
    assert (elevation.min(), elevation.max()) == pytest.approx((-7, 52), abs=0.5)
    assert 17_000 < len(scan.xyz) <= 20_000
    assert np.median(points_of(scan, Kind.BUILDING)[:, 2]) > 2
    assert len(points_of(scan, Kind.FURNITURE)) > 500


def test_a_depth_cameras_noise_grows_with_range(floor):
    for x, y in ((1.5, -0.6), (4.5, 1.0)):
        floor.place(Kind.OBSTACLE, x, y, 0.0).add(BOX, (0, 0, 0), (0.001, 1, 1))
    scan = scan_world(floor, 0, "depth", height_m=0.5)
    near, far = (scan.in_scene[scan.thing == thing, 0].std() for thing in (1, 2))
    assert far > 3 * near
