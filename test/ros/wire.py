"""Clouds as drivers publish them, built without the code under test."""

import array

import numpy as np
from sensor_msgs.msg import PointCloud2, PointField

DATATYPES = {"i1": 1, "u1": 2, "i2": 3, "u2": 4, "i4": 5, "u4": 6, "f4": 7, "f8": 8}
DATATYPES |= {"i8": 9, "u8": 10, "b1": 11}
XYZ = "x:f4:0 y:f4:4 z:f4:8"
XYZIRC = f"{XYZ} intensity:u1:12 return_type:u1:13 channel:u2:14"


def layout(step, fields, byte_order="<"):
    """A dtype from words of the form name:type:offset."""
    names, codes, offsets = zip(*(word.split(":") for word in fields.split()), strict=True)
    return np.dtype(
        {
            "names": names,
            "formats": [byte_order + code for code in codes],
            "offsets": list(map(int, offsets)),
            "itemsize": step,
        }
    )


# Each driver's layout, what it writes for no return, and the height of its clouds.
DRIVERS = {
    "velodyne": (layout(22, f"{XYZ} intensity:f4:12 ring:u2:16 time:f4:18"), np.nan, 16),
    "ouster": (
        layout(
            48,
            f"{XYZ} intensity:f4:16 t:u4:20 reflectivity:u2:24 ring:u2:26 ambient:u2:28 "
            "range:u4:32",
        ),
        np.nan,
        16,
    ),
    "livox": (layout(26, f"{XYZ} intensity:f4:12 tag:u1:16 line:u1:17 timestamp:f8:18"), 0, 1),
    "hesai": (layout(26, f"{XYZ} intensity:f4:12 ring:u2:16 timestamp:f8:18"), 0, 1),
    "robosense": (layout(16, f"{XYZ} intensity:f4:12"), np.nan, 1),
    "robosense_17": (layout(17, f"{XYZ} intensity:f4:12 feature:u1:16"), np.nan, 1),
    "robosense_26": (layout(26, f"{XYZ} intensity:f4:12 ring:u2:16 timestamp:f8:18"), np.nan, 16),
    "robosense_27": (
        layout(27, f"{XYZ} intensity:f4:12 ring:u2:16 timestamp:f8:18 feature:u1:26"),
        np.nan,
        16,
    ),
    "autoware_xyzirc": (layout(16, XYZIRC), np.nan, 1),
    "autoware_xyzircaedt": (
        layout(32, f"{XYZIRC} azimuth:f4:16 elevation:f4:20 distance:f4:24 time_stamp:u4:28"),
        np.nan,
        1,
    ),
    "depth_camera_16": (layout(16, f"{XYZ} rgb:f4:12"), np.nan, 48),
    "depth_camera_32": (layout(32, f"{XYZ} rgb:f4:16"), np.nan, 48),
}
DRIVERS["older_ouster"] = (DRIVERS["ouster"][0], 0, 16)
PLAIN = DRIVERS["robosense"][0]


def make_points(dtype=PLAIN, size=2400, seed=0, offset_m=0.0):
    """Distinct valid points. All other bytes, padding included, are noise."""
    rng = np.random.default_rng(seed)
    points = np.frombuffer(bytearray(rng.bytes(size * dtype.itemsize)), dtype)
    for name, extent_m in zip(dtype.names[:3], (20, 20, 2), strict=True):
        points[name] = rng.uniform(-extent_m, extent_m, size) + offset_m
    return points


def points_at(xyz, dtype=PLAIN):
    """`make_points` at these (N, 3) places."""
    points = make_points(dtype, len(xyz))
    points["x"], points["y"], points["z"] = xyz.T
    return points


def rows_of(points):
    """Each point's bytes. numpy does not copy a structured array's padding, so index these."""
    return points.view(np.uint8).reshape(-1, points.itemsize)


def make_message(points, height=1, **changes):
    fields = [
        PointField(name=name, offset=offset, datatype=DATATYPES[dtype.str[1:]], count=1)
        for name, (dtype, offset) in points.dtype.fields.items()
    ]
    width = len(points) // height
    attributes = {
        "height": height,
        "width": width,
        "fields": fields,
        "is_bigendian": points.dtype[0].byteorder == ">",
        "point_step": points.itemsize,
        "row_step": width * points.itemsize,
        "data": rows_of(points).tobytes(),
    } | changes
    message = PointCloud2(**attributes | {"data": array.array("B", attributes["data"])})
    message.header.frame_id = "lidar"
    return message


def source_rows(output, points):
    """Which row of `points` each output point equals byte for byte. Fails if there is none.

    Real scans repeat whole rows; of equal ones, the next in the input's order is taken.
    """
    index = {}
    for number, row in enumerate(rows_of(points)):
        index.setdefault(row.tobytes(), []).append(number)
    found = [-1]
    for row in np.frombuffer(output.data, np.uint8).reshape(-1, output.point_step):
        equal = index[row.tobytes()]
        found.append(next((number for number in equal if number > found[-1]), equal[0]))
    return np.array(found[1:], int)


def column(message, name):
    """One field of a little-endian message, as (N,) or (N, count)."""
    [field] = [field for field in message.fields if field.name == name]
    [code] = [code for code, datatype in DATATYPES.items() if datatype == field.datatype]
    rows = np.frombuffer(message.data, np.uint8).reshape(-1, message.point_step)
    end = field.offset + field.count * int(code[1])
    values = rows[:, field.offset : end].copy().view(f"<{code}")
    return values[:, 0] if field.count == 1 else values
