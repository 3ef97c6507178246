"""What the user asked for. Each table has its own defaults for the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import scans as sources
from .methods import METHODS, OURS, VOXEL, Select, selector

USUAL_POINTS = 4096


@dataclass(frozen=True)
class Run:
    data: Path | None = None
    scans: int | None = None
    points: Sequence[int] = ()
    methods: Sequence[str] = ()
    model: str | None = None
    detector: Path | None = None
    picture: Path | None = None

    def load(self, labels: str = "") -> list[sources.Scan]:
        """Scans from all over the data. `labels` names a field that each must have."""
        scans = sources.spread(self.data, self.scans)
        if labels and getattr(scans[0], labels) is None:
            raise ValueError(
                f"this table needs {sources.LABELS[labels]}, "
                f"which {self.data or 'the simulator'} does not have; give a folder with --data"
            )
        return scans

    def budget(self, usual: int = USUAL_POINTS) -> int:
        if len(self.points) > 1:
            raise ValueError(f"this table takes one K, but was given {len(self.points)}")
        return self.points[0] if self.points else usual

    def selectors(self, usual: Sequence[str] = (OURS, VOXEL)) -> dict[str, Select]:
        """By their names in a table."""
        return {METHODS[name]: selector(name, self.model) for name in self.methods or usual}
