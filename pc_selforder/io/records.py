"""What every file format is read into, and the steps that several formats share."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

_NO_NUMBER = re.compile(
    rb"[^-+.0-9eE \nnaiftyNAIFTY]"
)  # The letters are those of nan and infinity.


@dataclass(frozen=True)
class Cloud:
    """The content of one file."""

    points: np.ndarray
    """(N,) structured, with x, y and z, invalid points included."""
    original: Any = None
    """Whatever else a writer of the same format needs to lose nothing."""


def join_fields(fields: Mapping[str, np.ndarray]) -> np.ndarray:
    """One packed, little-endian (N,) structured array from (N, ...) columns."""
    names = [
        name.lower() if name in ("X", "Y", "Z") and "x" not in fields else name for name in fields
    ]
    if not {"x", "y", "z"} <= set(names):
        raise ValueError(f"expected the fields x, y and z, but found {' '.join(names) or 'none'}")
    columns = list(zip(names, fields.values(), strict=True))
    dtype = [(name, v.dtype.newbyteorder("<"), v.shape[1:]) for name, v in columns]
    points = np.empty(len(columns[0][1]), dtype)
    for name, values in columns:
        points[name] = values
    return points


def split_fields(points: np.ndarray) -> dict[str, np.ndarray]:
    return {name: points[name] for name in points.dtype.names or ()}


def declarable_fields(points: np.ndarray) -> dict[str, np.ndarray]:
    """The columns, as a text header can declare them: plain numbers, under names of one word."""
    fields = {}
    for name, values in split_fields(points).items():
        if values.dtype.kind not in "biuf" or values.ndim > 2:
            raise ValueError(f"its field {name!r} is not a number or a list of them; write .npy")
        wider = {"b1": "u1", "f2": "f4"}.get(values.dtype.str[1:], values.dtype)
        fields["_".join(name.split())] = values.astype(wider, copy=False)
    return fields


def text_rows(body: bytes, count: int, columns: int) -> bytes:
    """The first `count` rows of a text table, with single spaces and no blank lines."""
    rows = [words for line in body.rstrip(b"\0\x1a").splitlines() if (words := line.split())]
    for number, words in enumerate(rows[:count], 1):
        if len(words) != columns:
            cause = "it is truncated: " if number == len(rows) and len(words) < columns else ""
            raise ValueError(
                f"{cause}{_quote(number, words)} has {len(words)} values, but the header "
                f"declares {columns}, separated by spaces"
            )
    if len(rows) < count:
        raise ValueError(f"it is truncated: {len(rows)} of {count} points")
    table = b"\n".join(map(b" ".join, rows[:count]))
    if stray := _NO_NUMBER.search(table):
        number = table.count(b"\n", 0, stray.start()) + 1
        raise ValueError(f"{_quote(number, rows[number - 1])} has a value that is not a number")
    return table


def _quote(number: int, words: list[bytes]) -> str:
    return f"point {number} ({b' '.join(words)[:80].decode(errors='replace')!r})"
