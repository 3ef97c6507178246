"""PointCloud2 messages from arrays."""

from __future__ import annotations

import array
from typing import Any

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from pc_selforder.io.pointcloud2 import CloudView, array_content


def output_message(view: CloudView, output: np.ndarray) -> PointCloud2:
    """Wrap (K,) row numbers of a message, or (K,) new points, under that message's header."""
    return _message(view.message.header, **view.content(output, PointField))


def array_message(header: Header, points: np.ndarray) -> PointCloud2:
    """Wrap an (N,) little-endian structured array in a message with the same fields."""
    return _message(header, **array_content(points, PointField))


def _message(header: Header, data: np.ndarray, **layout: Any) -> PointCloud2:
    # rclpy takes an array.array whole; anything else it may check byte by byte.
    whole = array.array("B")
    whole.frombytes(data.data)
    return PointCloud2(header=header, data=whole, **layout)
