"""A bag's files as one stream of records."""

from __future__ import annotations

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from itertools import chain, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from pc_selforder.io.bags.channels import Channel, Record, Storage
from pc_selforder.io.bags.description import METADATA
from pc_selforder.io.bags.layout import MCAP, ROS1, SQLITE, ZSTD, kind_of, layout_of, temporary_copy
from pc_selforder.io.files import naming

_BATCH_BYTES = 16 * 2**20
_RECORD_BYTES = 256  # Python's own share, which matters for tiny messages.
_RATE_WINDOW = 10  # Intervals. Over so many, scans that arrive in pairs even out.
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # CDR starts with a zero, so this is a compressed message.

_RECORD_ONE = "Record one: play this bag into the driver or converter that publishes it"
_RECORD_LIVOX = "Record one: Livox's driver publishes PointCloud2 with xfer_format set to 0"


class Bag:
    """An open bag. Whatever is wrong with it is raised as a ValueError that names it."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.path = path
        with naming("read", path):
            layout = layout_of(path)
        self.kind = kind_of(layout.files[0])
        self.storages = [self._open(file, stack) for file in layout.files]
        self.counts: Counter[Channel] = Counter()
        for storage in self.storages:
            self.counts.update(storage.counts)
        self.start_ns = min(storage.start_ns for storage in self.storages)
        self.description = self.storages[0].description | layout.description
        self.remarks = layout.remarks
        """What the user should know of a bag that is not as its recorder would have left it."""
        if (told := layout.description.get("message_count")) not in (None, self.counts.total()):
            self.remarks.append(
                f"{path / METADATA} counts {told} messages; "
                f"reading the {self.counts.total()} that the bag holds."
            )
        self._ahead = stack.enter_context(ThreadPoolExecutor(1))  # It ends before the files close.

    def _open(self, file: Path, stack: ExitStack) -> Storage:
        from pc_selforder.io.bags.mcap_file import McapStorage
        from pc_selforder.io.bags.ros1_file import Ros1Storage
        from pc_selforder.io.bags.sqlite_file import SqliteStorage

        kinds: dict[str, Any] = {ROS1: Ros1Storage, MCAP: McapStorage, SQLITE: SqliteStorage}
        storage = kinds[kind_of(file)]
        with self._reading(file):
            return storage(_unpacked(file, stack) if file.suffix.lower() == ZSTD else file, stack)

    @contextmanager
    def _reading(self, file: Path | None = None) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Each library lets its storage and compression errors through.
            cause = str(error) or type(error).__name__
            if file and file != self.path:
                cause = f"{file.name}: {cause}"
            is_systems = isinstance(error, OSError) or isinstance(error.__cause__, OSError)
            if not is_systems and "not supported" not in cause:
                cause = f"truncated or damaged ({cause})"
            raise ValueError(f"cannot read {self.path}: {cause}") from error

    def cloud_topics(self, wanted: Sequence[str] = ()) -> list[str]:
        """The topics asked for, or the only cloud topic. Otherwise the error lists the choices."""
        scans: Counter[str] = Counter()
        for channel in filter(lambda channel: channel.has_clouds, self.counts):
            scans[channel.topic] += self.counts[channel]
        if not scans:
            others = ", ".join(dict.fromkeys(map(_name_and_type, self.counts))) or "none"
            advice = _RECORD_LIVOX if "livox" in others and "CustomMsg" in others else _RECORD_ONE
            raise ValueError(f"{self.path} has no PointCloud2 topic, only: {others}. {advice}")
        clouds = {topic.lstrip("/"): topic for topic in scans}
        unknown = [topic for topic in wanted if topic.lstrip("/") not in clouds]
        if unknown or (not wanted and len(clouds) > 1):
            problem = f"no cloud topic {unknown[0]}" if unknown else "several cloud topics"
            listing = ", ".join(f"{topic} ({count} scans)" for topic, count in scans.items())
            raise ValueError(f"{self.path} has {problem}. Choose with --topic from: {listing}")
        return list(dict.fromkeys(clouds[topic.lstrip("/")] for topic in wanted or clouds))

    def everything(self) -> Iterator[Any]:
        """As `Storage.everything`, read a few megabytes ahead on a thread as the caller works."""
        items = self._plain(chain.from_iterable(map(_counted, self.storages)))

        def read_batch() -> list[Any]:
            batch, size = [], 0
            while size < _BATCH_BYTES and (item := next(items, None)):
                batch.append(item)
                size += len(getattr(item, "data", b"")) + _RECORD_BYTES
            return batch

        coming = self._ahead.submit(read_batch)
        while batch := coming.result():
            coming = self._ahead.submit(read_batch)
            yield from batch

    def scans(self, topic: str, limit: int | None) -> tuple[Iterator[Record], float | None]:
        """The topic's clouds, or `limit` of them spread evenly by number, and their rate in Hz."""
        parts = []
        with self._reading():
            for storage in self.storages:
                if channels := {c for c in storage.counts if c.topic == topic and c.has_clouds}:
                    parts.append((storage, channels, storage.times_ns(channels)))
        total = sum(len(times_ns) for _, _, times_ns in parts)

        def records() -> Iterator[Record]:
            first = 0
            for storage, channels, times_ns in parts:
                if limit is None or total <= limit:
                    yield from storage.records(channels)
                else:
                    numbers = (step * total // limit - first for step in range(limit))
                    here = [number for number in numbers if 0 <= number < len(times_ns)]
                    yield from _picked(storage, channels, times_ns, here)
                first += len(times_ns)

        return self._plain(records()), _rate_hz(sorted(t for *_, times in parts for t in times))

    def _plain(self, items: Iterable[Any]) -> Iterator[Any]:
        """With each message as it was published, where rosbag2 has compressed it."""
        import zstandard

        with self._reading():
            for item in items:
                is_cdr = isinstance(item, Record) and item.channel.encoding == "cdr"
                if is_cdr and item.data.startswith(_ZSTD_MAGIC):
                    unpacker = zstandard.ZstdDecompressor().decompressobj()
                    item = item._replace(data=unpacker.decompress(item.data))
                yield item


def _name_and_type(channel: Channel) -> str:
    encoding = "" if channel.encoding in ("cdr", "ros1") else f", as {channel.encoding}"
    return f"{channel.topic} ({channel.schema.name or 'no type'}{encoding})"


def _unpacked(file: Path, stack: ExitStack) -> Path:
    import zstandard

    with zstandard.open(file, "rb") as packed:
        return temporary_copy(packed, Path(stack.enter_context(TemporaryDirectory()), file.stem))


def _counted(storage: Storage) -> Iterator[Any]:
    count = 0
    for item in storage.everything():
        count += isinstance(item, Record)
        yield item
    if count < storage.counts.total():
        raise ValueError(f"it declares {storage.counts.total()} messages, but holds {count}")


def _picked(
    storage: Storage, channels: set[Channel], times_ns: list[int], numbers: list[int]
) -> Iterator[Record]:
    """The records with those rising `numbers`, without reading the others if there is an index."""
    if not storage.is_indexed:
        wanted = set(numbers)
        yield from (r for number, r in enumerate(storage.records(channels)) if number in wanted)
        return
    for number in numbers:
        earlier = number - bisect_left(times_ns, times_ns[number])  # Those of the same time.
        yield from islice(storage.records(channels, times_ns[number]), earlier, earlier + 1)


def _rate_hz(times_ns: list[int]) -> float | None:
    """The usual rate, which neither a pause nor a burst moves."""
    window = min(_RATE_WINDOW, max(len(times_ns) // 8, 1))
    spans_ns = [late - early for early, late in zip(times_ns, times_ns[window:], strict=False)]
    span_ns = float(np.median(spans_ns or [0]))
    return 1e9 * window / span_ns if span_ns else None


@contextmanager
def open_bag(path: Path) -> Iterator[Bag]:
    with ExitStack() as stack:
        yield Bag(path, stack)
