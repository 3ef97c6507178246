"""Say what is installed, and check and time each back end. Paste this into a bug report."""

import argparse
import os
import platform
import re
import statistics
import time
from importlib import metadata
from pathlib import Path

from pc_selforder.cli.build_engine import add_arguments
from pc_selforder.parameters import PARAMETERS, check

__all__ = ["add_arguments", "run"]

_PACKAGES = re.compile(
    r"pc.selforder|numpy$|numba|llvmlite|onnxruntime|torch$|pycuda|cuda.bindings|tensorrt|.*rclpy"
)


def run(arguments: argparse.Namespace) -> None:
    from pc_selforder.backends import choice
    from pc_selforder.backends.gpu.names import gpu_names
    from pc_selforder.backends.interface import Setup
    from pc_selforder.model import open_model

    setup = Setup(
        open_model(arguments.model),
        PARAMETERS["up"].default,
        True,
        check("device", arguments.device),
    )
    versions = {
        f"{found.name} {found.version}"
        for found in metadata.distributions()
        if _PACKAGES.match(found.name or "")
    }
    print(f"System    {platform.platform()}, Python {platform.python_version()}")
    if (jetson := Path("/etc/nv_tegra_release")).is_file():
        print(f"Jetson    {jetson.read_text().splitlines()[0]}")
    print(f"ROS       {os.environ.get('ROS_DISTRO', 'not sourced')}")
    print(f"Packages  {', '.join(sorted(versions))}")
    print(f"GPUs      {', '.join(gpu_names()) or 'none'}")
    print(f"Model     {setup.model.folder}")
    xyz, budget, gain = choice.check_scan(), choice.CHECK_BUDGET, setup.model.gain
    print(f"Back ends, keeping {budget:,} of {len(xyz):,} points:")
    working = []
    for name in (*choice.GPU_BACKENDS, "cpu"):
        try:
            backend = (
                setup.cpu() if name == "cpu" else choice.open_gpu(name, setup, may_build=False)
            )
        except ValueError as error:
            print(f"  {name:9} {error}")
            continue
        times = []
        for _ in range(11):
            start = time.perf_counter()
            backend.select(xyz, budget, gain)
            selected = time.perf_counter()
            backend.describe()
            times.append((selected - start, time.perf_counter() - selected))
        select_ms, features_ms = (
            1000 * statistics.median(part) for part in zip(*times, strict=True)
        )
        verdict = "works" if name == "cpu" else "agrees with the CPU"
        print(f"  {name:9} {verdict}: selection {select_ms:.2f} ms, features {features_ms:.2f} ms")
        working.append(name)
    print(f"backend:=auto takes {working[0]}.")
