"""The README's table: one figure from each of several others."""

from . import detection, field, keep, timing
from .methods import Select
from .run import Run
from .tables import Row, Table, each

FIGURES = {
    "Cars": "Cars found by Point-GNN, average precision",
    "Per object": "Points per labelled object",
    "Wet": "The same on a wet road",
    "Box, %": "20 cm boxes that keep a point, %",
    "Hole, %": "60 cm holes that keep a point, %",
    "Rain, %": "Budget spent on rain, %",
    "Gap p99, m": "Gap to the nearest kept point, 99th percentile, m",
}


def table(run: Run) -> Table:
    """The README's table (the default)"""
    if run.methods:
        raise ValueError("this table is of pc_selforder and the voxel grid, and takes no --methods")
    network = run.detector and detection.open_detector(run)
    scans, budget = run.load("boxes" if network else ""), run.budget()

    def measure(select: Select) -> Row:
        row = keep.measure(select, scans, budget) | field.hazards(select, scans, budget)
        if scans[0].objects is None:
            del row["Per object"]
        else:
            row |= field.per_object(select, scans, budget, ["Wet"])
        if network:
            row["Cars"] = detection.measure(network, scans, select, budget)
        return row

    found = each(run.selectors(), measure)
    rows = {
        title: {name: row[figure] for name, row in found.items()}
        for figure, title in FIGURES.items()
        if all(figure in row for row in found.values())
    }
    times = timing.measure([scan.xyz for scan in scans[: timing.SCANS]], timing.BUDGET, run.model)
    title = f"Time for K = {timing.BUDGET:,} on one core, ms (the filter is KISS-ICP's)"
    return rows | {title: dict(zip(found, times.values(), strict=True))}
