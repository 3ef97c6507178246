"""Write an HTML report on your own scans: this beside voxel, random and farthest-point."""

from __future__ import annotations

import argparse
import math
from pathlib import Path

from pc_selforder.cli import options
from pc_selforder.parameters import REDUCER_PARAMETERS, SELECTOR_PARAMETERS

_NOT_HERE = ("features", "extra_points", "order")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("input", type=Path, metavar="IN", help=options.INPUT_HELP)
    parser.add_argument("--topic", help=options.TOPIC_HELP)
    parser.add_argument(
        "--voxel",
        type=float,
        default=0.2,
        metavar="METRES",
        help="the voxel size that you use today, to find the K that matches it (default: 0.2)",
    )
    parser.add_argument(
        "--scans", type=int, default=8, help="how many to take from all over IN (default: 8)"
    )
    parser.add_argument(
        "--out", type=Path, default=Path("compare.html"), help="(default: compare.html)"
    )
    parser.add_argument("--columns", type=int, metavar="N", help=options.COLUMNS_HELP)
    parser.add_argument("--force", action="store_true", help="replace an existing report")
    parameters = REDUCER_PARAMETERS + SELECTOR_PARAMETERS
    options.add_settings(parser, (p.name for p in parameters if p.name not in _NOT_HERE))


def run(arguments: argparse.Namespace) -> None:
    settings = options.settings_of(arguments, features=False)
    if arguments.scans < 1 or not 1e-3 <= arguments.voxel < math.inf:
        raise ValueError("--scans must be 1 or more, and --voxel 0.001 m or more")

    from pc_selforder.compare.report import render
    from pc_selforder.compare.study import run_study
    from pc_selforder.io import read_scans
    from pc_selforder.io.staging import staged

    source = arguments.input
    if arguments.out.suffix.lower() not in (".html", ".htm"):  # So it can replace no scan.
        raise ValueError(f"--out must end in .html, but is {arguments.out}")
    with staged(arguments.out, [], arguments.force) as draft:
        scans = read_scans(
            source, arguments.topic, arguments.scans, arguments.columns, settings["max_points"]
        )
        select = options.open_selector(settings)
        study = run_study(scans, select, arguments.voxel)
        page = render(study, str(source), select.reducer.backend)
        draft.write_text(page, encoding="utf-8", errors="replace")
    print(f"{'':<15}{'points':>9}{'at obstacle height':>20}{'gap p99':>10}{'time':>11}")
    for row in study.rows:
        print(
            f"{row.method:<15}{row.points:>9,}{row.standing:>20,}"
            f"{row.gap_p99_m:>8.3f} m{row.time_ms:>8.1f} ms"
        )
    match = study.match
    advice = study.parameters(match.budget)
    print(f"{advice} leaves gaps no wider than a {match.size_m:g} m voxel grid does.")
    if study.filters:
        print(f"Every method chose from the points left by {' and '.join(study.filters)}.")
    if study.warning:
        print(study.warning)
    print(f"Wrote {arguments.out}")
