"""Choosing a file's format by its extension, and finding the files that have one."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from pc_selforder.io import arrays, floats, las, pcd, ply
from pc_selforder.io.records import Cloud, Reading


class Format(NamedTuple):
    read: Callable[[Path, Reading], Cloud]
    write: Callable[[Path, Cloud, np.ndarray], list[str]]
    """Takes the rows to write, and returns a remark on each thing that it had to change."""
    has_comments: bool = False


def _floats(names: tuple[str, ...]) -> Format:
    return Format(partial(floats.read_floats, names), partial(floats.write_floats, names))


# The first extension that fits wins, so nuScenes comes before KITTI.
_FORMATS = {
    ".pcd": Format(pcd.read_pcd, pcd.write_pcd, has_comments=True),
    ".ply": Format(ply.read_ply, ply.write_ply, has_comments=True),
    ".pcd.bin": _floats(floats.NUSCENES),
    ".bin": _floats(floats.KITTI),
    ".npy": Format(arrays.read_npy, arrays.write_npy),
    ".las": Format(las.read_las, las.write_las),
    ".laz": Format(las.read_las, las.write_las),
}
EXTENSIONS = ", ".join(_FORMATS)

_MOST_LISTED = 8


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


def listing(names: Sequence[Path | str], folder: Path | None = None) -> str:
    """The first few names for a message, as seen from `folder`."""
    shown = [str(Path(n).relative_to(folder) if folder else n) for n in names[:_MOST_LISTED]]
    more = len(names) - len(shown)
    return ", ".join(shown) + f" and {more:,} more" * (more > 0)


def left_out(source: Path, cloud: Cloud, target: Path) -> list[str]:
    """Names for what `source` holds beside its points that a file like `target` will not."""
    output = format_of(target)
    names = [*cloud.unread, *(cloud.native if output != format_of(source) else ())]
    return names + ["the comments"] * bool(cloud.comments and not output.has_comments)


def read_cloud(path: str | os.PathLike[str], columns: int | None = None) -> np.ndarray:
    """Read a PCD, PLY, KITTI `.bin`, nuScenes `.pcd.bin`, `.npy`, LAS or LAZ file.

    Returns an (N,) structured array with x, y, z and the file's other fields, invalid points
    included. `columns` is the number of floats for each point of a `.bin` in another layout.
    Raises a ValueError that names the file if it cannot be read.
    """
    with open_cloud(Path(path), Reading(columns=columns)) as cloud:
        return cloud.points()


@contextmanager
def open_cloud(path: Path, reading: Reading) -> Iterator[Cloud]:
    """Some formats read their points only when asked, so errors in the block name the file too."""
    with naming("read", path):
        yield format_of(path).read(path, reading)


def is_cloud(path: Path) -> bool:
    extension = extension_of(path)
    return arrays.holds_cloud(path) if extension == ".npy" else bool(extension)


def visible_files(folder: Path) -> list[Path]:
    """The files in `folder` and below it, sorted. Links are followed, and hidden names are not."""
    return sorted(_walk(folder, frozenset()))


def _walk(folder: Path, above: frozenset[Path]) -> Iterator[Path]:
    if (real := folder.resolve()) in above:  # A link back up would never end.
        return
    with naming("read", folder):
        paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
    for path in paths:
        yield from _walk(path, above | {real}) if path.is_dir() else [path]


def find_clouds(folder: str | os.PathLike[str]) -> list[Path]:
    """Return the cloud files in `folder` and below it, sorted. Hidden files are left out."""
    folder = Path(folder)
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder; expected one with {EXTENSIONS} files")
    paths = list(filter(is_cloud, visible_files(folder)))
    if not paths:
        raise ValueError(f"found no clouds in {folder}; expected {EXTENSIONS} files")
    return paths
