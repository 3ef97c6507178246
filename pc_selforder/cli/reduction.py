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
from pc_selforder.io.pointcloud2 import TIME_FIELDS, flat_layout, parse, point_fields
from pc_selforder.pipeline.layout import NO_TIME_FIELD, arrange, ranked_points
from pc_selforder.pipeline.selector import Selector

_FEATURES = "_features"


class Reduction:
    """Writes reduced copies, and counts what went through."""

    def __init__(self, select: Selector) -> None:
        self._select = select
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
            kept, features = self._reduce(cloud.points, next(times, None))
        cut = len(target.name) - len(extension_of(target))
        stem, extension = target.name[:cut], target.name[cut:]
        for suffix, rows in kept.items():
            with naming("write", f"{stem}{suffix}{extension}"):
                write(_unused(target.with_name(f"{stem}{suffix}{extension}")), cloud, rows)
        if features is not None:
            columns: Any = {name: features[name] for name in ("score", "rank", "features")}
            np.savez(_unused(target.with_name(f"{stem}.features.npz")), row=kept[""], **columns)

    def bag(self, source: Path, target: Path, wanted: Sequence[str]) -> None:
        with open_bag(source) as bag:
            topics = bag.cloud_topics(wanted)
            suffixes = [f"_{budget}" for budget in self._select.extra_budgets]
            suffixes += [_FEATURES] * self._select.settings["features"]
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
            message = bag.decode(data)
            scan = parse(message)
            kept, features = self._reduce(scan.xyz, scan.time)
        except ValueError as error:
            self._unreadable += 1
            if self._unreadable == 1:
                self._warn(f"Copying a scan as it is: {error}")
            return {"": data}

        def encode(points: np.ndarray, step: int, **changes: Any) -> memoryview:
            layout = flat_layout(len(points), step) | {"data": points.view(np.uint8).ravel()}
            return bag.encode(replace(message, **layout, **changes))

        step = message.point_step
        outputs = {suffix: encode(scan.rows.take(rows, 0), step) for suffix, rows in kept.items()}
        if features is not None:
            field_type = bag.types.types["sensor_msgs/msg/PointField"]
            fields = [field_type(**field) for field in point_fields(features.dtype)]
            outputs[_FEATURES] = encode(
                features, features.itemsize, fields=fields, is_bigendian=False
            )
        return outputs

    def _reduce(
        self, cloud: np.ndarray, time: np.ndarray | None
    ) -> tuple[dict[str, np.ndarray], np.ndarray | None]:
        """The rows kept for each budget, by its suffix, and the features of the main budget."""
        select, order = self._select, self._select.settings["order"]
        selection = select(cloud)
        if order == "time" and time is None:
            self._warn(NO_TIME_FIELD)
        budgets = {"": selection.budget} | {f"_{k}": k for k in select.extra_budgets}
        ranks = {name: arrange(selection.ranking[:k], order, time) for name, k in budgets.items()}
        features = None
        if select.settings["features"]:
            described = select.reducer.describe()[ranks[""]]
            features = ranked_points(selection, ranks[""], features=described)
        self._scans += 1
        self._points_in += len(cloud)
        self._points_out += len(selection.kept)
        return {name: selection.ranking[chosen] for name, chosen in ranks.items()}, features

    def _warn(self, text: str) -> None:
        if text not in self._warned:
            self._warned.add(text)
            tqdm.write(text, sys.stderr)


def _unused(path: Path) -> Path:
    if path.exists():
        raise ValueError(f"two inputs would both be written as {path.name}; rename one")
    return path
