"""What the node and the commands put around a `Reducer`: limits before it, budgets after it."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import Any, Protocol

import numpy as np

from pc_selforder.backends.tiles import sifted
from pc_selforder.geometry.cloud import xyz_of
from pc_selforder.geometry.frame import is_valid, upright
from pc_selforder.geometry.jit import Scratch, cloud_kernel
from pc_selforder.geometry.surface import GROUND, NOISE
from pc_selforder.pipeline.layout import closing_row

_LIMITS = ("min_range", "max_range", "fraction")


class Reduces(Protocol):
    """The part of `Reducer` that is used here."""

    points: int
    gain: float
    up: Sequence[float]
    denoise: bool
    drop_ground: bool

    @property
    def backend(self) -> str: ...
    def select(self, cloud: Any, keep: Sequence[int] = ()) -> Any: ...
    def ground(self, cloud: Any) -> np.ndarray: ...
    def describe(self) -> np.ndarray: ...


@dataclass(frozen=True)
class Selection:
    """One pass over a cloud, for the largest budget. The smaller ones are its prefixes."""

    xyz: np.ndarray
    """(N, 3), NaN outside the limits. Good until the next pass."""
    remaining: Callable[[], np.ndarray]
    """Gives `xyz` with NaN also for dropped noise and ground. Good until the next pass."""
    ranking: np.ndarray
    """Rows of the cloud, best first."""
    scores: np.ndarray
    """One for each row of `ranking`."""
    budget: int
    """What `points` or `fraction` came to for this cloud."""
    lacks_floor: bool
    """Whether there were points to keep, but no floor was found under them."""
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
        self._scratch, self._survey_scratch = Scratch(), Scratch()

    def __call__(self, cloud: Any, time: np.ndarray | None = None) -> Selection:
        """`time` is when each point was measured, (N,), if that is known."""
        settings = self.settings
        xyz, budget, valid = xyz_of(cloud, settings["max_points"]), settings["points"], 0
        if any(settings[name] for name in _LIMITS) or any(settings["body_box"]):
            xyz, valid = self._limit(xyz)
        unwanted = NOISE * settings["denoise"] | GROUND * settings["drop_ground"]
        remaining = cache(partial(self._sift, xyz, unwanted))
        if settings["fraction"]:
            if unwanted:  # `_limit` has run, so every invalid point has NaN for x.
                valid = int(np.count_nonzero(~np.isnan(remaining()[:, 0])))
            budget = max(round(settings["fraction"] * valid), 1)
        self._adjust_reducer(budget)

        result, closing = self._select_to_the_end(xyz, remaining, time)
        lacks_floor = len(result.indices) > 0 and not result.floor_found
        return Selection(
            xyz, remaining, result.indices, result.scores, budget, lacks_floor, closing
        )

    def warm_up(self) -> None:
        """Compile the limits and the ground now, because they can be wanted while scans arrive."""
        for dtype in np.float32, np.float64:
            self.reducer.ground(self._limit(np.ones((1, 3), dtype))[0])

    def _adjust_reducer(self, budget: int) -> None:
        settings, reducer = self.settings, self.reducer
        reducer.points, reducer.gain = max([budget, *self.extra_budgets]), settings["gain"]
        reducer.denoise, reducer.drop_ground = settings["denoise"], settings["drop_ground"]
        if reducer.up != settings["up"]:  # Setting it works out a rotation.
            reducer.up = settings["up"]

    def _select_to_the_end(
        self, xyz: np.ndarray, remaining: Callable[[], np.ndarray], time: np.ndarray | None
    ) -> tuple[Any, int | None]:
        """`_select` with the closing row of the points that remain, if the cloud needs one."""
        order = self.settings["order"]
        if time is None or order == "rank":
            return self._select(xyz, None)
        if self.settings["denoise"] and not self.settings["drop_ground"]:
            # The last point is seldom noise, so trying it usually spares the survey of `remaining`.
            result, closing = self._select(xyz, closing_row(xyz, order, time))
            if closing is not None:
                return result, closing
        return self._select(xyz, closing_row(remaining(), order, time))

    def _select(self, xyz: np.ndarray, row: int | None) -> tuple[Any, int | None]:
        """The reducer's result, and where that has `row`: None if it is dropped."""
        if row is None:
            return self.reducer.select(xyz), None
        # The reducer prefers the first of equal points, such as dual returns. The closing row takes
        # that one's rank, score and features, so that no position is kept twice.
        twin = _first_equal_to(xyz, row)
        result = self.reducer.select(xyz, [twin])
        ranking = result.indices
        if not len(places := np.flatnonzero(ranking == twin)):  # A GPU may round another way.
            return result, None
        ranking[ranking == row] = twin
        ranking[places[0]] = row
        return result, int(places[0])

    def _sift(self, xyz: np.ndarray, unwanted: int) -> np.ndarray:
        """What the reducer chooses from. It costs a second survey, so ask only in need."""
        if not unwanted:
            return xyz
        return sifted(xyz, upright(self.settings["up"]), unwanted, self._survey_scratch)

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
