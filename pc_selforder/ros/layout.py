"""The bytes of a PointCloud2 as arrays. Needs no ROS: any object with the same attributes does."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

DATATYPES = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 8: "f8"}
"""numpy's code for each PointField datatype."""

TIME_FIELDS = ("t", "time", "timestamp", "time_stamp", "offset_time")

_AXES = ("x", "y", "z")


@dataclass(frozen=True)
class Scan:
    """Views of one message's points. Nothing is copied unless its rows are padded."""

    rows: np.ndarray
    """(N, point_step) uint8: each point's bytes."""
    xyz: np.ndarray
    """(N,) structured, with the fields x, y and z."""
    time: np.ndarray | None
    """(N,) in the driver's own unit, or None if the message has no time field."""


def parse(message: Any) -> Scan:
    """View a message's points, or raise a ValueError that names the cause and the fields seen."""
    if message.width * message.height == 0:
        # Some drivers send their empty clouds with no layout at all.
        rows = np.empty((0, message.point_step), np.uint8)
        return Scan(rows, np.empty(0, [(axis, "f4") for axis in _AXES]), np.empty(0))
    try:
        rows = _rows(message)
        return Scan(rows, _view(message, rows, _axes(message)), _time(message, rows))
    except ValueError as error:
        seen = ", ".join(
            f"{field.name} ({_type_name(field)} at {field.offset})" for field in message.fields
        )
        raise ValueError(f"{error}. Fields seen: {seen or 'none'}") from None


def arrange(scan: Scan, indices: np.ndarray, order: str) -> np.ndarray:
    """Return the (K,) ranks in the order to publish, given the kept rows `indices`, best first.

    Points of equal time, and scans without a time field, stay in the input's order.
    """
    if order == "rank":
        return np.arange(len(indices))
    ranks = np.argsort(indices)
    if order == "time" and scan.time is not None:
        return ranks[np.argsort(scan.time[indices[ranks]], kind="stable")]
    return ranks


def feature_points(
    xyz: np.ndarray, scores: np.ndarray, ranks: np.ndarray, features: np.ndarray
) -> np.ndarray:
    """Pack (K,) xyz, scores and ranks and (K, D) features into one little-endian record each.

    Coordinates keep their precision: float32 has steps of half a metre in a map frame.
    """
    coordinate = f"<f{max(xyz.dtype[axis].itemsize for axis in _AXES)}"
    dtype = [(axis, coordinate) for axis in _AXES]
    extra = [("score", "<f4"), ("rank", "<u4"), ("features", "<f4", features.shape[1:])]
    points = np.empty(len(xyz), [*dtype, *extra])
    for axis in _AXES:
        points[axis] = xyz[axis]
    points["score"], points["rank"], points["features"] = scores, ranks, features
    return points


def _rows(message: Any) -> np.ndarray:
    width, height, step = message.width, message.height, message.point_step
    if step == 0:
        raise ValueError(f"point_step is 0, but the cloud declares {width} x {height} points")
    data = np.frombuffer(message.data, np.uint8)
    # Drivers often get row_step wrong, so it counts only when there are bytes to spare.
    padded = len(data) > width * height * step and message.row_step > width * step
    row_step = message.row_step if padded else width * step
    needed = (height - 1) * row_step + width * step
    if len(data) < needed:
        raise ValueError(
            f"the data has {len(data)} bytes, but {width} x {height} points with point_step "
            f"{step} and row_step {row_step} need {needed}"
        )
    grid = np.ndarray((height, width * step), np.uint8, data, strides=(row_step, 1))
    return np.ascontiguousarray(grid).reshape(-1, step)


def _axes(message: Any) -> dict[str, Any]:
    axes = {}
    for axis in _AXES:
        field = _find(message, axis)
        if field is None:
            raise ValueError(f"the cloud has no {axis} field")
        if DATATYPES.get(field.datatype) not in ("f4", "f8"):
            raise ValueError(f"{field.name} is {_type_name(field)}, but must be float32 or float64")
        if not _fits(message, field):
            raise ValueError(f"{field.name} ends past the point_step of {message.point_step}")
        axes[axis] = field
    return axes


def _time(message: Any, rows: np.ndarray) -> np.ndarray | None:
    for name in TIME_FIELDS:
        field = _find(message, name)
        if field is not None and field.datatype in DATATYPES and _fits(message, field):
            return _view(message, rows, {name: field})[name]
    return None


def _find(message: Any, name: str) -> Any:
    """Return the field of that name, else one that differs only in case, else None."""
    matches = [field for field in message.fields if field.name.lower() == name]
    return min(matches, key=lambda field: field.name != name, default=None)


def _fits(message: Any, field: Any) -> bool:
    return field.offset + np.dtype(DATATYPES[field.datatype]).itemsize <= message.point_step


def _view(message: Any, rows: np.ndarray, fields: dict[str, Any]) -> np.ndarray:
    byte_order = ">" if message.is_bigendian else "<"
    dtype = np.dtype(
        {
            "names": list(fields),
            "formats": [byte_order + DATATYPES[field.datatype] for field in fields.values()],
            "offsets": [field.offset for field in fields.values()],
            "itemsize": message.point_step,
        }
    )
    return np.frombuffer(rows, dtype)


def _type_name(field: Any) -> str:
    code = DATATYPES.get(field.datatype)
    return np.dtype(code).name if code else f"datatype {field.datatype}"
