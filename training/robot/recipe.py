"""Trains the robot's two networks, from scratch or onward from a model."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pc_selforder.model import Model, open_model
from pc_selforder.networks import CellScorer, EdgeEncoder, load_network
from training.loop import fit
from training.prepare import Examples, prepare
from training.robot import cells, views
from training.robot.features import SceneFeatures
from training.robot.scoring import CellScoring
from training.schedule import Schedule
from training.settings import Settings

Make = Callable[[np.random.Generator], Examples]
ONWARD_RATE = 0.1  # of the learning rate, so that going on from a model does not wipe it


def starting_model(name: str) -> Model:
    model = open_model(name)
    if model.sorter != "pyramid":
        raise ValueError(f"--model {name} is one of the papers' models; expected one like lidar")
    return model


def _joined(made: Examples, join: Callable[..., np.ndarray]) -> dict[str, Tensor]:
    return {
        name: torch.from_numpy(join([part.pop(name) for part in made])) for name in list(made[0])
    }


def _begin(
    kind: Any, name: str, settings: Settings, start: Model | None, seed: int
) -> tuple[Any, Settings]:
    """The network to train, and its own settings."""
    own = settings[name]
    torch.manual_seed(seed)
    if start is None:
        return kind(**own["shape"]), own
    schedule = own["schedule"] | {"learning_rate": ONWARD_RATE * own["schedule"]["learning_rate"]}
    return load_network(start, name), own | {"schedule": schedule}


def fit_scorer(
    scorer: Any, make: Make, own: Settings, seed: int, device: str, logs: Path | None
) -> None:
    examples = _joined(prepare(make, own["scans"], seed, "scorer's scans"), np.concatenate)
    fit(CellScoring(scorer), examples, Schedule(**own["schedule"]), device, "scorer", seed, logs)


def train_scorer(
    settings: Settings,
    files: list[Path],
    seed: int,
    device: str,
    logs: Path | None = None,
    start: Model | None = None,
) -> CellScorer:
    scorer, own = _begin(CellScorer, "scorer", settings, start, seed)
    fit_scorer(
        scorer, partial(cells.scan_examples, files, settings["real_share"]), own, seed, device, logs
    )
    return scorer


def train_encoder(
    settings: Settings,
    files: list[Path],
    scorer: bytes,
    seed: int,
    device: str,
    logs: Path | None = None,
    start: Model | None = None,
) -> EdgeEncoder:
    """`scorer` is the ONNX file that will choose the encoder's points on the robot."""
    encoder, own = _begin(EdgeEncoder, "encoder", settings, start, seed)
    make = partial(views.scan_pairs, files, settings["real_share"], scorer, settings["gain"])
    examples = _joined(prepare(make, own["scans"], seed + 1, "encoder's scans"), np.stack)
    objective = SceneFeatures(encoder, own["kind_weight"], own["match_weight"])
    schedule = Schedule(**own["schedule"])
    if start:
        # The losses' heads are not shipped. New ones settle first, or they would scramble it.
        encoder.requires_grad_(False)
        heads = replace(
            schedule,
            steps=schedule.steps // 6 + 1,
            learning_rate=schedule.learning_rate / ONWARD_RATE,
        )
        fit(objective, examples, heads, device, "heads", seed, logs)
        encoder.requires_grad_(True)
    fit(objective, examples, schedule, device, "encoder", seed, logs)
    return encoder
