"""Running each method on a scan, and measuring what it left."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from pc_selforder.compare import peers
from pc_selforder.geometry.frame import upright
from pc_selforder.io import NamedScan
from pc_selforder.pipeline.gap import valid_points
from pc_selforder.pipeline.selector import Selector

OURS, VOXEL, RANDOM, FARTHEST = METHODS = ("pc_selforder", "Voxel grid", "Random", "Farthest point")
STANDING_M = (0.2, 2.0)
COLUMN_M = 3.0
PROBES = 30_000
GAP_PERCENTILES = np.r_[1:100, 99.5, 99.9]

_REPEATS = 3
_REACH_M = 1e5  # No sensor sees this far, and the other methods cannot take points that do.


@dataclass(frozen=True)
class Outcome:
    """What one method left of one scan."""

    xyz: np.ndarray
    """(K, 3), in the trial's frame."""
    time_ms: float
    gaps_m: np.ndarray
    """One for each of GAP_PERCENTILES."""
    standing: int

    def gap_m(self, percentile: float) -> float:
        return float(np.interp(percentile, GAP_PERCENTILES, self.gaps_m))


class Trial:
    """One scan. `xyz` holds the points that every method chooses from, centred, with z up.

    Those are the valid ones that the limits, `denoise` and `drop_ground` leave.
    """

    def __init__(self, scan: NamedScan, select: Selector) -> None:
        self.scan, self._select = scan, select
        selection = select(scan.points)
        self.budget, self.lacks_floor = len(selection.kept), selection.lacks_floor
        self._input = selection.xyz.copy()
        valid = valid_points(selection.remaining()).astype(float)
        self._centre = np.median(valid, axis=0) if len(valid) else np.zeros(3)
        self._mount = upright(select.settings["up"])
        self.xyz = self._with_ground = self._within_reach(valid)
        if select.settings["drop_ground"]:  # Heights are still measured from it.
            ground = self._within_reach(self._input[select.reducer.ground(self._input)])
            self._with_ground = np.concatenate([self.xyz, ground])
        # With the random method's seed, the probes would be the very points that it keeps.
        self._probes = peers.random_points(self.xyz, PROBES, seed=1)

    def at_equal_budget(self) -> tuple[dict[str, Outcome], float]:
        """Each method's outcome, and the voxel size that gave this many points."""
        size_m = peers.voxel_size_m(self.xyz, self.budget)
        rows, ours_ms = _timed(lambda: self._select(self.scan.points).kept)
        cells, voxel_ms = _timed(lambda: peers.voxel_centroids(self.xyz, size_m))
        runs = {
            OURS: (self._to_frame(self._input[rows]), ours_ms),
            VOXEL: (peers.random_points(cells, self.budget), voxel_ms),
            RANDOM: _timed(lambda: peers.random_points(self.xyz, self.budget)),
            FARTHEST: _timed(lambda: peers.farthest_points(self.xyz, self.budget), repeats=1),
        }
        outcomes = {
            name: Outcome(xyz, time_ms, self._gaps_m(xyz), self._standing(xyz))
            for name, (xyz, time_ms) in runs.items()
        }
        return outcomes, size_m

    def voxel_coverage(self, size_m: float) -> tuple[int, float]:
        """How many points a voxel grid leaves, and their 99th-percentile gap."""
        cells = peers.voxel_centroids(self.xyz, size_m)
        return len(cells), float(self._gaps_m(cells, [99])[0])

    def our_gap_m(self, budget: int, gain: float) -> float:
        reducer = self._select.reducer
        reducer.points, reducer.gain = budget, gain
        kept = self._to_frame(self._input[reducer.select(self._input).indices])
        return float(self._gaps_m(kept, [99])[0])

    def _within_reach(self, xyz: np.ndarray) -> np.ndarray:
        return self._to_frame(xyz[np.abs(xyz - self._centre).max(axis=1) < _REACH_M])

    def _to_frame(self, xyz: np.ndarray) -> np.ndarray:
        return (xyz - self._centre) @ self._mount.T

    def _gaps_m(self, kept: np.ndarray, percentiles: object = GAP_PERCENTILES) -> np.ndarray:
        tree = cKDTree(kept, balanced_tree=False)
        return np.percentile(tree.query(self._probes)[0], np.asarray(percentiles))

    def _standing(self, kept: np.ndarray) -> int:
        """How many points stand STANDING_M above the lowest input point of their column."""
        scan = self._with_ground
        both = np.concatenate([scan, kept.clip(-_REACH_M, _REACH_M)])
        cells = np.floor(both[:, :2] / COLUMN_M).astype(np.int64)
        column = np.unique(cells @ [2**32, 1], return_inverse=True)[1]
        floor_m = np.full(column.max() + 1, np.inf)
        np.minimum.at(floor_m, column[: len(scan)], scan[:, 2])
        height_m = kept[:, 2] - floor_m[column[len(scan) :]]
        return int(np.count_nonzero((height_m > STANDING_M[0]) & (height_m < STANDING_M[1])))


def matching_budget(trials: Sequence[Trial], gap_m: float, gain: float) -> int:
    """The smallest K, to 2%, whose median 99th-percentile gap over `trials` is within `gap_m`."""
    low, high = 1, max(len(trial.xyz) for trial in trials)
    while high - low > max(1, 0.02 * high):
        budget = min(max(round((low * high) ** 0.5), low + 1), high - 1)
        if np.median([trial.our_gap_m(budget, gain) for trial in trials]) <= gap_m:
            high = budget
        else:
            low = budget
    return high


def _timed(run: Callable[[], np.ndarray], repeats: int = _REPEATS) -> tuple[np.ndarray, float]:
    """The result, and the fastest run in ms."""
    times_s = []
    for _ in range(repeats):
        began_s = time.perf_counter()
        result = run()
        times_s.append(time.perf_counter() - began_s)
    return result, 1e3 * min(times_s)
