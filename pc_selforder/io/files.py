"""Choosing a reader by a file's extension, and finding the files that have one."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np

from pc_selforder.io.pcd import read_pcd

Reader = Callable[[Path], np.ndarray]


def _read_floats(fields: tuple[str, ...], path: Path) -> np.ndarray:
    """Read a headerless file that holds one float32 per field and point."""
    dtype = np.dtype([(name, "<f4") for name in fields])
    size = path.stat().st_size
    if size == 0 or size % dtype.itemsize:
        raise ValueError(
            f"it has {size} bytes, but each point ({' '.join(fields)}) takes {dtype.itemsize}; "
            "it is truncated or in another layout"
        )
    return np.fromfile(path, dtype)


# The first extension that fits wins, so nuScenes comes before KITTI.
_READERS: dict[str, Reader] = {
    ".pcd": read_pcd,
    ".pcd.bin": partial(_read_floats, ("x", "y", "z", "intensity", "ring")),
    ".bin": partial(_read_floats, ("x", "y", "z", "intensity")),
}
_EXTENSIONS = ", ".join(_READERS)


def _reader_for(path: Path) -> Reader | None:
    name = path.name.lower()
    return next((reader for ending, reader in _READERS.items() if name.endswith(ending)), None)


def read_cloud(path: str | os.PathLike[str]) -> np.ndarray:
    """Read a PCD, KITTI `.bin` or nuScenes `.pcd.bin` file.

    Returns an (N,) structured array with x, y, z and the file's other fields, invalid points
    included. Raises a ValueError that names the file if it cannot be read.
    """
    path = Path(path)
    reader = _reader_for(path)
    if reader is None:
        raise ValueError(f"cannot read {path}: expected one of the extensions {_EXTENSIONS}")
    try:
        return reader(path)
    except OSError as error:
        raise ValueError(f"cannot read {path}: {error.strerror}") from error
    except ValueError as error:
        raise ValueError(f"cannot read {path}: {error}") from error


def find_clouds(folder: str | os.PathLike[str]) -> list[Path]:
    """Return the cloud files in `folder` and below it, sorted. Hidden files are left out."""
    folder = Path(folder)
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder; expected one with {_EXTENSIONS} files")
    paths = sorted(path for path in folder.rglob("[!.]*") if _reader_for(path) and path.is_file())
    if not paths:
        raise ValueError(f"found no clouds in {folder}; expected {_EXTENSIONS} files")
    return paths
