"""rosbag2's metadata.yaml. It goes stale, so a bag's content is never taken from it."""

from __future__ import annotations

import io
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from pc_selforder.io.bags.channels import QOS, TYPE_HASH, Channel, types_of

METADATA = "metadata.yaml"
VERSION = 8  # Version 9 spells QoS profiles in a way that Humble does not know.

_ROOT = "rosbag2_bagfile_information"
_HASH = "type_description_hash"


def parse_description(text: str | bytes) -> dict[str, Any]:
    """The entries of metadata.yaml, or of a storage file's copy. None of them if it is damaged."""
    from ruamel.yaml import YAML, YAMLError

    try:
        entries = YAML(typ="safe").load(text)
    except YAMLError:
        return {}
    entries = entries.get(_ROOT, entries) if isinstance(entries, dict) else None
    return entries if isinstance(entries, dict) else {}


def dump_description(description: dict[str, Any], as_file: bool = False) -> str:
    from ruamel.yaml import YAML

    yaml, text = YAML(typ="safe"), io.StringIO()
    yaml.default_flow_style = False
    yaml.dump({_ROOT: description} if as_file else description, text)
    return text.getvalue()


def describe(
    name: str, counts: Mapping[Channel, int], times_ns: Collection[int], source: Mapping[str, Any]
) -> dict[str, Any]:
    """For a bag of the one file `name`, whose first and last times are among `times_ns`."""

    def extent() -> dict[str, Any]:  # YAML would write a shared mapping as an alias.
        return {
            "starting_time": {"nanoseconds_since_epoch": min(times_ns, default=0)},
            "duration": {"nanoseconds": max(times_ns, default=0) - min(times_ns, default=0)},
            "message_count": sum(counts.values()),
        }

    def topic(channel: Channel) -> dict[str, str]:
        names = {"name": channel.topic, "type": channel.schema.name}
        offers = {QOS: channel.get(QOS), _HASH: channel.get(TYPE_HASH)}
        return names | {"serialization_format": channel.encoding} | offers

    return extent() | {
        "version": VERSION,
        "storage_identifier": "sqlite3" if name.lower().endswith(".db3") else "mcap",
        "relative_file_paths": [name],
        "files": [extent() | {"path": name}],
        "topics_with_message_count": [
            {"topic_metadata": topic(channel), "message_count": count}
            for channel, count in counts.items()
        ],
        "compression_format": "",
        "compression_mode": "",
        "custom_data": source.get("custom_data") or None,
        "ros_distro": source.get("ros_distro") or "",
    }


def completed(channel: Channel, description: Mapping[str, Any]) -> Channel:
    """The channel as version 8 wants it, with what only the description or the type knows."""
    metadata, schema = dict(channel.metadata), channel.schema
    with suppress(KeyError, TypeError):
        for entry in description["topics_with_message_count"]:
            told = entry["topic_metadata"]
            if (told["name"], told["type"]) == (channel.topic, schema.name):
                for key, value in (QOS, told.get(QOS)), (TYPE_HASH, told.get(_HASH)):
                    if value and not metadata.get(key):
                        metadata[key] = value
    if QOS in metadata:
        metadata[QOS] = _numbered_qos(metadata[QOS])
    # Humble's SQLite files have no definitions, and tools other than ROS need them.
    is_bare = channel.encoding == "cdr" and not schema.encoding
    if is_bare and schema.name in (types := types_of("cdr")).fielddefs:
        definition, _ = types.generate_msgdef(schema.name, ros_version=2)
        schema = schema._replace(encoding="ros2msg", definition=definition.encode())
    return channel._replace(schema=schema, metadata=tuple(metadata.items()))


def _numbered_qos(profiles: Any) -> str:
    """Version 9 names each policy, where every ROS release reads its number."""
    from rosbags.rosbag2 import ReaderError
    from rosbags.rosbag2.metadata import dump_qos_v8, parse_qos

    if isinstance(profiles, str) and not re.search(r"history: *[a-z]", profiles):
        return profiles
    try:
        return dump_qos_v8(parse_qos(profiles))
    except (ReaderError, KeyError, TypeError, AttributeError):  # Another tool's text is copied.
        return str(profiles)
