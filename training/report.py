"""Tables of figures, as text, JSON and plots."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import torch
from matplotlib.figure import Figure
from tabulate import tabulate

from training.export import write_json

RESULTS = "results.json"
Table = dict[str, dict[str, float]]  # {row: {column: value}}


def device_name(device: str) -> str:
    if torch.device(device).type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"{device}, {torch.get_num_threads()} threads"


def write(folder: Path, tables: dict[str, Table], args: Namespace, more: dict[str, Any]) -> None:
    origin = {"command": args.command, "device": device_name(args.device), "split": args.split}
    write_json(folder / RESULTS, origin | {"tables": tables} | more)


def show(tables: dict[str, Table], out: Path) -> None:
    for title, table in tables.items():
        rows = [{title: name} | row for name, row in table.items()]
        print(tabulate(rows, "keys", "github", floatfmt=".2f"), end="\n\n")
    print(f"Wrote {out}")


def plot_lines(path: Path, table: Table, across: str, up: str) -> None:
    """A line for each row, over the columns."""
    figure = Figure((7, 3.6), layout="constrained")
    axes = figure.subplots()
    for name, row in table.items():
        axes.plot(list(row), list(row.values()), marker="o", label=name)
    axes.set(xlabel=across, ylabel=up)
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", fontsize="small")
    figure.savefig(path, dpi=100)
