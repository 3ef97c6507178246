"""PointCloud2 messages from arrays."""

from __future__ import annotations

import array

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from pc_selforder.io.pointcloud2 import flat_layout, point_fields


def subset_message(source: PointCloud2, rows: np.ndarray) -> PointCloud2:
    """Wrap (K, point_step) uint8 rows of `source` in a message with its header and layout."""
    message = _flat_message(source.header, source.fields, source.point_step, rows)
    message.is_bigendian = source.is_bigendian
    return message


def array_message(header: Header, points: np.ndarray) -> PointCloud2:
    """Wrap an (N,) little-endian structured array in a message with the same fields."""
    fields = [PointField(**field) for field in point_fields(points.dtype)]
    return _flat_message(header, fields, points.itemsize, points)


def _flat_message(
    header: Header, fields: list[PointField], step: int, points: np.ndarray
) -> PointCloud2:
    # rclpy takes an array.array whole; anything else it may check byte by byte.
    data = array.array("B", points.tobytes())
    return PointCloud2(header=header, fields=fields, data=data, **flat_layout(len(points), step))
