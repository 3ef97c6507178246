"""Reading ROS 1 and ROS 2 bags with no ROS, through rosbags, one message at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
ROS1, STORAGES = ".bag", (".mcap", ".db3")
METADATA = "metadata.yaml"

_BATCH_BYTES = 16 * 2**20
_RATE_SAMPLE = 21

Record = tuple[Any, int, bytes]
"""A rosbags connection, the time of recording in ns, and the serialised message."""


def is_bag(path: Path) -> bool:
    if path.is_dir():
        compressed = (f"*{storage}*" for storage in STORAGES)
        return (path / METADATA).is_file() and any(any(path.glob(p)) for p in compressed)
    return path.suffix.lower() in (ROS1, *STORAGES)


@contextmanager
def plain_name(path: Path) -> Iterator[Path]:
    """A link to `path` that rosbags can take: it needs lower case, and opens SQLite by URI."""
    with TemporaryDirectory() as folder:
        link = Path(folder, f"bag{path.suffix.lower() if path.is_file() else ''}")
        link.symlink_to(path.resolve())
        yield link


class Bag:
    """An open bag. Whatever is wrong with it is raised as a ValueError that names it."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        from rosbags import rosbag1, rosbag2
        from rosbags.typesys import Stores, get_typestore

        if not path.exists():
            raise ValueError(f"cannot read {path}: No such file or directory")
        self.path = path
        self.is_ros1 = path.is_file() and path.suffix.lower() == ROS1
        self.types = get_typestore(Stores.ROS1_NOETIC if self.is_ros1 else Stores.ROS2_HUMBLE)
        self._link = stack.enter_context(plain_name(path))
        with self._reading():
            reader: Any = (rosbag1 if self.is_ros1 else rosbag2).Reader(self._link)
            self.reader = stack.enter_context(reader)
        self._ahead = stack.enter_context(ThreadPoolExecutor(1))  # It ends before the reader does.

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # rosbags lets its storage and compression errors through.
            cause = str(error).replace(str(self._link), str(self.path))
            raise ValueError(f"cannot read {self.path}: truncated or damaged ({cause})") from error

    def cloud_topics(self, wanted: Sequence[str] = ()) -> list[str]:
        """The topics asked for, or the only cloud topic. Otherwise the error lists the choices."""
        topics = self.reader.topics
        clouds = {t.lstrip("/"): t for t, info in topics.items() if info.msgtype == CLOUD_TYPE}
        if not clouds:
            listing = ", ".join(f"{topic} ({info.msgtype})" for topic, info in topics.items())
            raise ValueError(f"{self.path} has no PointCloud2 topic, only: {listing or 'none'}")
        unknown = [topic for topic in wanted if topic.lstrip("/") not in clouds]
        if unknown or (not wanted and len(clouds) > 1):
            problem = f"no cloud topic {unknown[0]}" if unknown else "several cloud topics"
            listing = ", ".join(f"{t} ({topics[t].msgcount} scans)" for t in clouds.values())
            raise ValueError(f"{self.path} has {problem}. Choose with --topic from: {listing}")
        return list(dict.fromkeys(clouds[topic.lstrip("/")] for topic in wanted or clouds))

    def records(self, topic: str | None = None, start_ns: int | None = None) -> Iterator[Record]:
        connections = [c for c in self.reader.connections if topic in (None, c.topic)]
        count, declared = 0, sum(connection.msgcount for connection in connections)
        with self._reading():
            for record in self.reader.messages(connections, start=start_ns):
                count += 1
                yield record
            if start_ns is None and count < declared:
                raise ValueError(f"it declares {declared} messages, but holds {count}")

    def all_records(self) -> Iterator[Record]:
        """Every record, read a few megabytes ahead on another thread while the caller works."""
        records = self.records()

        def read_batch() -> list[Record]:
            batch, size = [], 0
            while size < _BATCH_BYTES and (record := next(records, None)):
                batch.append(record)
                size += len(record[2]) + 256  # Python's own share matters for tiny messages.
            return batch

        coming = self._ahead.submit(read_batch)
        while batch := coming.result():
            coming = self._ahead.submit(read_batch)
            yield from batch

    def spread_records(self, topic: str, count: int) -> Iterator[Record]:
        """Up to `count` records from all over the bag, without reading those between."""
        total, rate_hz = self.reader.topics[topic].msgcount, self.rate_hz(topic)
        if total <= count or rate_hz is None:
            yield from islice(self.records(topic), count)
            return
        _, first_ns, _ = next(self.records(topic))
        span_ns = min(round(1e9 * (total - 1) / rate_hz), self.reader.end_time - first_ns)
        after_ns = 0
        for step in range(count):
            start_ns = first_ns + step * span_ns // count
            if record := next(self.records(topic, max(start_ns, after_ns)), None):
                after_ns = record[1] + 1
                yield record

    def rate_hz(self, topic: str) -> float | None:
        """The rate of the topic's first messages. Other topics may make the bag much longer."""
        times_ns = [time_ns for _, time_ns, _ in islice(self.records(topic), _RATE_SAMPLE)]
        span_ns = times_ns[-1] - times_ns[0] if times_ns else 0
        return 1e9 * (len(times_ns) - 1) / span_ns if span_ns else None

    def decode(self, data: bytes) -> Any:
        """A PointCloud2 whose `data` is a view of the record."""
        from rosbags.serde import SerdeError

        decode = self.types.deserialize_ros1 if self.is_ros1 else self.types.deserialize_cdr
        try:
            return decode(data, CLOUD_TYPE)
        except SerdeError as error:
            raise ValueError(f"it is not a whole PointCloud2 ({error})") from error

    def encode(self, message: Any) -> memoryview:
        encode = self.types.serialize_ros1 if self.is_ros1 else self.types.serialize_cdr
        return encode(message, CLOUD_TYPE)


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    with ExitStack() as stack:
        yield Bag(path, stack)
