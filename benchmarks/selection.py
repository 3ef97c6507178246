"""Times `Reducer` on one core beside KISS-ICP's voxel filter, from a tenth of a scan to 20 joined.

The filter is given its cell size and its float64 copy for free.
"""

import argparse
import os
import time
from functools import partial
from pathlib import Path

import numpy as np
from kiss_icp.voxelization import voxel_down_sample

from pc_selforder import Reducer
from pc_selforder.compare.peers import voxel_size_m
from pc_selforder.geometry.cloud import xyz_of
from pc_selforder.io import read_scans
from pc_selforder.pipeline.gap import valid_points

OUSTER = np.dtype({"names": ["x", "y", "z"], "formats": ["<f4"] * 3, "itemsize": 48})


def joined(xyz: np.ndarray, copies: int) -> np.ndarray:
    places = np.float32([(200 * (i % 5), 200 * (i // 5), 0) for i in range(copies)])
    return (xyz + places[:, None]).reshape(-1, 3)


def as_ouster(xyz: np.ndarray) -> np.ndarray:
    cloud = np.zeros(len(xyz), OUSTER)
    cloud["x"], cloud["y"], cloud["z"] = xyz.T
    return cloud


def row(clouds: list[np.ndarray], budget: int, repeats: int) -> str:
    alone, featured = (Reducer(budget, features, "cpu") for features in (False, True))
    wide = [np.array(xyz_of(cloud, 10**8), float) for cloud in clouds]
    cases = [
        (cloud, xyz, voxel_size_m(xyz, budget)) for cloud, xyz in zip(clouds, wide, strict=True)
    ]
    times = []
    for cloud, xyz, size_m in cases * repeats:
        featured.select(cloud)
        for call in (
            featured.describe,
            partial(voxel_down_sample, xyz.copy(), size_m),
            partial(alone, cloud.copy()),
        ):
            start = time.perf_counter()
            call()
            times.append(1000 * (time.perf_counter() - start))
    features, voxel, ours = np.median(np.reshape(times, (-1, 3))[1:], axis=0)
    points = round(np.median([len(cloud) for cloud in clouds]))
    return (
        f"{points:,} | {budget:,} | {voxel:.2f} | {ours:.2f} | {ours / voxel:.2f} | {features:.1f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", type=Path, help="a file, folder or bag")
    scans = [
        valid_points(xyz_of(scan.points, 10**8))
        for scan in read_scans(parser.parse_args().scans, limit=16)
    ]
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    print("| | Points | K | Voxel filter, ms | Selection, ms | Ratio | Features, ms |")
    for name, clouds, budget, repeats in (
        ("Scans", scans, 8192, 4),
        ("Scans", scans, 1024, 4),
        ("Scans", scans, 32768, 2),
        ("Scans, 48 bytes a point", [as_ouster(xyz) for xyz in scans], 8192, 4),
        ("Every tenth point", [xyz[::10].copy() for xyz in scans], 1024, 4),
        ("10 joined", [joined(scans[0], 10)], 8192, 6),
        ("20 joined", [joined(scans[0], 20)], 8192, 6),
        ("One scan of those", scans[:1], 8192, 20),
    ):
        print(f"| {name} | {row(clouds, budget, repeats)} |", flush=True)


if __name__ == "__main__":
    main()
