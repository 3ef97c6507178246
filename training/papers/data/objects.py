"""Objects cut from LiDAR scans, in folds: the Sydney Urban Objects set, or a user's own."""

from pathlib import Path

import numpy as np

from training.papers.data.dataset import Clouds, in_unit_sphere, resampled, stacked

KEYS = ("xyz", "counts", "name", "fold")


def read_objects(path: Path, points: int) -> Clouds:
    """An .npz of all objects' `xyz` joined, and each one's `counts`, `name` and `fold`."""
    with np.load(path) as file:
        if not set(KEYS) <= set(file):
            raise ValueError(f"{path} holds {', '.join(file)}; expected {', '.join(KEYS)}")
        xyz, counts, names, folds = (file[key] for key in KEYS)
    rng, labels = np.random.default_rng(0), np.unique(names, return_inverse=True)[1]
    samples = [
        {"xyz": in_unit_sphere(one)[resampled(len(one), points, rng)], "label": label, "fold": fold}
        for one, label, fold in zip(np.split(xyz, counts.cumsum()[:-1]), labels, folds, strict=True)
    ]
    return stacked(samples, f"objects in {path}")
