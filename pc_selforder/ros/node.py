"""The node: PointCloud2 in; the kept points, their features and diagnostics out."""

from __future__ import annotations

import subprocess
import sys
import time
from functools import cache
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from rclpy.publisher import Publisher
from rclpy.qos_overriding_options import QoSOverridingOptions
from sensor_msgs.msg import PointCloud2

from pc_selforder import Reducer
from pc_selforder.parameters import REDUCER_PARAMETERS
from pc_selforder.ros import layout
from pc_selforder.ros.health import WARN, Health
from pc_selforder.ros.inlet import Inlet, steady_clock
from pc_selforder.ros.messages import array_message, subset_message
from pc_selforder.ros.settings import declare_settings

NAME = "pc_selforder"

_OUTPUT_HISTORY = 4
_REPORT_PERIOD_S = 1.0
_REPEAT_LOG_S = 10.0


@cache
def _compile_elsewhere(model: str) -> None:
    """Fill numba's disk cache from another process: one that compiles keeps 100 MB for good.

    A failure there needs no report, because the node's own warm-up meets it again.
    """
    code = f"from pc_selforder import Reducer; Reducer(backend='cpu', model={model!r}).warm_up()"
    subprocess.run([sys.executable, "-c", code], stderr=subprocess.DEVNULL, check=False)


class ReduceNode(Node):
    """Converts and publishes; `Reducer` does the rest. Bad settings raise a ValueError."""

    def __init__(self, **node_options: Any) -> None:
        super().__init__(NAME, **node_options)
        settings = self._settings = declare_settings(self)
        self._reducer = Reducer(**{p.name: settings[p.name] for p in REDUCER_PARAMETERS})
        self.get_logger().info("Preparing. The first start compiles code, which takes a while.")
        _compile_elsewhere(settings["model"])
        self._reducer.warm_up()

        self._reduced = self._advertise("points_reduced")
        self._features = self._advertise("points_features") if settings["features"] else None
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 1)
        self._health = Health(heard_s=time.monotonic())
        self._next_warning_s: dict[str, float] = {}
        self._inlet = Inlet(
            self, self._on_scan, self._health, settings["depth"], settings["reliability"]
        )
        self.create_timer(_REPORT_PERIOD_S, self._report, clock=steady_clock())
        self.get_logger().info(
            f"Ready: {self._inlet.link().topic} -> {self._reduced.topic_name}, "
            f"{settings['points']} points, on {self._reducer.backend}."
        )

    def _advertise(self, topic: str) -> Publisher:
        # Keep-last overwrites what a stalled subscriber has not taken, so publishing never waits.
        history = self._settings["depth"] + _OUTPUT_HISTORY
        overrides = QoSOverridingOptions.with_default_policies()
        return self.create_publisher(PointCloud2, topic, history, qos_overriding_options=overrides)

    def _on_scan(self, message: PointCloud2) -> None:
        try:
            self._reduce(message)
        except ValueError as error:
            self._health.count("rejected", time.monotonic())
            self._health.last_error = f"Rejected a scan from '{message.header.frame_id}': {error}"
            self.get_logger().error(self._health.last_error, throttle_duration_sec=_REPEAT_LOG_S)

    def _reduce(self, message: PointCloud2) -> None:
        settings, reducer = self._settings, self._reducer
        reducer.points, reducer.gain = settings["points"], settings["gain"]

        scan = layout.parse(message)
        result = reducer.select(scan.xyz)
        ranks = layout.arrange(scan, result.indices, settings["order"])
        kept = result.indices[ranks]
        self._reduced.publish(subset_message(message, scan.rows.take(kept, axis=0)))
        self._health.published(self._health.heard_s, time.monotonic())

        if self._features is not None and self._features.get_subscription_count():
            features = reducer.describe()[ranks]
            points = layout.feature_points(scan.xyz[kept], result.scores[ranks], ranks, features)
            self._features.publish(array_message(message.header, points))
        if settings["order"] == "time" and scan.time is None:
            self.get_logger().warning(
                f"order is time, but the cloud has no field named {', '.join(layout.TIME_FIELDS)}. "
                "Keeping the input's order.",
                throttle_duration_sec=_REPEAT_LOG_S,
            )

    def _report(self) -> None:
        now_s = time.monotonic()
        level, summary = self._health.status(self._inlet.link(), now_s)
        # Errors are logged as they happen. Warnings are throttled one by one, so none is hidden.
        if level == WARN and now_s >= self._next_warning_s.get(summary, now_s):
            self._next_warning_s[summary] = now_s + _REPEAT_LOG_S
            self.get_logger().warning(summary)
        figures = self._health.figures(now_s) | {"backend": self._reducer.backend}
        status = DiagnosticStatus(
            level=bytes([level]),
            name=self.get_fully_qualified_name().lstrip("/"),
            message=summary,
            hardware_id=self._reducer.backend,
            values=[KeyValue(key=key, value=value) for key, value in figures.items()],
        )
        report = DiagnosticArray(status=[status])
        report.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(report)
