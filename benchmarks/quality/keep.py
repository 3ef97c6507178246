"""Points left on objects, and the gaps left elsewhere."""

import numpy as np
from scipy.spatial import cKDTree

from .methods import OURS, VOXEL, Select, kept_mask
from .run import Run
from .scans import Scan
from .tables import Row, Table, each, percent, typical


def measure(select: Select, scans: list[Scan], budget: int) -> Row:
    """A gap is the distance from an input point to the nearest kept one."""
    counts, people, gaps_m = [], [], []
    for seed, scan in enumerate(scans):
        kept = kept_mask(select, scan.xyz, budget, seed)
        counts += [kept[thing.rows].sum() for thing in scan.objects or ()]
        people += [kept[thing.rows].sum() for thing in scan.objects or () if thing.is_person]
        gaps_m.append(np.percentile(cKDTree(scan.xyz[kept]).query(scan.xyz)[0], [99, 100]))
    usual_m, widest_m = np.mean(gaps_m, 0)
    return {
        "Per object": typical(counts),
        "Per person": typical(people),
        "Lost, %": percent(np.equal(counts, 0)),
        "Gap p99, m": usual_m,
        "Widest, m": widest_m,
    }


def table(run: Run) -> Table:
    """Points on each object, and gaps"""
    scans, budget = run.load(), run.budget()
    selectors = run.selectors((OURS, VOXEL, "band", "random"))
    return each(selectors, lambda select: measure(select, scans, budget))
