"""The whole flow on one CPU core: numba for the geometry, and any callable for the networks."""

from collections.abc import Callable
from typing import Any

import numpy as np

from pc_selforder.backends.request import Picked, Request
from pc_selforder.geometry import describe, sorter
from pc_selforder.geometry.cloud import valid_rows
from pc_selforder.geometry.finer import cells_at, finer_grid, inherit_cells, locate_rows
from pc_selforder.geometry.frame import floor_found
from pc_selforder.geometry.graph import neighbour_graph
from pc_selforder.geometry.grid import VALID, Grid, build_grid
from pc_selforder.geometry.jit import Scratch
from pc_selforder.geometry.leftovers import leftover_keys
from pc_selforder.geometry.pyramid import build_pyramid
from pc_selforder.geometry.surface import sift
from pc_selforder.geometry.survey import Survey, survey
from pc_selforder.inference.chunks import encode_in_chunks

Network = Callable[..., Any]
BATCH = 2560  # cells scored at once: their statistics then stay in the cache


class CpuBackend:
    name = "cpu"

    def __init__(self, scorer: Network, encoder: Network | None = None) -> None:
        self._scorer, self._encoder, self._scratch = scorer, encoder, Scratch()
        self._latest: Any = None

    def select(self, xyz: np.ndarray, request: Request) -> Picked:
        if not isinstance(xyz, np.ndarray):
            raise ValueError(
                "the cloud is on a GPU, but the back end in use is cpu; copy it to the host"
            )
        scratch, self._latest = self._scratch, None  # That would keep the old buffers alive.
        scratch.expect(len(xyz), min(request.budget, len(xyz)))
        surveyed = survey(xyz, request.mount, scratch)
        xyz, choice, scores, cell_scores = self._candidates(xyz, surveyed, request)
        budget = min(request.budget, int(choice.counts[VALID]))
        pyramid, lone = build_pyramid(choice, scratch), choice.summary["lone"]
        rows, scores = sorter.best_candidates(
            pyramid, scores, lone, request.gain, budget, len(xyz), scratch
        )

        if len(rows) < budget:
            rest = sorter.key_row(leftover_keys(xyz, rows, budget - len(rows), scratch))
            scores = np.append(scores, cell_scores[cells_of(xyz, rest, surveyed)])
            rows = np.append(rows, rest)
        if (kept := first_valid(xyz, request)) is not None and kept not in rows:
            rows[-1] = kept
            scores[-1:] = cell_scores[cells_of(xyz, rows[-1:], surveyed)]
        if self._encoder:
            self._latest = locate_rows(xyz, rows, surveyed.frame), surveyed
        return Picked(rows, scores, floor_found(surveyed.frame))

    def describe(self) -> np.ndarray:
        spots, surveyed = self._latest
        described = describe.point_statistics(spots, surveyed.grid, surveyed.columns, self._scratch)
        return self._encode(described, spots)

    def describe_rows(self, xyz: np.ndarray, rows: np.ndarray, mount: np.ndarray) -> np.ndarray:
        surveyed = survey(xyz, mount, self._scratch)
        self._latest = locate_rows(xyz, rows, surveyed.frame), surveyed
        return self.describe()

    def _encode(self, described: np.ndarray, spots: np.ndarray) -> np.ndarray:
        assert self._encoder is not None
        graph = neighbour_graph(spots, self._scratch)
        return encode_in_chunks(self._encoder, described, graph, spots)

    def _candidates(
        self, xyz: np.ndarray, surveyed: Survey, request: Request, whole: bool = True
    ) -> tuple[np.ndarray, Grid, np.ndarray, np.ndarray]:
        """The sifted cloud, the grid to choose from, and the scores of its cells and the survey's.

        `xyz` is the `whole` of what was surveyed, or a part.
        """
        scratch, frame, grid = self._scratch, surveyed.frame, surveyed.grid
        cell_scores = scores = self._score_cells(surveyed)
        choice = grid
        if request.unwanted:
            xyz = sift(xyz, surveyed, request.unwanted, scratch)
        if request.unwanted or not whole:
            choice = build_grid(xyz, frame, 0, scratch, "fine ")
        budget = min(request.budget, int(choice.counts[VALID]))
        choice = finer_grid(xyz, frame, choice, budget, scratch)
        if choice is not grid:
            scores = cell_scores[inherit_cells(choice, grid, surveyed.columns)]
        return xyz, choice, scores, cell_scores

    def _score_cells(self, surveyed: Survey) -> np.ndarray:
        scratch, columns, shortlist = self._scratch, surveyed.columns, surveyed.shortlist
        scores = scratch("cell scores", np.float32, len(columns.cells))
        scores.fill(0)
        pooled = describe.pool_columns(columns, shortlist, scratch)
        for start in range(0, len(shortlist), BATCH):
            batch = shortlist[start : start + BATCH]
            answers = self._scorer(describe.cell_statistics(columns, pooled, batch, scratch))
            sorter.record_scores(batch, answers.ravel(), scores)
        return scores


def cells_of(xyz: np.ndarray, rows: np.ndarray, surveyed: Survey) -> np.ndarray:
    return cells_at(locate_rows(xyz, rows, surveyed.frame), surveyed.grid)


def first_valid(xyz: np.ndarray, request: Request) -> int | None:
    """The row of `request.keep` that is sure of a place, in a cloud that has been sifted."""
    return next((row for row in request.keep if len(valid_rows(xyz[row : row + 1]))), None)
