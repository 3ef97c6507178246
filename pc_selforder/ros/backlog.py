"""Which of the waiting scans are still worth reducing. Needs no ROS."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable
from typing import Generic, TypeVar

SCAN_PERIOD_S = 0.1
"""How long the node may be busy without a break before it counts as behind: a LiDAR's 10 Hz."""

Item = TypeVar("Item")


class Backlog(Generic[Item]):
    """Keeps a burst whole, but only the newest `depth` scans while the node is behind.

    It measures instead of predicting, so it needs no idea of what a scan will cost.
    """

    def __init__(self, depth: int, on_drop: Callable[[], None]) -> None:
        self._depth, self._on_drop = depth, on_drop
        self._waiting: deque[Item] = deque()
        self._busy_since_s: float | None = None

    def add(self, scan: Item, now_s: float) -> None:
        if self._busy_since_s is None:
            self._busy_since_s = now_s
        self._waiting.append(scan)
        self._shed(now_s)

    def pop(self, now_s: float) -> Item | None:
        """The scan to reduce now, if there is one."""
        self._shed(now_s)
        return self._waiting.popleft() if self._waiting else None

    def rest(self) -> bool:
        """End the busy spell if nothing waits, and return whether that was so."""
        if not self._waiting:
            self._busy_since_s = None
        return not self._waiting

    def _shed(self, now_s: float) -> None:
        behind = self._busy_since_s is not None and now_s - self._busy_since_s >= SCAN_PERIOD_S
        while behind and len(self._waiting) > self._depth:
            self._waiting.popleft()
            self._on_drop()
