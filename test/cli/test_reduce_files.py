from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from recordings import ROS2, cloud_message, scan_rows

from pc_selforder import Reducer
from pc_selforder.cli.options import open_selector
from pc_selforder.io import read_cloud
from pc_selforder.io.pointcloud2 import parse
from pc_selforder.parameters import check_all

SCAN = np.random.default_rng(0).uniform(-20, 20, (900, 4)).astype("<f4")


@pytest.fixture
def scan(tmp_path):
    SCAN.tofile(tmp_path / "scan.bin")
    return tmp_path / "scan.bin"


def table(path):
    return np.array(read_cloud(path).tolist(), "<f4")


@pytest.mark.parametrize("name", ["out.bin", "out.pcd", "rue de l'été.PLY", "out.npy"])
def test_a_file_keeps_its_best_points_in_their_order(command, scan, name):
    command("reduce", scan, name, "--points", "1e2")
    assert np.array_equal(table(name), SCAN[np.sort(Reducer(points=100).select(SCAN).indices)])


def test_features_and_extra_budgets_are_saved_beside_the_output(command, scan):
    command("reduce", scan, "a.pcd", "--points", 100, "--extra-points", 10, "--features")
    expected, saved = Reducer(points=100)(SCAN), np.load("a.features.npz")
    assert np.array_equal(SCAN[saved["row"]], table("a.pcd"))
    assert np.array_equal(saved["row"], expected.indices[saved["rank"]])
    assert np.array_equal(saved["features"], expected.features[saved["rank"]])
    assert np.array_equal(table("a_10.pcd"), SCAN[np.sort(expected.indices[:10])])


def test_limits_and_a_fraction_apply_as_on_the_node(command, scan):
    box = [-30, -30, -30, 30, 30, 0]
    command("reduce", scan, "a.bin", "--max-range", 15, "--body-box", *box, "--fraction", 0.5)
    allowed = SCAN[(np.linalg.norm(SCAN[:, :3], axis=1) <= 15) & (SCAN[:, 2] > 0)]
    assert len(table("a.bin")) == round(len(allowed) / 2)
    assert set(map(tuple, table("a.bin"))) < set(map(tuple, allowed))


def test_time_order_uses_the_files_time_field_or_says_that_there_is_none(command, scan):
    np.save("timed.npy", SCAN.view([(name, "<f4") for name in ("x", "y", "z", "Time")]))
    command("reduce", "timed.npy", "a.npy", "--order", "time", "--points", 100)
    assert (np.diff(np.load("a.npy")["Time"]) >= 0).all()
    assert "no field named t, time" in command("reduce", scan, "b.bin", "--order", "time")


@pytest.fixture
def drive(tmp_path):
    (tmp_path / "drive" / "b").mkdir(parents=True)
    for name in "a.bin", "b/c.bin":
        SCAN.tofile(tmp_path / "drive" / name)
    return tmp_path / "drive"


def test_a_folder_keeps_its_tree_and_force_deletes_nothing(command, tmp_path, drive):
    command("reduce", drive, "out", "--points", 5)
    (tmp_path / "out" / "b" / "notes.txt").write_text("mine")
    assert "--force" in command("reduce", drive, "out", fails=True)
    command("reduce", drive, "out", "--points", 6, "--force")
    assert [len(table(f"out/{name}")) for name in ("a.bin", "b/c.bin")] == [6, 6]
    assert (tmp_path / "out" / "b" / "notes.txt").read_text() == "mine"


def test_one_truncated_file_stops_a_folder_and_leaves_no_output(command, tmp_path, drive):
    (drive / "b" / "d.bin").write_bytes(SCAN.tobytes()[:-3])
    assert "d.bin" in command("reduce", drive, "out", fails=True)
    assert list(tmp_path.iterdir()) == [drive]


@pytest.mark.parametrize(
    "arguments",
    [
        ["drive", "drive"],
        ["drive", "."],
        ["drive", "drive/out"],
        ["drive/a.bin", "drive/../drive/a.bin"],
        ["drive/a.bin", "link_7.bin"],
        ["drive/a.bin", "link.bin", "--extra-points", 7],
    ],
    ids=str,
)
def test_even_force_never_harms_the_input(command, tmp_path, drive, arguments):
    (tmp_path / "link_7.bin").symlink_to(drive / "a.bin")
    assert "input" in command("reduce", *arguments, "--points", 5, "--force", fails=True)
    assert np.array_equal(table(drive / "a.bin"), SCAN)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["drive", "link_7.bin"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.pcd", "a.pcd"], "cannot read absent.pcd"),
        (["scan.bin", "a.txt"], "cannot write a.txt: expected one of the extensions"),
        (["scan.bin", "absent/a.pcd"], "absent is not a folder"),
        (["scan.bin", "a.pcd", "--points", "0"], "points must be"),
        (["scan.bin", "a.pcd", "--max-points", "10"], "scan.bin: the cloud has 900 points"),
        (["scan.bin", "a.pcd", "--topic", "/points"], "--topic is for bags"),
    ],
)
def test_bad_arguments_are_explained(command, tmp_path, scan, arguments, cause):
    assert cause in command("reduce", *arguments, fails=True)
    assert list(tmp_path.iterdir()) == [scan]


def test_without_limits_the_reducer_sees_the_callers_own_bytes():
    assert np.shares_memory(open_selector(check_all({}))(SCAN).xyz, SCAN)


@st.composite
def layouts(draw):
    """x, y and z of either width and byte order, anywhere in a step of any length."""
    order, offset, offsets, formats = draw(st.sampled_from("<>")), 0, {}, {}
    for axis in draw(st.permutations("xyz")):
        offsets[axis], size = offset + draw(st.integers(0, 5)), draw(st.sampled_from([4, 8]))
        formats[axis], offset = f"{order}f{size}", offsets[axis] + size
    columns = {"formats": list(formats.values()), "offsets": list(offsets.values())}
    return np.dtype(
        {"names": list(offsets), **columns, "itemsize": offset + draw(st.integers(0, 9))}
    )


ODD = st.sampled_from([0.0, np.nan, np.inf, -np.inf, 1.0, 1e30, 5e6])
POINTS = st.tuples(*[ODD | st.floats(-60, 60, width=32)] * 3) | st.just((0.0, 0.0, 0.0))
LIMITS = {"points": st.integers(1, 80), "min_range": st.sampled_from([0, 2])}
LIMITS |= {"max_range": st.sampled_from([0, 50]), "fraction": st.sampled_from([0, 0, 0.3, 1])}
LIMITS |= {"body_box": st.sampled_from([(0,) * 6, (-9, -9, -1, 1, 1, 1)])}


@pytest.fixture(scope="module")
def select():
    return open_selector(check_all({"features": False}))


@given(layouts(), st.lists(POINTS, max_size=60), st.integers(1, 3), st.fixed_dictionaries(LIMITS))
def test_any_layout_and_limits_give_an_exact_subset_of_the_right_size(
    select, dtype, points, height, limits
):
    xyz = np.array(points * height, "f4").reshape(-1, 3).astype(float)
    rows = np.random.default_rng(0).integers(0, 256, (len(xyz), dtype.itemsize), np.uint8)
    for axis, values in zip("xyz", xyz.T, strict=True):
        rows.reshape(-1).view(dtype)[axis] = values
    message = cloud_message(ROS2, scan_rows(0), "lidar", "t")
    message.fields = message.fields[:3]
    for field in message.fields:
        field.offset, field.datatype = (
            dtype.fields[field.name][1],
            6 + dtype[field.name].itemsize // 4,
        )
    message.height, message.width, message.data = height, len(points), rows.ravel()
    message.point_step, message.row_step = dtype.itemsize, len(points) * dtype.itemsize
    message.is_bigendian = dtype["x"].byteorder == ">"

    select.settings.update(check_all(limits | {"features": False}))
    scan = parse(message)
    kept = select(scan.xyz).kept

    distance, box = np.linalg.norm(xyz, axis=1), np.reshape(limits["body_box"], (2, 3))
    valid = np.isfinite(xyz).all(1) & xyz.any(1) & ~((xyz >= box[0]) & (xyz <= box[1])).all(1)
    valid &= (distance >= limits["min_range"]) & (distance <= (limits["max_range"] or np.inf))
    share = limits["fraction"]
    budget = max(round(share * valid.sum()), 1) if share else limits["points"]
    assert len(set(kept)) == len(kept) == min(budget, valid.sum())
    assert valid[kept].all()
    assert Counter(map(bytes, scan.rows[kept])) <= Counter(map(bytes, rows))
