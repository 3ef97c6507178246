"""OUT.run, the folder of a run's logs and checkpoints, and the record that guards its resuming."""

import json
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from torch import nn

from pc_selforder.io.atomic import atomic
from training import ranks
from training.export import write_json
from training.loop import Progress, fit
from training.schedule import Schedule
from training.step import Batch

RECORD = "settings.json"


class Run:
    """Under torchrun every rank does the same work, and only the first one's `out` is --out."""

    def __init__(self, args: Namespace, spare: Path) -> None:
        self.args, self.out = args, args.out if ranks.rank() == 0 else spare
        self.logs = args.out.resolve().with_name(f"{args.out.resolve().name}.run")
        self.record: dict[str, Any] = self._earlier_record() if args.resume else {}
        if not args.resume and any(self.logs.glob("*/*.safetensors")):
            raise ValueError(
                f"{self.logs} holds checkpoints; add --resume, or give --out a new folder"
            )
        ranks.wait()  # Nothing is written until every rank has looked.

    def pin(self, facts: dict[str, Any]) -> None:
        """Record what must be the same for the run to be resumed, or refuse if it is not."""
        flags = {name: getattr(self.args, name) for name in ("seed", "split", "classes")}
        facts = json.loads(json.dumps(facts | flags))  # as it will be read back
        if changes := list(_changes(self.record, facts)):
            raise ValueError(
                f"the settings or the data differ from those in {self.logs / RECORD} "
                f"({'; '.join(changes)}); resume with the same, or give --out a new folder"
            )
        self.record |= facts
        if ranks.rank() == 0:
            with atomic(self.logs / RECORD) as draft:
                write_json(draft, self.record)

    def fit(
        self, objective: nn.Module, examples: Batch, schedule: Schedule, title: str
    ) -> Progress:
        """`loop.fit`, with this run's device, seed and folder."""
        return fit(
            objective, examples, schedule, self.args.device, title, self.args.seed, self.logs
        )

    def origin(self, facts: dict[str, Any]) -> dict[str, Any]:
        """What a manifest says of how a network was trained."""
        return {"command": self.args.command, "seed": self.args.seed} | facts

    def _earlier_record(self) -> dict[str, Any]:
        path = self.logs / RECORD
        if not path.is_file():
            raise ValueError(
                f"there is no run to resume in {self.logs}; give the same --out as before"
            )
        try:
            record = json.loads(path.read_bytes())
            return record | {"settings": dict(record["settings"])}
        except (KeyError, TypeError, ValueError) as error:
            raise ValueError(f"{path} is damaged, or was not written by training") from error


@contextmanager
def training_run(args: Namespace) -> Iterator[Run]:
    with ranks.joined(args.device), TemporaryDirectory() as spare:
        yield Run(args, Path(spare, "out"))


def _changes(before: Any, now: Any, name: str = "") -> Iterator[str]:
    """An entry that is newer than the record is no change: there is nothing to hold it against."""
    if isinstance(before, dict) and isinstance(now, dict):
        for key in now:
            if key in before:
                yield from _changes(before[key], now[key], f"{name}.{key}")
    elif before != now:
        yield f"{name.removeprefix('.settings').lstrip('.')} was {before} and is {now}"
