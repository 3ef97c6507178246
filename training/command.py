"""What the three commands share: flags, the folder of a run, and how they fail."""

import argparse
import json
import shlex
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

RECORD = "settings.json"


def new_parser(name: str, description: str | None, config: str = "") -> argparse.ArgumentParser:
    """Commands that train name their default `config`."""
    parser = argparse.ArgumentParser(f"python -m training.{name}", description=description)
    add = parser.add_argument
    add("--out", type=Path, help="the folder to make (default: models/DATE-TIME)")
    add("--seed", type=int, default=0)
    add("--device", help="a torch device (default: cuda if there is one)")
    add(
        "--split",
        choices=("test", "validation"),
        default="test",
        help="of a labelled data set: validation holds out part of the training set instead",
    )
    add(
        "--classes",
        choices=("all", "seen", "unseen"),
        default="all",
        help="of a set of shapes: one side of the zero-shot split (30 and 10 of ModelNet40)",
    )
    if config:
        add("--config", default=config, help=f"a preset's name or a YAML file (default: {config})")
        add("--set", nargs="+", action="extend", default=[], metavar="NAME=VALUE", help="settings")
        add("--resume", action="store_true", help="carry on from the checkpoints of --out")
    return parser


def run(
    parser: argparse.ArgumentParser,
    work: Callable[[argparse.Namespace], None],
    argv: Sequence[str] | None,
) -> int:
    """Parse, fill in `out`, `device` and `command`, and turn a refusal into an exit status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    args = parser.parse_args(arguments)
    args.out = args.out or Path("models", time.strftime("%Y%m%d-%H%M%S"))
    args.command = f"{parser.prog} {shlex.join(arguments)}".strip()
    try:
        if args.out.exists() and (args.out.is_file() or any(args.out.iterdir())):
            raise ValueError(f"{args.out} already exists; give --out a new folder")
        if args.seed < 0:
            raise ValueError(f"--seed must be 0 or more, but is {args.seed}")
        args.device = _device(args.device)
        work(args)
    except (ValueError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


def _device(name: str | None) -> str:
    import torch

    name = name or ("cuda" if torch.cuda.is_available() else "cpu")
    try:
        if torch.empty(0, device=name).is_cuda and ":" in name:
            torch.cuda.set_device(name)
    except (RuntimeError, AssertionError) as error:
        raise ValueError(f"--device {name} cannot be used: {error}") from error
    return name


def _completed(stored: Any, defaults: Any) -> Any:
    if not (isinstance(stored, dict) and isinstance(defaults, dict)):
        return stored
    return defaults | {key: _completed(value, defaults.get(key)) for key, value in stored.items()}


@contextmanager
def training_run(
    args: argparse.Namespace, record: dict[str, Any], preset: dict[str, Any]
) -> Iterator[tuple[Path, Path]]:
    """Yields where to write the result, and OUT.run, the folder of logs and checkpoints.

    `record` is what must be the same for a run to be resumed. Under torchrun every rank does the
    same work, and only the first one's result is kept. A setting that is newer than the run must
    be as in the `preset`.
    """
    from training import ranks

    folder = args.out.resolve().with_name(f"{args.out.resolve().name}.run")
    record = record | {"seed": args.seed, "split": args.split, "classes": args.classes}
    if args.resume:
        if not (folder / RECORD).is_file():
            raise ValueError(
                f"there is no run to resume in {folder}; give the same --out as before"
            )
        if _completed(json.loads((folder / RECORD).read_bytes()), {"settings": preset}) != record:
            raise ValueError(f"the settings or the data differ from those in {folder / RECORD}")
    elif any(folder.glob("*/*.safetensors")):
        raise ValueError(f"{folder} holds checkpoints; add --resume, or give --out a new folder")
    with ranks.joined(args.device), TemporaryDirectory() as spare:
        if ranks.rank() == 0 and not args.resume:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / RECORD).write_text(json.dumps(record, indent=1) + "\n")
        yield args.out if ranks.rank() == 0 else Path(spare, "out"), folder
