"""Which statistics a run's networks read, so that new statistics leave its checkpoints valid."""

from collections.abc import Sequence

from training.loop import CHECKPOINT
from training.run import Run

# What every network read while runs did not yet record it. These lists never change.
_CELL = [
    *("floor", "low top", "top", "lowest floor", "highest low top", "highest top"),
    *("mean floor", "mean low top", "columns", "raised columns", "length", "width"),
    *(f"leaves to {height} m" for height in (0.25, 1, 1.8)),
    *(f"leaves around to {height} m" for height in (0.25, 1, 1.8, 2.6)),
    *("leaves around overhead", "thickness", "leaves", "footprint", "off centre"),
]
_AROUND = "leaves", "extent", "breadth", "depth", "height", "level", "below mean", "beside mean"
UNRECORDED = {
    "scorer": _CELL,
    "encoder": _CELL + [f"{name} {radius} m" for radius in (0.45, 0.9) for name in _AROUND],
}
UNRECORDED_SHAPE = {"first": 32, "second": 8}  # of the scorer that was shipped then
STAGES = {"scorer": ("scorer",), "encoder": ("heads", "encoder")}


def pinned_statistics(run: Run, network: str, usual: Sequence[str]) -> tuple[str, ...]:
    """Those that the run's "scorer" or "encoder" began with, or the `usual` if it begins now."""
    key = f"{network}'s statistics"
    begun = any((run.logs / stage / CHECKPOINT).exists() for stage in STAGES[network])
    names = run.record.get(key, UNRECORDED[network] if begun else usual)
    run.pin({key: names})
    return tuple(names)
