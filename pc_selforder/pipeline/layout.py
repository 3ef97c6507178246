"""The order of the points that go out."""

from __future__ import annotations

import numpy as np

from pc_selforder.io.pointcloud2 import TIME_FIELDS

NO_TIME_FIELD = (
    f"order is time, but the cloud has no field named {', '.join(TIME_FIELDS)}. "
    "Keeping the input's order."
)


def arrange(indices: np.ndarray, order: str, time: np.ndarray | None) -> np.ndarray:
    """Return the (K,) ranks in the order to publish, given the kept rows `indices`, best first.

    Points of equal time, and scans with no (N,) `time`, stay in the input's order.
    """
    if order == "rank":
        return np.arange(len(indices))
    ranks = np.argsort(indices)
    if order == "time" and time is not None:
        return ranks[np.argsort(time[indices[ranks]], kind="stable")]
    return ranks
