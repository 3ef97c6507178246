"""What a task is given, and the steps that tasks share."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import nn

from pc_selforder.networks import Dgcnn
from training import checkpoint
from training.loop import fit
from training.papers.data.dataset import Clouds, Dataset
from training.papers.data.shapes import read_shapes
from training.papers.inference import load_encoder
from training.papers.networks.heads import Classifier, Segmenter
from training.papers.networks.judges import Autoencoder, PointNetClassifier, Retriever
from training.papers.networks.samplers import GuidedCover, Queries
from training.report import Table
from training.schedule import Schedule
from training.settings import Settings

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


@dataclass(frozen=True)
class Job:
    args: Namespace  # the command's flags
    settings: Settings  # this task's section
    out: Path
    logs: Path
    reached: dict[str, Any] = field(default_factory=dict)  # how far each schedule went

    def shapes(self) -> Dataset:
        args = self.args
        return read_shapes(args.data, self.settings["points"], args.split, args.classes)

    def train(self, objective: Any, examples: Clouds, title: str) -> Any:
        """Fit the objective, save its `network` as OUT/network.safetensors, and return that.

        A network from scratch that is only trained for comparison is not saved.
        """
        schedule, args = Schedule(**self.settings["schedule"]), self.args
        progress = fit(objective, examples, schedule, args.device, title, args.seed, self.logs)
        self.reached[title], network = asdict(progress), objective.network
        if not (self.out / NETWORK).exists():
            note = {"task": args.task, "shape": network.shape}
            checkpoint.write(self.out / NETWORK, network.state_dict(), note)
        return network.to(args.device)

    def train_judge(self, objective: Any, shapes: Dataset) -> Table:
        network = self.train(objective, shapes.train, self.args.task)
        figure = network.judge(shapes.test["xyz"], shapes.test, self.args.device)
        return {"all points": {network.metric: figure}}

    def starts(self, build: Callable[[dict[str, int]], Any]) -> Iterator[tuple[str, Any]]:
        """Networks built round a DGCNN `encoder`: with --model's weights, then from scratch.

        If this task wrote --model, for as many classes, its head is taken over too.
        """
        model = self.args.model
        earlier = self._earlier(model) if model and Path(model, NETWORK).is_file() else None
        pretrained = earlier.encoder if earlier else model and load_encoder(model)
        if pretrained:
            network = build(pretrained.shape)
            network.encoder.load_state_dict(pretrained.state_dict())
            if earlier and earlier.shape == network.shape:
                network = earlier
            yield "pretrained", network
        if not (pretrained and self.args.no_scratch):
            torch.manual_seed(self.args.seed)
            yield "scratch", build((pretrained or Dgcnn()).shape)

    def _earlier(self, folder: str) -> Any:
        if checkpoint.read(Path(folder, NETWORK))[1].get("task") != self.args.task:
            raise ValueError(f"{folder} is another task's; expected {self.args.task}, or a model")
        return load_task_network(folder)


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
