"""What a file holds reaches the output, or `reduce` says what it left out."""

import struct
import tracemalloc

import laspy
import numpy as np
import pytest
from laspy.vlrs.known import WktCoordinateSystemVlr
from laspy.vlrs.vlrlist import VLRList

from pc_selforder.io import las, read_cloud, read_scans
from pc_selforder.io.files import open_cloud
from pc_selforder.io.records import Reading

RNG = np.random.default_rng(0)
XYZ = (RNG.uniform(-1, 1, (1200, 3)) * [20, 20, 1]).astype("<f4")
ATTRIBUTES = np.column_stack([RNG.random(1200), *RNG.integers(1, 32, (8, 1200))]).astype("<f4")


def pcd(path, fields, body, counts=None, opening="", points=1200):
    names = fields.split()
    lines = [f"{opening}FIELDS {fields}", f"COUNT {counts or '1 ' * len(names)}"]
    path.write_bytes("\n".join([*lines, f"POINTS {points}", "DATA binary\n"]).encode() + body)
    return path


def ply(path, body, before="", encoding="binary_little_endian"):
    vertices = "element vertex 1200\n" + "".join(f"property float {a}\n" for a in "xyz")
    header = f"ply\nformat {encoding} 1.0\n{before}{vertices}end_header\n"
    path.write_bytes(header.encode("latin-1") + body)
    return path


def survey(xyz=XYZ, scales=(0.001,) * 3, wkt=None, **kind):
    header = laspy.LasHeader(**{"point_format": 1, "version": "1.4"} | kind)
    header.scales, header.offsets = scales, xyz.mean(axis=0).round(2)
    header.vlrs.extend([WktCoordinateSystemVlr(wkt)] if wkt else [])
    tile = laspy.LasData(header)
    tile.x, tile.y, tile.z = xyz.T
    tile.point_source_id = np.arange(len(xyz)) % 2**16
    return tile


def patched(path, old, new):
    assert old in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(old, new, 1))


@pytest.mark.parametrize(
    ("name", "columns"), [*(("a.bin", n) for n in (3, 5, 6, 7, 8, 12)), ("a.pcd.bin", 4)]
)
def test_another_number_of_floats_is_refused_until_it_is_given(command, tmp_path, name, columns):
    table = np.column_stack([XYZ, ATTRIBUTES])[:, :columns]
    table.tofile(name)
    assert f"pass --columns {columns}," in command("reduce", name, "b.npy", fails=True)
    command("reduce", name, f"b{name}", "--columns", columns, "--points", 9)
    kept = np.fromfile(f"b{name}", "<f4").reshape(9, columns)
    assert set(map(bytes, kept)) < set(map(bytes, table))
    assert np.array_equal(next(read_scans(name, columns=columns)).points["z"], XYZ[:, 2])


def test_doubles_are_not_read_as_floats_but_interleaved_lasers_are(tmp_path):
    table = np.column_stack([XYZ, ATTRIBUTES[:, 0]])
    table.astype(float).tofile(tmp_path / "a.bin")
    with pytest.raises(ValueError, match="do not look like little-endian float32"):
        read_cloud(tmp_path / "a.bin")
    table[::2] = table[::2] * [0.2, 0.2, 0, 1] + [0, 0, -1.7, 0]
    table.tofile(tmp_path / "a.bin")
    assert read_cloud(tmp_path / "a.bin").tobytes() == table.tobytes()


@pytest.mark.parametrize("kind", ["degrees.las", "degrees.npy", "declared.las", "feet.las"])
def test_a_map_in_other_units_is_covered_as_in_metres(command, kind):
    metres = np.random.default_rng(1).uniform(
        0, [300, 300, 0.2 * (kind != "declared.las")], (9000, 3)
    )
    metres[:300, 2] += 15 * (kind != "declared.las")
    other, scales = metres / [74_400, 111_200, 1] + [11, 48, 0], (1e-8, 1e-8, 1e-3)
    wkt = 'GEOGCS["WGS 84",UNIT["degree",0.01745]]' if kind == "declared.las" else None
    if kind == "feet.las":
        other, scales, wkt = metres / 0.3048, (1e-3,) * 3, 'PROJCS["a",UNIT["US survey foot",0.3]]'
    np.save(kind, other) if "npy" in kind else survey(other, scales, wkt).write(kind)
    assert "to metres" in command("reduce", kind, "a.npy", "--points", 200, "--features")
    rows = np.load("a.features.npz")["row"]
    assert np.array_equal(read_cloud("a.npy"), read_cloud(kind)[rows])
    gaps_m = np.linalg.norm(metres[::9, None, :2] - metres[rows, :2], axis=2).min(axis=1)
    assert gaps_m.max() < 45
    if kind != "feet.las":
        assert "degrees of longitude" in command("compare", kind, fails=True)


def test_a_lamp_post_is_not_taken_for_degrees(command):
    np.save("a.npy", XYZ * [0.005, 0.005, 4] + [11, 48, 0])
    assert "degrees" not in command("reduce", "a.npy", "b.npy")


def test_comments_are_kept_or_named(command, tmp_path):
    ply(tmp_path / "a.ply", XYZ.tobytes(), "comment offset 691000 S\xfcd\nobj_info scanner 7\n")
    assert "Left out" not in command("reduce", "a.ply", "b.ply")
    assert (
        b"comment offset 691000 S\xfcd\nobj_info scanner 7\n" in (tmp_path / "b.ply").read_bytes()
    )
    assert "Left out the obj_info" in command("reduce", "a.ply", "b.pcd")
    command("reduce", "b.pcd", "c.ply")
    assert b"comment offset 691000 S\xfcd\n" in (tmp_path / "c.ply").read_bytes()
    assert "Left out the comments" in command("reduce", "b.pcd", "c.npy")


@pytest.mark.parametrize("name", ["rgb", "rgba"])
def test_packed_colours_become_those_of_ply(command, tmp_path, name):
    packed = np.full((1200, 1), 0xFFC81E05, "<u4").view("<f4")  # As a float, it is a NaN.
    command(
        "reduce",
        pcd(tmp_path / "a.pcd", f"x y z {name}", np.hstack([XYZ, packed]).tobytes()),
        "b.ply",
    )
    found = read_cloud("b.ply")
    colours = dict(zip(found.dtype.names[3:], found[0].tolist()[3:], strict=True))
    assert colours == {"red": 200, "green": 30, "blue": 5} | ({"alpha": 255} if "a" in name else {})


def test_names_in_capitals_stay_so(command, tmp_path):
    command("reduce", pcd(tmp_path / "a.pcd", "X Y Z", XYZ.tobytes()), "b.pcd")
    assert b"FIELDS X Y Z\n" in (tmp_path / "b.pcd").read_bytes()
    twice = pcd(tmp_path / "c.pcd", "x y z i i", np.hstack([XYZ, XYZ[:, :2]]).tobytes())
    assert "would be named i" in command("reduce", twice, "d.pcd", fails=True)


def test_a_field_of_no_values_takes_no_room(tmp_path):
    assert (
        read_cloud(pcd(tmp_path / "a.pcd", "x _ y z", XYZ.tobytes(), "1 0 1 1")).tobytes()
        == XYZ.tobytes()
    )


def test_points_beyond_the_declared_and_a_viewpoint_are_named(command, tmp_path):
    pcd(tmp_path / "a.pcd", "x y z", XYZ.tobytes(), opening="VIEWPOINT 1 2 3 1 0 0 0\n", points=900)
    output = command("reduce", "a.pcd", "b.ply")
    assert "Left out the viewpoint (a.pcd)" in output
    assert "Left out what follows the points" in output
    survey().write("a.las")
    patched(tmp_path / "a.las", struct.pack("<Q", 1200), struct.pack("<Q", 900))
    assert "Left out what follows the points" in command("reduce", "a.las", "b.las")


@pytest.mark.parametrize("encoding", ["ascii", "binary_little_endian", "binary_big_endian"])
def test_elements_before_the_vertices_are_passed_over_and_named(command, tmp_path, encoding):
    before = "element camera 1\nproperty float f\nelement face 2\nproperty list short int corners\n"
    order = "<" if "little" in encoding else ">"
    body = struct.pack(f"{order}fh3ih4i", 1, 3, 0, 1, 2, 4, 0, 1, 2, 3)
    body += XYZ.astype(f"{order}f4").tobytes()
    if encoding == "ascii":
        body = ("1\n3 0 1 2\n4 0 1 2 3\n" + "%r %r %r\n" * 1200 % (*XYZ.ravel().tolist(),)).encode()
    output = command("reduce", ply(tmp_path / "a.ply", body, before, encoding=encoding), "b.ply")
    assert read_cloud("b.ply").tobytes() == XYZ.tobytes()
    assert "Left out the camera element" in output
    assert "Left out the face element" in output


def test_las_text_and_attribute_records_keep_their_bytes(command, tmp_path):
    tile = survey()
    tile.add_extra_dim(laspy.ExtraBytesParams("echo width", "u2", scales=[0.1], offsets=[0]))
    tile["echo width"], tile.header.generating_software = np.arange(1200) / 10, "Sued"
    tile.evlrs = VLRList([laspy.VLR("office", 1, "Nord", b"data")])
    tile.write("a.las")
    patched(tmp_path / "a.las", b"Sued", b"S\xfcd!")
    patched(tmp_path / "a.las", b"Nord", b"N\xf6rd")
    assert "Left out" not in command("reduce", "a.las", "b.laz", "--points", 9)
    whole, kept = (laspy.read(name).header for name in ("a.las", "b.laz"))
    assert (kept.generating_software, kept.evlrs[0].description) == (b"S\xfcd!", b"N\xf6rd")
    assert kept.vlrs[0].record_data_bytes() == whole.vlrs[0].record_data_bytes()
    output = command("reduce", "a.las", "b.pcd")
    assert "Left out the LAS header and its records" in output
    assert "'echo width' as echo_width" in output


def test_waveforms_are_named_and_no_longer_claimed(command):
    tile = survey(point_format=4)
    tile.header.global_encoding.waveform_data_packets_internal = True
    tile.wavepacket_index, tile.evlrs = [1] * 1200, VLRList([laspy.VLR("LASF_Spec", 65535)])
    tile.write("a.las")
    assert "Left out the waveforms" in command("reduce", "a.las", "b.las")
    kept = laspy.read("b.las")
    assert not kept.header.global_encoding.waveform_data_packets_internal
    assert (kept.wavepacket_index.max(), len(kept.evlrs)) == (0, 0)


def test_the_oldest_las_is_reduced_and_the_oldest_laz_is_explained(command, tmp_path):
    for name in "a.las", "a.laz":
        survey(version="1.1").write(name)
    patched(tmp_path / "a.las", b"\1\1OTHER", b"\1\0OTHER")
    assert "LAS 1.2 in place of 1.0" in command("reduce", "a.las", "b.las", "--points", 9)
    assert len(read_cloud("b.las")) == 9
    record = laspy.open("a.laz").header.vlrs[0].record_data
    patched(tmp_path / "a.laz", record, b"\1" + record[1:])
    assert "LASzip 1" in command("reduce", "a.laz", "b.laz", fails=True)


def test_a_tile_is_read_in_pieces_of_which_only_the_outline_stays(tmp_path, monkeypatch):
    monkeypatch.setattr(las, "_PIECE_POINTS", 1000)
    survey(np.tile(XYZ, (50, 1)), point_format=8).write(tmp_path / "a.las")
    rows = np.array([59_999, 0, 1000, 999])
    tracemalloc.start()
    with open_cloud(tmp_path / "a.las", Reading()) as cloud:
        outline, taken = cloud.outline(), cloud.take(rows)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 40 * 60_000  # x, y, z and the time take 32 bytes.
    assert np.array_equal(taken["point_source_id"], rows)
    assert np.array_equal(taken["x"], outline["x"][rows])


@pytest.mark.parametrize("name", ["a.pcd", "a.ply", "a.laz", "a.npy", "a.bin"])
def test_a_file_over_the_limit_is_refused_from_its_header(command, tmp_path, name):
    pcd(tmp_path / "a.pcd", "x y z", b"")
    ply(tmp_path / "a.ply", b"")
    survey().write("a.laz")
    (tmp_path / "a.laz").write_bytes((tmp_path / "a.laz").read_bytes()[:1000])
    np.save("a.npy", XYZ)
    np.full((1200, 4), 1e30, "<f4").tofile("a.bin")  # Reading any of these would fail otherwise.
    for arguments in ["reduce", name, "b.npy"], ["compare", name]:
        error = command(*arguments, "--max-points", 1000, fails=True)
        assert f"cannot read {name}: the cloud has 1,200 points" in error


def test_a_folders_links_are_followed_and_its_other_files_are_named(command, tmp_path):
    for name in "drive", "elsewhere":
        (tmp_path / name).mkdir()
    np.save("elsewhere/organised.npy", XYZ.reshape(4, 300, 3))
    others = {"poses": np.tile(np.eye(4), (60, 1, 1)), "mount": np.eye(4), "labels": np.ones(9)}
    for name, array in others.items():
        np.save(f"drive/{name}.npy", array)
    (tmp_path / "drive" / "linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere" / "back").symlink_to(tmp_path / "drive")
    assert "labels.npy, mount.npy, poses.npy" in command("reduce", "drive", "out")
    assert list((tmp_path / "out").rglob("*.npy")) == [tmp_path / "out/linked/organised.npy"]
    assert len(list(read_scans("drive"))) == 1
    assert "not a cloud" in command("reduce", "drive/poses.npy", "a.npy", fails=True)
    assert "lies in it" in command("reduce", "drive", "elsewhere/out", fails=True)


def test_an_unsupported_input_is_blamed_before_the_output(command, tmp_path):
    (tmp_path / "a.e57").touch()
    error = command("reduce", "a.e57", "b.e57", fails=True)
    assert "cannot read a.e57: expected a cloud (.pcd" in error
    assert ".mcap" in error
