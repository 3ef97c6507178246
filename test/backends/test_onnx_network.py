import os
import subprocess
import sys

import pytest

from pc_selforder.backends.onnx import OnnxNetwork


def test_onnx_runtime_keeps_no_telemetry(repository, tmp_path):
    """With telemetry on, it writes a device identifier and a queue of events under the home."""
    unset = ("ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME", "CI")
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    code = "from pc_selforder import Reducer; Reducer(backend='cpu')"
    environment["HOME"] = str(tmp_path)
    subprocess.run([sys.executable, "-c", code], cwd=repository, env=environment, check=True)
    assert not list(tmp_path.rglob("Microsoft"))


def test_a_damaged_file_is_named(tmp_path):
    (tmp_path / "scorer.onnx").write_bytes(b"not a network")
    with pytest.raises(ValueError, match=r"scorer\.onnx is not a usable ONNX file"):
        OnnxNetwork(tmp_path / "scorer.onnx")
