"""Examples for the scorer: cell statistics, and the score that each cell deserves."""

from pathlib import Path

import numpy as np

from pc_selforder.geometry import describe
from pc_selforder.geometry.columns import COLUMN, HIGH, LEVEL
from pc_selforder.geometry.jit import Scratch
from pc_selforder.geometry.packing import METRE, leaf_row
from pc_selforder.geometry.survey import survey
from pc_selforder.simulate import Kind
from training.prepare import Examples
from training.robot.scans import Labelled, augmented, bent, draw_scan
from training.robot.teacher import UNKNOWN

# Each kind's score, and its weight in the loss. Small things are cheap to keep and costly to miss.
WORTH = {
    Kind.GROUND: (0.0, 1.0),
    Kind.BUILDING: (0.0, 1.0),
    Kind.PLANT: (0.0, 1.0),
    Kind.NOISE: (0.0, 1.0),
    Kind.KERB: (0.1, 1.0),
    Kind.POLE: (0.3, 1.0),
    Kind.FURNITURE: (0.4, 1.0),
    Kind.VEHICLE: (1.0, 1.8),
    Kind.PERSON: (1.0, 4.0),
    Kind.OBSTACLE: (1.0, 10.0),
    Kind.HOLE: (1.0, 10.0),
    Kind.WIRE: (1.0, 9.0),
    UNKNOWN: (0.01, 0.0),
}
_WORTH = np.array([WORTH.get(kind, WORTH[UNKNOWN]) for kind in range(256)], np.float32)
TEACHER_TRUST = 0.7
USUAL_VEHICLE_CELLS = 40

# Indoors, whatever the robot could drive into nearby is an obstacle, be it wall, rack or pallet.
FIXTURES = Kind.BUILDING, Kind.POLE, Kind.FURNITURE, Kind.OBSTACLE, Kind.VEHICLE
NEARBY_M, DISTANT_M, REACH_UP_M = 5.5, 8.0, 2.2
DISTANT_SHARE, FIXTURE_WEIGHT, INDOOR_WEIGHT = 0.5, 2.0, 2.0

VIEWS = 2
_scratch = Scratch()


def _indoor_worth(
    scan: Labelled, height_m: np.ndarray, score: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`scan` has a point for each cell."""
    range_m, fixture = np.linalg.norm(scan.xyz, axis=1), np.isin(scan.kind, FIXTURES)
    near = np.interp(range_m, (NEARBY_M, DISTANT_M), (1, 0))
    wanted = (near + (1 - near) * DISTANT_SHARE * score) * (height_m < REACH_UP_M)
    weight = np.where(fixture, np.minimum(weight, FIXTURE_WEIGHT), weight)
    return np.where(fixture, wanted, score), INDOOR_WEIGHT * weight


def cell_examples(scan: Labelled, xyz: np.ndarray) -> dict[str, np.ndarray]:
    """An example for each cell worth scoring, which takes the kind of its weightiest leaf.

    `xyz` are the scan's points as the network will see them.
    """
    _, grid, columns, chosen = survey(xyz, np.eye(3), _scratch)
    leaves, cells = grid.leaves[chosen], columns.cells[chosen]
    rows = leaf_row(np.where(leaves != 0, leaves, leaves.max(1, keepdims=True)))
    score, weight = np.moveaxis(_WORTH[scan.kind[rows]], 2, 0)
    best = scan[rows[np.arange(len(rows)), (score * np.maximum(weight, 1)).argmax(1)]]
    score, weight = _WORTH[best.kind].T
    # A far car with few cells matters as much as a near one with many.
    size = np.bincount(best.thing)[best.thing].clip(4, 200) / USUAL_VEHICLE_CELLS
    weight = weight * np.where(best.kind == Kind.VEHICLE, size**-0.7, 1)
    weight *= np.where(best.exact, 1, TEACHER_TRUST)
    if scan.indoors:
        height_m = (cells[:, HIGH] - columns.heights[cells[:, COLUMN], LEVEL]) / METRE
        score, weight = _indoor_worth(best, height_m, score, weight)
    known = weight > 0
    pooled = describe.pool_columns(columns, chosen, _scratch)
    inputs = describe.cell_statistics(columns, pooled, chosen[known], _scratch)
    return {
        "statistics": inputs.astype(np.float16),
        "score": score[known].astype(np.float32),
        "weight": weight[known].astype(np.float32),
    }


def augmented_examples(scan: Labelled, rng: np.random.Generator) -> Examples:
    views = (scan.xyz if scan.indoors else bent(scan.xyz, rng) for _ in range(VIEWS))
    return [cell_examples(scan, augmented(xyz, rng)) for xyz in views]


def scan_examples(files: list[Path], real_share: float, rng: np.random.Generator) -> Examples:
    return augmented_examples(draw_scan(files, real_share, rng), rng)
