"""The node's input: a subscription that matches its publishers and keeps the newest scans."""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy

# Its own module is qos_event in Humble and event_handler in Jazzy; both import it here.
from rclpy.subscription import Subscription, SubscriptionEventCallbacks
from sensor_msgs.msg import PointCloud2

from pc_selforder.ros.dds import shipped_profile
from pc_selforder.ros.health import Health, Link, SequenceGaps

TOPIC = "points"

SPARE_HISTORY = 1
"""Room in DDS for a scan on its way in. Each place costs a whole scan's memory."""

_CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
_MATCH_PERIOD_S = 0.2
# After Humble, rclpy can tell a callback each message's sequence number.
_NUMBERED = hasattr(Subscription, "CallbackType")
_NUMBER = "publication_sequence_number"


class Inlet:
    """Calls `on_scan` with the newest `depth` waiting scans, and counts the others in `health`."""

    def __init__(
        self,
        node: Node,
        on_scan: Callable[[PointCloud2], None],
        health: Health,
        depth: int,
        reliability: str,
    ) -> None:
        self._node = node
        self._on_scan = on_scan
        self._health = health
        self._depth = depth
        self._reliable = reliability != "best_effort"
        self._follows = reliability == "auto"
        self._sequence = SequenceGaps()
        self._subscription = self._subscribe()
        # Humble has no event for a new publisher, so watch the graph.
        self._watch = node.create_timer(_MATCH_PERIOD_S, self._look_around, clock=steady_clock())
        self._look_around()

    def close(self) -> None:
        self._node.destroy_timer(self._watch)
        self._node.destroy_subscription(self._subscription)

    def link(self) -> Link:
        """Describe the input topic as the graph shows it now."""
        node = self._node
        types = {info.topic_type for info in node.get_publishers_info_by_topic(TOPIC)}
        own = {publisher.topic_name for publisher in node.publishers}
        clouds = {
            topic
            for topic, topic_types in node.get_topic_names_and_types()
            if _CLOUD_TYPE in topic_types and node.count_publishers(topic)
        }
        return Link(
            topic=self._subscription.topic_name,
            profile=str(shipped_profile(os.environ)),
            offers_reliable=self._offers_reliable(),
            subscribed_reliable=self._reliable,
            other_types=tuple(sorted(types - {_CLOUD_TYPE})),
            other_topics=tuple(sorted(clouds - own)),
        )

    def _offers_reliable(self) -> tuple[bool, ...]:
        return tuple(
            info.qos_profile.reliability != ReliabilityPolicy.BEST_EFFORT
            for info in self._node.get_publishers_info_by_topic(TOPIC)
            if info.topic_type == _CLOUD_TYPE
        )

    def _look_around(self) -> None:
        offers = self._offers_reliable()
        self._sequence.expect(publishers=len(offers))
        self._health.count("dropped", time.monotonic(), self._sequence.take_overwritten())
        # Be reliable if every publisher is: best effort hears both kinds, but loses scans.
        if self._follows and offers and all(offers) != self._reliable:
            self._reliable = all(offers)
            self._node.destroy_subscription(self._subscription)
            self._subscription = self._subscribe()
            kind = "reliable" if self._reliable else "best effort"
            self._node.get_logger().info(f"Listening as {kind}, to match the driver.")

    def _subscribe(self) -> Subscription:
        policy = ReliabilityPolicy.RELIABLE if self._reliable else ReliabilityPolicy.BEST_EFFORT
        qos = QoSProfile(depth=self._depth + SPARE_HISTORY, reliability=policy)
        # A mismatch is mended here or explained by the node, so rclpy's own warning would mislead.
        events = SubscriptionEventCallbacks(message_lost=self._on_lost, use_default_callbacks=False)
        callback: Any = self._on_message if _NUMBERED else partial(self._on_message, info={})
        return self._node.create_subscription(
            PointCloud2, TOPIC, callback, qos, event_callbacks=events
        )

    def _on_lost(self, event: Any) -> None:
        self._health.count("lost", time.monotonic(), event.total_count_change)
        self._sequence.lost(event.total_count_change)

    def _on_message(self, message: PointCloud2, info: dict[str, Any]) -> None:
        self._health.heard_s = time.monotonic()
        self._sequence.saw(info.get(_NUMBER))
        newest = deque([message], maxlen=self._depth)
        taken = 1
        with self._subscription.handle:
            # Bounded, because a fast publisher could refill the history for ever.
            while taken < self._depth + SPARE_HISTORY:
                waiting = self._subscription.handle.take_message(PointCloud2, False)
                if waiting is None:
                    break
                newest.append(waiting[0])
                self._sequence.saw(waiting[1].get(_NUMBER))
                taken += 1
        if newest[0] is not message:
            del message.data[:]  # The executor holds on to this stale scan until we return.
        self._health.count("dropped", self._health.heard_s, taken - len(newest))
        for scan in newest:
            self._on_scan(scan)


def steady_clock() -> Clock:
    """Return a clock for housekeeping timers, which must run while simulated time stands still."""
    return Clock(clock_type=ClockType.STEADY_TIME)
