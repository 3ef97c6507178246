"""What the three commands share: their flags, and how they fail."""

import argparse
import shlex
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path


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
    """Parse, fill in `out`, `device`, `command` and `began`, and turn a refusal into a status."""
    arguments = list(sys.argv[1:] if argv is None else argv)
    args = parser.parse_args(arguments)
    args.began = time.monotonic()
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
