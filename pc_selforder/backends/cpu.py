"""The whole flow on one CPU core: numba for the geometry, and any callable for the networks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pc_selforder.geometry import describe, sorter
from pc_selforder.geometry.columns import Columns, build_columns
from pc_selforder.geometry.finer import cells_at, enclosing_cells, finer_grid, locate_rows
from pc_selforder.geometry.frame import level_frame, upright
from pc_selforder.geometry.graph import neighbour_graph
from pc_selforder.geometry.grid import VALID, build_grid
from pc_selforder.geometry.jit import Scratch
from pc_selforder.geometry.leftovers import leftovers
from pc_selforder.geometry.pyramid import build_pyramid
from pc_selforder.inference.chunks import encode_in_chunks

Network = Callable[..., Any]
BATCH = 16384  # cells scored at once, which bounds the memory that a huge cloud takes


class CpuBackend:
    name = "cpu"

    def __init__(
        self, scorer: Network, encoder: Network | None = None, up: tuple[float, ...] = (0, 0, 1)
    ) -> None:
        self._scorer, self._encoder = scorer, encoder
        self._mount, self._scratch = upright(up), Scratch()

    def select(
        self, xyz: np.ndarray, budget: int, gain: float, keep: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        if not isinstance(xyz, np.ndarray):
            raise ValueError(
                "the cloud is on a GPU, but the back end in use is cpu; copy it to the host"
            )
        scratch = self._scratch
        frame = level_frame(xyz, self._mount, scratch)
        grid = build_grid(xyz, frame, 0, scratch)
        columns, shortlist = build_columns(grid, scratch)
        cell_scores = fine_scores = self._score_cells(columns, shortlist)
        budget = min(budget, int(grid.counts[VALID]))
        fine = finer_grid(xyz, frame, grid, budget, scratch)
        if fine is not grid:
            fine_scores = cell_scores[enclosing_cells(fine, grid)]
        pyramid = build_pyramid(fine, scratch)
        rows, scores = sorter.best_candidates(pyramid, fine_scores, gain, budget, len(xyz), scratch)
        if len(rows) < budget:
            rest = leftovers(xyz, rows, budget - len(rows), scratch)
            cells = cells_at(locate_rows(xyz, rest, frame), grid)
            rows, scores = (
                np.concatenate([rows, rest]),
                np.concatenate([scores, cell_scores[cells]]),
            )
        if keep is not None and keep not in rows:
            rows[-1] = keep
            scores[-1:] = cell_scores[cells_at(locate_rows(xyz, rows[-1:], frame), grid)]
        if self._encoder:
            self._latest = locate_rows(xyz, rows, frame), grid, columns
        return rows, scores

    def describe(self) -> np.ndarray:
        assert self._encoder is not None
        spots, grid, columns = self._latest
        described = describe.point_statistics(spots, grid, columns, self._scratch)
        graph = neighbour_graph(spots, self._scratch)
        return encode_in_chunks(self._encoder, described, graph, spots)

    def describe_rows(self, xyz: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Features for a selection that another back end made."""
        frame = level_frame(xyz, self._mount, self._scratch)
        grid = build_grid(xyz, frame, 0, self._scratch)
        self._latest = (
            locate_rows(xyz, rows, frame),
            grid,
            build_columns(grid, self._scratch)[0],
        )
        return self.describe()

    def _score_cells(self, columns: Columns, shortlist: np.ndarray) -> np.ndarray:
        scratch = self._scratch
        scores = scratch("cell scores", np.float32, len(columns.cells))
        scores.fill(0)
        pooled = describe.pool_columns(columns, shortlist, scratch)
        for start in range(0, len(shortlist), BATCH):
            batch = shortlist[start : start + BATCH]
            answers = self._scorer(describe.cell_statistics(columns, pooled, batch, scratch))
            sorter.record_scores(batch, answers.ravel(), scores)
        return scores
