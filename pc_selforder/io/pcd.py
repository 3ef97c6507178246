"""PCD files, read as PCL reads them.

pypcd4 decodes the data. It is stricter than PCL about headers and white space, and it splits a
field with COUNT above 1 into columns, so this module tidies what goes in and what comes out.
"""

from __future__ import annotations

import codecs
import io
import math
import struct
from itertools import compress
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from pc_selforder.io.records import (
    Cloud,
    Reading,
    by_name,
    declarable_fields,
    join_fields,
    surplus,
    text_lines,
    text_table,
)

Header = dict[str, list[str]]

_KEYS = ("FIELDS", "SIZE", "TYPE", "COUNT", "WIDTH", "HEIGHT", "POINTS", "DATA")
_ENCODINGS = ("ascii", "binary", "binary_compressed")
_PADDING = "_"
_IDENTITY = (0, 0, 0, 1, 0, 0, 0)
_SIGNATURE = b".PCD"  # How the comment that opens most files begins.
_BLOCK_SIZES = struct.Struct("<II")  # Compressed, then plain.


def read_pcd(path: Path, reading: Reading) -> Cloud:
    """Read the file's points, without the padding fields."""
    from pypcd4 import PointCloud

    with path.open("rb") as file:
        header, comments = _read_header(file)
        reading.admit(count := int(header["POINTS"][0]))
        body, unread = _split_body(file.read(), header, count)
    # pypcd4 cuts names at the first character that it does not expect.
    plain = header | {"FIELDS": [f"f{number}" for number in range(len(header["FIELDS"]))]}
    text = "".join(f"{key} {' '.join(plain[key])}\n" for key in _KEYS)
    tidy: Any = io.BytesIO(text.encode() + body)  # pypcd4's annotation admits only real files.
    try:
        columns = PointCloud.from_fileobj(tidy).pc_data.reshape(-1)
    except (ValueError, RuntimeError, TypeError, KeyError, IndexError, struct.error) as error:
        cause = " ".join(str(error).split())
        raise ValueError(f"it is truncated, or does not match its header ({cause})") from error
    if len(columns) != count:
        raise ValueError(f"it is truncated: {len(columns)} of {count} points")
    is_moved = tuple(map(float, header.get("VIEWPOINT", _IDENTITY))) != _IDENTITY
    native = ["the viewpoint"] * is_moved
    return Cloud(_join_columns(columns, header), header, comments, native, unread)


def _split_body(body: bytes, header: Header, count: int) -> tuple[bytes, list[str]]:
    """The declared points, and a name for what follows them."""
    counts = list(map(int, header["COUNT"]))
    if header["DATA"] == ["ascii"]:
        rows = text_lines(body)
        return text_table(rows, count, sum(counts)), surplus(rows[count:])
    size = count * int(np.dot(counts, list(map(int, header["SIZE"]))))
    if header["DATA"] == ["binary_compressed"] and len(body) >= _BLOCK_SIZES.size:
        packed, plain = _BLOCK_SIZES.unpack_from(body)
        if plain != size:  # Each field's place in the block follows from the count.
            raise ValueError(f"it does not match its header: {plain} bytes of points, not {size}")
        size = _BLOCK_SIZES.size + packed
    return body[:size], surplus(body[size:])


def _read_header(file: BinaryIO) -> tuple[Header, list[bytes]]:
    """The entries up to the DATA line, with those that PCL treats as optional, and the comments."""
    header: Header = {}
    comments = []
    while "DATA" not in header:
        if not (line := file.readline()):
            raise ValueError("it has no DATA line ending in LF; it is truncated or not a PCD file")
        line = line.removeprefix(codecs.BOM_UTF8).replace(b"\0", b" ").strip()
        key, *values = line.decode(errors="replace").split() or [""]
        if key.startswith("#"):
            comments += [c for c in [line[1:].strip()] if c and not c.startswith(_SIGNATURE)]
        elif values:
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
    for key in "SIZE", "COUNT", "WIDTH", "HEIGHT", "POINTS":
        if not all(map(str.isdecimal, header.get(key, []))):
            raise ValueError(f"its {key} is {' '.join(header[key])}; expected whole numbers")
    if header["DATA"][0] not in _ENCODINGS:
        raise ValueError(f"its DATA is {header['DATA'][0]}; expected {', '.join(_ENCODINGS)}")
    if len(header.get("VIEWPOINT", _IDENTITY)) != len(_IDENTITY):
        raise ValueError(f"its VIEWPOINT is {' '.join(header['VIEWPOINT'])}; expected 7 numbers")
    header.setdefault("POINTS", [str(int(header["WIDTH"][0]) * int(header["HEIGHT"][0]))])
    # A field with COUNT 0 takes no room, and pypcd4 refuses it.
    present = [int(count) > 0 for count in header["COUNT"]]
    for key in "FIELDS", "SIZE", "TYPE", "COUNT":
        header[key] = list(compress(header[key], present))
    return header, comments


def _join_columns(columns: np.ndarray, header: Header) -> np.ndarray:
    """Turn one column per value into one field per FIELDS entry."""
    names = iter(columns.dtype.names or ())
    fields = []
    for field, count in zip(header["FIELDS"], map(int, header["COUNT"]), strict=True):
        parts = [columns[next(names)] for _ in range(count)]
        if field == _PADDING:
            continue
        if count == 1:
            fields.append((field, parts[0]))
        elif header["DATA"] == ["binary_compressed"]:
            # PCL keeps a point's values together here; pypcd4 has cut that block into equal runs.
            fields.append((field, np.concatenate(parts).reshape(-1, count)))
        else:
            fields.append((field, np.stack(parts, axis=1)))
    return join_fields(by_name(fields))


def write_pcd(path: Path, cloud: Cloud, rows: np.ndarray) -> list[str]:
    """Binary, with the input's viewpoint if it was a PCD file too."""
    from pypcd4 import Encoding, MetaData

    fields, remarks = declarable_fields(cloud.take(rows))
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
    comments = b"".join(b"# %s\n" % comment for comment in cloud.comments)
    path.write_bytes(comments + header.compose_header().encode() + join_fields(fields).tobytes())
    return remarks
