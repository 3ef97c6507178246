"""One stream of scans from any file, folder or bag."""

from __future__ import annotations

import logging
import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from pc_selforder.io.bags import is_bag, open_bag
from pc_selforder.io.files import EXTENSIONS, extension_of, read_cloud, visible_files
from pc_selforder.io.pointcloud2 import message_array


@dataclass(frozen=True)
class NamedScan:
    name: str
    """The file, or the bag with the topic and time: for messages and reports."""
    points: np.ndarray
    """(N,) structured, with x, y, z and the other fields, invalid points included."""
    frame: str = ""
    rate_hz: float | None = None
    """The rate of its topic, if it comes from a bag."""


def read_scans(
    path: str | os.PathLike[str], topic: str | None = None, limit: int | None = None
) -> Iterator[NamedScan]:
    """Yield the scans of a cloud file, a bag, or a folder of either, holding one at a time.

    `topic` is needed for a bag with several cloud topics. With a `limit`, at most that many are
    taken, evenly spread. A broken message in a bag is logged and skipped; a broken file, or a bag
    with no readable scan, raises a ValueError that names it.
    """
    sources = _sources(Path(path))
    if limit is not None and limit < len(sources):
        sources = [sources[step * len(sources) // limit] for step in range(limit)]
    each = None if limit is None else -(-limit // max(len(sources), 1))
    return islice(chain.from_iterable(_scans(source, topic, each) for source in sources), limit)


def _sources(path: Path) -> list[Path]:
    if is_bag(path) or not path.is_dir():
        return [path]
    files = visible_files(path)
    bags = set(filter(is_bag, {file.parent for file in files}))
    loose = [f for f in files if f.parent not in bags and (extension_of(f) or is_bag(f))]
    if not loose and not bags:
        raise ValueError(f"found no clouds in {path}; expected bags or {EXTENSIONS} files")
    return sorted([*bags, *loose])


def _scans(path: Path, wanted: str | None, limit: int | None) -> Iterator[NamedScan]:
    if not is_bag(path):
        yield NamedScan(str(path), read_cloud(path))
        return
    with open_bag(path) as bag:
        [topic] = bag.cloud_topics([wanted] if wanted else [])
        rate_hz, found = bag.rate_hz(topic), False
        records = bag.records(topic) if limit is None else bag.spread_records(topic, limit)
        for _, time_ns, data in records:
            name = f"{path}, {topic} at {(time_ns - bag.reader.start_time) / 1e9:.2f} s"
            try:
                message = bag.decode(data)
                points = message_array(message)
            except ValueError as error:
                logging.getLogger(__name__).warning("Skipped %s: %s", name, error)
                continue
            found = True
            yield NamedScan(name, points, message.header.frame_id, rate_hz)
        if not found:
            raise ValueError(f"{path} has no readable scan on {topic}")
