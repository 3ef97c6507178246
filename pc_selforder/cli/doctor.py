"""Say what is installed, and check and time each back end. Paste this into a bug report."""

import argparse
import signal
import subprocess
import sys

from pc_selforder.backends.gpu.packages import GPU_BACKENDS
from pc_selforder.cli.build_engine import add_arguments

__all__ = ["add_arguments", "run"]

_FACTS = ("System", "ROS", "Packages", "GPUs", "Model", "Compiled")


def run(arguments: argparse.Namespace) -> None:
    for fact in _FACTS:
        _report(fact, arguments)
    print("Back ends:")
    working = [name for name in (*GPU_BACKENDS, "cpu") if _report(name, arguments, indent="  ")]
    if not working:
        raise ValueError("no back end works, for the reasons above; see docs/troubleshooting.md")
    print(f"backend:=auto takes {working[0]}.")


def _report(check: str, arguments: argparse.Namespace, indent: str = "") -> bool:
    """Prints one check, made in a process of its own, since a broken library may abort."""
    print(f"{indent}{check:9} ", end="", flush=True)
    command = ["-m", "pc_selforder.cli.checks", check, arguments.model, str(arguments.device)]
    child = subprocess.run(
        [sys.executable, *command], capture_output=True, text=True, errors="replace"
    )
    # Its answer comes last, after whatever its libraries have printed.
    said = (child.stderr if child.returncode else child.stdout).strip().rpartition("\n")[2]
    if child.returncode < 0:
        said = f"crashed ({signal.strsignal(-child.returncode)}) {said}"
    print(said)
    return child.returncode == 0
