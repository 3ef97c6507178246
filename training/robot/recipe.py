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
from training.budget import Budget
from training.prepare import Examples, prepare
from training.robot import cells, views
from training.robot.features import SceneFeatures
from training.robot.inputs import pinned_statistics
from training.robot.scoring import CellScoring
from training.run import Run
from training.schedule import Schedule
from training.schema import Settings

Make = Callable[[np.random.Generator], Examples]
ONWARD_RATE = 0.1  # of the learning rate, so that going on from a model does not wipe it
HEADS_SHORTER = 6  # times, than the encoder's own schedule


def starting_model(name: str) -> Model:
    model = open_model(name)
    if model.sorter != "pyramid":
        raise ValueError(f"--model {name} is one of the papers' models; expected one like lidar")
    return model


def _joined(made: Examples, join: Callable[..., np.ndarray]) -> dict[str, Tensor]:
    return {
        name: torch.from_numpy(join([part.pop(name) for part in made])) for name in list(made[0])
    }


def starting_network(kind: Any, name: str, shape: Settings, start: Model | None, run: Run) -> Any:
    """That of `start`, or a new one of `shape` if there is none, or if the run began without it."""
    network: Any = load_network(start, name) if start else kind(**shape)
    statistics = pinned_statistics(run, name, network.statistics)
    if statistics != network.statistics:  # The run is older, and its checkpoint has the weights.
        network = kind(**shape, statistics=statistics)
    return network


def _begin(
    kind: Any, name: str, settings: Settings, start: Model | None, run: Run
) -> tuple[Any, Settings]:
    """The network to train, and its own settings."""
    own = settings[name]
    torch.manual_seed(run.args.seed)
    network = starting_network(kind, name, own["shape"], start, run)
    rate = own["schedule"]["learning_rate"] * (ONWARD_RATE if start else 1)
    return network, own | {"schedule": own["schedule"] | {"learning_rate": rate}}


def fit_scorer(scorer: Any, make: Make, own: Settings, run: Run, budget: Budget) -> None:
    made = prepare(make, own["scans"], run.args.seed, "scorer's scans", budget)
    examples, schedule = _joined(made, np.concatenate), Schedule(**own["schedule"])
    run.fit(CellScoring(scorer), examples, budget.squeezed(schedule), "scorer")


def train_scorer(
    settings: Settings, files: list[Path], start: Model | None, run: Run, budget: Budget
) -> CellScorer:
    scorer, own = _begin(CellScorer, "scorer", settings, start, run)
    fit_scorer(
        scorer, partial(cells.scan_examples, files, settings["real_share"]), own, run, budget
    )
    return scorer


def train_encoder(
    settings: Settings,
    files: list[Path],
    model: Model,
    start: Model | None,
    run: Run,
    budget: Budget,
) -> EdgeEncoder:
    """The scorer of `model` will choose the encoder's points on the robot."""
    encoder, own = _begin(EdgeEncoder, "encoder", settings, start, run)
    make = partial(views.scan_pairs, files, settings["real_share"], model, settings["gain"])
    made = prepare(make, own["scans"], run.args.seed + 1, "encoder's scans", budget)
    examples, schedule = _joined(made, np.stack), Schedule(**own["schedule"])
    objective = SceneFeatures(encoder, own["kind_weight"], own["match_weight"])
    if start:
        # The losses' heads are not shipped. New ones settle first, or they would scramble it.
        encoder.requires_grad_(False)
        heads = replace(
            schedule,
            steps=schedule.steps and schedule.steps // HEADS_SHORTER + 1,
            epochs=schedule.epochs / HEADS_SHORTER,
            learning_rate=schedule.learning_rate / ONWARD_RATE,
        )
        run.fit(objective, examples, budget.part(1 / (1 + HEADS_SHORTER)).squeezed(heads), "heads")
        encoder.requires_grad_(True)
    run.fit(objective, examples, budget.squeezed(schedule), "encoder")
    return encoder
