"""Examples for the scorer: cell statistics, and the score that each cell deserves."""

from pathlib import Path

import numpy as np

from pc_selforder.geometry import statistics
from pc_selforder.geometry.columns import build_columns
from pc_selforder.geometry.frame import level_frame
from pc_selforder.geometry.grid import build_grid, leaf_row
from pc_selforder.geometry.jit import Scratch
from pc_selforder.simulate import Kind
from training.data.scans import augmented, draw_scan
from training.data.teacher import UNKNOWN

# Each kind's score, and its weight in the loss. Small things are cheap to keep and costly to miss.
WORTH = {
    Kind.GROUND: (0.0, 1.0),
    Kind.BUILDING: (0.0, 1.0),
    Kind.PLANT: (0.0, 1.0),
    Kind.NOISE: (0.0, 1.0),
    Kind.KERB: (0.2, 1.0),
    Kind.POLE: (0.4, 1.0),
    Kind.FURNITURE: (0.6, 1.0),
    Kind.VEHICLE: (0.9, 2.0),
    Kind.PERSON: (1.0, 6.0),
    Kind.OBSTACLE: (1.0, 8.0),
    UNKNOWN: (0.01, 0.0),
}
_WORTH = np.array([WORTH.get(kind, WORTH[UNKNOWN]) for kind in range(256)], np.float32)
TEACHER_TRUST = 0.5
VIEWS = 3
_scratch = Scratch()


def cell_examples(xyz: np.ndarray, score: np.ndarray, weight: np.ndarray) -> dict[str, np.ndarray]:
    """An example for each cell worth scoring, with the `score` and `weight` of its best leaf."""
    grid = build_grid(xyz, level_frame(xyz, np.eye(3), _scratch), 0, _scratch)
    columns = build_columns(grid, _scratch)
    chosen = columns.shortlist
    leaves = grid.leaves[chosen]
    rows = leaf_row(np.where(leaves != 0, leaves, leaves.max(1, keepdims=True)))
    best = rows[np.arange(len(rows)), score[rows].argmax(1)]
    known = weight[best] > 0
    context = statistics.pool_columns(columns, chosen, _scratch)
    inputs = statistics.cell_statistics(columns, context, chosen[known], _scratch)
    return {
        "statistics": inputs.astype(np.float16),
        "score": score[best[known]],
        "weight": weight[best[known]],
    }


def scan_examples(
    files: list[Path], real_share: float, rng: np.random.Generator
) -> list[dict[str, np.ndarray]]:
    scan = draw_scan(files, real_share, rng)
    score, weight = _WORTH[scan.kind].T
    weight = weight * np.where(scan.exact, 1, TEACHER_TRUST).astype(np.float32)
    return [cell_examples(augmented(scan.xyz, rng), score, weight) for _ in range(VIEWS)]
