"""Judges two models side by side, on scans that neither has trained on."""

from collections.abc import Iterable
from itertools import tee
from pathlib import Path

import numpy as np
from scipy.spatial import cKDTree

from pc_selforder import Reducer
from pc_selforder.model import open_model
from pc_selforder.simulate import Kind, things
from training.budget import UNLIMITED, Budget
from training.report import Table
from training.robot.scans import Labelled, augmented, load_scan, with_things

POINTS = 4096
MATCH_M = 0.5


def _kept_per_thing(
    scan: Labelled, rows: np.ndarray, kinds: tuple[Kind, ...], least: int
) -> np.ndarray:
    """For each thing of these kinds that has `least` points, how many of them are among `rows`."""
    thing = np.where(np.isin(scan.kind, kinds), scan.thing, 0)
    seen = np.bincount(thing)
    return np.bincount(thing[rows], minlength=len(seen))[1:][seen[1:] >= least]


def _mean(values: list[np.ndarray]) -> float:
    joined = np.concatenate(values)
    return float(joined.mean()) if len(joined) else float("nan")


def _figures(model: Path, gain: float, files: Iterable[Path]) -> dict[str, float]:
    reducer, rng = Reducer(POINTS, backend="cpu", model=model, gain=gain), np.random.default_rng(0)
    objects, obstacles, gaps, matched = [], [], [], []
    for scan in map(load_scan, files):
        result = reducer(scan.xyz)
        kept = scan.xyz[result.indices]
        objects.append(_kept_per_thing(scan, result.indices, (Kind.VEHICLE, Kind.PERSON), 10))
        gaps.append(np.percentile(cKDTree(kept).query(scan.xyz[::4])[0], [99]))
        other = reducer(augmented(scan.xyz, rng, scale=0))
        nearest = cKDTree(result.features).query(np.asarray(other.features)[::8])[1]
        matched.append(
            np.linalg.norm(kept[nearest] - scan.xyz[other.indices[::8]], axis=1) < MATCH_M
        )
        cluttered = with_things(scan, rng, (things.obstacle,))
        obstacles.append(
            _kept_per_thing(cluttered, reducer.select(cluttered.xyz).indices, (Kind.OBSTACLE,), 3)
        )
    return {
        "scans": len(gaps),
        "gain": gain,
        "points per object": float(np.expm1(_mean([np.log1p(counts) for counts in objects]))),
        "% objects lost": 100 * _mean([counts == 0 for counts in objects]),
        "% simulated obstacles kept": 100 * _mean([counts > 0 for counts in obstacles]),
        "gap p99 m": _mean(gaps),
        "% features matched": 100 * _mean(matched),
    }


def before_and_after(
    before: Path, after: Path, files: list[Path], budget: Budget = UNLIMITED
) -> Table:
    """At POINTS points. Points per object is a geometric mean; matches are with a turned copy.

    Both run at the new model's gain, since a higher gain alone puts more points on objects.
    """
    gain = open_model(str(after)).gain
    first, again = tee(budget.part(1 / 2).spread(files))
    return {"before": _figures(before, gain, first), "after": _figures(after, gain, again)}
