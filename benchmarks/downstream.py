"""Odometry, detection and segmentation against the budget K, beside the usual filters."""

import argparse
from collections.abc import Callable
from pathlib import Path

import consumers
import drive
import numpy as np
from matplotlib.figure import Figure
from scipy.spatial import cKDTree

from pc_selforder import Reducer
from pc_selforder.compare import peers
from pc_selforder.io import read_cloud
from pc_selforder.simulate.scan import rotation
from training.robot.kitti import SEMANTIC_PEOPLE, SEMANTIC_VEHICLES, labelled_scans, read_labels

BUDGETS = (256, 512, 1024, 2048, 4096, 8192, 16384)
METHODS = ("pc_selforder", "voxel grid", "random", "farthest point")
CLASSES = (
    SEMANTIC_VEHICLES,
    SEMANTIC_PEOPLE,
    (40, 44, 48, 49, 60, 72),
    (50, 51, 52),
    (70, 71),
    (80, 81),
)
HEADINGS = (0.0, 0.5, 1.0)
Curves = dict[str, list[float]]


def curves(scans: list[np.ndarray], measure: Callable[[list[np.ndarray]], float]) -> Curves:
    """The measure for each method at each budget, and for the whole scans."""
    found: Curves = {name: [] for name in METHODS} | {"whole": [measure(scans)]}
    # Both orders are nested. QuickFPS returns its points in the order that it picked them.
    farthest = [peers.farthest_points(xyz, BUDGETS[-1]) for xyz in scans]
    for budget in BUDGETS:
        reducer = Reducer(budget, features=False, backend="cpu")
        kept = (
            [xyz[np.sort(reducer(xyz).indices)] for xyz in scans],
            [peers.voxel_centroids(xyz, peers.voxel_size_m(xyz, budget)) for xyz in scans],
            [peers.random_points(xyz, budget, seed) for seed, xyz in enumerate(scans)],
            [xyz[:budget] for xyz in farthest],
        )
        for name, clouds in zip(METHODS, kept, strict=True):
            found[name].append(measure(clouds))
    return found


def odometry(folder: Path) -> Curves:
    scans, poses = drive.read_drive(folder)

    def measure(kept: list[np.ndarray]) -> float:
        """One run is noisy, so the odometry's own grid is turned between several."""
        errors = []
        for heading in HEADINGS:
            turn = np.eye(4)
            turn[:3, :3] = rotation(heading, 0, 0)
            errors.append(consumers.drift_cm([xyz @ turn[:3, :3] for xyz in kept], poses @ turn))
        return float(np.mean(errors))

    return curves(scans, measure)


def detection(folder: Path) -> Curves:
    scans = list(labelled_scans(folder, 0))
    trees = [cKDTree(scan.xyz) for scan in scans]
    return curves([scan.xyz for scan in scans], lambda kept: consumers.recall(kept, scans, trees))


def segmentation(folder: Path) -> Curves:
    scans, samples, rng = [], [], np.random.default_rng(0)
    for path in sorted(folder.glob("**/labels/*.label")):
        cloud = read_cloud(path.parents[1] / "velodyne" / f"{path.stem}.bin")
        ids = read_labels(path, len(cloud)) & 0xFFFF
        labels = np.select([np.isin(ids, group) for group in CLASSES], range(len(CLASSES)), -1)
        rows = rng.choice(np.flatnonzero(labels >= 0), consumers.SAMPLED)
        scans.append(np.stack([cloud[axis] for axis in "xyz"], 1))
        samples.append((scans[-1][rows], labels[rows]))
    return curves(scans, lambda kept: consumers.mean_iou(kept, samples))


TASKS = {
    "odometry": (odometry, "KISS-ICP's drift over 10 scans (cm)"),
    "detection": (detection, "Objects found by clustering (%)"),
    "segmentation": (segmentation, "mIoU over six classes"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    parser.add_argument(
        "data",
        type=Path,
        help=f"labelled scans in KITTI's or SemanticKITTI's layout; for odometry, {drive.HELP}",
    )
    parser.add_argument("picture", type=Path)
    args = parser.parse_args()
    task, title = TASKS[args.task]
    found, is_error = task(args.data), args.task == "odometry"
    (whole,), figure = found.pop("whole"), Figure((6, 3.6), layout="constrained")
    axes = figure.subplots()
    print(f"Whole scans: {whole:.1f}\n| K | {' | '.join(f'{k:,}' for k in BUDGETS)} | 95% at |")
    for name, values in found.items():
        share = np.divide(whole, values) if is_error else np.divide(values, whole)
        enough = next(
            (f"{k:,}" for k, part in zip(BUDGETS, share, strict=True) if part >= 0.95), "none"
        )
        print(f"| {name} | {' | '.join(f'{value:.1f}' for value in values)} | {enough} |")
        axes.plot(
            BUDGETS, values, marker="o", label=name, linewidth=3 if name == METHODS[0] else 1.3
        )
    axes.axhline(whole, color="grey", linestyle=":", label="whole scan")
    axes.set(xscale="log", xlabel="Points kept, K", ylabel=title)
    axes.set_ylim(0, 4 * whole if is_error else None)
    axes.set_xticks(BUDGETS, [f"{k:,}" for k in BUDGETS])
    axes.minorticks_off()
    axes.legend()
    figure.savefig(args.picture, dpi=110)


if __name__ == "__main__":
    main()
