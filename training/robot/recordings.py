"""A user's recordings, read once and kept as level scans that worker processes can load."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from tqdm import tqdm

from pc_selforder.geometry.cloud import xyz_of
from pc_selforder.geometry.frame import level_frame, upright
from pc_selforder.geometry.jit import Scratch
from pc_selforder.io import read_scans
from pc_selforder.parameters import PARAMETERS, check
from training.robot.scans import Labelled
from training.robot.teacher import teach

MIN_POINTS = 100
MAX_SCANS = 200  # Consecutive scans are much alike, so more would add time and little else.
REACH_M = 1e4
HELD_OUT = 0.2


def levelled(cloud: np.ndarray, up: Iterable[float] = (0, 0, 1)) -> tuple[np.ndarray, np.ndarray]:
    """The valid points as the robot's code would level them, (M, 3) float32, and their rows."""
    xyz = xyz_of(cloud, PARAMETERS["max_points"].default)
    frame = level_frame(xyz, upright(check("up", up)), Scratch())
    rows = np.flatnonzero((np.abs(xyz - frame[3]).max(1) < REACH_M) & xyz.any(1))
    return ((xyz[rows] - frame[3]) @ frame[:3].T).astype(np.float32), rows


def taught_scans(path: Path, topic: str | None, up: Iterable[float]) -> Iterator[Labelled]:
    """Up to MAX_SCANS of a file, folder or bag, model-labelled. Nearly empty scans are left out."""
    if not path.exists():
        raise ValueError(f"{path} is not a folder, a bag or a file")
    refusal, found = "", False
    for scan in read_scans(path, topic, MAX_SCANS):
        xyz = levelled(scan.points, up)[0]
        if len(xyz) < MIN_POINTS:
            refusal = f"{scan.name} has {len(xyz)} valid points; training needs {MIN_POINTS}"
        else:
            found = True
            yield Labelled(xyz, *teach(xyz), np.zeros(len(xyz), bool))
    if not found:
        raise ValueError(refusal)


@contextmanager
def as_files(scans: Iterable[Labelled]) -> Iterator[list[Path]]:
    """The scans as temporary files, for `scans.load_scan`."""
    with TemporaryDirectory() as folder:
        files: list[Path] = []
        for scan in tqdm(scans, "reading", unit="scan"):
            files.append(Path(folder, f"{len(files)}.npz"))
            np.savez(files[-1], **asdict(scan))
        yield files


def held_out(files: list[Path]) -> tuple[list[Path], list[Path]]:
    """Those to train on, and the last fifth: neighbours are too alike to test each other."""
    cut = max(len(files) - max(round(HELD_OUT * len(files)), 1), 1)
    return files[:cut], files[cut:]
