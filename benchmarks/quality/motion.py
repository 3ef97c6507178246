"""Measures on a drive with known poses: odometry, and matching points by their features."""

from functools import partial
from itertools import pairwise

import numpy as np
from kiss_icp.config import load_config
from kiss_icp.kiss_icp import KissICP
from sklearn.metrics import pairwise_distances_argmin

from .methods import OURS, VOXEL, Select, kept_mask, reducer, whole_scan
from .run import Run
from .scans import Scan, drive
from .tables import Table, against_budget, percent

BUDGETS = 512, 1024, 2048
SETTLE, SPAN = 5, 10  # scans: before any is judged, and over which the error is taken
MOUNTS = 4  # One run is noisy, so several are averaged.
MATCH_BUDGET, MATCH_APART, MATCH_WITHIN_M = 8192, 5, 0.5
FPFH_RADII_M = 1.5, 2.5, 4, 6


def _drive(run: Run, least: int) -> list[Scan]:
    scans = drive(run.data, run.scans)
    if len(scans) < least:
        raise ValueError(f"this table needs a drive of {least} scans, but has {len(scans)}")
    return scans


def _moves(poses: list[np.ndarray]) -> np.ndarray:
    return np.linalg.solve(poses[SETTLE:-SPAN], poses[SETTLE + SPAN :])[:, :3, 3]


def _drift_cm(scans: list[Scan], select: Select, budget: int) -> float:
    truth, errors_m = _moves([scan.pose for scan in scans]), []
    for mount in range(1 if select is whole_scan else MOUNTS):
        config = load_config(None)
        config.data.deskew = False
        odometry, poses = KissICP(config), []
        for scan in scans:
            kept = scan.xyz[kept_mask(select, scan.xyz, budget, mount)]
            odometry.register_frame(kept.astype(float), np.array([]))
            poses.append(odometry.last_pose.copy())
        errors_m.append(np.linalg.norm(_moves(poses) - truth, axis=1))
    return 100 * float(np.mean(errors_m))


def drift_table(run: Run) -> Table:
    """KISS-ICP's error over ten scans in cm, against K"""
    measure = partial(_drift_cm, _drive(run, SETTLE + SPAN + 1))
    title = f"KISS-ICP's drift over {SPAN} scans (cm)"
    return against_budget(run, title, BUDGETS, (OURS, VOXEL, "farthest"), measure)


def _fpfh(xyz: np.ndarray, radius_m: float) -> np.ndarray:
    import open3d

    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(xyz.astype(float)))
    search = open3d.geometry.KDTreeSearchParamHybrid
    cloud.estimate_normals(search(0.4 * radius_m, 30))
    cloud.orient_normals_towards_camera_location()
    found = open3d.pipelines.registration.compute_fpfh_feature(cloud, search(radius_m, 100))
    return found.data.T.astype(np.float32)


def _matches(places: list[np.ndarray], features: list[np.ndarray]) -> float:
    errors = [
        here - there[pairwise_distances_argmin(these, those)]
        for (here, these), (there, those) in pairwise(zip(places, features, strict=True))
    ]
    return percent(np.linalg.norm(np.vstack(errors), axis=1) < MATCH_WITHIN_M)


def matching_table(run: Run) -> Table:
    """Points that their features find again five scans later, beside FPFH (needs open3d)"""
    scans = _drive(run, MATCH_APART + 1)[::MATCH_APART]
    describe = reducer(run.budget(MATCH_BUDGET), run.model, features=True)
    results = [describe(scan.xyz) for scan in scans]
    kept = [scan.xyz[result.indices] for scan, result in zip(scans, results, strict=True)]
    places = [xyz @ s.pose[:3, :3].T + s.pose[:3, 3] for xyz, s in zip(kept, scans, strict=True)]
    fpfh = max(
        _matches(places, [_fpfh(xyz, radius_m) for xyz in kept]) for radius_m in FPFH_RADII_M
    )
    return {
        "pc_selforder": {"Matches, %": _matches(places, [result.features for result in results])},
        "FPFH, best radius": {"Matches, %": fpfh},
    }
