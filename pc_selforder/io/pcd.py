"""PCD files, read as PCL reads them.

pypcd4 decodes the data. It is stricter than PCL about headers and white space, and it splits a
field with COUNT above 1 into columns, so this module tidies what goes in and what comes out.
"""

from __future__ import annotations

import io
import struct
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

Header = dict[str, list[str]]

_KEYS = ("FIELDS", "SIZE", "TYPE", "COUNT", "WIDTH", "HEIGHT", "POINTS", "DATA")
_PADDING = "_"


def read_pcd(path: Path) -> np.ndarray:
    """Return the file's points as an (N,) structured array, without the padding fields."""
    try:
        from pypcd4 import PointCloud
    except ImportError as error:
        raise ValueError("PCD files need pypcd4; run `pip install pypcd4`") from error

    with path.open("rb") as file:
        header = _read_header(file)
        body = file.read()
    if header["DATA"] == ["ascii"]:
        rows = (b" ".join(line.split()) for line in body.rstrip(b"\0").splitlines())
        body = b"\n".join([row for row in rows if row][: int(header["POINTS"][0])])
    text = "".join(f"{key} {' '.join(header[key])}\n" for key in _KEYS)
    tidy: Any = io.BytesIO(text.encode() + body)  # pypcd4's annotation admits only real files.
    try:
        columns = PointCloud.from_fileobj(tidy).pc_data.reshape(-1)
    except (ValueError, RuntimeError, TypeError, KeyError, IndexError, struct.error) as error:
        raise ValueError(f"it is truncated, or does not match its header ({error})") from error
    if len(columns) != int(header["POINTS"][0]):
        raise ValueError(f"it is truncated: {len(columns)} of {header['POINTS'][0]} points")
    return _join_columns(columns, header)


def _read_header(file: BinaryIO) -> Header:
    """Read up to the DATA line, and fill in the entries that PCL treats as optional."""
    header: Header = {}
    while "DATA" not in header:
        line = file.readline()
        if not line:
            raise ValueError("it has no DATA line; it is truncated or not a PCD file")
        key, *values = line.decode("utf-8-sig", errors="replace").split() or [""]
        if values:
            header["FIELDS" if key == "COLUMNS" else key] = values

    fields = [
        name.lower() if name in ("X", "Y", "Z") else name for name in header.get("FIELDS", [])
    ]
    if not {"x", "y", "z"} <= set(fields):
        raise ValueError(f"expected the fields x, y and z, but found {' '.join(fields) or 'none'}")
    header["FIELDS"] = fields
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
    cloud = np.empty(len(columns), [(name, v.dtype, v.shape[1:]) for name, v in fields.items()])
    for name, values in fields.items():
        cloud[name] = values
    return cloud
