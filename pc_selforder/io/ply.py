"""The vertices of PLY files.

trimesh decodes them. It refuses faces with mixed numbers of corners and does not notice missing
rows, so this module hands it the vertices alone. Its writer rounds to float32, so it is not used.
"""

from __future__ import annotations

import io
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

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

# The last two are not in the standard, but the tools that write them read them.
_NAMES = {"int8": "char", "uint8": "uchar", "int16": "short", "uint16": "ushort", "int32": "int"}
_NAMES |= {"uint32": "uint", "float32": "float", "float64": "double"}
_NAMES |= {"int64": "int64", "uint64": "uint64"}
_TYPES = {word: np.dtype(code) for code, name in _NAMES.items() for word in (code, name)}
_HEADER = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*ply\b(.*?)(?<=[\r\n])\s*end_header[ \t]*(?:\r?\n|\r|$)", re.S
)
_LONGEST_HEADER = 2**20
_GRID_INFO = (b"num_cols", b"num_rows")  # They give the size of a range image, which is gone.
# Where each colour lies in PCL's packed fields, as little-endian bytes.
_RGB = {"red": 2, "green": 1, "blue": 0}
_PACKED = {"rgb": _RGB, "rgba": _RGB | {"alpha": 3}}


@dataclass
class _Element:
    name: str
    count: int
    properties: list[list[str]] = field(default_factory=list)
    """The words of each: [type, name], or ["list", the length's type, the items' type, name]."""


@dataclass
class _Layout:
    encoding: str = ""
    elements: list[_Element] = field(default_factory=list)
    comments: list[bytes] = field(default_factory=list)
    info: list[bytes] = field(default_factory=list)
    """The text of the obj_info lines."""


def read_ply(path: Path, reading: Reading) -> Cloud:
    with path.open("rb") as file:
        if not (header := _HEADER.match(file.read(_LONGEST_HEADER))):
            raise ValueError("it has no header from ply to end_header; it is truncated or not PLY")
        layout = _parse_header(header[1])
        place = [element.name for element in layout.elements].index("vertex")
        before, (vertices, *after) = layout.elements[:place], layout.elements[place:]
        reading.admit(count := vertices.count)
        file.seek(header.end())
        body = file.read()
    properties = by_name(map(_scalar, vertices.properties))
    if layout.encoding == "ascii":
        rows = text_lines(body)[sum(element.count for element in before) :]
        body, rest = text_table(rows, count, len(properties)), surplus(rows[count:])
    else:
        start = _binary_size(before, body, layout.encoding)
        end = start + _binary_size([vertices], body, layout.encoding)
        if len(body) < end:
            raise ValueError(f"it is truncated: its vertices end at byte {end} of {len(body)}")
        body, rest = body[start:end], surplus(body[end:])
    unread = [f"the {e.name} element" for e in before + after if e.count]
    unread += [] if any(element.count for element in after) else rest
    records = _decode(body, layout.encoding, count, properties)
    return Cloud(records, layout, layout.comments, ["the obj_info"] * bool(layout.info), unread)


def _scalar(words: list[str]) -> tuple[str, str]:
    """A vertex property's name and type."""
    if len(words) != 2:
        found = " ".join(words)
        raise ValueError(f"expected one number for each vertex property, but found {found!r}")
    return words[1], words[0]


def _binary_size(elements: Sequence[_Element], body: bytes, encoding: str) -> int:
    """The bytes that `elements` take, if `body` starts with them."""
    size, is_big = 0, encoding == "binary_big_endian"
    for element in elements:
        if all(words[0] != "list" for words in element.properties):
            size += element.count * sum(_TYPES[words[0]].itemsize for words in element.properties)
            continue
        for _ in range(min(element.count, len(body))):
            for words in element.properties:
                items = 1
                if words[0] == "list":
                    length = body[size : size + _TYPES[words[1]].itemsize]
                    items = int.from_bytes(length, "big" if is_big else "little")
                    size += _TYPES[words[1]].itemsize
                size += items * _TYPES[words[-2]].itemsize
    return size


def _decode(body: bytes, encoding: str, count: int, properties: dict[str, str]) -> np.ndarray:
    from trimesh.exchange.ply import load_ply

    if not count:
        return join_fields({name: np.empty(0, _TYPES[kind]) for name, kind in properties.items()})
    # trimesh would cast text that does not fit its type without a word, so it reads it as doubles.
    declared = dict.fromkeys(properties, "double") if encoding == "ascii" else properties
    # Under another name than "vertex", trimesh makes no mesh of them and needs no x, y and z.
    tidy = io.BytesIO(_header(encoding, "points", count, declared) + body)
    try:
        data = load_ply(tidy, skip_materials=True)["metadata"]["_ply_raw"]["points"]["data"]
        columns = {name: data[name].reshape(count) for name in properties}
    except (KeyError, IndexError, ValueError) as error:
        raise ValueError(
            f"its vertices are not numbers as its header declares ({error})"
        ) from error
    return join_fields({n: _as_type(n, columns[n], k) for n, k in properties.items()})


def _as_type(name: str, values: np.ndarray, kind: str) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        converted = values.astype(_TYPES[kind], copy=False)
    if converted.dtype.kind != "f" and not np.array_equal(converted, values):
        raise ValueError(f"its {name} values include {values[converted != values][0]}, no {kind}")
    if values.dtype.kind != converted.dtype.kind and np.abs(values).max() > 2**53:
        raise ValueError(f"its {name} values are too long to read exactly as text; use binary PLY")
    return converted


def _parse_header(header: bytes) -> _Layout:
    layout = _Layout()
    for line in map(bytes.strip, header.splitlines()):
        match line.decode(errors="replace").split():
            case ["format", "ascii" | "binary_little_endian" | "binary_big_endian" as encoding, *_]:
                layout.encoding = encoding
            case ["comment", _, *_]:
                layout.comments.append(line.removeprefix(b"comment").lstrip())
            case ["obj_info", _, *_]:
                layout.info.append(line.removeprefix(b"obj_info").lstrip())
            case ["element", name, number] if number.isdecimal():
                layout.elements.append(_Element(name, int(number)))
            case ["property", *words] if layout.elements and _is_property(words):
                layout.elements[-1].properties.append(words)
            case ["element" | "property", *_] as words:
                raise ValueError(f"its header has {' '.join(words)!r}, which PLY does not allow")
    if not layout.encoding or all(element.name != "vertex" for element in layout.elements):
        raise ValueError("its header needs a format line, and an element vertex with a count")
    return layout


def _is_property(words: list[str]) -> bool:
    match words:
        case [kind, _]:
            return kind in _TYPES
        case ["list", length, kind, _]:
            return length in _TYPES and kind in _TYPES
    return False


def _header(
    encoding: str, element: str, count: int, properties: dict[str, str], notes: Sequence[bytes] = ()
) -> bytes:
    lines = [f"element {element} {count}", *(f"property {k} {n}" for n, k in properties.items())]
    opening = f"ply\nformat {encoding} 1.0".encode()
    return b"\n".join([opening, *notes, *map(str.encode, lines), b"end_header\n"])


def write_ply(path: Path, cloud: Cloud, rows: np.ndarray) -> list[str]:
    """Binary. A list becomes NAME_0, NAME_1 and so on, and packed colour red, green and blue."""
    fields, remarks = declarable_fields(cloud.take(rows))
    was_ply = isinstance(cloud.original, _Layout)
    pairs: list[tuple[str, np.ndarray]] = []
    for name, values in fields.items():
        if values.ndim > 1:
            pairs += [(f"{name}_{number}", part) for number, part in enumerate(values.T)]
        elif name in _PACKED and values.itemsize == 4 and not was_ply and "red" not in fields:
            channels = values.copy().view(np.uint8).reshape(-1, 4)
            pairs += [(colour, channels[:, byte]) for colour, byte in _PACKED[name].items()]
        else:
            pairs.append((name, values))
    columns = by_name(pairs)
    notes = [b"comment " + comment for comment in cloud.comments]
    for info in cloud.original.info if was_ply else []:
        if info.startswith(_GRID_INFO):
            remarks.append(f"Left out obj_info {info.decode(errors='replace')}")
        else:
            notes.append(b"obj_info " + info)
    properties = {name: _NAMES[values.dtype.name] for name, values in columns.items()}
    header = _header("binary_little_endian", "vertex", len(rows), properties, notes)
    path.write_bytes(header + join_fields(columns).tobytes())
    return remarks
