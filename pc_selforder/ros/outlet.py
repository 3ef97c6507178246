"""The node's outputs: one pass over a scan, published on each topic that wants it."""

from __future__ import annotations

import time
from typing import Any

import numpy as np
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import PointCloud2

from pc_selforder import Reducer
from pc_selforder.io.pointcloud2 import parse
from pc_selforder.parameters import REDUCER_PARAMETERS
from pc_selforder.pipeline.gap import sample_gaps
from pc_selforder.pipeline.outputs import Pipeline
from pc_selforder.pipeline.selector import Selector
from pc_selforder.ros.health import REPEAT_LOG_S, Health, percentiles
from pc_selforder.ros.messages import output_message
from pc_selforder.ros.warmup import load_kernels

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
        self._pipeline = Pipeline(Selector(self.reducer, settings), self._warn)
        self._figures: dict[str, str] = {}
        self._publishers = [self._advertise(output.topic) for output in self._pipeline.outputs]
        self.reduced = self._publishers[0]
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
        return self._node.create_publisher(
            PointCloud2, topic, history, qos_overriding_options=overrides
        )

    def _publish(self, message: PointCloud2) -> None:
        view = parse(message)
        reduced = self._pipeline(view.xyz, view.time)
        for output, publisher in zip(self._pipeline.outputs, self._publishers, strict=True):
            if publisher is self.reduced:
                publisher.publish(output_message(view, output.make(reduced)))
                self._health.published(self._health.heard_s, time.monotonic())
            elif publisher.get_subscription_count():
                publisher.publish(output_message(view, output.make(reduced)))
        if not self._figures:
            xyz, kept = reduced.selection.xyz, reduced.selection.kept
            self._figures = _figures(len(xyz), len(kept), sample_gaps(xyz, kept))

    def _warn(self, text: str) -> None:
        self._log.warning(text, throttle_duration_sec=REPEAT_LOG_S)

    def _notice_fault(self) -> None:
        if self.reducer.fault and not self._health.fault:
            self._health.fault = f"Now running on {self.reducer.backend}: {self.reducer.fault}"
            self._log.warning(self._health.fault)


def _figures(points_in: float, points_out: float, gaps_m: np.ndarray) -> dict[str, str]:
    sizes = {"points_in": str(points_in), "points_out": str(points_out)}
    return sizes | percentiles("gap_p{}_m", gaps_m, decimals=3)
