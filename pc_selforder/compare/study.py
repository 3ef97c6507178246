"""The whole comparison, as figures. Each is the median over the scans."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from tqdm import tqdm

from pc_selforder.compare.measures import METHODS, Outcome, Trial, matching_budget
from pc_selforder.io import NamedScan
from pc_selforder.io.files import naming
from pc_selforder.pipeline.advice import no_floor_in
from pc_selforder.pipeline.selector import Selector


@dataclass(frozen=True)
class Row:
    method: str
    points: int
    standing: int
    gap_p50_m: float
    gap_p99_m: float
    time_ms: float
    gaps_m: np.ndarray


@dataclass(frozen=True)
class Match:
    """What it takes to cover the scans as well as the user's voxel grid does."""

    size_m: float
    counts: list[int]
    """The points that the grid leaves of each scan."""
    gap_m: float
    budget: int
    budget_at_gain_one: int


@dataclass(frozen=True)
class Study:
    trials: list[Trial]
    outcomes: list[dict[str, Outcome]]
    equal_voxel_m: float
    """The voxel size that leaves as many points as the budget."""
    rows: list[Row]
    match: Match
    filters: list[str]
    """Which of `denoise` and `drop_ground` were on."""

    @property
    def warning(self) -> str:
        """Empty if every scan had a floor."""
        floorless = sum(trial.lacks_floor for trial in self.trials)
        return no_floor_in(floorless, len(self.trials)) if floorless else ""

    def parameters(self, budget: int) -> str:
        """The node's arguments for a budget, under the filters that it was found with."""
        return " ".join([f"points:={budget}", *(f"{name}:=true" for name in self.filters)])


def run_study(scans: Iterable[NamedScan], select: Selector, voxel_m: float) -> Study:
    trials = []
    for scan in scans:
        with naming("reduce", scan.name):
            trials.append(Trial(scan, select))
    trials = [trial for trial in trials if trial.budget]
    if not trials:
        raise ValueError(
            "no scan has a valid point that the limits, --denoise and --drop-ground leave; "
            "there is nothing to compare"
        )
    with tqdm(total=len(trials) + 2, desc="Comparing", leave=False, disable=None) as progress:
        outcomes, sizes_m, budgets = [], [], []
        for trial in trials:
            outcome, size_m = trial.at_equal_budget()
            outcomes.append(outcome)
            sizes_m.append(size_m)
            progress.update()
        counts, gaps_m = zip(*(trial.voxel_coverage(voxel_m) for trial in trials), strict=True)
        gap_m = float(np.median(gaps_m))
        for gain in select.settings["gain"], 1.0:
            budgets.append(matching_budget(trials, gap_m, gain))
            progress.update()
    rows = [_row(method, [outcome[method] for outcome in outcomes]) for method in METHODS]
    match = Match(voxel_m, list(counts), gap_m, *budgets)
    filters = [name for name in ("denoise", "drop_ground") if select.settings[name]]
    return Study(trials, outcomes, float(np.median(sizes_m)), rows, match, filters)


def _row(method: str, outcomes: list[Outcome]) -> Row:
    figures = [(len(o.xyz), o.standing, o.gap_m(50), o.gap_m(99), o.time_ms) for o in outcomes]
    points, standing, gap_p50_m, gap_p99_m, time_ms = np.median(figures, axis=0)
    gaps_m = np.median([outcome.gaps_m for outcome in outcomes], axis=0)
    return Row(method, round(points), round(standing), gap_p50_m, gap_p99_m, time_ms, gaps_m)
