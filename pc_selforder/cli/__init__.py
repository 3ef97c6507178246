"""The `pc-selforder` command.

Each subcommand is a module with a docstring, `add_arguments(parser)` and `run(arguments)`. It
imports what is heavy inside `run`, so that `--help` stays quick, and raises a ValueError for
whatever the user can mend.
"""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module

COMMANDS = ("demo", "node", "reduce", "compare", "build-engine", "doctor")

_ROS_MODULES = ("rclpy", "rcl_interfaces", "_msgs")
_RUNTIME_MODULES = ("numpy", "numba", "safetensors", "onnxruntime")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand and return the exit status."""
    parser = argparse.ArgumentParser(
        prog="pc-selforder", description="Reduce LiDAR scans to their best K points."
    )
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name in COMMANDS:
        module = import_module(f"{__name__}.{name.replace('-', '_')}")
        subparser = subparsers.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(subparser)
        subparser.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    try:
        arguments.run(arguments)
    except KeyboardInterrupt:
        return 130
    except ModuleNotFoundError as error:
        problem = f"{error}. {_how_to_get(error.name or '')}"
    except (ValueError, OSError) as error:
        problem = str(error)
    else:
        return 0
    print(f"pc-selforder {arguments.command}: {problem}", file=sys.stderr)
    return 1


def _how_to_get(module: str) -> str:
    if module.partition(".")[0].endswith(_ROS_MODULES):
        return "Source ROS 2 first (source /opt/ros/jazzy/setup.bash), or see docs/install.md."
    if module in _RUNTIME_MODULES:
        return "Run install.py, or build and run in the environment that it made (docs/install.md)."
    return 'Install its extra (docs/install.md). Files, bags and reports: pip install ".[desk]"'
