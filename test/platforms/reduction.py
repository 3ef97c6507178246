"""`record FILE` saves scans and their results; `check FILE` reduces them on another processor."""

import platform
import sys

import numpy as np

from pc_selforder import Reducer

SCANS = {"street": "spin64", "room": "spin32"}
LEAST_SHARE = 0.999
LEAST_COSINE = 0.999


def record(path):
    from pc_selforder.simulate import simulate

    arrays = {}
    for scene, sensor in SCANS.items():
        xyz = simulate(1, scene, sensor).xyz
        result = Reducer(backend="cpu")(xyz)
        arrays |= {scene: xyz, f"{scene} rows": result.indices, f"{scene} out": result.features}
    np.savez(path, **arrays)


def check(path):
    recorded = np.load(path)
    for scene in SCANS:
        result, rows = Reducer()(recorded[scene]), recorded[f"{scene} rows"]
        shared, here, there = np.intersect1d(result.indices, rows, return_indices=True)
        found, expected = result.features[here], recorded[f"{scene} out"][there]
        lengths = np.linalg.norm(found, axis=1) * np.linalg.norm(expected, axis=1)
        share, cosine = len(shared) / len(rows), np.mean((found * expected).sum(1) / lengths)
        print(
            f"{platform.machine()}, {scene}: {share:.2%} of {len(rows):,} indices, "
            f"{np.mean(result.indices == rows):.2%} at the same rank, feature cosine {cosine:.6f}"
        )
        assert share >= LEAST_SHARE
        assert cosine >= LEAST_COSINE


if __name__ == "__main__":
    {"record": record, "check": check}[sys.argv[1]](sys.argv[2])
