"""The scans to measure on: simulated, or KITTI's and SemanticKITTI's as they are downloaded."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from pc_selforder.geometry.cloud import xyz_of
from pc_selforder.io import read_cloud, read_scans
from pc_selforder.pipeline.gap import valid_points
from pc_selforder.simulate import Kind, simulate
from training.robot import kitti

REAL_SCANS, SIMULATED_SCANS = 60, 24
MOST_POINTS = 10**8
OBJECT_POINTS = 10  # An object with fewer in the whole scan is not counted.
KITTI_HEIGHT_M, STEP_M = 1.73, 0.8
LABELS = {
    "objects": "labelled objects (label_2/ or labels/ beside velodyne/)",
    "label": "a label on every point (labels/ beside velodyne/)",
    "boxes": "KITTI's object boxes (label_2/ and calib/ beside velodyne/)",
}

# SemanticKITTI's ids. WADS, which was recorded in snow, adds one for falling flakes.
CLASSES = {
    "ground": (40, 44, 48, 49, 60, 72),
    "building": (50, 51, 52),
    "plant": (70, 71),
    "vehicle": kitti.SEMANTIC_VEHICLES,
    "person": kitti.SEMANTIC_PEOPLE,
    "pole": (80, 81),
}
VEGETATION, OTHER, FALLING_SNOW = 70, 99, 110
PEOPLE = (30, 31, 32, 253, 254, 255)  # without parked bicycles
ID_OF_KIND = {
    Kind.GROUND: 40,
    Kind.KERB: 48,
    Kind.BUILDING: 50,
    Kind.PLANT: VEGETATION,
    Kind.VEHICLE: 10,
    Kind.PERSON: 30,
    Kind.POLE: 80,
    Kind.NOISE: FALLING_SNOW,
}


@dataclass(frozen=True)
class Object:
    rows: np.ndarray
    is_person: bool


@dataclass(frozen=True)
class Box:
    name: str
    shape: np.ndarray  # (7,) in the LiDAR's frame: centre, length, width, height and yaw
    is_seen: bool


@dataclass(frozen=True)
class Scan:
    """What the source does not give is None."""

    xyz: np.ndarray  # (N, 3) float32, metres
    objects: list[Object] | None = None
    label: np.ndarray | None = None  # (N,) SemanticKITTI's ids
    boxes: list[Box] | None = None
    reflectance: np.ndarray | None = None  # (N,) from 0 to 1
    pose: np.ndarray | None = None  # (4, 4) from the LiDAR to the world


def _by_point(xyz: np.ndarray, label: np.ndarray, instance: np.ndarray) -> Scan:
    keys = instance.astype(np.int64) << 16 | label
    found = [(np.flatnonzero(keys == key), key & 0xFFFF) for key in np.unique(keys[instance > 0])]
    objects = [Object(rows, kind in PEOPLE) for rows, kind in found if len(rows) >= OBJECT_POINTS]
    return Scan(xyz, objects, label)


def simulated(seed: int, advance_m: float, weather: str = "clear") -> Scan:
    """A street, from a sensor and a mount like KITTI's."""
    scan = simulate(seed, "street", "spin64", advance_m, weather=weather, height_m=KITTI_HEIGHT_M)
    label = np.array([ID_OF_KIND.get(kind, OTHER) for kind in Kind])[scan.kind]
    instance = scan.thing * np.isin(scan.kind, (Kind.VEHICLE, Kind.PERSON))
    return replace(_by_point(scan.xyz, label, instance), pose=scan.pose)


def _cloud_beside(labels: Path) -> tuple[np.ndarray, np.ndarray]:
    """(N, 3) points and (N,) reflectances."""
    cloud = read_cloud(labels.parents[1] / "velodyne" / f"{labels.stem}.bin")
    return np.stack([cloud[axis] for axis in "xyz"], 1), cloud["intensity"]


def _semantic(path: Path) -> Scan:
    xyz, _ = _cloud_beside(path)
    labels = kitti.read_labels(path, len(xyz))
    return _by_point(xyz, labels & 0xFFFF, labels >> 16)


def _square(transform: np.ndarray) -> np.ndarray:
    return np.vstack([transform.reshape(3, 4), (0, 0, 0, 1)])


def _boxed(path: Path) -> Scan:
    (xyz, reflectance), listed = _cloud_beside(path), kitti.read_boxes(path, 0)
    _, thing = kitti.label_by_box({path: listed}, np.pi, path, xyz)
    to_lidar = np.linalg.inv(_square(kitti.to_camera(path.parents[1] / "calib" / path.name)))
    objects, boxes = [], []
    for number, (name, (height, width, length, x, y, z, heading)) in enumerate(listed, 1):
        # The camera's y points down, and a box is placed by its underside.
        centre = to_lidar[:3] @ (x, y - height / 2, z, 1)
        ahead = to_lidar[:2, :3] @ (np.cos(heading), 0, -np.sin(heading))
        shape = np.array([*centre, length, width, height, np.arctan2(ahead[1], ahead[0])])
        rows = np.flatnonzero(thing == number)
        boxes.append(Box(name, shape, len(rows) >= OBJECT_POINTS))
        if boxes[-1].is_seen:
            objects.append(Object(rows, name in kitti.PEOPLE))
    return Scan(xyz, objects, boxes=boxes, reflectance=reflectance)


def _unlabelled(source: Path, count: int) -> list[Scan]:
    clouds = (xyz_of(scan.points, MOST_POINTS) for scan in read_scans(source, limit=count))
    return [Scan(np.float32(valid_points(xyz))) for xyz in clouds]


def spread(data: Path | None, count: int | None, weather: str = "clear") -> list[Scan]:
    """Up to `count` scans, evenly spaced through a labelled set, or simulated in `weather`."""
    if data is None:
        return [simulated(seed, 0.0, weather) for seed in range(count or SIMULATED_SCANS)]
    count = count or REAL_SCANS
    for pattern, read in (("**/label_2/*.txt", _boxed), ("**/labels/*.label", _semantic)):
        if paths := sorted(data.glob(pattern)):
            chosen = np.linspace(0, len(paths) - 1, min(count, len(paths))).round().astype(int)
            return [read(paths[number]) for number in chosen]
    return _unlabelled(next(iter(sorted(data.glob("**/velodyne"))), data), count)


def drive(data: Path | None, count: int | None) -> list[Scan]:
    """The first `count` scans, with their poses, of the first sequence that has poses."""
    if data is None:
        return [simulated(1, STEP_M * step) for step in range(count or SIMULATED_SCANS)]
    for sequence in sorted(path.resolve().parent for path in data.glob("**/velodyne")):
        # SemanticKITTI keeps the poses in the sequence's folder, and KITTI beside sequences/.
        for path in (sequence / "poses.txt", sequence.parent.parent / f"poses/{sequence.name}.txt"):
            if path.is_file():
                return _posed(sequence, path, count or REAL_SCANS)
    raise ValueError(f"found no drive in {data}; expected sequences/NN/velodyne/ and poses/NN.txt")


def _posed(sequence: Path, poses_path: Path, count: int) -> list[Scan]:
    """The poses in the file are the camera's."""
    lines = dict(
        line.partition(":")[::2] for line in (sequence / "calib.txt").read_text().splitlines()
    )
    if "Tr" not in lines:
        raise ValueError(f"{sequence / 'calib.txt'} has no Tr; KITTI's calibration download has it")
    to_camera = _square(np.array(lines["Tr"].split(), float))
    paths, poses = sorted(sequence.glob("velodyne/*.bin")), np.loadtxt(poses_path, ndmin=2)
    if len(poses) < len(paths[:count]):
        raise ValueError(f"{poses_path} has {len(poses)} poses for {len(paths)} scans")
    return [
        replace(*_unlabelled(path, 1), pose=_square(pose) @ to_camera)
        for path, pose in zip(paths[:count], poses, strict=False)
    ]
