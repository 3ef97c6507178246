"""The parameter table as command-line options."""

from __future__ import annotations

import argparse
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from pc_selforder.parameters import PARAMETERS, REDUCER_PARAMETERS, check_all, from_text

if TYPE_CHECKING:
    from pc_selforder.pipeline.selector import Selector

INPUT_HELP = "a PCD, PLY, KITTI, nuScenes, .npy, LAS or LAZ file, a folder of them, or a ROS bag"
TOPIC_HELP = "the bag's cloud topic, if it has several"
COLUMNS_HELP = "the floats for each point of a .bin file (default: 4, or 5 for .pcd.bin)"

_HELP = {"extra_points": "More budgets from the same pass, each in a file or topic of its own."}


def add_settings(parser: argparse.ArgumentParser, names: Iterable[str]) -> None:
    group = parser.add_argument_group("settings, as for the node")
    for name in names:
        parameter = PARAMETERS[name]
        option, is_list = f"--{name.replace('_', '-')}", parameter.type is tuple
        if parameter.type is bool:  # All of these are off by default.
            group.add_argument(option, action="store_const", const=["true"], help=parameter.help)
            continue
        group.add_argument(
            option,
            nargs=(len(parameter.default) or "+") if is_list else 1,
            metavar="N" if parameter.type is not str else None,
            help=f"{_HELP.get(name, parameter.help)} Takes {parameter.range}."
            + (f" Default: {parameter.default}." if parameter.default and not is_list else ""),
        )


def settings_of(arguments: argparse.Namespace, **fixed: Any) -> dict[str, Any]:
    """Every setting, checked: those typed, those `fixed` by the command, and the defaults."""
    typed = {
        name: from_text(name, " ".join(words))
        for name, words in vars(arguments).items()
        if name in PARAMETERS and isinstance(words, list)
    }
    return check_all(typed | fixed)


def open_selector(settings: Mapping[str, Any]) -> Selector:
    from pc_selforder import Reducer
    from pc_selforder.pipeline.selector import Selector

    return Selector(Reducer(**{p.name: settings[p.name] for p in REDUCER_PARAMETERS}), settings)
