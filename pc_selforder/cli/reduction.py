"""The work of `reduce`: the node's selection, applied to files and bags."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from pc_selforder.io import find_clouds
from pc_selforder.io.bag_copy import bag_like
from pc_selforder.io.bags import Bag, open_bag
from pc_selforder.io.files import extension_of, format_of, naming, open_cloud
from pc_selforder.io.pointcloud2 import AXES, TIME_FIELDS, parse
from pc_selforder.pipeline.outputs import Pipeline
from pc_selforder.pipeline.selector import Selector


class Reduction:
    """Writes reduced copies, and counts what went through."""

    def __init__(self, select: Selector) -> None:
        self._pipeline = Pipeline(select, self._warn)
        self._outputs = {o.suffix: o.make for o in self._pipeline.outputs if o.suffix is not None}
        self._scans = self._points_in = self._points_out = self._unreadable = 0
        self._warned: set[str] = set()

    def summary(self) -> str:
        scans = f"{self._scans:,} scan{'s' * (self._scans != 1)}"
        text = f"Reduced {scans} from {self._points_in:,} points to {self._points_out:,}."
        if self._unreadable:
            text += f" Copied {self._unreadable:,} unreadable ones as they were."
        return text

    def folder(self, source: Path, target: Path) -> None:
        for path in tqdm(find_clouds(source), unit="file", leave=False, disable=None):
            output = target / path.relative_to(source)
            output.parent.mkdir(parents=True, exist_ok=True)
            self.file(path, output)

    def file(self, source: Path, target: Path) -> None:
        with naming("write", target.name):
            write = format_of(target).write
        cloud = open_cloud(source)
        fields = {name.lower(): name for name in cloud.points.dtype.names or ()}
        times = (
            cloud.points[fields[name]] for name in (*TIME_FIELDS, "gps_time") if name in fields
        )
        with naming("reduce", source):
            outputs = self._reduce(cloud.points, next(times, None))
        cut = len(target.name) - len(extension_of(target))
        stem, extension = target.name[:cut], target.name[cut:]
        for suffix, output in outputs.items():
            if output.dtype.names:  # New points, whose columns few cloud formats could hold.
                columns: Any = {n: output[n] for n in output.dtype.names if n not in AXES}
                path = target.with_name(f"{stem}.{suffix.lstrip('_')}.npz")
                np.savez(_unused(path), row=outputs[""], **columns)
            else:
                with naming("write", f"{stem}{suffix}{extension}"):
                    write(_unused(target.with_name(f"{stem}{suffix}{extension}")), cloud, output)

    def bag(self, source: Path, target: Path, wanted: Sequence[str]) -> None:
        with open_bag(source) as bag:
            topics = bag.cloud_topics(wanted)
            suffixes = [suffix for suffix in self._outputs if suffix]
            if taken := {t + suffix for t in topics for suffix in suffixes} & set(
                bag.reader.topics
            ):
                raise ValueError(f"{source} has a topic {min(taken)} already")
            with bag_like(bag, target) as write:
                total = bag.reader.message_count
                progress = tqdm(
                    bag.all_records(), total=total, unit="msg", leave=False, disable=None
                )
                for connection, time_ns, data in progress:
                    is_cloud = connection.topic in topics
                    outputs = self._message(bag, data) if is_cloud else {"": data}
                    for suffix, output in outputs.items():
                        write(connection, suffix, time_ns, output)
            if not self._scans:
                raise ValueError(f"{source} has no readable scan on {', '.join(topics)}")

    def _message(self, bag: Bag, data: bytes) -> dict[str, Any]:
        """Each output's serialised message, by the suffix of its topic."""
        try:
            view = parse(bag.decode(data))
            outputs = self._reduce(view.xyz, view.time)
        except ValueError as error:
            self._unreadable += 1
            if self._unreadable == 1:
                self._warn(f"Copying a scan as it is: {error}")
            return {"": data}
        field_type = bag.types.types["sensor_msgs/msg/PointField"]
        return {
            suffix: bag.encode(replace(view.message, **view.content(output, field_type)))
            for suffix, output in outputs.items()
        }

    def _reduce(self, cloud: np.ndarray, time: np.ndarray | None) -> dict[str, np.ndarray]:
        """Each output's row numbers or new points, by its suffix."""
        reduced = self._pipeline(cloud, time)
        outputs = {suffix: make(reduced) for suffix, make in self._outputs.items()}
        self._scans += 1
        self._points_in += len(cloud)
        self._points_out += len(reduced.selection.kept)
        return outputs

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            tqdm.write(text, sys.stderr)


def _unused(path: Path) -> Path:
    if path.exists():
        raise ValueError(f"two inputs would both be written as {path.name}; rename one")
    return path
