"""How often a point's nearest neighbour in features, five scans later, is within 0.5 m of it.

Beside Open3D's FPFH on the same points, at several radii.
"""

import argparse
from collections import defaultdict
from pathlib import Path

import drive
import numpy as np
import open3d
from sklearn.metrics import pairwise_distances_argmin

from pc_selforder import Reducer

APART, WITHIN_M, RADII_M = 5, 0.5, (1.5, 2.5, 4, 6)


def fpfh(xyz: np.ndarray, radius_m: float) -> np.ndarray:
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(xyz.astype(float)))
    search = open3d.geometry.KDTreeSearchParamHybrid
    cloud.estimate_normals(search(0.4 * radius_m, 30))
    cloud.orient_normals_towards_camera_location()
    return open3d.pipelines.registration.compute_fpfh_feature(cloud, search(radius_m, 100)).data.T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("drive", type=Path, help=drive.HELP)
    parser.add_argument("--model")
    args = parser.parse_args()
    scans, poses = drive.read_drive(args.drive)
    reducer, places, features = Reducer(backend="cpu", model=args.model), [], defaultdict(list)
    for xyz, pose in zip(scans[::APART], poses[::APART], strict=True):
        result = reducer(xyz)
        kept = xyz[result.indices]
        places.append(kept @ pose[:3, :3].T + pose[:3, 3])
        features["pc_selforder"].append(result.features)
        for radius_m in RADII_M:
            features[f"FPFH, {radius_m} m"].append(fpfh(kept, radius_m).astype(np.float32))
    for name, found in features.items():
        errors = [
            places[i] - places[i + 1][pairwise_distances_argmin(found[i], found[i + 1])]
            for i in range(len(found) - 1)
        ]
        print(f"| {name} | {np.mean(np.linalg.norm(errors, axis=2) < WITHIN_M):.1%} |")


if __name__ == "__main__":
    main()
