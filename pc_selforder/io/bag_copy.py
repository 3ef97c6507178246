"""Writing a bag of the same kind as another, with the same topics, types and QoS profiles."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Final

from pc_selforder.io.bags import ROS1, STORAGES, Bag, plain_name
from pc_selforder.io.files import extension_of

Write = Callable[[Any, str, int, Any], None]
"""Takes a connection of the source, a suffix for its topic, the time in ns, and the data."""

_VERSION: Final = 8  # Version 9 spells QoS profiles in a way that Humble does not know.


class _NoHash(str):
    """Humble's bags and bare MCAP files have no type hashes, but rosbags asserts one."""

    def __bool__(self) -> bool:
        return True


@contextmanager
def bag_like(source: Bag, path: Path) -> Iterator[Write]:
    """Create a bag at `path` with all the connections of `source`, and yield its write call."""
    with _open_writer(source, path) as writer:
        add = _add_ros1 if source.is_ros1 else _add_ros2
        made: dict[str, Any] = {}
        known: dict[tuple[int, str], Any] = {}

        def connect(like: Any, suffix: str) -> Any:
            if (like.id, suffix) not in known:
                # A publisher that reconnected has two equal connections, which rosbags refuses.
                key = repr((like.topic + suffix, like.msgtype, like.digest, like.ext))
                if key not in made:
                    made[key] = add(writer, source, like, like.topic + suffix)
                known[like.id, suffix] = made[key]
            return known[like.id, suffix]

        for connection in source.reader.connections:
            connect(connection, "")
        yield lambda like, suffix, time_ns, data: writer.write(connect(like, suffix), time_ns, data)


@contextmanager
def _open_writer(source: Bag, path: Path) -> Iterator[Any]:
    from rosbags import rosbag1, rosbag2

    suffix = path.suffix.lower()
    if source.is_ros1 != (suffix == ROS1) or extension_of(path):
        expected = "a .bag file" if source.is_ros1 else "a folder, or an .mcap or .db3 file"
        raise ValueError(
            f"{source.path} is a ROS {2 - source.is_ros1} bag, so the output must be {expected}, "
            f"not {path.name}. rosbags-convert changes one kind of bag into the other"
        )
    if source.is_ros1:
        with rosbag1.Writer(path) as ros1_writer:
            yield ros1_writer
        return
    is_bare = suffix in STORAGES
    was_mcap = source.path.suffix.lower() == ".mcap" or any(source.path.glob("*.mcap*"))
    is_mcap = suffix == ".mcap" if is_bare else was_mcap
    plugin = rosbag2.StoragePlugin.MCAP if is_mcap else rosbag2.StoragePlugin.SQLITE3
    with plain_name(path.parent) as parent:
        folder = parent / ("bare" if is_bare else re.sub("[?#%]", "_", path.name))
        with rosbag2.Writer(folder, version=_VERSION, storage_plugin=plugin) as writer:
            for key, value in (source.reader.storage.metadata.custom or {}).items():
                writer.set_custom_data(key, str(value))
            yield writer
        if is_bare:
            (folder / f"bare{suffix}").rename(path)
            shutil.rmtree(folder)
        else:
            folder.rename(path)


def _add_ros1(writer: Any, source: Bag, like: Any, topic: str) -> Any:
    definition = {"msgdef": like.msgdef.data, "md5sum": like.digest}
    return writer.add_connection(topic, like.msgtype, **definition, **like.ext._asdict())


def _add_ros2(writer: Any, source: Bag, like: Any, topic: str) -> Any:
    definition = like.msgdef.data
    if not definition and like.msgtype in source.types.fielddefs:
        definition, _ = source.types.generate_msgdef(like.msgtype, ros_version=2)
    digest = like.digest or _NoHash()
    writer.add_connection(
        topic, like.msgtype, msgdef=definition, rihs01=digest, **like.ext._asdict()
    )
    writer.connections[-1] = writer.connections[-1]._replace(digest=like.digest or "")
    return writer.connections[-1]
