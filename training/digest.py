"""Fingerprints of data, by which a resumed run knows that it has the same."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

DIGITS = 16  # enough against accidents, and short enough for a message


def of_arrays(arrays: Iterable[ArrayLike]) -> str:
    digest = hashlib.sha256()
    for array in map(np.ascontiguousarray, arrays):
        digest.update(f"{array.dtype}{array.shape}".encode())
        digest.update(array.data)
    return digest.hexdigest()[:DIGITS]


def of_files(paths: Iterable[Path]) -> str:
    return of_arrays(np.fromfile(path, np.uint8) for path in paths)


def of_weights(folder: Path) -> str:
    """Of a model's folder, or a task's."""
    return of_files(sorted(folder.glob("*.safetensors")))
