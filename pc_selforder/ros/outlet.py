"""The node's outputs: one pass over a scan, published on each topic that wants it."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from pc_selforder import Reducer
from pc_selforder.io.pointcloud2 import parse
from pc_selforder.parameters import REDUCER_PARAMETERS
from pc_selforder.pictures.colours import Palette, packed_rgb
from pc_selforder.pipeline.gap import sample_gaps
from pc_selforder.pipeline.layout import NO_TIME_FIELD, arrange, ranked_points
from pc_selforder.pipeline.selector import Selection, Selector
from pc_selforder.ros.health import REPEAT_LOG_S, Health, percentiles
from pc_selforder.ros.messages import array_message, subset_message
from pc_selforder.ros.warmup import load_kernels

TOPIC = "points_reduced"

_HISTORY = 4


class Outlet:
    """Owns the reducer and the publishers. Raises a ValueError if the reducer cannot start."""

    def __init__(self, node: Node, settings: dict[str, Any], health: Health) -> None:
        self._node, self._settings, self._health = node, settings, health
        self._log = node.get_logger()
        self.reducer = Reducer(**{p.name: settings[p.name] for p in REDUCER_PARAMETERS})
        if self.reducer.notice:
            self._log.info(self.reducer.notice)
        load_kernels(settings["model"], self._log.info)
        self.reducer.warm_up()
        self._select = Selector(self.reducer, settings)
        self._figures: dict[str, str] = {}
        self._palette: Palette | None = None

        self._publishers: list[Publisher] = []
        self.reduced = self._advertise(TOPIC)
        self._extras = {k: self._advertise(f"{TOPIC}_{k}") for k in self._select.extra_budgets}
        self._features = self._advertise("points_features") if settings["features"] else None
        self._coloured = self._advertise("points_coloured") if settings["features"] else None
        self._notice_fault()

    def close(self) -> None:
        for publisher in self._publishers:
            self._node.destroy_publisher(publisher)

    def publish(self, message: PointCloud2) -> None:
        """Reduce one scan. One that cannot be read is counted and logged."""
        try:
            self._publish(message)
        except ValueError as error:
            self._health.count("rejected", time.monotonic())
            self._health.last_error = f"Rejected a scan from '{message.header.frame_id}': {error}"
            self._log.error(self._health.last_error, throttle_duration_sec=REPEAT_LOG_S)
        self._notice_fault()

    def take_figures(self) -> dict[str, str]:
        """Return the sizes and gaps of the first scan since the last call, or NaN for none."""
        figures, self._figures = self._figures, {}
        return figures or _figures(np.nan, np.nan, np.empty(0))

    def _advertise(self, topic: str) -> Publisher:
        # Keep-last overwrites what a stalled subscriber has not taken, so publishing never waits.
        history = self._settings["depth"] + _HISTORY
        overrides = QoSOverridingOptions.with_default_policies()
        self._publishers.append(
            self._node.create_publisher(
                PointCloud2, topic, history, qos_overriding_options=overrides
            )
        )
        return self._publishers[-1]

    def _publish(self, message: PointCloud2) -> None:
        scan, order = parse(message), self._settings["order"]
        selection = self._select(scan.xyz)

        def send(publisher: Publisher, budget: int) -> np.ndarray:
            ranks = arrange(selection.ranking[:budget], order, scan.time)
            rows = scan.rows.take(selection.ranking[ranks], axis=0)
            publisher.publish(subset_message(message, rows))
            return ranks

        ranks = send(self.reduced, selection.budget)
        self._health.published(self._health.heard_s, time.monotonic())
        for budget, publisher in self._extras.items():
            if _is_wanted(publisher):
                send(publisher, budget)
        self._publish_features(message.header, selection, ranks)
        if not self._figures:
            gaps_m = sample_gaps(selection.xyz, selection.kept)
            self._figures = _figures(len(selection.xyz), len(ranks), gaps_m)
        if order == "time" and scan.time is None:
            self._log.warning(NO_TIME_FIELD, throttle_duration_sec=REPEAT_LOG_S)

    def _publish_features(self, header: Header, selection: Selection, ranks: np.ndarray) -> None:
        wanted = [p for p in (self._features, self._coloured) if p is not None and _is_wanted(p)]
        if not wanted:
            return
        features = self.reducer.describe()[ranks]
        for publisher in wanted:
            if publisher is self._features:
                points = ranked_points(selection, ranks, features=features)
            else:
                points = ranked_points(selection, ranks, rgb=self._colour(features))
            publisher.publish(array_message(header, points))

    def _colour(self, features: np.ndarray) -> np.ndarray:
        if not len(features):
            return np.empty(0, np.float32)
        # A first scan of a few points would give a poor palette.
        if self._palette is None or len(features) > 2 * self._palette.fitted_to:
            self._palette = Palette(features)
        return packed_rgb(self._palette(features))

    def _notice_fault(self) -> None:
        if self.reducer.fault and not self._health.fault:
            self._health.fault = f"Now running on {self.reducer.backend}: {self.reducer.fault}"
            self._log.warning(self._health.fault)


def _figures(points_in: float, points_out: float, gaps_m: np.ndarray) -> dict[str, str]:
    sizes = {"points_in": str(points_in), "points_out": str(points_out)}
    return sizes | percentiles("gap_p{}_m", gaps_m, decimals=3)


def _is_wanted(publisher: Publisher) -> bool:
    return publisher.get_subscription_count() > 0
