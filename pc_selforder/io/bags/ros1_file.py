"""ROS 1's `.bag` files, through rosbags."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from rosbags import rosbag1

from pc_selforder.io.bags.channels import Channel, Record, Schema


class Ros1Storage:
    is_indexed = True

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._reader = stack.enter_context(rosbag1.Reader(path))
        self._channels = {c.id: _channel(c) for c in self._reader.connections}
        self.counts: Counter[Channel] = Counter()
        for connection in self._reader.connections:
            self.counts[self._channels[connection.id]] += connection.msgcount
        self.start_ns = self._reader.start_time
        self.description: dict[str, Any] = {}

    def everything(self) -> Iterator[Record]:
        return self.records(self.counts)

    def records(self, channels: Collection[Channel], at_ns: int | None = None) -> Iterator[Record]:
        stop_ns = None if at_ns is None else at_ns + 1
        for link, time_ns, data in self._reader.messages(self._links(channels), at_ns, stop_ns):
            yield Record(self._channels[link.id], time_ns, data)

    def times_ns(self, channels: Collection[Channel]) -> list[int]:
        indexes = (self._reader.indexes[link.id] for link in self._links(channels))
        return sorted(entry.time for index in indexes for entry in index)

    def _links(self, channels: Collection[Channel]) -> list[Any]:
        return [c for c in self._reader.connections if self._channels[c.id] in channels]


def _channel(connection: Any) -> Channel:
    schema = Schema(connection.msgtype, "ros1msg", connection.msgdef.data.encode())
    header = {"md5sum": connection.digest} | connection.ext._asdict()
    return Channel(connection.topic, schema, "ros1", tuple(header.items()))


class Ros1Sink:
    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._writer = stack.enter_context(rosbag1.Writer(path))

    def add(self, channel: Channel) -> Any:
        header: Any = dict(channel.metadata, msgdef=channel.schema.definition.decode())
        return self._writer.add_connection(channel.topic, channel.schema.name, **header)

    def write(self, handle: Any, record: Record) -> None:
        self._writer.write(handle, record.time_ns, record.data)

    def attach(self, extra: Any) -> None:
        raise TypeError("a .bag is written only from a .bag, which has no attachments")

    def finish(self, description: dict[str, Any]) -> None:
        """rosbags writes the index as it closes."""
