"""Bags as a robot records them, written and read with rosbags alone."""

from contextlib import contextmanager

import numpy as np
from rosbags import interfaces as qos
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

CLOUD, TEXT = "sensor_msgs/msg/PointCloud2", "std_msgs/msg/String"
ROS1, ROS2 = get_typestore(Stores.ROS1_NOETIC), get_typestore(Stores.ROS2_JAZZY)
STEP = 26
FOREVER = qos.QosTime(2147483647, 4294967295)
LATCHED = qos.Qos(
    *(qos.QosHistory.KEEP_LAST, 7, qos.QosReliability.BEST_EFFORT),
    *(qos.QosDurability.TRANSIENT_LOCAL, FOREVER, FOREVER),
    *(qos.QosLiveliness.AUTOMATIC, FOREVER, False),
)


def scan_rows(seed, size=600):
    """(N, STEP) uint8: x, y, z, a time, and noise. Every tenth point has no return."""
    rng = np.random.default_rng(seed)
    rows = rng.integers(0, 256, (size, STEP), np.uint8)
    numbers = (rng.uniform(-1, 1, (size, 4)) * [20, 20, 1, 1]).astype("<f4")
    numbers[::10, :3] = np.nan
    rows[:, :16] = numbers.view(np.uint8)
    return rows


def cloud_message(store, rows, frame, time_field):
    kinds = store.types
    stamp = kinds["builtin_interfaces/msg/Time"](12, 34)
    header = kinds["std_msgs/msg/Header"](*([5] if store is ROS1 else []), stamp, frame)
    names = ["x", "y", "z", time_field]
    fields = [kinds["sensor_msgs/msg/PointField"](n, 4 * i, 7, 1) for i, n in enumerate(names)]
    return kinds[CLOUD](header, 2, 300, fields, False, STEP, 300 * STEP, rows.ravel(), False)


def record(path, topics=("/points",), scans=4, frame="lidar", time_field="time", broken=(), **kind):
    """Write scans at 10 Hz on each of `topics`, with a text message after each."""
    is_ros1 = path.suffix == ".bag"
    store = ROS1 if is_ros1 else ROS2
    encode = store.serialize_ros1 if is_ros1 else store.serialize_cdr
    extra = {"latching": 1, "callerid": "/os"} if is_ros1 else {"offered_qos_profiles": [LATCHED]}
    plugin = rosbag2.StoragePlugin[kind.get("storage", "SQLITE3")]
    bag = (
        rosbag1.Writer(path) if is_ros1 else rosbag2.Writer(path, version=9, storage_plugin=plugin)
    )
    if kind.get("compressed"):
        bag.set_compression(rosbag2.CompressionMode.FILE, rosbag2.CompressionFormat.ZSTD)
    with bag:
        clouds = [bag.add_connection(topic, CLOUD, typestore=store, **extra) for topic in topics]
        notes = bag.add_connection("/notes", TEXT, typestore=store, **extra)
        bag.add_connection("/silent", TEXT, typestore=store)
        for number in range(scans):
            rows = scan_rows(number)[: 599 if number in broken else 600]
            message = encode(cloud_message(store, rows, frame, time_field), CLOUD)
            for connection in clouds:
                bag.write(connection, (number + 1) * 10**8, message)
            note = encode(store.types[TEXT](f"note {number}"), TEXT)
            bag.write(notes, (number + 1) * 10**8 + 1, note)
    return path


@contextmanager
def reading(path):
    with (rosbag1 if path.suffix == ".bag" else rosbag2).Reader(path) as reader:
        yield reader


def connections(path):
    with reading(path) as reader:
        return {c.topic: (c.msgtype, c.msgdef, c.ext) for c in reader.connections}


def messages(path, topic):
    """(time, content) for each message. Clouds are decoded, and the others stay bytes."""
    decode = ROS1.deserialize_ros1 if path.suffix == ".bag" else ROS2.deserialize_cdr
    with reading(path) as reader:
        return [
            (time_ns, decode(data, CLOUD) if connection.msgtype == CLOUD else bytes(data))
            for connection, time_ns, data in reader.messages()
            if connection.topic == topic
        ]
