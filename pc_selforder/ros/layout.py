"""The order and the fields of the points that go out. Needs no ROS, so `reduce` shares it."""

from __future__ import annotations

import numpy as np

from pc_selforder.io.pointcloud2 import AXES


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


def ranked_points(
    xyz: np.ndarray, scores: np.ndarray, ranks: np.ndarray, **columns: np.ndarray
) -> np.ndarray:
    """Pack (K, 3) xyz, (K,) scores and ranks, and float32 `columns` into little-endian records.

    Coordinates keep their precision: float32 has steps of half a metre in a map frame.
    """
    dtype = [(axis, f"<f{xyz.itemsize}") for axis in AXES] + [("score", "<f4"), ("rank", "<u4")]
    extra = [(name, "<f4", values.shape[1:]) for name, values in columns.items()]
    points = np.empty(len(xyz), [*dtype, *extra])
    for name, values in zip(
        points.dtype.names or (), (*xyz.T, scores, ranks, *columns.values()), strict=True
    ):
        points[name] = values
    return points
