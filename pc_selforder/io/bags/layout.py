"""Which paths are bags, and which files make up each."""

from __future__ import annotations

import re
import shutil
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from typing import IO, Any

from pc_selforder.io.bags.description import METADATA, parse_description
from pc_selforder.io.files import is_cloud, listing, visible_files

ROS1, MCAP, SQLITE, ZSTD = ".bag", ".mcap", ".db3", ".zstd"
JOURNALS = ("-wal", "-journal")
"""What SQLite adds to a database's name for the file with its latest changes."""

_PART = re.compile(r"(.*)_(\d+)")  # rosbag2 splits a recording into NAME_0, NAME_1 and so on.


@dataclass
class Layout:
    files: list[Path]
    description: dict[str, Any] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)


def kind_of(path: Path) -> str:
    """ROS1, MCAP or SQLITE for a file with such a name, compressed or not. Otherwise ""."""
    suffix = PurePath(path.name.lower().removesuffix(ZSTD)).suffix
    return suffix if suffix in (ROS1, MCAP, SQLITE) else ""


def is_bag(path: Path) -> bool:
    """A bag file, or a folder with rosbag2's files and their metadata.yaml."""
    if path.is_dir():
        return (path / METADATA).is_file() and bool(_storage_files(path))
    return bool(kind_of(path))


def is_unfinished_bag(path: Path) -> bool:
    """A folder with one recording and no clouds. A recorder writes metadata.yaml as it ends."""
    if not path.is_dir() or any(map(is_cloud, visible_files(path))):
        return False
    return len({_place(file)[0] for file in _storage_files(path)}) == 1


def layout_of(path: Path) -> Layout:
    if not path.is_dir():
        return Layout([path])
    present, metadata = _storage_files(path), path / METADATA
    description = parse_description(metadata.read_bytes()) if metadata.is_file() else {}
    paths = description.get("relative_file_paths")
    listed = [PurePath(str(name)) for name in paths] if isinstance(paths, list) else []
    recordings = {_place(file)[0] for file in listed}
    files = [file for file in present if _place(file)[0] in recordings] or present
    layout = Layout(files, description)
    if not listed:
        layout.remarks.append(f"{path} has no usable {METADATA}; reading {listing(files, path)}.")
    elif missing := [f.name for f in listed if _place(f) not in map(_place, files)]:
        layout.remarks.append(
            f"{metadata} names {listing(missing)}, which is not there; "
            f"reading {listing(files, path)}."
        )
    endings = ("", ZSTD, "-shm", *JOURNALS)
    used = {METADATA} | {file.name + ending for file in files for ending in endings}
    if others := sorted(p for p in path.iterdir() if p.name not in used and p.name[0] != "."):
        layout.remarks.append(f"Left out what is no part of the bag: {listing(others, path)}.")
    return layout


def temporary_copy(content: IO[bytes], path: Path) -> Path:
    """For a file that cannot be read where or as it is. A bag is often larger than TMPDIR."""
    try:
        with path.open("wb") as file:
            shutil.copyfileobj(content, file)
    except OSError as error:
        raise OSError(
            f"copying it to {path.parent} failed ({error.strerror}); TMPDIR names another place"
        ) from error
    return path


def _storage_files(folder: Path) -> list[Path]:
    """rosbag2's files, in order. A file counts in place of its compressed, maybe partial, copy."""
    files = {p for p in folder.glob("[!.]*") if kind_of(p) in (MCAP, SQLITE) and not p.is_dir()}
    return sorted(files - {file.with_name(file.name + ZSTD) for file in files}, key=_place)


def _place(file: PurePath) -> tuple[str, int]:
    """The recording that a file is of, and its number in that."""
    plain = PurePath(file.name.removesuffix(ZSTD))
    part = _PART.fullmatch(plain.stem)
    return (f"{part[1]}_N{plain.suffix}", int(part[2])) if part else (plain.name, 0)
