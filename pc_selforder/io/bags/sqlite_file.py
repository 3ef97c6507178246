"""rosbag2's `.db3` files. rosbags would miss their journals, and refuse unknown definitions."""

from __future__ import annotations

import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from rosbags.rosbag2.storage_sqlite3 import Sqlite3Writer

from pc_selforder.io.bags.channels import QOS, TYPE_HASH, Channel, Record, Schema
from pc_selforder.io.bags.description import VERSION, dump_description, parse_description
from pc_selforder.io.bags.layout import JOURNALS, temporary_copy


class SqliteStorage:
    is_indexed = True

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._database = stack.enter_context(closing(_connect(path.resolve(), stack)))
        schemas = {
            row["topic_type"]: (row["encoding"], _as_bytes(row["encoded_message_definition"]))
            for row in self._table("message_definitions")
        }
        self._channels = {row["id"]: _channel(row, schemas) for row in self._table("topics")}
        self.counts = Counter(dict.fromkeys(self._channels.values(), 0))
        self.start_ns = 2**63
        query = "SELECT topic_id, COUNT(*), MIN(timestamp) FROM messages GROUP BY topic_id"
        for number, count, first_ns in self._database.execute(query):
            self.counts[self._channels[number]] += count
            self.start_ns = min(self.start_ns, first_ns)
        copies = self._table("metadata")
        self.description = parse_description(copies[-1]["metadata"]) if copies else {}

    def _table(self, name: str) -> list[dict[str, Any]]:
        """Each ROS release has added tables and columns, so all are read by name if present."""
        columns = [row[1] for row in self._database.execute(f"PRAGMA table_info({name})")]
        rows = self._database.execute(f"SELECT * FROM {name}") if columns else []
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def _select(self, what: str, channels: Collection[Channel], at_ns: int | None) -> Iterator[Any]:
        numbers = ", ".join(f"{n:d}" for n, c in self._channels.items() if c in channels)
        when = "" if at_ns is None else f"AND timestamp = {at_ns:d}"
        return self._database.execute(
            f"SELECT {what} FROM messages WHERE topic_id IN ({numbers}) {when} ORDER BY timestamp"
        )

    def everything(self) -> Iterator[Record]:
        return self.records(self.counts)

    def records(self, channels: Collection[Channel], at_ns: int | None = None) -> Iterator[Record]:
        for number, time_ns, data in self._select("topic_id, timestamp, data", channels, at_ns):
            yield Record(self._channels[number], time_ns, data)

    def times_ns(self, channels: Collection[Channel]) -> list[int]:
        return [time_ns for (time_ns,) in self._select("timestamp", channels, None)]


def _connect(path: Path, stack: ExitStack) -> sqlite3.Connection:
    """A connection that changes nothing in the bag's folder, and may be read from any thread."""
    beside = [path.with_name(path.name + ending) for ending in JOURNALS]
    if not (journals := [file for file in beside if file.is_file() and file.stat().st_size]):
        path.open("rb").close()  # SQLite would not say why it cannot.
        return sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True, check_same_thread=False)
    # After a power cut the last scans are only in the journal. SQLite writes as it recovers them.
    folder = stack.enter_context(TemporaryDirectory())
    for file in path, *journals:
        with file.open("rb") as content:
            temporary_copy(content, Path(folder, file.name))
    return sqlite3.connect(Path(folder, path.name), check_same_thread=False)


def _channel(topic: dict[str, Any], schemas: dict[str, tuple[str, bytes]]) -> Channel:
    metadata = {QOS: topic.get(QOS, ""), TYPE_HASH: topic.get("type_description_hash", "")}
    schema = Schema(topic["type"], *schemas.get(topic["type"], ()))
    return Channel(topic["name"], schema, topic["serialization_format"], tuple(metadata.items()))


def _as_bytes(text: str | bytes) -> bytes:
    return text.encode() if isinstance(text, str) else text


class SqliteSink:
    def __init__(self, path: Path, stack: ExitStack, leave_out: Callable[[str], None]) -> None:
        self._database = stack.enter_context(closing(sqlite3.connect(path)))
        self._database.executescript(Sqlite3Writer.SQLITE_SCHEMA)
        self._leave_out, self._defined = leave_out, set[str]()

    def _insert(self, table: str, *values: Any) -> int | None:
        marks = ", ?" * len(values)
        return self._database.execute(f"INSERT INTO {table} VALUES (NULL{marks})", values).lastrowid

    def add(self, channel: Channel) -> int | None:
        (name, encoding, definition), type_hash = channel.schema, channel.get(TYPE_HASH)
        if encoding and name not in self._defined:
            self._defined.add(name)
            text = definition.decode(errors="replace")
            is_text = text.encode() == definition
            row = name, encoding, text if is_text else definition, type_hash
            self._insert("message_definitions", *row)
        for key in dict(channel.metadata).keys() - {QOS, TYPE_HASH}:
            self._leave_out(f"the channels' {key}")
        row = name, channel.encoding, channel.get(QOS), type_hash
        return self._insert("topics", channel.topic, *row)

    def write(self, handle: int, record: Record) -> None:
        if record.published_ns not in (None, record.time_ns):
            self._leave_out("publish times")
        if record.sequence:
            self._leave_out("sequence numbers")
        self._insert("messages", handle, record.time_ns, record.data)

    def attach(self, extra: Any) -> None:
        self._leave_out(f"the {type(extra).__name__.lower()} {extra.name}")

    def finish(self, description: dict[str, Any]) -> None:
        self._insert("metadata", VERSION, dump_description(description))
        self._database.commit()
