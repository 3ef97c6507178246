"""Examples for the encoder: ULD-Net's global and local views of a piece of a scan."""

from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from pc_selforder.backends.cpu import CpuBackend
from pc_selforder.backends.cpu_networks import open_network
from pc_selforder.backends.request import Request
from pc_selforder.model import Model
from training.robot.scans import Labelled, augmented, draw_scan
from training.robot.teacher import UNKNOWN

POINTS = 1024
PIECES = 4
ANCHORS = 3  # the paper's K in Equations 1 and 7


def _backend(model: Model) -> CpuBackend:
    """A back end whose "encoder" hands back its inputs."""
    return CpuBackend(open_network(model, "scorer"), lambda *inputs: inputs)


def _cuboid(xyz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows inside a random upright cuboid that holds at least half of the points."""
    reach = np.abs(
        (xyz[:, :2] - xyz[rng.integers(len(xyz)), :2]) * (rng.uniform(0.75, 1.33), 1)
    ).max(1)
    return np.flatnonzero(reach <= np.quantile(reach, rng.uniform(0.5, 0.9)))


def _fewer_beams(xyz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Rows left when beams and returns are dropped, as for another sensor or a greater range."""
    elevation = np.degrees(np.arctan2(xyz[:, 2], np.hypot(xyz[:, 0], xyz[:, 1])))
    in_beam = (elevation / rng.uniform(0.5, 1.5)) % 1 < rng.uniform(0.4, 1.4)
    kept = in_beam & (rng.random(len(xyz)) < rng.uniform(0.4, 1))
    kept[0] = True
    return np.flatnonzero(kept)


def _view(
    scan: Labelled, backend: CpuBackend, gain: float, rng: np.random.Generator
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """The kept points before augmentation, and the encoder's inputs for them after it."""
    rows = backend.select(augmented(scan.xyz, rng), Request(POINTS, gain)).rows
    described, graph = backend.describe()
    repeat = np.arange(POINTS) % len(rows)
    kept = scan[rows[repeat]]
    kind = np.where(kept.exact, kept.kind, UNKNOWN).astype(np.uint8)
    return kept.xyz, {
        "statistics": described[repeat].astype(np.float16),
        "graph": graph[..., repeat].astype(np.int16),
        "kind": kind,
    }


def view_pair(
    piece: Labelled, backend: CpuBackend, gain: float, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Both views stacked, global first, and the weights that carry one to the other's points."""
    crop = piece[_cuboid(piece.xyz, rng)]
    crop = crop[_fewer_beams(crop.xyz, rng)]
    (whole_xyz, whole), (crop_xyz, local) = (
        _view(scan, backend, gain, rng) for scan in (piece, crop)
    )
    distance, anchors = cKDTree(whole_xyz).query(crop_xyz, ANCHORS)
    weights = 1 / np.maximum(distance, 1e-3) ** 2  # Equation 2
    return {name: np.stack([whole[name], local[name]]) for name in whole} | {
        "anchors": anchors.astype(np.int16),
        "weights": (weights / weights.sum(1, keepdims=True)).astype(np.float32),
    }


def scan_pairs(
    files: list[Path], real_share: float, model: Model, gain: float, rng: np.random.Generator
) -> list[dict[str, np.ndarray]]:
    """Pieces are sized so that their POINTS lie as densely as a budget of 2,048 to 12,000 would."""
    scan, backend, pairs = draw_scan(files, real_share, rng), _backend(model), []
    spread = scan.xyz[backend.select(scan.xyz, Request(4096, gain)).rows, :2]
    for _ in range(PIECES):
        centre = spread[rng.integers(len(spread))]
        half_side = np.quantile(np.abs(spread - centre).max(1), 2 ** rng.uniform(-3.5, -1))
        piece = scan[np.flatnonzero(np.abs(scan.xyz[:, :2] - centre).max(1) <= half_side)]
        pairs.append(view_pair(piece, backend, gain, rng))
    return pairs
