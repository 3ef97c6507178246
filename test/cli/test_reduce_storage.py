"""Bags as other recorders write them, and as a power cut or a careless copy leaves them."""

import resource
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
import zstandard
from mcap.reader import make_reader
from mcap.writer import IndexType, Writer
from recordings import CLOUD, ROS1, ROS2, cloud_message, connections, messages, record, scan_rows
from rosbags import rosbag1, rosbag2

from pc_selforder.io import read_scans

UNINDEXED = {"use_chunking": False, "index_types": IndexType.NONE, "use_statistics": False}
UNINDEXED |= {"repeat_channels": False, "repeat_schemas": False, "use_summary_offsets": False}


def scan_bytes(encoding="cdr", frame="lidar"):
    store = ROS1 if encoding == "ros1" else ROS2
    message = cloud_message(store, scan_rows(0), frame, "time")
    return bytes(getattr(store, f"serialize_{encoding}")(message, CLOUD))


def foreign_mcap(path, encoding="cdr", kind=CLOUD, **options):
    """Three scans, beside everything that MCAP can hold and ROS does not write."""
    with path.open("wb") as file:
        writer = Writer(file, **options)
        writer.start("ros1" if encoding == "ros1" else "")
        writer.add_attachment(1, 2, "calibration.yaml", "text/yaml", b"z: 1.7")
        writer.add_metadata("vehicle", {"id": "7"})
        schemas = [(kind, "unknown", b""), ("Status", "protobuf", b"\xff\x00\xfe")]
        cloud, status = (writer.register_schema(*schema) for schema in schemas)
        channels = {
            writer.register_channel("/points", encoding, cloud): scan_bytes(encoding),
            writer.register_channel("/status", "protobuf", status, {"unit": "V"}): b"\x08\x01",
            writer.register_channel("/log", "json", 0): b"{}",
        }
        for number in range(3):
            for channel, data in channels.items():
                writer.add_message(channel, 100 + number, data, 90 + number, sequence=5 + number)
        writer.finish()
    return path


def all_but_the_points(path):
    with path.open("rb") as file:
        reader = make_reader(file)
        content = [reader.get_header().profile, *reader.iter_attachments(), *reader.iter_metadata()]
        for schema, channel, message in reader.iter_messages():
            content += [schema, channel, message.log_time, message.publish_time, message.sequence]
            content += [message.data] * (channel.topic != "/points")
    return content


def sizes(path):
    return [len(scan.points) for scan in read_scans(path)]


@pytest.mark.parametrize(
    "kind",
    [
        {},
        UNINDEXED,
        {"repeat_channels": False},
        {"encoding": "ros1", "kind": "sensor_msgs/PointCloud2"},
    ],
    ids=["indexed", "unindexed", "half a summary", "ros1"],
)
def test_all_that_an_mcap_holds_is_copied(command, tmp_path, kind):
    command("reduce", foreign_mcap(tmp_path / "in.mcap", **kind), "out.mcap", "--points", 50)
    twin = foreign_mcap(tmp_path / "twin.mcap", **{k: kind[k] for k in kind.keys() - UNINDEXED})
    assert all_but_the_points(tmp_path / "out.mcap") == all_but_the_points(twin)
    assert sizes(tmp_path / "out.mcap") == [50] * 3


def test_what_sqlite_cannot_hold_is_named(command, tmp_path):
    output = command("reduce", foreign_mcap(tmp_path / "in.mcap"), "out.db3", "--points", 50)
    for name in "calibration.yaml", "vehicle", "publish times", "sequence numbers", "unit":
        assert name in output
    command("reduce", "out.db3", "back.mcap")
    assert b"\xff\x00\xfe" in (tmp_path / "back.mcap").read_bytes()


def test_a_livox_bag_says_how_to_record_clouds(command, tmp_path):
    source = foreign_mcap(tmp_path / "in.mcap", kind="livox_ros_driver2/msg/CustomMsg")
    assert "xfer_format" in command("reduce", source, "out.mcap", fails=True)


@pytest.mark.parametrize("inside", ["", "in.db3"])
def test_scans_left_in_the_journal_by_a_power_cut_are_kept(command, tmp_path, inside):
    with closing(sqlite3.connect(record(tmp_path / "in") / "in.db3")) as database:
        database.execute("PRAGMA journal_mode = WAL")
        with database:
            database.execute(
                "INSERT INTO messages SELECT NULL, topic_id, timestamp * 9, data FROM messages"
            )
        cut = shutil.copytree(tmp_path / "in", tmp_path / "cut")
    before = {path: path.read_bytes() for path in cut.iterdir()}
    command("reduce", cut / inside, "out", "--points", 50)
    assert sizes(tmp_path / "out") == [50] * 8
    assert {path: path.read_bytes() for path in cut.iterdir()} == before
    assert "older bag" in command("reduce", "in", cut / "in.db3", "--force", fails=True)


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        (None, None),
        ("", "\0"),
        ("message_count: 8", "message_count: 80"),
        ("name: /notes", "name: /renamed"),
        ("reliability: best_effort", "reliability: reliable"),
        ("- in.", "- moved."),
        ("storage_identifier: ", "storage_identifier: other"),
    ],
)
def test_the_storage_is_believed_over_its_metadata(command, tmp_path, storage, old, new):
    source = record(tmp_path / "in", storage=storage)
    expected, metadata = (connections(source), messages(source, "/notes")), source / "metadata.yaml"
    text = metadata.read_text()
    assert (old or "") in text
    metadata.unlink() if old is None else metadata.write_text(text.replace(old, new))
    command("reduce", source, "out", "--points", 50)
    assert (connections(tmp_path / "out"), messages(tmp_path / "out", "/notes")) == expected
    assert sizes(tmp_path / "out") == [50] * 4


def test_parts_that_the_metadata_misses_are_read_and_strangers_are_named(command, tmp_path):
    source = record(tmp_path / "a_0", frame="0")
    for name in "a_10", "a_9", "other":
        shutil.copy(record(tmp_path / name, scans=1, frame=name) / f"{name}.db3", source)
    assert "no part of the bag: other.db3" in command("reduce", source, "out")
    assert [scan.frame for scan in read_scans(source)] == ["0"] * 4 + ["a_9", "a_10"]
    assert len(sizes(tmp_path / "out")) == 6
    (source / "a_0.db3").unlink()
    assert "names a_0.db3, which is not there" in command("reduce", source, "rest")


@pytest.mark.parametrize("name", ["in.mcap", "in.db3"])
def test_a_compressed_file_needs_no_folder(command, tmp_path, name):
    plain = record(tmp_path / "in", storage="MCAP" if "mcap" in name else "SQLITE3") / name
    (tmp_path / f"{name}.zstd").write_bytes(zstandard.compress(plain.read_bytes()))
    command("reduce", f"{name}.zstd", "out", "--points", 50)
    assert sizes(tmp_path / "out") == [50] * 4


def test_compressed_messages_need_no_metadata(command, tmp_path):
    writer = rosbag2.Writer(tmp_path / "in", version=8)
    writer.set_compression(rosbag2.CompressionMode.MESSAGE, rosbag2.CompressionFormat.ZSTD)
    writer.set_custom_data("driver", "Ada")
    with writer:
        writer.write(writer.add_connection("/points", CLOUD, typestore=ROS2), 1, scan_bytes())
    command("reduce", "in/in.db3", "out", "--points", 50)
    assert messages(tmp_path / "out", "/points")[0][1].width == 50
    assert "driver: Ada" in (tmp_path / "out" / "metadata.yaml").read_text()


def numbered(path, times_ns, **options):
    """A bag of scans whose frames are their numbers."""
    encoding = "ros1" if path.suffix == ".bag" else "cdr"
    scans = [(t, scan_bytes(encoding, str(number))) for number, t in enumerate(times_ns)]
    if path.suffix == ".mcap":
        writer = Writer(str(path), chunk_size=50_000, **options)
        writer.start("ros2")
        channel = writer.register_channel("/points", "cdr", writer.register_schema(CLOUD, "", b""))
        for time_ns, data in scans:
            writer.add_message(channel, time_ns, data, time_ns)
        writer.finish()
        return path
    with rosbag1.Writer(path) if encoding == "ros1" else rosbag2.Writer(path, version=8) as bag:
        link = bag.add_connection("/points", CLOUD, typestore=ROS1 if encoding == "ros1" else ROS2)
        for scan in scans:
            bag.write(link, *scan)
    return path


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.bag", {}),
        ("a", {}),
        ("a.mcap", {}),
        ("a.mcap", UNINDEXED),
        ("a.mcap", {"index_types": IndexType.CHUNK}),
    ],
)
def test_a_burst_and_a_pause_move_neither_the_spread_nor_the_rate(tmp_path, name, options):
    steps_ms = np.array([0] * 15 + [100] * 20 + [3_600_000] + [100] * 44)
    source = numbered(tmp_path / name, (10**6 * (1 + steps_ms.cumsum())).tolist(), **options)
    scans = list(read_scans(source, limit=8))
    assert [int(scan.frame) for scan in scans] == list(range(0, 80, 10))
    assert scans[0].rate_hz == pytest.approx(10)


@pytest.mark.parametrize("name", ["out", "out.mcap"])
def test_a_full_disk_is_one_line_and_leaves_nothing(command, tmp_path, name):
    source, limits = record(tmp_path / "in"), resource.getrlimit(resource.RLIMIT_FSIZE)
    packed = record(tmp_path / "packed", compressed=True)
    command("reduce", source, "whole")  # So that nothing is left to compile.
    resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, limits[1]))
    try:
        error = command("reduce", source, name, fails=True)
        assert "TMPDIR" in command("reduce", packed, name, fails=True)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert error.startswith(f"pc-selforder reduce: cannot write {name}: ")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in", "packed", "whole"]


def test_a_folder_of_bags_says_what_to_do(command, tmp_path):
    (tmp_path / "day").mkdir()
    record(tmp_path / "day" / "a.bag")
    record(tmp_path / "day" / "b")
    assert "one at a time: a.bag, b" in command("reduce", "day", "out", fails=True)
