"""The order and the fields of the points that go out. Needs no ROS, so `reduce` shares it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from pc_selforder.io.pointcloud2 import AXES, TIME_FIELDS

if TYPE_CHECKING:
    from pc_selforder.pipeline.selector import Selection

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


def ranked_points(selection: Selection, ranks: np.ndarray, **columns: np.ndarray) -> np.ndarray:
    """Pack the points of (K,) `ranks`, their scores and float32 `columns`, little-endian.

    Coordinates keep their precision: float32 has steps of half a metre in a map frame.
    """
    xyz, scores = selection.xyz[selection.ranking[ranks]], selection.scores[ranks]
    dtype = [(axis, f"<f{xyz.itemsize}") for axis in AXES] + [("score", "<f4"), ("rank", "<u4")]
    extra = [(name, "<f4", values.shape[1:]) for name, values in columns.items()]
    points = np.empty(len(xyz), [*dtype, *extra])
    for name, values in zip(
        points.dtype.names or (), (*xyz.T, scores, ranks, *columns.values()), strict=True
    ):
        points[name] = values
    return points
