"""A drive with known poses, in KITTI odometry's layout."""

from pathlib import Path

import numpy as np

from pc_selforder.geometry.cloud import xyz_of
from pc_selforder.io import read_scans
from pc_selforder.pipeline.gap import valid_points

HELP = "a folder with velodyne/ and poses.txt: 12 numbers a scan, from the LiDAR to the world"


def read_drive(folder: Path) -> tuple[list[np.ndarray], np.ndarray]:
    """The (N, 3) scans and their (S, 4, 4) poses."""
    scans = [valid_points(xyz_of(scan.points, 10**7)) for scan in read_scans(folder / "velodyne")]
    poses = np.tile(np.eye(4), (len(scans), 1, 1))
    poses[:, :3] = np.loadtxt(folder / "poses.txt").reshape(-1, 3, 4)
    return scans, poses
