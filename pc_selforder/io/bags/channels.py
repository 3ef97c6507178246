"""What every kind of bag file holds, in the terms of MCAP, which holds the most."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from functools import cache
from typing import Any, NamedTuple, Protocol

CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
QOS, TYPE_HASH = "offered_qos_profiles", "topic_type_hash"
"""Keys of a channel's metadata, as rosbag2 spells them."""


class Schema(NamedTuple):
    name: str
    encoding: str = ""
    definition: bytes = b""


class Channel(NamedTuple):
    """A topic as one publisher offered it. Equal channels of several files are one."""

    topic: str
    schema: Schema
    encoding: str
    """That of its messages. Only clouds in "cdr" or "ros1" are ever decoded."""
    metadata: tuple[tuple[str, str], ...] = ()

    def get(self, key: str) -> str:
        return dict(self.metadata).get(key, "")

    @property
    def has_clouds(self) -> bool:
        names = CLOUD_TYPE, CLOUD_TYPE.replace("/msg", "")
        return self.schema.name in names and self.encoding in ("cdr", "ros1")


class Record(NamedTuple):
    """One serialised message. Only MCAP has the last two fields."""

    channel: Channel
    time_ns: int
    data: Any
    published_ns: int | None = None
    sequence: int = 0


class Storage(Protocol):
    """One open file of a bag."""

    counts: Counter[Channel]
    """Its number of messages on each channel, silent ones included."""
    start_ns: int
    is_indexed: bool
    """Whether it gives a topic in time order, and finds a time without reading what lies before."""
    description: dict[str, Any]
    """Its own copy of metadata.yaml, if it has one."""

    def everything(self) -> Iterator[Any]:
        """Every record, and MCAP's attachments and metadata as that library's classes."""

    def records(self, channels: Collection[Channel], at_ns: int | None = None) -> Iterator[Record]:
        """The channels' records. If it is indexed, `at_ns` picks those of exactly that time."""

    def times_ns(self, channels: Collection[Channel]) -> list[int]:
        """The time of each of `records`, as cheaply as the format allows."""


class Sink(Protocol):
    """One file that is being written."""

    def add(self, channel: Channel) -> Any:
        """Returns the handle that `write` takes."""

    def write(self, handle: Any, record: Record) -> None: ...

    def attach(self, extra: Any) -> None:
        """Takes one of MCAP's attachments or metadata records."""

    def finish(self, description: dict[str, Any]) -> None: ...


@cache
def types_of(encoding: str) -> Any:
    """rosbags' store of the standard types."""
    from rosbags.typesys import Stores, get_typestore

    return get_typestore(Stores.ROS1_NOETIC if encoding == "ros1" else Stores.ROS2_HUMBLE)


def decode_cloud(record: Record) -> Any:
    """A PointCloud2 whose `data` is a view of the record."""
    from rosbags.serde import SerdeError

    encoding = record.channel.encoding
    try:
        return getattr(types_of(encoding), f"deserialize_{encoding}")(record.data, CLOUD_TYPE)
    except SerdeError as error:
        raise ValueError(f"it is not a whole PointCloud2 ({error})") from error


def encode_cloud(message: Any, encoding: str) -> memoryview:
    return getattr(types_of(encoding), f"serialize_{encoding}")(message, CLOUD_TYPE)
