"""What the node and the commands put around a `Reducer`: limits before it, budgets after it."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from pc_selforder.geometry.cloud import xyz_of
from pc_selforder.geometry.frame import is_valid
from pc_selforder.geometry.jit import Scratch, cloud_kernel
from pc_selforder.pipeline.layout import closing_row

_LIMITS = ("min_range", "max_range", "fraction")


class Reduces(Protocol):
    """The part of `Reducer` that is used here."""

    points: int
    gain: float

    @property
    def backend(self) -> str: ...
    def select(self, cloud: Any, keep: int | None = None) -> Any: ...
    def describe(self) -> np.ndarray: ...


@dataclass(frozen=True)
class Selection:
    """One pass over a cloud, for the largest budget. The smaller ones are its prefixes."""

    xyz: np.ndarray
    """(N, 3), NaN outside the limits. Good until the next pass."""
    ranking: np.ndarray
    """Rows of the cloud, best first."""
    scores: np.ndarray
    """One for each row of `ranking`."""
    budget: int
    """What `points` or `fraction` came to for this cloud."""
    closing: int | None = None
    """Where `ranking` has the row that every output ends with."""

    @property
    def kept(self) -> np.ndarray:
        return self.ranking[self.best(self.budget)]

    def best(self, budget: int) -> np.ndarray:
        """Where `ranking` has a budget's rows, best first. The closing row displaces the worst."""
        places = np.arange(min(budget, len(self.ranking)))
        if self.closing is not None and self.closing >= budget:
            places[-1] = self.closing
        return places


class Selector:
    """Runs `reducer` under `settings`, which are checked already and may change between calls."""

    def __init__(self, reducer: Reduces, settings: Mapping[str, Any]) -> None:
        self.reducer, self.settings = reducer, settings
        self.extra_budgets = [int(budget) for budget in settings["extra_points"]]
        self._scratch = Scratch()

    def __call__(self, cloud: Any, time: np.ndarray | None = None) -> Selection:
        """`time` is when each point was measured, (N,), if that is known."""
        settings, reducer = self.settings, self.reducer
        xyz, budget = xyz_of(cloud, settings["max_points"]), settings["points"]
        if any(settings[name] for name in _LIMITS) or any(settings["body_box"]):
            xyz, valid = self._limit(xyz)
            if settings["fraction"]:
                budget = max(round(settings["fraction"] * valid), 1)
        reducer.points, reducer.gain = max([budget, *self.extra_budgets]), settings["gain"]
        if (row := closing_row(xyz, settings["order"], time)) is None:
            result = reducer.select(xyz)
            return Selection(xyz, result.indices, result.scores, budget)
        # The reducer prefers the first of equal points, such as dual returns. The closing row takes
        # that one's rank, score and features, so that no position is kept twice.
        twin = _first_equal_to(xyz, row)
        result = reducer.select(xyz, [twin])
        ranking, closing = result.indices, int(np.argmax(result.indices == twin))
        ranking[ranking == row] = twin
        ranking[closing] = row
        return Selection(xyz, ranking, result.scores, budget, closing)

    def warm_up(self) -> None:
        """Compile the limits now, because they can be turned on while scans arrive."""
        for dtype in np.float32, np.float64:
            self._limit(np.ones((1, 3), dtype))

    def _limit(self, xyz: np.ndarray) -> tuple[np.ndarray, int]:
        settings = self.settings
        self._scratch.expect(len(xyz))
        inside = self._scratch(xyz.dtype.name, xyz.dtype, len(xyz), 3)
        near, far = settings["min_range"], settings["max_range"] or math.inf
        box = np.array(settings["body_box"])
        return inside, _copy_within(xyz, near * near, far * far, box, inside)


def _first_equal_to(xyz: np.ndarray, row: int) -> int:
    alike = np.flatnonzero(xyz[:, 0] == xyz[row, 0])
    return int(alike[np.argmax((xyz[alike] == xyz[row]).all(axis=1))])


@cloud_kernel
def _copy_within(
    xyz: np.ndarray, near_m2: float, far_m2: float, box: np.ndarray, inside: np.ndarray
) -> int:
    """Copy the cloud with NaN for the points to remove, and count the others."""
    count = 0
    for row in range(len(xyz)):
        x, y, z = np.float64(xyz[row, 0]), np.float64(xyz[row, 1]), np.float64(xyz[row, 2])
        range_m2 = x * x + y * y + z * z
        above = (x >= box[0]) & (y >= box[1]) & (z >= box[2])
        below = (x <= box[3]) & (y <= box[4]) & (z <= box[5])
        stays = is_valid(x, y, z) & (near_m2 <= range_m2) & (range_m2 <= far_m2)
        stays &= not (above & below)
        inside[row, 0], inside[row, 1], inside[row, 2] = x if stays else np.nan, y, z
        count += stays
    return count
