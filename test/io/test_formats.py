"""PLY, npy and LAS as other tools write them, and what each writer keeps."""

import shutil
import struct
import subprocess

import laspy
import numpy as np
import pytest

from pc_selforder.io import read_cloud
from pc_selforder.io.files import format_of
from pc_selforder.io.records import Cloud, Reading

VERTICES = np.array(
    [(5e6 + n / 8, -n, 0.25, 7 * n, n / 4) for n in range(5)],
    [("x", "<f8"), ("y", "<f4"), ("z", "<f4"), ("red", "u1"), ("scalar_intensity", "<f4")],
)
FACES = [(0, 1, 2), (0, 1, 2, 3)]
ENCODINGS = {"ascii": "", "binary_little_endian": "<", "binary_big_endian": ">"}
ROWS = np.array([3, 0, 4])


def ply_bytes(encoding, faces=FACES, newline="\n", vertices=VERTICES):
    lines = ["ply", f"format {encoding} 1.0", "comment the header ends at end_header, été"]
    lines += [f"element vertex {len(vertices)}", "property double x", "property float y"]
    lines += ["property float32 z", "property uchar red", "property float scalar_intensity"]
    lines += [f"element face {len(faces)}", "property list uchar int vertex_indices", "end_header"]
    body = b""
    if order := ENCODINGS[encoding]:
        body = vertices.astype(vertices.dtype.newbyteorder(order)).tobytes()
        body += b"".join(struct.pack(f"{order}B{len(f)}i", len(f), *f) for f in faces)
    else:
        rows = [*vertices.tolist(), *((len(face), *face) for face in faces)]
        lines += [" ".join(map(str, row)) for row in rows]
    return (newline.join(lines) + newline).encode() + body


def saved(path, content):
    path.write_bytes(content)
    return path


def open_cloud(path):
    return format_of(path).read(path, Reading())


def write_rows(path, cloud, rows=ROWS):
    format_of(path).write(path, cloud, rows)
    return path


@pytest.mark.parametrize("encoding", ENCODINGS)
class TestPly:
    @pytest.mark.parametrize("habit", [{}, {"faces": []}, {"newline": "\r\n"}], ids=str)
    def test_vertices_come_with_their_properties(self, tmp_path, encoding, habit):
        found = read_cloud(saved(tmp_path / "mesh.PLY", ply_bytes(encoding, **habit)))
        assert (found.dtype, found.tobytes()) == (VERTICES.dtype, VERTICES.tobytes())

    @pytest.mark.parametrize("size", [0, 1])
    def test_tiny_clouds_are_read(self, tmp_path, encoding, size):
        content = ply_bytes(encoding, faces=[], vertices=VERTICES[:size])
        assert np.array_equal(read_cloud(saved(tmp_path / "a.ply", content)), VERTICES[:size])

    @pytest.mark.parametrize("missing", [8, 30, 220])
    def test_a_truncated_file_is_named(self, tmp_path, encoding, missing):
        with pytest.raises(ValueError, match=r"a\.ply.*truncated"):
            read_cloud(saved(tmp_path / "a.ply", ply_bytes(encoding, faces=[])[:-missing]))


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"-2.0 0.25", b"-2.0 0,25", "point 3 .*0,25.* not a number"),
        (b"-2.0 0.25", b"-2.0", "point 3 .* has 4 values"),
        (b"-2.0 0.25 14", b"-2.0 0.25 300", "red.* uchar"),
        (b"float y", b"float v", "found x v z"),
        (b"uchar red", b"list uchar int red", "one number for each vertex property"),
    ],
)
def test_what_is_wrong_in_a_text_file_is_named(tmp_path, old, new, cause):
    with pytest.raises(ValueError, match=cause):
        read_cloud(saved(tmp_path / "a.ply", ply_bytes("ascii").replace(old, new)))


def test_nanoseconds_in_text_are_refused_rather_than_rounded(tmp_path):
    content = ply_bytes("ascii").replace(b"uchar red", b"uint64 t")
    with pytest.raises(ValueError, match="t values are too long"):
        read_cloud(saved(tmp_path / "a.ply", content.replace(b" 14 ", b" 1700000000123456789 ")))


@pytest.mark.parametrize("name", ["a.pcd", "a.ply", "a.NPY"])
@pytest.mark.parametrize("rows", [ROWS, ROWS[:0]], ids=["some", "none"])
def test_writers_keep_every_field_and_its_precision(tmp_path, name, rows):
    found = read_cloud(write_rows(tmp_path / name, Cloud(VERTICES), rows))
    assert (found.dtype, found.tobytes()) == (VERTICES.dtype, VERTICES[rows].tobytes())


def test_a_field_name_cannot_break_a_header(tmp_path):
    points = np.ones(5, [*VERTICES.dtype.descr[:3], ("a b\nPOINTS 1", "u8"), ("pair", "f4", 2)])
    as_pcd, as_ply = (
        read_cloud(write_rows(tmp_path / n, Cloud(points))) for n in ("a.pcd", "a.ply")
    )
    assert (len(as_pcd), as_pcd.dtype.names[3:]) == (3, ("a_b_POINTS_1", "pair"))
    assert (len(as_ply), as_ply.dtype.names[3:]) == (3, ("a_b_POINTS_1", "pair_0", "pair_1"))


def test_a_pcd_keeps_its_viewpoint(tmp_path):
    content = write_rows(tmp_path / "a.pcd", Cloud(VERTICES)).read_bytes()
    moved = content.replace(b"VIEWPOINT 0.0 0.0 0.0", b"VIEWPOINT 1.5 2.0 3.0")
    cloud = open_cloud(saved(tmp_path / "b.pcd", moved))
    assert b"VIEWPOINT 1.5 2.0 3.0 1" in write_rows(tmp_path / "c.pcd", cloud, [0]).read_bytes()


@pytest.mark.parametrize(("name", "cause"), [("a.bin", "has x .float64."), ("a.las", "round")])
def test_a_format_that_would_lose_something_is_refused(tmp_path, name, cause):
    with pytest.raises(ValueError, match=cause):
        write_rows(tmp_path / name, Cloud(VERTICES))


@pytest.mark.skipif(not shutil.which("pcl_pcd2ply"), reason="Debian's pcl-tools is not installed")
def test_pcl_reads_our_pcd_and_we_read_its_ply(tmp_path):
    source = write_rows(tmp_path / "ours.pcd", Cloud(VERTICES))
    subprocess.run(["pcl_pcd2ply", source, tmp_path / "theirs.ply"], check=True)
    assert read_cloud(tmp_path / "theirs.ply").tolist() == VERTICES[ROWS].tolist()


@pytest.mark.parametrize("dtype", ["<f4", ">f8", "<i2"])
def test_a_plain_array_stays_a_plain_array(tmp_path, dtype):
    array = np.arange(25).reshape(5, 5).astype(dtype)
    np.save(tmp_path / "a.npy", array)
    cloud = open_cloud(tmp_path / "a.npy")
    assert cloud.points().dtype.names == ("x", "y", "z", "column_3", "column_4")
    assert cloud.points().tolist() == list(map(tuple, array.tolist()))
    assert np.load(write_rows(tmp_path / "b.npy", cloud)).tobytes() == array[ROWS].tobytes()


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.ones((9, 2)), r"shape \(9, 2\)"),
        (np.ones((3, 900)), "transpose"),
        (np.ones((6, 900)), "transpose"),
        ([{}], "of numbers"),
    ],
)
def test_an_array_that_is_no_cloud_is_explained(tmp_path, array, cause):
    np.save(tmp_path / "a.npy", array)
    with pytest.raises(ValueError, match=cause):
        read_cloud(tmp_path / "a.npy")


@pytest.fixture
def survey():
    header = laspy.LasHeader(point_format=6, version="1.4")
    header.scales, header.offsets = [0.001] * 3, [5e5, 5.4e6, 0]
    header.vlrs.append(laspy.VLR("survey", 1, record_data=b"datum"))
    las = laspy.LasData(header)
    steps = np.arange(500)
    las.x, las.y, las.z = 5e5 + steps * 0.001, 5.4e6 + steps * 0.003, steps * 0.5
    las.classification, las.gps_time = steps % 9, 1e9 + steps / 7
    return las


@pytest.mark.parametrize(("source", "target"), [("a.las", "b.LAZ"), ("a.laz", "b.las")])
def test_las_keeps_its_millimetres_records_and_header(tmp_path, survey, source, target):
    survey.write(tmp_path / source)
    cloud = open_cloud(tmp_path / source)
    assert np.array_equal(cloud.points()["y"], survey.y)
    assert np.array_equal(cloud.points()["classification"], survey.classification)
    for rows in ROWS, ROWS[:1]:
        written = laspy.read(write_rows(tmp_path / target, cloud, rows))
        assert written.points.array.tobytes() == survey.points.array[rows].tobytes()
        assert written.header.are_points_compressed == target.endswith("Z")
        assert written.header.maxs[2] == max(rows) * 0.5
        assert written.header.vlrs[0].record_data == b"datum"


@pytest.mark.parametrize("name", ["a.las", "a.laz", "a.npy"])
@pytest.mark.parametrize("missing", [90, 407])
def test_truncated_surveys_and_arrays_are_named(tmp_path, survey, name, missing):
    path = tmp_path / name
    np.save(path, survey.xyz) if name == "a.npy" else survey.write(path)
    with pytest.raises(ValueError, match=f"{name}.*truncated"):
        read_cloud(saved(path, path.read_bytes()[:-missing]))


def test_a_published_ply_is_read(shared_data):
    cloud = read_cloud(shared_data / "files" / "pair_source.ply")
    assert (len(cloud), cloud.dtype.names) == (69_792, ("x", "y", "z", "scalar_intensity"))
