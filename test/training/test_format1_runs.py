"""Runs that release 0.1.0 left unfinished must go on to the weights that it would have reached."""

import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from pc_selforder import Reducer
from pc_selforder.model import open_model
from pc_selforder.networks import CellScorer, EdgeEncoder
from pc_selforder.simulate import simulate
from training import pretrain

ENCODER = "lidar.run/encoder/checkpoint.safetensors"


@pytest.fixture
def resumed(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("format1"), tmp_path / "runs"))

    def weights(name, *flags):
        flags = "--config", f"{name}.yaml", "--out", name, *flags
        assert pretrain.main([*flags, "--device", "cpu", "--resume"]) == 0
        return load_file(f"{name}/scorer.safetensors")

    return weights


def test_a_run_stopped_at_step_20_of_23_reaches_the_same_weights(resumed):
    stopped = load_file("paper.run/scorer/checkpoint.safetensors")
    weights = resumed("paper", "--data", "shapes", "--method", "self-ordering")
    for name, expected in load_file("paper.safetensors").items():
        before = stopped[f"network.{name}"].clone()
        assert (weights[name] - expected).norm() < 0.01 * (before - expected).norm()


def test_the_robots_run_keeps_its_scorer_and_takes_its_encoders_last_step(resumed, monkeypatch):
    """Even where new networks read other statistics than they did then."""
    for network in (CellScorer, EdgeEncoder):
        *shape, statistics = network.__init__.__defaults__
        monkeypatch.setattr(network.__init__, "__defaults__", (*shape, statistics[:5]))
    stopped = load_file("lidar.run/scorer/checkpoint.safetensors")
    before = {name: weight.clone() for name, weight in load_file(ENCODER).items()}
    for name, weight in resumed("lidar").items():
        assert torch.equal(weight, stopped[f"scorer.{name}"])
    weights = load_file("lidar/encoder.safetensors").items()
    moved = max((weight - before[f"encoder.{name}"]).abs().max() for name, weight in weights)
    assert 0 < moved < 1e-4
    released = open_model(str(Path(__file__).parents[1] / "golden" / "model_format1")).manifest
    for name in ("scorer", "encoder"):
        assert open_model("./lidar").manifest[name]["statistics"] == released[name]["statistics"]
    scan = simulate(0, "street", "spin16").xyz
    assert (
        len(Reducer(100, backend="cpu", model=Path("lidar").resolve()).select(scan).indices) == 100
    )
