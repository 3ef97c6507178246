"""PCD files, read as PCL reads them.

pypcd4 decodes the data. It is stricter than PCL about headers and white space, and it splits a
field with COUNT above 1 into columns, so this module tidies what goes in and what comes out.
"""

from __future__ import annotations

import io
import math
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from pc_selforder.io.records import Cloud, declarable_fields, join_fields, text_rows

Header = dict[str, list[str]]

_KEYS = ("FIELDS", "SIZE", "TYPE", "COUNT", "WIDTH", "HEIGHT", "POINTS", "DATA")
_PADDING = "_"
_IDENTITY = (0, 0, 0, 1, 0, 0, 0)


def read_pcd(path: Path) -> Cloud:
    """Read the file's points, without the padding fields."""
    from pypcd4 import PointCloud

    with path.open("rb") as file:
        header = _read_header(file)
        body = file.read()
    if header["DATA"] == ["ascii"]:
        body = text_rows(body, int(header["POINTS"][0]), sum(map(int, header["COUNT"])))
    text = "".join(f"{key} {' '.join(header[key])}\n" for key in _KEYS)
    tidy: Any = io.BytesIO(text.encode() + body)  # pypcd4's annotation admits only real files.
    try:
        columns = PointCloud.from_fileobj(tidy).pc_data.reshape(-1)
    except (ValueError, RuntimeError, TypeError, KeyError, IndexError, struct.error) as error:
        raise ValueError(f"it is truncated, or does not match its header ({error})") from error
    if len(columns) != int(header["POINTS"][0]):
        raise ValueError(f"it is truncated: {len(columns)} of {header['POINTS'][0]} points")
    return Cloud(_join_columns(columns, header), header)


def _read_header(file: BinaryIO) -> Header:
    """Read up to the DATA line, and fill in the entries that PCL treats as optional."""
    header: Header = {}
    while "DATA" not in header:
        line = file.readline()
        if not line:
            raise ValueError("it has no DATA line ending in LF; it is truncated or not a PCD file")
        text = line.replace(b"\0", b" ").decode("utf-8-sig", errors="replace")
        key, *values = text.split() or [""]
        if values:
            header["FIELDS" if key == "COLUMNS" else key] = values

    if not (fields := header.get("FIELDS")):
        raise ValueError("its header has no FIELDS")
    for key, default in (("SIZE", "4"), ("TYPE", "F"), ("COUNT", "1")):
        if len(header.setdefault(key, [default] * len(fields))) != len(fields):
            raise ValueError(f"it has {len(fields)} FIELDS but {len(header[key])} {key} entries")
    if "WIDTH" not in header and "POINTS" not in header:
        raise ValueError("its header has neither POINTS nor WIDTH")
    header.setdefault("WIDTH", header.get("POINTS", []))
    header.setdefault("HEIGHT", ["1"])
    header.setdefault("POINTS", [str(int(header["WIDTH"][0]) * int(header["HEIGHT"][0]))])
    return header


def _join_columns(columns: np.ndarray, header: Header) -> np.ndarray:
    """Turn one column per value into one field per FIELDS entry."""
    names = iter(columns.dtype.names or ())
    fields = {}
    for field, count in zip(header["FIELDS"], map(int, header["COUNT"]), strict=True):
        parts = [columns[next(names)] for _ in range(count)]
        if field == _PADDING:
            continue
        if count == 1:
            fields[field] = parts[0]
        elif header["DATA"] == ["binary_compressed"]:
            # PCL keeps a point's values together here; pypcd4 has cut that block into equal runs.
            fields[field] = np.concatenate(parts).reshape(-1, count)
        else:
            fields[field] = np.stack(parts, axis=1)
    return join_fields(fields)


def write_pcd(path: Path, cloud: Cloud, rows: np.ndarray) -> None:
    """Binary, with the input's viewpoint if it was a PCD file too."""
    from pypcd4 import Encoding, MetaData

    fields = declarable_fields(cloud.points[rows])
    viewpoint = cloud.original.get("VIEWPOINT") if isinstance(cloud.original, dict) else None
    kinds: Any = tuple(values.dtype.kind.upper() for values in fields.values())
    header = MetaData(
        fields=tuple(fields),
        size=tuple(values.itemsize for values in fields.values()),
        type=kinds,
        count=tuple(math.prod(values.shape[1:]) for values in fields.values()),
        points=len(rows),
        width=len(rows),
        viewpoint=viewpoint or _IDENTITY,
        data=Encoding.BINARY,
    )
    path.write_bytes(header.compose_header().encode() + join_fields(fields).tobytes())
