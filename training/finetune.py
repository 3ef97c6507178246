"""Fits a network to a task, and writes it with its figures."""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from training import command
from training.settings import load_settings
from training.tasks import TASKS


def parser() -> argparse.ArgumentParser:
    parser = command.new_parser("finetune", __doc__, "tasks")
    add = parser.add_argument
    add("task", choices=TASKS, help="; ".join(f"{name}: {text}" for name, text in TASKS.items()))
    add("--data", type=Path, required=True, help="the data set's folder")
    add("--model", help="the model to start from; for `ordering` and `cover`, the teacher")
    add("--no-scratch", action="store_true", help="with --model, skip the comparison from scratch")
    return parser


def finetune(args: argparse.Namespace) -> None:
    import torch

    from training import export, report
    from training.tasks.job import Job

    flags = [f"{args.task}.{flag}" for flag in args.set]
    settings = load_settings(args.config, flags, ("tasks",))[args.task]
    record = {"task": args.task, "data": args.data.name, "model": args.model, "settings": settings}
    preset = load_settings("tasks", presets=("tasks",))[args.task]
    with (
        command.training_run(args, record, preset) as (out, logs),
        export.new_folder(out) as folder,
    ):
        torch.manual_seed(args.seed)
        job = Job(args, settings, folder, logs)
        tables = {args.task: import_module(f"training.tasks.{args.task}").run(job)}
        report.write(folder, tables, args, {"settings": settings, "reached": job.reached})
    if out == args.out:
        report.show(tables, out)


def main(argv: Sequence[str] | None = None) -> int:
    return command.run(parser(), finetune, argv)


if __name__ == "__main__":
    sys.exit(main())
