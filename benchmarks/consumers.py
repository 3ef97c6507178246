"""Three usual consumers of a cloud, each scored on what a filter has kept."""

import numpy as np
from kiss_icp.config import load_config
from kiss_icp.kiss_icp import KissICP
from scipy.spatial import cKDTree
from sklearn.cluster import DBSCAN
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import jaccard_score

from pc_selforder.simulate import Kind
from training.robot.scans import Labelled
from training.robot.teacher import ground_height

SETTLE, SPAN = 5, 10
LINKS_M = (0.5, 0.8, 1.2, 1.8)
SAMPLED = 2500


def drift_cm(kept: list[np.ndarray], poses: np.ndarray) -> float:
    """KISS-ICP's mean error in translation over SPAN scans."""
    config = load_config(None)
    config.data.deskew = False
    odometry, found = KissICP(config), []
    for xyz in kept:
        odometry.register_frame(xyz.astype(float), np.array([]))
        found.append(odometry.last_pose.copy())
    moves = [
        np.linalg.solve(path[SETTLE:-SPAN], path[SETTLE + SPAN :])[:, :3, 3]
        for path in (np.array(found), poses)
    ]
    return 100 * float(np.linalg.norm(moves[0] - moves[1], axis=1).mean())


def recall(kept: list[np.ndarray], scans: list[Labelled], trees: list[cKDTree]) -> float:
    """The percentage of objects that ground removal and clustering find, at the best link distance.

    An object is found if it makes up more than half of a cluster of five points or more.
    """
    found, objects = np.zeros(len(LINKS_M)), 0
    for xyz, scan, tree in zip(kept, scans, trees, strict=True):
        thing = np.where(np.isin(scan.kind, (Kind.VEHICLE, Kind.PERSON)), scan.thing, 0)
        wanted = np.flatnonzero(np.bincount(thing)[1:] >= 10) + 1
        objects += len(wanted)
        rise = xyz[:, 2] - ground_height(xyz)
        xyz = xyz[(rise > 0.25) & (rise < 3)]
        xyz = xyz[np.unique(np.floor(xyz * 10) @ [2.0**32, 2.0**16, 1], return_index=True)[1]]
        owner = thing[tree.query(xyz)[1]]
        for i, link_m in enumerate(LINKS_M if len(xyz) else ()):
            cluster = DBSCAN(link_m, min_samples=1).fit_predict(xyz)
            (clusters, owners), shares = np.unique([cluster, owner], axis=1, return_counts=True)
            sizes = np.bincount(cluster)[clusters]
            found[i] += np.isin(wanted, owners[(sizes >= 5) & (2 * shares > sizes)]).sum()
    return 100 * float(found.max()) / objects


def _shape_around(at: np.ndarray, tree: cKDTree) -> np.ndarray:
    parts = [at[:, 2:], np.linalg.norm(at, axis=1, keepdims=True)]
    for count in (6, 20, 60):
        offsets = tree.data[tree.query(at, count)[1]] - at[:, None]
        centred = offsets - offsets.mean(1, keepdims=True)
        spread, axes = np.linalg.eigh(centred.transpose(0, 2, 1) @ centred)
        parts += [spread, spread[:, :2] / (spread[:, 2:] + 1e-9), np.abs(axes[:, 2])]
        parts += [offsets[..., 2:].min(1), offsets[..., 2:].max(1)]
    return np.hstack(parts)


def mean_iou(kept: list[np.ndarray], scans: list[tuple[np.ndarray, np.ndarray]]) -> float:
    """Boosted trees on local shape, fitted to each half of the scans and tested on the other.

    Each of a sample of the scan's own points takes the prediction at its nearest kept point.
    """
    inputs, truths = [], []
    for xyz, (sample, labels) in zip(kept, scans, strict=True):
        tree = cKDTree(xyz)
        inputs.append(_shape_around(xyz[tree.query(sample)[1]], tree))
        truths.append(labels)
    x, y, first = (
        np.vstack(inputs),
        np.hstack(truths),
        np.arange(len(kept)).repeat(SAMPLED) < len(kept) // 2,
    )
    guess = np.empty_like(y)
    for side in (first, ~first):
        trees = HistGradientBoostingClassifier(
            max_iter=30, learning_rate=0.15, max_bins=63, l2_regularization=10, random_state=0
        )
        guess[side] = trees.fit(x[~side], y[~side]).predict(x[side])
    return 100 * float(jaccard_score(y, guess, average="macro"))
