"""Trains the robot's two networks."""

from functools import partial
from pathlib import Path

import numpy as np
import torch

from pc_selforder.networks import CellScorer, EdgeEncoder
from training.data import cells, views
from training.data.prepare import prepare
from training.loop import fit
from training.objectives.features import SceneFeatures
from training.objectives.scoring import CellScoring
from training.schedule import Schedule
from training.settings import Settings


def train_scorer(
    settings: Settings, files: list[Path], seed: int, device: str, logs: Path | None = None
) -> CellScorer:
    own = settings["scorer"]
    made = prepare(
        partial(cells.scan_examples, files, settings["real_share"]),
        own["scans"],
        seed,
        "scorer's scans",
    )
    examples = {
        name: torch.from_numpy(np.concatenate([view.pop(name) for view in made]))
        for name in list(made[0])
    }
    torch.manual_seed(seed)
    scorer = CellScorer(**own["shape"])
    fit(CellScoring(scorer), examples, Schedule(**own["schedule"]), device, "scorer", seed, logs)
    return scorer


def train_encoder(
    settings: Settings,
    files: list[Path],
    scorer: bytes,
    seed: int,
    device: str,
    logs: Path | None = None,
) -> EdgeEncoder:
    """`scorer` is the ONNX file that will choose the encoder's points on the robot."""
    own = settings["encoder"]
    make = partial(views.scan_pairs, files, settings["real_share"], scorer, settings["gain"])
    made = prepare(make, own["scans"], seed + 1, "encoder's scans")
    examples = {
        name: torch.from_numpy(np.stack([pair.pop(name) for pair in made]))
        for name in list(made[0])
    }
    torch.manual_seed(seed)
    encoder = EdgeEncoder(**own["shape"])
    fit(
        SceneFeatures(encoder, own["kind_weight"], own["match_weight"]),
        examples,
        Schedule(**own["schedule"]),
        device,
        "encoder",
        seed,
        logs,
    )
    return encoder
