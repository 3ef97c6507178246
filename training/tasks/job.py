"""What a task is given, and the steps that tasks share."""

import math
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from torch import nn

from pc_selforder.model import open_model
from pc_selforder.networks import Dgcnn
from training import checkpoint, digest
from training.budget import Budget
from training.papers.data.dataset import Clouds, Dataset
from training.papers.data.shapes import read_shapes
from training.papers.inference import load_encoder
from training.papers.networks.heads import Classifier, Segmenter
from training.papers.networks.judges import Autoencoder, PointNetClassifier, Retriever
from training.papers.networks.samplers import GuidedCover, Queries
from training.report import Table
from training.run import Run
from training.schedule import Schedule
from training.schema import Settings

NETWORK = "network.safetensors"
NETWORKS: dict[str, Callable[..., nn.Module]] = {
    "classification": Classifier,
    "parts": Segmenter,
    "scenes": Segmenter,
    "pointnet": PointNetClassifier,
    "retrieval": Retriever,
    "reconstruction": Autoencoder,
    "cover": GuidedCover,
    "ordering": Queries,
}


class Job:
    def __init__(self, run: Run, settings: Settings, out: Path) -> None:
        """`settings` is this task's section."""
        self.run, self.args, self.settings, self.out = run, run.args, settings, out
        self.budget = Budget(settings["schedule"]["seconds"] or math.inf, run.args.began)
        self.reached: dict[str, Any] = {}  # how far each schedule went

    def shapes(self) -> Dataset:
        args = self.args
        return self.pinned(
            read_shapes(args.data, self.settings["points"], args.split, args.classes)
        )

    def pinned(self, data: Dataset) -> Dataset:
        """The data, once it and --model's weights are known to be those that the run began with."""
        model = self.args.model
        folder = model and (Path(model) if from_task(model) else open_model(model).folder)
        weights = folder and digest.of_weights(folder)
        self.run.pin(
            {"content": digest.of_arrays(data.train.values()), "starting weights": weights}
        )
        return data

    def train(
        self, objective: Any, examples: Clouds, title: str, schedule: Schedule | None = None
    ) -> Any:
        """Fit the objective, save its `network` as OUT/network.safetensors, and return that.

        A network from scratch that is only trained for comparison is not saved.
        """
        progress = self.run.fit(objective, examples, schedule or self._schedule(1), title)
        self.reached[title], network = asdict(progress), objective.network
        if not (self.out / NETWORK).exists():
            note = {"task": self.args.task, "shape": network.shape}
            checkpoint.write(self.out / NETWORK, network.state_dict(), note)
        return network.to(self.args.device)

    def train_judge(self, objective: Any, shapes: Dataset) -> Table:
        network = self.train(objective, shapes.train, self.args.task)
        figure = network.judge(shapes.test["xyz"], shapes.test, self.args.device)
        return {"all points": {network.metric: figure}}

    def train_from_each_start(
        self,
        build: Callable[[dict[str, int]], Any],
        objective: Callable[[Any, Settings], Any],
        examples: Clouds,
    ) -> Iterator[tuple[str, Any]]:
        """Networks built round a DGCNN `encoder`: from --model's weights, then from scratch.

        Both get the same time. If this task wrote --model, for as many classes, its head goes on.
        """
        model, starts = self.args.model, {}
        earlier = self._earlier(model) if model and from_task(model) else None
        pretrained = earlier.encoder if earlier else model and load_encoder(model)
        if pretrained:
            network = build(pretrained.shape)
            network.encoder.load_state_dict(pretrained.state_dict())
            starts["pretrained"] = (
                earlier if earlier and earlier.shape == network.shape else network
            )
        if not (pretrained and self.args.no_scratch):
            torch.manual_seed(self.args.seed)
            starts["scratch"] = build((pretrained or Dgcnn()).shape)
        schedule = self._schedule(len(starts))
        for title, network in starts.items():
            yield title, self.train(objective(network, self.settings), examples, title, schedule)

    def _schedule(self, networks: int) -> Schedule:
        part = self.budget.before_closing().part(1 / networks)
        return part.squeezed(Schedule(**self.settings["schedule"]))

    def _earlier(self, folder: str) -> Any:
        if checkpoint.read(Path(folder, NETWORK))[1].get("task") != self.args.task:
            raise ValueError(f"{folder} is another task's; expected {self.args.task}, or a model")
        return load_task_network(folder)


def from_task(name: str) -> bool:
    """Whether a --model is a folder that a task wrote, and not a model."""
    return Path(name, NETWORK).is_file()


def load_task_network(folder: str | Path) -> Any:
    """The network that a task wrote, ready to run."""
    path = Path(folder, NETWORK)
    if not path.is_file():
        raise ValueError(f"{folder} has no {NETWORK}; expected a folder that finetune wrote")
    weights, note = checkpoint.read(path)
    if note.get("task") not in NETWORKS:
        raise ValueError(f"{path} is for task {note.get('task')!r}; expected {', '.join(NETWORKS)}")
    network = NETWORKS[note["task"]](**note["shape"])
    network.load_state_dict(weights)
    return network.eval()
