"""The node's input: a subscription that matches its publishers and feeds a backlog."""

from __future__ import annotations

import os
import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy

# Its own module is qos_event in Humble and event_handler in Jazzy; both import it here.
from rclpy.subscription import Subscription, SubscriptionEventCallbacks
from sensor_msgs.msg import PointCloud2

from pc_selforder.ros import dds
from pc_selforder.ros.backlog import Backlog
from pc_selforder.ros.health import Health, Link, SequenceGaps

TOPIC = "points"

BURST = 32
"""How many scans DDS holds while one is being reduced. Only the places in use take memory."""

_CLOUD_TYPE = "sensor_msgs/msg/PointCloud2"
_MATCH_PERIOD_S = 0.2
# After Humble, rclpy can tell a callback each message's sequence number and when it was sent.
_NUMBERED = hasattr(Subscription, "CallbackType")


class Arrival(NamedTuple):
    message: PointCloud2
    taken_s: float
    latched: bool
    """Whether its publisher keeps it for subscribers that come later (transient local)."""


class Inlet:
    """Calls `on_scan` with each scan that its backlog keeps, and counts the others in `health`."""

    def __init__(
        self,
        node: Node,
        on_scan: Callable[[Arrival], None],
        health: Health,
        depth: int,
        reliability: str,
    ) -> None:
        self._node, self._on_scan, self._health = node, on_scan, health
        self._history = max(depth + 1, BURST)
        self._backlog: Backlog[Arrival] = Backlog(depth, self._on_drop)
        self._reliable, self._latched = reliability != "best_effort", False
        self._follows = reliability == "auto"
        self._sequence, self._scan_bytes = SequenceGaps(), 0
        self._sent_ns: deque[int] = deque(maxlen=self._history)
        self._subscription = self._subscribe()
        self._more = node.create_guard_condition(self._reduce_next)
        # Humble has no event for a new publisher, so watch the graph.
        self._watch = node.create_timer(_MATCH_PERIOD_S, self._look_around, clock=steady_clock())
        self._look_around()

    def close(self) -> None:
        self._node.destroy_timer(self._watch)
        self._node.destroy_guard_condition(self._more)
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
            profile=f"{dds.profile_variable(os.environ)}={dds.shipped_profile(os.environ)}",
            offers_reliable=tuple(map(_is_reliable, self._offers())),
            subscribed_reliable=self._reliable,
            other_types=tuple(sorted(types - {_CLOUD_TYPE})),
            other_topics=tuple(sorted(clouds - own)),
            fits_socket=self._scan_bytes <= dds.largest_socket_buffer(),
        )

    def _offers(self) -> list[QoSProfile]:
        publishers = self._node.get_publishers_info_by_topic(TOPIC)
        return [info.qos_profile for info in publishers if info.topic_type == _CLOUD_TYPE]

    def _look_around(self) -> None:
        """Ask for as much as every publisher offers. To ask for more is to hear nothing."""
        offers = self._offers()
        self._sequence.expect(publishers=len(offers))
        self._health.count("dropped", time.monotonic(), self._sequence.take_overwritten())
        reliable = all(map(_is_reliable, offers)) if self._follows and offers else self._reliable
        latched = bool(offers) and all(map(_is_latched, offers))
        if (reliable, latched) == (self._reliable, self._latched):
            return
        self._reliable, self._latched = reliable, latched
        self._take_waiting()
        self._more.trigger()
        self._node.destroy_subscription(self._subscription)
        self._subscription = self._subscribe()
        if offers:
            kind = ("reliable" if reliable else "best effort") + " and transient local" * latched
            self._node.get_logger().info(f"Listening as {kind}, to match the driver.")

    def _subscribe(self) -> Subscription:
        policy = ReliabilityPolicy.RELIABLE if self._reliable else ReliabilityPolicy.BEST_EFFORT
        qos = QoSProfile(
            depth=self._history, reliability=policy, durability=durability(self._latched)
        )
        # A mismatch is mended here or explained by the node, so rclpy's own warning would mislead.
        events = SubscriptionEventCallbacks(message_lost=self._on_lost, use_default_callbacks=False)
        callback: Any = self._on_message if _NUMBERED else partial(self._on_message, info={})
        return self._node.create_subscription(
            PointCloud2, TOPIC, callback, qos, event_callbacks=events
        )

    def _on_drop(self) -> None:
        self._health.count("dropped", time.monotonic())

    def _on_lost(self, event: Any) -> None:
        self._health.count("lost", time.monotonic(), event.total_count_change)
        self._sequence.lost(event.total_count_change)

    def _on_message(self, message: PointCloud2, info: dict[str, Any]) -> None:
        self._admit(message, info)
        self._reduce_next()

    def _reduce_next(self) -> None:
        """One scan a call, so that timers and services get their turn under any load."""
        self._take_waiting()
        if arrival := self._backlog.pop(time.monotonic()):
            self._on_scan(arrival)
            self._take_waiting()
        if not self._backlog.rest():
            self._more.trigger()

    def _take_waiting(self) -> None:
        handle = self._subscription.handle
        with handle:
            # Bounded, because a fast publisher could refill the history for ever.
            for _ in range(self._history):
                if (waiting := handle.take_message(PointCloud2, False)) is None:
                    break
                self._admit(*waiting)

    def _admit(self, message: PointCloud2, info: dict[str, Any]) -> None:
        now_s = self._health.heard_s = time.monotonic()
        self._scan_bytes = len(message.data)
        self._sequence.saw(info.get("publication_sequence_number"))
        if sent_ns := info.get("source_timestamp"):
            if self._latched and sent_ns in self._sent_ns:
                return  # Heard live, and now handed again to the new subscription.
            self._sent_ns.append(sent_ns)
        self._backlog.add(Arrival(message, now_s, self._latched), now_s)


def durability(latched: bool) -> DurabilityPolicy:
    return DurabilityPolicy.TRANSIENT_LOCAL if latched else DurabilityPolicy.VOLATILE


def steady_clock() -> Clock:
    """Return a clock for housekeeping timers, which must run while simulated time stands still."""
    return Clock(clock_type=ClockType.STEADY_TIME)


def _is_reliable(offer: QoSProfile) -> bool:
    return offer.reliability != ReliabilityPolicy.BEST_EFFORT


def _is_latched(offer: QoSProfile) -> bool:
    return offer.durability == DurabilityPolicy.TRANSIENT_LOCAL
