"""The whole flow on one CPU core: numba for the geometry, and any callable for the networks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pc_selforder.geometry import neighbourhood, sorter, statistics
from pc_selforder.geometry.columns import Columns, build_columns
from pc_selforder.geometry.frame import level_frame, upright
from pc_selforder.geometry.grid import build_grid, refine_grid
from pc_selforder.geometry.jit import Scratch
from pc_selforder.geometry.pyramid import build_pyramid

Network = Callable[..., Any]
BATCH = 16384  # cells scored at once, which bounds the memory that a huge cloud takes


class CpuBackend:
    name = "cpu"

    def __init__(
        self, scorer: Network, encoder: Network | None = None, up: tuple[float, ...] = (0, 0, 1)
    ) -> None:
        self._scorer, self._encoder = scorer, encoder
        self._mount, self._scratch = upright(up), Scratch()

    def select(self, xyz: np.ndarray, budget: int, gain: float) -> tuple[np.ndarray, np.ndarray]:
        if not isinstance(xyz, np.ndarray):
            raise ValueError(
                "the cloud is on a GPU, but the back end in use is cpu; copy it to the host"
            )
        scratch = self._scratch
        frame = level_frame(xyz, self._mount, scratch)
        grid = build_grid(xyz, frame, 0, scratch)
        columns = build_columns(grid, scratch)
        cell_scores = fine_scores = self._score_cells(columns)
        budget = min(budget, grid.valid)
        fine = refine_grid(xyz, frame, grid, budget, scratch)
        if fine is not grid:
            fine_scores = cell_scores[neighbourhood.enclosing_cells(fine, grid)]
        pyramid = build_pyramid(fine, scratch)
        rows, scores = sorter.best_candidates(pyramid, fine_scores, gain, budget, len(xyz), scratch)
        if len(rows) < budget:
            rest = sorter.leftovers(xyz, rows, budget - len(rows), scratch)
            cells = neighbourhood.cells_at(neighbourhood.locate_rows(xyz, rest, frame), grid)
            rows, scores = (
                np.concatenate([rows, rest]),
                np.concatenate([scores, cell_scores[cells]]),
            )
        if self._encoder:
            self._latest = neighbourhood.locate_rows(xyz, rows, frame), grid, columns
        return rows, scores

    def describe(self) -> np.ndarray:
        assert self._encoder is not None
        spots, grid, columns = self._latest
        described = neighbourhood.point_statistics(spots, grid, columns, self._scratch)
        return self._encoder(described, neighbourhood.neighbour_graph(spots, self._scratch))

    def describe_rows(self, xyz: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Features for a selection that another back end made."""
        frame = level_frame(xyz, self._mount, self._scratch)
        grid = build_grid(xyz, frame, 0, self._scratch)
        self._latest = (
            neighbourhood.locate_rows(xyz, rows, frame),
            grid,
            build_columns(grid, self._scratch),
        )
        return self.describe()

    def _score_cells(self, columns: Columns) -> np.ndarray:
        scratch = self._scratch
        scores = scratch("cell scores", np.float32, len(columns.cells))
        scores.fill(0)
        context = statistics.pool_columns(columns, columns.shortlist, scratch)
        for start in range(0, len(columns.shortlist), BATCH):
            batch = columns.shortlist[start : start + BATCH]
            answers = self._scorer(statistics.cell_statistics(columns, context, batch, scratch))
            sorter.record_scores(batch, answers.ravel(), scores)
        return scores
