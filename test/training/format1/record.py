"""How these runs were made. Run it in this folder, with commit 8bdfa19 on PYTHONPATH."""

import shutil
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import h5py
import numpy as np
from safetensors.torch import load_file, save_file

from training import loop, pretrain

PAPER = "paper", "--data", "shapes", "--method", "self-ordering"
ENDS = "backbone.0.weight", "backbone.12.weight"  # Every other weight bears on these.


def train(name, *flags):
    flags = "--config", f"{name}.yaml", "--out", name, *flags
    assert pretrain.main([*flags, "--device", "cpu"]) == 0


def save_and_stop(*arguments, save=loop._save):
    save(*arguments)
    if arguments[-1].done < 1:
        raise KeyboardInterrupt


Path("shapes").mkdir()
for seed, side in enumerate(("train", "test")):
    with h5py.File(f"shapes/{side}.h5", "w") as file:
        file["data"] = np.random.default_rng(seed).normal(size=(8, 32, 3)).astype("f4")
        file["label"] = np.zeros((8, 1), "u1")

train(*PAPER)
weights = load_file("paper/scorer.safetensors")
save_file({name: weights[name] for name in ENDS}, "paper.safetensors")
for folder in ("paper", "paper.run"):
    shutil.rmtree(folder)

with patch.object(loop, "_save", save_and_stop):
    for run in (PAPER, ["lidar"]):
        with suppress(KeyboardInterrupt):
            train(*run)
for log in Path().glob("*.run/*/events.*"):
    log.unlink()
