"""Choosing a file's format by its extension, and finding the files that have one."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pc_selforder.io import arrays, las, pcd, ply
from pc_selforder.io.records import Cloud


class Format(NamedTuple):
    read: Callable[[Path], Cloud]
    write: Callable[[Path, Cloud, np.ndarray], None]


def _floats(dtype: np.dtype) -> Format:
    return Format(partial(arrays.read_floats, dtype), partial(arrays.write_floats, dtype))


# The first extension that fits wins, so nuScenes comes before KITTI.
_FORMATS = {
    ".pcd": Format(pcd.read_pcd, pcd.write_pcd),
    ".ply": Format(ply.read_ply, ply.write_ply),
    ".pcd.bin": _floats(arrays.NUSCENES),
    ".bin": _floats(arrays.KITTI),
    ".npy": Format(arrays.read_npy, arrays.write_npy),
    ".las": Format(las.read_las, las.write_las),
    ".laz": Format(las.read_las, las.write_las),
}
EXTENSIONS = ", ".join(_FORMATS)


def extension_of(path: Path) -> str:
    """The extension that names the file's format, in lower case, or "" if it has none."""
    return next((ending for ending in _FORMATS if path.name.lower().endswith(ending)), "")


def format_of(path: Path) -> Format:
    if not (extension := extension_of(path)):
        raise ValueError(f"expected one of the extensions {EXTENSIONS}")
    return _FORMATS[extension]


@contextmanager
def naming(action: str, path: Path | str) -> Iterator[None]:
    """Turn what goes wrong with a file into a ValueError that names it."""
    try:
        yield
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ValueError(f"cannot {action} {path}: {cause}") from error


def open_cloud(path: Path) -> Cloud:
    with naming("read", path):
        return format_of(path).read(path)


def read_cloud(path: str | os.PathLike[str]) -> np.ndarray:
    """Read a PCD, PLY, KITTI `.bin`, nuScenes `.pcd.bin`, `.npy`, LAS or LAZ file.

    Returns an (N,) structured array with x, y, z and the file's other fields, invalid points
    included. Raises a ValueError that names the file if it cannot be read.
    """
    return open_cloud(Path(path)).points


def visible_files(folder: Path) -> list[Path]:
    """The files in `folder` and below it, sorted, without hidden files and folders."""
    return sorted(
        path
        for path in folder.rglob("*")
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and path.is_file()
    )


def find_clouds(folder: str | os.PathLike[str]) -> list[Path]:
    """Return the cloud files in `folder` and below it, sorted. Hidden files are left out."""
    folder = Path(folder)
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder; expected one with {EXTENSIONS} files")
    paths = list(filter(extension_of, visible_files(folder)))
    if not paths:
        raise ValueError(f"found no clouds in {folder}; expected {EXTENSIONS} files")
    return paths
