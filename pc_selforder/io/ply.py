"""The vertices of PLY files.

trimesh decodes them. It refuses faces with mixed numbers of corners and does not notice missing
rows, so this module hands it the vertices alone. Its writer rounds to float32, so it is not used.
"""

from __future__ import annotations

import io
import re
from pathlib import Path

import numpy as np

from pc_selforder.io.records import Cloud, declarable_fields, join_fields, text_rows

# The last two are not in the standard, but the tools that write them read them.
_NAMES = {"int8": "char", "uint8": "uchar", "int16": "short", "uint16": "ushort", "int32": "int"}
_NAMES |= {"uint32": "uint", "float32": "float", "float64": "double"}
_NAMES |= {"int64": "int64", "uint64": "uint64"}
_TYPES = {word: np.dtype(code) for code, name in _NAMES.items() for word in (code, name)}
_HEADER = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*ply\b(.*?)(?<=[\r\n])\s*end_header[ \t]*(?:\r?\n|\r|$)", re.S
)


def read_ply(path: Path) -> Cloud:
    from trimesh.exchange.ply import load_ply

    content = path.read_bytes()
    if not (header := _HEADER.match(content)):
        raise ValueError("it has no header from ply to end_header; it is truncated or not PLY")
    encoding, count, properties = _vertex_layout(header[1].decode(errors="replace"))
    if not count:
        return Cloud(join_fields({name: np.empty(0, _TYPES[k]) for name, k in properties.items()}))
    body = content[header.end() :]
    if encoding == "ascii":
        body = text_rows(body, count, len(properties))
    else:
        size = count * sum(_TYPES[kind].itemsize for kind in properties.values())
        if len(body) < size:
            raise ValueError(f"it is truncated: its vertices take {size} bytes, not {len(body)}")
        body = body[:size]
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
    return Cloud(join_fields({n: _as_type(n, columns[n], k) for n, k in properties.items()}))


def _as_type(name: str, values: np.ndarray, kind: str) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        converted = values.astype(_TYPES[kind], copy=False)
    if converted.dtype.kind != "f" and not np.array_equal(converted, values):
        raise ValueError(f"its {name} values include {values[converted != values][0]}, no {kind}")
    if values.dtype.kind != converted.dtype.kind and np.abs(values).max() > 2**53:
        raise ValueError(f"its {name} values are too long to read exactly as text; use binary PLY")
    return converted


def _vertex_layout(header: str) -> tuple[str, int, dict[str, str]]:
    """The encoding, the number of vertices, and the type of each of their properties."""
    encoding, element, count, properties = "", "", None, {}
    for line in header.splitlines():
        match line.split():
            case ["format", "ascii" | "binary_little_endian" | "binary_big_endian" as encoding, *_]:
                pass
            case ["element", element, number] if number.isdigit():
                if element == "vertex":
                    count = int(number)
                elif count is None and int(number):
                    raise ValueError(f"its {element} element comes first; expected vertex")
            case ["property", kind, name] if element == "vertex" and kind in _TYPES:
                properties[name] = kind
            case ["property", *_] if element == "vertex":
                raise ValueError(
                    f"expected one number for each vertex property, but found {line!r}"
                )
    if not encoding or count is None:
        raise ValueError("its header needs a format line, and an element vertex with a count")
    return encoding, count, properties


def _header(encoding: str, element: str, count: int, properties: dict[str, str]) -> bytes:
    lines = ["ply", f"format {encoding} 1.0", f"element {element} {count}"]
    lines += [f"property {kind} {name}" for name, kind in properties.items()]
    return "\n".join([*lines, "end_header\n"]).encode()


def write_ply(path: Path, cloud: Cloud, rows: np.ndarray) -> None:
    """Binary. A field of several values becomes NAME_0, NAME_1 and so on."""
    columns = {}
    for name, values in declarable_fields(cloud.points[rows]).items():
        if values.ndim == 1:
            columns[name] = values
        else:
            columns |= {f"{name}_{number}": part for number, part in enumerate(values.T)}
    properties = {name: _NAMES[values.dtype.name] for name, values in columns.items()}
    header = _header("binary_little_endian", "vertex", len(rows), properties)
    path.write_bytes(header + join_fields(columns).tobytes())
