"""PointCloud2 messages from arrays, and back."""

from __future__ import annotations

import array

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField
from std_msgs.msg import Header

from pc_selforder.ros.layout import DATATYPES

_DATATYPE_OF = {np.dtype(code): datatype for datatype, code in DATATYPES.items()}


def subset_message(source: PointCloud2, rows: np.ndarray) -> PointCloud2:
    """Wrap (K, point_step) uint8 rows of `source` in a message with its header and layout."""
    message = _flat_message(source.header, source.fields, source.point_step, rows)
    message.is_bigendian = source.is_bigendian
    return message


def array_message(header: Header, points: np.ndarray) -> PointCloud2:
    """Wrap an (N,) little-endian structured array in a message with the same fields.

    A field of a type that PointField cannot name (a 64-bit integer) is declared as its bytes.
    """
    fields = []
    for name, (dtype, offset, *_) in (points.dtype.fields or {}).items():
        element = dtype.base if dtype.base in _DATATYPE_OF else np.dtype(np.uint8)
        count = dtype.itemsize // element.itemsize
        datatype = _DATATYPE_OF[element]
        fields.append(PointField(name=name, offset=offset, datatype=datatype, count=count))
    return _flat_message(header, fields, points.itemsize, points)


def message_array(message: PointCloud2) -> np.ndarray:
    """View a message that `array_message` made as its (N,) structured array."""
    fields = message.fields
    dtype = {
        "names": [field.name for field in fields],
        "formats": [(DATATYPES[f.datatype], f.count if f.count > 1 else ()) for f in fields],
        "offsets": [field.offset for field in fields],
        "itemsize": message.point_step,
    }
    return np.frombuffer(message.data, np.dtype(dtype))  # type: ignore[call-overload]


def _flat_message(
    header: Header, fields: list[PointField], step: int, points: np.ndarray
) -> PointCloud2:
    return PointCloud2(
        header=header,
        height=1,
        width=len(points),
        fields=fields,
        point_step=step,
        row_step=len(points) * step,
        # rclpy takes an array.array whole; anything else it may check byte by byte.
        data=array.array("B", points.tobytes()),
        is_dense=True,
    )
