"""Examples for the scorer: cell statistics, and the score that each cell deserves."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from pc_selforder.geometry import describe
from pc_selforder.geometry.columns import build_columns
from pc_selforder.geometry.frame import level_frame
from pc_selforder.geometry.grid import build_grid
from pc_selforder.geometry.jit import Scratch
from pc_selforder.geometry.packing import leaf_row
from pc_selforder.simulate import Kind
from training.prepare import Examples
from training.robot.scans import Labelled, augmented, draw_scan
from training.robot.teacher import UNKNOWN

# Each kind's score, and its weight in the loss. Small things are cheap to keep and costly to miss.
WORTH = {
    Kind.GROUND: (0.0, 1.0),
    Kind.BUILDING: (0.0, 1.0),
    Kind.PLANT: (0.0, 1.0),
    Kind.NOISE: (0.0, 1.0),
    Kind.KERB: (0.2, 1.0),
    Kind.POLE: (0.35, 1.0),
    Kind.FURNITURE: (0.5, 1.0),
    Kind.VEHICLE: (1.0, 2.5),
    Kind.PERSON: (1.0, 6.0),
    Kind.OBSTACLE: (1.0, 10.0),
    UNKNOWN: (0.01, 0.0),
}
_WORTH = np.array([WORTH.get(kind, WORTH[UNKNOWN]) for kind in range(256)], np.float32)
TEACHER_TRUST = 0.7
USUAL_VEHICLE_CELLS = 40
VIEWS = 2
_scratch = Scratch()


def cell_examples(scan: Labelled) -> dict[str, np.ndarray]:
    """An example for each cell worth scoring, which takes the kind of its weightiest leaf."""
    xyz, (score, weight) = scan.xyz, _WORTH[scan.kind].T
    grid = build_grid(xyz, level_frame(xyz, np.eye(3), _scratch), 0, _scratch)
    columns, chosen = build_columns(grid, _scratch)
    leaves = grid.leaves[chosen]
    rows = leaf_row(np.where(leaves != 0, leaves, leaves.max(1, keepdims=True)))
    best = rows[np.arange(len(rows)), (score * np.maximum(weight, 1))[rows].argmax(1)]
    # A far car with few cells matters as much as a near one with many.
    thing = scan.thing[best]
    size = np.bincount(thing)[thing].clip(4, 200) / USUAL_VEHICLE_CELLS
    weight = weight[best] * np.where(scan.kind[best] == Kind.VEHICLE, size**-0.7, 1)
    weight *= np.where(scan.exact[best], 1, TEACHER_TRUST)
    known = weight > 0
    pooled = describe.pool_columns(columns, chosen, _scratch)
    inputs = describe.cell_statistics(columns, pooled, chosen[known], _scratch)
    return {
        "statistics": inputs.astype(np.float16),
        "score": score[best[known]],
        "weight": weight[known].astype(np.float32),
    }


def augmented_examples(scan: Labelled, rng: np.random.Generator) -> Examples:
    return [cell_examples(replace(scan, xyz=augmented(scan.xyz, rng))) for _ in range(VIEWS)]


def scan_examples(files: list[Path], real_share: float, rng: np.random.Generator) -> Examples:
    return augmented_examples(draw_scan(files, real_share, rng), rng)
