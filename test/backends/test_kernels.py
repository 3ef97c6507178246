"""The CUDA kernels, as far as they can be checked without a GPU."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("numba_cuda")


def run(repository, program, *arguments, **environment):
    command = [sys.executable, Path(__file__).with_name(program), *arguments]
    environment = os.environ | {"PYTHONPATH": str(repository)} | environment
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr[-3000:]
    return result.stdout.splitlines()


def test_the_simulator_keeps_the_same_rows_in_the_same_order_as_the_cpu(repository):
    clouds = ["street", "map", "small room", "millimetres", "rain", "lattice"]
    clouds += ["yard", "no noise", "no ground"]
    said = run(repository, "simulated_gpu.py", *clouds, "pile", NUMBA_ENABLE_CUDASIM="1")
    assert said == [f"{name} agrees on the GPU" for name in clouds] + ["pile agrees on the CPU"]


def test_every_kernel_compiles_for_a_jetson(repository):
    sources = "".join(
        path.read_text() for path in repository.glob("pc_selforder/backends/gpu/*.py")
    )
    assert set(run(repository, "compiled_gpu.py")) == set(
        re.findall(r"@gpu_kernel\ndef (\w+)", sources)
    )
