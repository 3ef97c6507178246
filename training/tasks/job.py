"""What a task is given, and the steps that tasks share."""

from argparse import Namespace
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from pc_selforder.model import open_model
from pc_selforder.networks import Dgcnn, load_network
from training import checkpoint
from training.loop import fit
from training.papers.data.dataset import Clouds, Dataset
from training.papers.data.shapes import read_shapes
from training.report import Table  # noqa: F401
from training.schedule import Schedule
from training.settings import Settings
from training.step import quick_bfloat16
from training.tasks import TASKS

NETWORK = "network.safetensors"
POINTS_AT_ONCE = 8192  # on a CPU, where more would leave the cache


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
        network = load_task_network(folder)
        if type(network).__module__ != f"training.tasks.{self.args.task}":
            raise ValueError(f"{folder} is another task's; expected {self.args.task}, or a model")
        return network


def load_encoder(name: str) -> Dgcnn:
    encoder = load_network(open_model(name), "encoder")
    if not isinstance(encoder, Dgcnn):
        raise ValueError(
            f"the encoder of {name} is of kind {encoder.kind}; expected a DGCNN, "
            "from pretrain --config paper"
        )
    return encoder


def load_task_network(folder: str | Path) -> Any:
    """The network that a task wrote: its module's `Network`, ready to run."""
    path = Path(folder, NETWORK)
    if not path.is_file():
        raise ValueError(f"{folder} has no {NETWORK}; expected a folder that finetune wrote")
    weights, note = checkpoint.read(path)
    if note.get("task") not in TASKS:
        raise ValueError(f"{path} is for task {note.get('task')!r}; expected {', '.join(TASKS)}")
    network: nn.Module = import_module(f"training.tasks.{note['task']}").Network(**note["shape"])
    network.load_state_dict(weights)
    return network.eval()


@torch.no_grad()
def in_batches(call: Callable[..., Tensor], device: str, xyz: Tensor, *more: Tensor) -> Tensor:
    """`call` on (S, N, 3) clouds and their like, a few at a time. The answer is on the CPU."""
    size = max(POINTS_AT_ONCE * (1 if device == "cpu" else 32) // xyz.shape[1], 1)
    batches = zip(*(values.split(size) for values in (xyz, *more)), strict=True)
    return torch.cat([call(*(part.to(device) for part in batch)).cpu() for batch in batches])


def describe(encoder: Dgcnn, device: str, xyz: Tensor) -> Tensor:
    """(S, N, 3) clouds to the encoder's pooled features, in mixed precision where that is quick."""
    where = torch.device(device)
    with torch.autocast(where.type, torch.bfloat16, quick_bfloat16(where)):
        return in_batches(encoder.to(device).pooled, device, xyz).float()
