"""Labelled scenes cut into upright blocks: S3DIS and SemanticKITTI, as people download them."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from tqdm import tqdm

from pc_selforder.io import read_cloud
from training.papers.data.dataset import IGNORED, Dataset, stacked
from training.robot.kitti import read_labels

MIN_POINTS = 100  # in a block to train on
ROOM_BLOCK_M, STREET_BLOCK_M = 1.0, 10.0
S3DIS = [
    "ceiling",
    "floor",
    "wall",
    "beam",
    "column",
    "window",
    "door",
    "table",
    "chair",
    "sofa",
    "bookcase",
    "board",
    "clutter",
]
# The benchmark's 19 classes, and the ids in the files that each one covers.
SEMANTIC_KITTI = {
    "car": (10, 252),
    "bicycle": (11,),
    "motorcycle": (15,),
    "truck": (18, 258),
    "other-vehicle": (13, 16, 20, 256, 257, 259),
    "person": (30, 254),
    "bicyclist": (31, 253),
    "motorcyclist": (32, 255),
    "road": (40, 60),
    "parking": (44,),
    "sidewalk": (48,),
    "other-ground": (49,),
    "building": (50,),
    "fence": (51,),
    "vegetation": (70,),
    "trunk": (71,),
    "terrain": (72,),
    "pole": (80,),
    "traffic-sign": (81,),
}
Scene = tuple[np.ndarray, np.ndarray, np.ndarray]  # xyz in blocks' sides, extra inputs, labels


def _room(path: Path) -> Scene:
    """The extra inputs are the colour, and the place in the room from 0 to 1."""
    things = sorted(path.glob("*.txt"))
    parts = [np.loadtxt(thing, ndmin=2) for thing in things]
    names = [thing.stem.rpartition("_")[0] for thing in things]
    labels = [S3DIS.index(name if name in S3DIS else "clutter") for name in names]
    rows = np.concatenate(parts)
    xyz = rows[:, :3] - rows[:, :3].min(0)
    extra = np.hstack([rows[:, 3:6] / 255, xyz / xyz.max(0).clip(1e-6)])
    return xyz / ROOM_BLOCK_M, extra, np.repeat(labels, list(map(len, parts)))


def _street(path: Path) -> Scene:
    """The extra input is the intensity."""
    scan = read_cloud(path.parents[1] / "velodyne" / f"{path.stem}.bin")
    ids = read_labels(path, len(scan)) & 0xFFFF
    labels = np.full(len(ids), IGNORED)
    for label, covered in enumerate(SEMANTIC_KITTI.values()):
        labels[np.isin(ids, covered)] = label
    xyz = np.stack([scan[axis] for axis in "xyz"], 1)
    return xyz / STREET_BLOCK_M, scan["intensity"][:, None], labels


def blocks(scene: Scene, points: int, least: int) -> Iterator[dict[str, np.ndarray]]:
    """Each block of `least` points or more is dealt into samples of `points`, centred in x and y.

    Every point is in one sample. Repeats that fill a sample have no label, so none counts twice.
    """
    xyz, extra, labels = scene
    corners = np.floor(xyz[:, :2])
    centred = xyz - np.pad(corners + 0.5, ((0, 0), (0, 1)))
    order = np.lexsort((np.random.default_rng(0).random(len(xyz)), *corners.T))
    for block in np.split(order, 1 + np.flatnonzero(np.diff(corners[order], axis=0).any(1))):
        if len(block) >= least:
            for rows in np.array_split(block, -(-len(block) // points)):
                filled = np.resize(rows, points)
                yield {
                    "xyz": centred[filled].astype(np.float32),
                    "extra": extra[filled].astype(np.float32),
                    "point_label": np.where(np.arange(points) < len(rows), labels[filled], IGNORED),
                    "label": np.array(0),
                }


def read_scenes(folder: Path, points: int, held_out: int, split: str, every: int = 1) -> Dataset:
    """The test side is area or sequence `held_out`; 0 takes the usual one.

    For validation it is dropped, and the last of the others takes its place.
    """
    classes: Sequence[str]
    if paths := sorted(folder.glob("Area_*/*/Annotations")):
        read, classes, held_out = _room, S3DIS, held_out or 5
    elif paths := sorted(folder.glob("sequences/*/labels/*.label")):
        read, classes, held_out = _street, list(SEMANTIC_KITTI), held_out or 8
    else:
        raise ValueError(
            f"found no scenes in {folder}; expected S3DIS's Area_*/*/Annotations "
            "or SemanticKITTI's sequences/*/labels/*.label"
        )
    place = {path: int(path.parents[1].name.removeprefix("Area_")) for path in paths[::every]}
    if split == "validation":
        place = {path: number for path, number in place.items() if number != held_out}
        held_out = max(place.values(), default=0)
    sides: dict[bool, list[dict[str, np.ndarray]]] = {False: [], True: []}
    for path, number in tqdm(place.items(), "scenes"):
        sides[number == held_out] += blocks(
            read(path), points, 1 if number == held_out else MIN_POINTS
        )
    return Dataset(
        stacked(sides[False], f"blocks in {folder} outside area or sequence {held_out}"),
        stacked(sides[True], f"blocks in {folder} in area or sequence {held_out}"),
        list(classes),
    )
