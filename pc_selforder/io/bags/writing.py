"""Writing a bag of the same kind as another, with the same topics, types and QoS profiles."""

from __future__ import annotations

import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from pc_selforder.io.bags.channels import Channel, Record, Sink
from pc_selforder.io.bags.description import METADATA, completed, describe, dump_description
from pc_selforder.io.bags.layout import MCAP, ROS1, ZSTD, kind_of
from pc_selforder.io.bags.mcap_file import McapSink
from pc_selforder.io.bags.reading import Bag
from pc_selforder.io.bags.ros1_file import Ros1Sink
from pc_selforder.io.bags.sqlite_file import SqliteSink
from pc_selforder.io.files import extension_of

_URI_SIGNS = str.maketrans("?#%", "___")  # Other readers open SQLite files by URI, unescaped.


class BagCopy:
    """A bag that has all the channels of `source`, and takes what `source.everything` gives."""

    def __init__(self, source: Bag, path: Path, stack: ExitStack) -> None:
        self.left_out: dict[str, None] = {}
        """Names for what the output's format cannot hold, as an ordered set."""
        self._source, self._path = source, path
        self._file = _storage_file(source, path)
        self._file.parent.mkdir(exist_ok=True)
        self._sink = self._open(stack)
        self._outputs: dict[tuple[Channel, str], Channel] = {}
        self._handles: dict[Channel, Any] = {}
        self._counts: Counter[Channel] = Counter()
        self._span_ns: tuple[int, ...] = ()
        for channel in source.counts:
            self._output(channel, "")

    def _open(self, stack: ExitStack) -> Sink:
        kind, first = kind_of(self._file), self._source.storages[0]
        if kind == ROS1:
            return Ros1Sink(self._file, stack)
        if kind == MCAP:
            is_described = bool(self._source.description)
            return McapSink(self._file, stack, getattr(first, "profile", "ros2"), is_described)
        return SqliteSink(self._file, stack, self.left_out.setdefault)

    def _output(self, like: Channel, suffix: str) -> Channel:
        if (like, suffix) not in self._outputs:
            channel = completed(like, self._source.description)._replace(topic=like.topic + suffix)
            if channel not in self._handles:
                self._handles[channel], self._counts[channel] = self._sink.add(channel), 0
            self._outputs[like, suffix] = channel
        return self._outputs[like, suffix]

    def write(self, item: Any, suffix: str = "") -> None:
        """A record goes to its own topic, with `suffix` added to the name."""
        if not isinstance(item, Record):
            self._sink.attach(item)
            return
        channel = self._output(item.channel, suffix)
        self._sink.write(self._handles[channel], item)
        self._counts[channel] += 1
        times_ns = *self._span_ns, item.time_ns
        self._span_ns = min(times_ns), max(times_ns)

    def finish(self) -> None:
        entries = describe(self._file.name, self._counts, self._span_ns, self._source.description)
        self._sink.finish(entries)
        if self._file != self._path:
            (self._path / METADATA).write_text(dump_description(entries, as_file=True), "utf-8")


def _storage_file(source: Bag, path: Path) -> Path:
    """`path` itself, or the one file in it if it is to be a folder."""
    is_ros1, is_packed = source.kind == ROS1, path.suffix.lower() == ZSTD
    if is_ros1 != (kind_of(path) == ROS1) or extension_of(path) or is_packed:
        expected = "a .bag file" if is_ros1 else "a folder, or an .mcap or .db3 file"
        raise ValueError(
            f"{source.path} is a ROS {2 - is_ros1} bag, so the output must be {expected}, "
            f"not {path.name}. rosbags-convert changes one kind of bag into the other"
        )
    return path if kind_of(path) else path / (path.name.translate(_URI_SIGNS) + source.kind)


@contextmanager
def bag_like(source: Bag, path: Path) -> Iterator[BagCopy]:
    try:
        with ExitStack() as stack:
            copy = BagCopy(source, path, stack)
            yield copy
            copy.finish()
    except (OSError, sqlite3.Error) as error:  # What is wrong with the source is a ValueError.
        cause = getattr(error, "strerror", None) or error
        raise ValueError(f"cannot write {path.name}: {cause}") from error
