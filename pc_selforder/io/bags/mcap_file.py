"""MCAP files of any profile and encoding, through the mcap library."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from mcap import records as mcap
from mcap.data_stream import ReadDataStream
from mcap.reader import SeekingReader
from mcap.stream_reader import StreamReader
from mcap.writer import MCAP0_MAGIC, CompressionType, Writer

from pc_selforder.io.bags.channels import Channel, Record, Schema
from pc_selforder.io.bags.description import dump_description, parse_description

# The metadata record, and its key, in which rosbag2 keeps a copy of metadata.yaml.
_ROSBAG2, _DESCRIPTION = "rosbag2", "serialized_metadata"
_RECORD_PREFIX_BYTES = 9  # The opcode and the length.
_NO_SCHEMA = Schema("")
_EXTRAS = mcap.Attachment, mcap.Metadata


class McapStorage:
    def __init__(self, path: Path, stack: ExitStack) -> None:
        self._path, self._file = path, stack.enter_context(path.open("rb"))
        self._reader = SeekingReader(self._file, validate_crcs=True)
        self._file.seek(-len(MCAP0_MAGIC), os.SEEK_END)
        if self._file.read() != MCAP0_MAGIC:
            raise ValueError("it has no footer; `mcap recover` saves what it holds")
        self.profile = self._reader.get_header().profile
        summary = self._reader.get_summary()
        self._chunks = summary.chunk_indexes if summary else []
        self._schemas = {0: _NO_SCHEMA}
        self._channels: dict[int, Channel] = {}
        self.counts: Counter[Channel] = Counter()
        self.description: dict[str, Any] = {}
        self.start_ns = 2**64
        if summary and (statistics := _whole_statistics(summary)):
            self.is_indexed, self.start_ns = bool(self._chunks), statistics.message_start_time
            for record in [*summary.schemas.values(), *summary.channels.values()]:
                self._note(record)
            for number, count in statistics.channel_message_counts.items():
                self.counts[self._channels[number]] += count
            for record in self._reader.iter_metadata():
                self._note(record)
        else:  # The summary and each of its parts are optional.
            self.is_indexed = False
            for record in self._stream():
                self._note(record)

    def _note(self, record: Any) -> None:
        if isinstance(record, mcap.Message):
            self.counts[self._channels[record.channel_id]] += 1
            self.start_ns = min(self.start_ns, record.log_time)
        elif isinstance(record, mcap.Schema):
            self._schemas[record.id] = Schema(record.name, record.encoding, record.data)
        elif isinstance(record, mcap.Channel):
            schema, metadata = self._schemas[record.schema_id], tuple(record.metadata.items())
            channel = Channel(record.topic, schema, record.message_encoding, metadata)
            self._channels[record.id] = channel
            self.counts[channel] += 0
        elif _is_description(record):
            self.description = parse_description(record.metadata[_DESCRIPTION])

    def _stream(self) -> Iterator[Any]:
        with self._path.open("rb") as file:
            yield from StreamReader(file, validate_crcs=True).records

    def _record(self, message: mcap.Message) -> Record:
        channel = self._channels[message.channel_id]
        return Record(
            channel, message.log_time, message.data, message.publish_time, message.sequence
        )

    def everything(self) -> Iterator[Any]:
        for record in self._stream():
            if isinstance(record, mcap.Message):
                yield self._record(record)
            elif isinstance(record, _EXTRAS) and not _is_description(record):
                yield record

    def records(self, channels: Collection[Channel], at_ns: int | None = None) -> Iterator[Record]:
        if self.is_indexed:
            topics = {channel.topic for channel in channels}
            found = self._reader.iter_messages(topics, starting_at=at_ns, ending_at=at_ns)
            messages = (message for _, _, message in found)
        else:  # The library would sort the whole file in memory.
            messages = (record for record in self._stream() if isinstance(record, mcap.Message))
        return (record for record in map(self._record, messages) if record.channel in channels)

    def times_ns(self, channels: Collection[Channel]) -> list[int]:
        times_ns: list[int] = []
        for chunk in self._chunks:
            for number, offset in chunk.message_index_offsets.items():
                if self._channels[number] in channels:
                    self._file.seek(offset + _RECORD_PREFIX_BYTES)
                    index = mcap.MessageIndex.read(ReadDataStream(self._file))
                    times_ns += (time_ns for time_ns, _ in index.records)
        if self.is_indexed and len(times_ns) == sum(self.counts[c] for c in channels):
            return sorted(times_ns)
        return [record.time_ns for record in self.records(channels)]


def _whole_statistics(summary: Any) -> Any:
    """The summary's statistics, if it also names and counts every channel."""
    statistics = summary.statistics
    is_whole = (
        statistics
        and len(summary.channels) >= statistics.channel_count
        and statistics.channel_message_counts.keys() <= summary.channels.keys()
        and sum(statistics.channel_message_counts.values()) == statistics.message_count
        and {channel.schema_id for channel in summary.channels.values()} <= {0, *summary.schemas}
    )
    return statistics if is_whole else None


def _is_description(record: Any) -> bool:
    is_rosbag2s = isinstance(record, mcap.Metadata) and record.name == _ROSBAG2
    return is_rosbag2s and _DESCRIPTION in record.metadata


class McapSink:
    def __init__(self, path: Path, stack: ExitStack, profile: str, is_described: bool) -> None:
        self._writer = Writer(
            stack.enter_context(path.open("wb")), compression=CompressionType.NONE
        )
        self._writer.start(profile)
        self._schemas, self._is_described = {_NO_SCHEMA: 0}, is_described

    def add(self, channel: Channel) -> int:
        if channel.schema not in self._schemas:
            self._schemas[channel.schema] = self._writer.register_schema(*channel.schema)
        schema, metadata = self._schemas[channel.schema], dict(channel.metadata)
        return self._writer.register_channel(channel.topic, channel.encoding, schema, metadata)

    def write(self, handle: int, record: Record) -> None:
        published_ns = record.time_ns if record.published_ns is None else record.published_ns
        self._writer.add_message(handle, record.time_ns, record.data, published_ns, record.sequence)

    def attach(self, extra: Any) -> None:
        if isinstance(extra, mcap.Metadata):
            self._writer.add_metadata(extra.name, extra.metadata)
        else:
            self._writer.add_attachment(
                extra.create_time, extra.log_time, extra.name, extra.media_type, extra.data
            )

    def finish(self, description: dict[str, Any]) -> None:
        if self._is_described:
            self._writer.add_metadata(_ROSBAG2, {_DESCRIPTION: dump_description(description)})
        self._writer.finish()
