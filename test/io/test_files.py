import re
import struct

import lzf
import numpy as np
import pytest

from pc_selforder.io import find_clouds, read_cloud

ENCODINGS = ["ascii", "binary", "binary_compressed"]
XYZ = [("x", "<f4"), ("y", "<f4"), ("z", "<f4")]


def make_cloud(extra=(("ring", "<u2"), ("stamp", "<f8")), size=12):
    cloud = np.zeros(size, XYZ + list(extra))
    rng = np.random.default_rng(0)
    for name in cloud.dtype.names:
        cloud[name] = rng.integers(0, 400, cloud[name].shape) / 4
    return cloud


def pcd_bytes(cloud, encoding, newline="\n", **entries):
    """A PCD file laid out as PCL writes it. An entry given as None is left out of the header."""
    names = cloud.dtype.names
    types = [cloud.dtype[name] for name in names]
    header = {
        "VERSION": "0.7",
        "FIELDS": " ".join("_" if name.startswith("pad") else name for name in names),
        "SIZE": " ".join(str(dtype.base.itemsize) for dtype in types),
        "TYPE": " ".join(dtype.base.kind.upper() for dtype in types),
        "COUNT": " ".join(str(dtype.itemsize // dtype.base.itemsize) for dtype in types),
        "WIDTH": len(cloud),
        "HEIGHT": 1,
        "VIEWPOINT": "0 0 0 1 0 0 0",
        "POINTS": len(cloud),
        "DATA": encoding,
    } | entries
    lines = ["# .PCD - Point Cloud Data file format"]
    lines += [f"{key} {value}" for key, value in header.items() if value is not None]
    body = b""
    if encoding == "ascii":
        lines += [" ".join(str(v) for name in names for v in np.ravel(p[name])) for p in cloud]
    elif encoding == "binary":
        body = cloud.tobytes()
    elif len(cloud):
        plain = b"".join(cloud[name].tobytes() for name in names)
        packed = lzf.compress(plain, 2 * len(plain) + 16)
        body = struct.pack("<II", len(packed), len(plain)) + packed
    return (newline.join(lines) + newline).encode() + body


@pytest.fixture
def read(tmp_path):
    def write_and_read(content, name="scan.pcd"):
        (tmp_path / name).write_bytes(content)
        return read_cloud(tmp_path / name)

    return write_and_read


def assert_same(found, expected):
    assert found.dtype == expected.dtype
    assert found.shape == expected.shape
    assert found.tobytes() == expected.tobytes()


@pytest.mark.parametrize("encoding", ENCODINGS)
class TestPcd:
    @pytest.mark.parametrize(
        "habit",
        [
            {},
            {"VERSION": ".5", "VIEWPOINT": None},
            {"VERSION": ".7"},
            {"VERSION": None, "COUNT": None, "POINTS": None},
            {"WIDTH": None, "HEIGHT": None},
            {"WIDTH": 4, "HEIGHT": 3},
            {"newline": "\r\n"},
            {"HEIGHT": "1\n# a comment about DATA\n"},
            {"FIELDS": "X Y Z ring stamp"},
        ],
        ids=str,
    )
    def test_header_habits_do_not_change_the_points(self, read, encoding, habit):
        cloud = make_cloud()
        assert_same(read(pcd_bytes(cloud, encoding, **habit)), cloud)

    @pytest.mark.parametrize("size", [0, 1])
    def test_tiny_clouds_are_read(self, read, encoding, size):
        cloud = make_cloud(size=size)
        assert_same(read(pcd_bytes(cloud, encoding)), cloud)

    def test_count_above_one_is_one_field(self, read, encoding):
        cloud = make_cloud([("histogram", "<f4", (5,)), ("ring", "u1")])
        assert_same(read(pcd_bytes(cloud, encoding)), cloud)

    def test_padding_fields_are_left_out(self, read, encoding):
        cloud = make_cloud([("pad0", "u1", (4,)), ("ring", "<u2"), ("pad1", "u1", (10,))])
        found = read(pcd_bytes(cloud, encoding))
        assert found.dtype.names == ("x", "y", "z", "ring")
        assert found.tolist() == cloud[["x", "y", "z", "ring"]].tolist()

    def test_zero_bytes_after_the_data_are_ignored(self, read, encoding):
        cloud = make_cloud()
        assert_same(read(pcd_bytes(cloud, encoding) + bytes(4096)), cloud)

    def test_nan_points_and_double_precision_survive(self, read, encoding):
        cloud = make_cloud()
        cloud["x"][3] = np.nan
        cloud["stamp"] += 1.7e9
        assert_same(read(pcd_bytes(cloud, encoding)), cloud)

    @pytest.mark.parametrize("missing", [11, 22, 60])
    def test_a_truncated_file_is_named(self, read, encoding, missing):
        with pytest.raises(ValueError, match=r"scan\.pcd.*truncated"):
            read(pcd_bytes(make_cloud(), encoding)[:-missing])


def test_ascii_columns_may_be_separated_by_any_white_space(read):
    cloud = make_cloud()
    header, body = pcd_bytes(cloud, "ascii").split(b"DATA ascii\n")
    body = body.replace(b" ", b" \t ").replace(b"\n", b" \n\n")
    assert_same(read(header + b"DATA ascii\n" + body), cloud)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "no DATA line"),
        (bytes(range(256)), "no DATA line"),
        (pcd_bytes(make_cloud(), "binary", FIELDS="a b z ring stamp"), "found a b z ring stamp"),
        (pcd_bytes(make_cloud(), "binary", SIZE="4 4"), "5 FIELDS but 2 SIZE"),
        (pcd_bytes(make_cloud(), "binary", SIZE="4 4 4 3 8"), "does not match its header"),
        (pcd_bytes(make_cloud(), "binary", DATA="zip"), "DATA is zip"),
        (pcd_bytes(make_cloud(), "binary", VIEWPOINT="0 0"), "VIEWPOINT is 0 0"),
        (pcd_bytes(make_cloud(), "binary", WIDTH=None, POINTS=None), "neither POINTS nor WIDTH"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_header_is_explained(read, content, cause):
    with pytest.raises(ValueError, match=rf"scan\.pcd.*{cause}"):
        read(content)


@pytest.mark.parametrize(
    ("name", "extra"),
    [
        ("000000.bin", ["intensity"]),
        ("rue de l'été.BIN", ["intensity"]),
        ("LIDAR_TOP.pcd.bin", ["intensity", "ring"]),
        ("LIDAR_TOP.PCD.BIN", ["intensity", "ring"]),
    ],
)
def test_headerless_files_take_their_layout_from_the_extension(read, name, extra):
    cloud = make_cloud([(field, "<f4") for field in extra], size=20)
    assert_same(read(cloud.tobytes(), name), cloud)
    with pytest.raises(ValueError, match=f"{re.escape(name)}.*truncated"):
        read(cloud.tobytes()[:-4], name)


def test_a_missing_file_and_an_unknown_extension_are_named(read, tmp_path):
    with pytest.raises(ValueError, match=r"absent\.pcd: No such file"):
        read_cloud(tmp_path / "absent.pcd")
    with pytest.raises(ValueError, match=r"notes\.txt: expected .*\.pcd"):
        read(b"1 2 3", "notes.txt")


def test_clouds_are_found_in_subfolders_and_sorted(tmp_path):
    (tmp_path / "drive.bin").mkdir()
    hidden = tmp_path / ".unfinished" / "a.pcd"
    hidden.parent.mkdir()
    clouds = [tmp_path / name for name in ("a.PCD", "b.pcd.bin", "drive.bin/0.bin")]
    for path in [*reversed(clouds), tmp_path / "poses.txt", tmp_path / "._a.pcd", hidden]:
        path.touch()
    assert find_clouds(tmp_path) == clouds


@pytest.mark.parametrize("name", ["", "absent"])
def test_a_folder_without_clouds_is_named(tmp_path, name):
    with pytest.raises(ValueError, match=re.escape(str(tmp_path / name))):
        find_clouds(tmp_path / name)


@pytest.mark.parametrize(
    "name", ["binary_with_t", "bunny_normals", "bunny_old_header", "compressed_ring_time"]
)
def test_published_pcd_files_are_read_whole(shared_data, name):
    path = shared_data / "files" / f"{name}.pcd"
    header = path.read_bytes()[:1000].decode(errors="replace")
    cloud = read_cloud(path)
    assert len(cloud) == int(re.search(r"POINTS (\d+)", header)[1])
    assert list(cloud.dtype.names) == re.search(r"FIELDS (.+)", header)[1].split()
    assert 0 < np.nanmax(np.abs(cloud["x"])) < 300


def test_a_published_kitti_scan_is_read(shared_data):
    cloud = read_cloud(shared_data / "files" / "kitti_000000.bin")
    assert len(cloud) == 115_384
    assert cloud["intensity"].min() >= 0
    assert cloud["intensity"].max() <= 1
