"""Measures orderings or encoders by the papers' protocols: a table, JSON and plots."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from training import command


def parser() -> argparse.ArgumentParser:
    parser = command.new_parser("evaluate", __doc__)
    add = parser.add_argument
    add("protocol", choices=("orderings", "encoders"))
    add("--data", type=Path, required=True, help="a set of shapes")
    add("--points", type=int, default=1024, help="of each shape (default: 1024)")
    add("--model", nargs="+", action="extend", default=[], help="folders of pretrain or finetune")
    add(
        "--judge",
        nargs="+",
        action="extend",
        default=[],
        help="orderings: folders that finetune's pointnet, retrieval or reconstruction wrote",
    )
    add("--sizes", nargs="+", type=int, default=[16, 32, 64, 128], help="orderings: points kept")
    add(
        "--noise",
        nargs="*",
        type=float,
        default=[0.025, 0.05, 0.075, 0.1],
        help="encoders: the sigmas to try; each takes as long as the clean shapes",
    )
    add("--objects", type=Path, help="encoders: an .npz of LiDAR objects to transfer to")
    return parser


def _orderers_and_judges(args: argparse.Namespace) -> tuple[dict[str, Any], list[Any]]:
    from pc_selforder.model import open_model
    from pc_selforder.networks import load_network
    from training.tasks.job import from_task, load_task_network

    def orderer(name: str) -> Any:
        if from_task(name):
            return load_task_network(name)
        return load_network(open_model(name), "scorer")

    judges = [load_task_network(folder).to(args.device) for folder in args.judge]
    return {name: orderer(name).to(args.device) for name in args.model}, judges


def evaluate(args: argparse.Namespace) -> None:
    import torch

    from training import export, report
    from training.papers.data.shapes import read_shapes
    from training.papers.protocols import encoders, orderings

    if args.points < 32:
        raise ValueError(f"--points must be 32 or more, but is {args.points}")
    shapes = read_shapes(args.data, args.points, args.split, args.classes)
    torch.manual_seed(args.seed)
    with export.new_folder(args.out) as folder:
        if args.protocol == "orderings":
            tables = orderings.run(args, shapes, folder, *_orderers_and_judges(args))
        else:
            tables = encoders.run(args, shapes, folder)
        report.write(folder, tables, args, {"shapes": len(shapes.test["xyz"])})
    report.show(tables, args.out)


def main(argv: Sequence[str] | None = None) -> int:
    return command.run(parser(), evaluate, argv)


if __name__ == "__main__":
    sys.exit(main())
