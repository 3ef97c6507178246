"""Training throughput of both papers, beside their equations written plainly in eager torch.

python -m benchmarks.throughput [--seconds 3] [--set scorer.points=256 ...]
"""

import argparse
import time
from dataclasses import replace

import torch
from torch import Tensor, nn
from torch.nn import functional

from pc_selforder.networks.dgcnn import CHANNELS, SLOPE, take
from pc_selforder.networks.layers import Perceptron
from training.losses.uld import channel_nce, dissimilarity, equivariant_crop
from training.papers import recipe
from training.papers.objectives.dense_similarity import DenseSimilarity
from training.papers.objectives.self_ordering import SelfOrdering
from training.report import device_name
from training.schedule import Schedule
from training.settings import Settings, load_settings
from training.step import EAGER_STEPS, Batch, Step


class PlainSelfOrdering(SelfOrdering):
    """Log-domain Sinkhorn with as many iterations as ours, and a pass for every prefix."""

    def forward(self, batch: Batch) -> Batch:
        xyz, settings, backbone = batch["xyz"], self.settings, self.network.backbone
        features = backbone(xyz)
        pooled = features.max(1).values
        scores = self.network.score(features, pooled)
        targets = torch.arange(1, xyz.shape[1] + 1, device=xyz.device)
        plan = -(1 - scores[..., None] - targets).square() / settings["epsilon"]
        for _ in range(settings["iterations"]):
            plan = plan.log_softmax(2).log_softmax(1)
        ordered, head = plan.exp().mT @ xyz, self.heads[0]
        clouds, similarity, loss = functional.normalize(head(pooled)), 0, 0
        for size in self.sizes:
            prefixes = functional.normalize(head(backbone(ordered[:, :size]).max(1).values))
            similarity = similarity + (clouds @ prefixes.T / settings["phi"]).exp()
            loss = loss - (similarity.diagonal() / similarity.sum(1)).log().mean()
        return {"contrast": loss}


class PlainDenseSimilarity(DenseSimilarity):
    """EdgeConv on [h_j - h_i, h_i] for every edge, and a pass for each view."""

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        blocks = (
            (6, CHANNELS, CHANNELS),
            (2 * CHANNELS, CHANNELS, CHANNELS),
            (2 * CHANNELS, CHANNELS),
        )
        self.blocks = nn.ModuleList(Perceptron(*widths, slope=SLOPE) for widths in blocks)

    def encode(self, hidden: Tensor) -> Tensor:
        levels = []
        for block in self.blocks:
            distances = torch.cdist(hidden.detach(), hidden.detach())
            near = take(hidden, distances.topk(self.network.shape["neighbours"], largest=False)[1])
            centre = hidden[:, :, None].expand_as(near)
            levels.append(hidden := block(torch.cat([near - centre, centre], -1)).max(2).values)
        return torch.cat([*levels, self.network.widen(torch.cat(levels, -1))], -1)

    def forward(self, batch: Batch) -> Batch:
        whole, local = self.encode(batch["whole"]), self.encode(batch["local"])
        project, predict, crop = (
            self.losses.project,
            self.losses.predict,
            (batch["anchors"], batch["weights"]),
        )
        points = equivariant_crop(project["point"](whole), *crop), project["point"](local)
        sums = points[0].mT @ equivariant_crop(whole, *crop), points[1].mT @ local
        pairs = {
            "instance": [project["instance"](view.max(1).values) for view in (whole, local)],
            "point": points,
            "separability": [project["separability"](total) for total in sums],
        }
        losses = {}
        for name, (one, other) in pairs.items():
            loss = channel_nce if name == "separability" else dissimilarity
            both = loss(predict[name](one), other) + loss(predict[name](other), one)
            losses[name] = self.losses.factors[name] * both / 2
        return losses


METHODS = {
    "Self-Ordering": ("scorer", PlainSelfOrdering),
    "ULD-Net": ("encoder", PlainDenseSimilarity),
}


def shapes_per_second(step: Step, rows: Tensor, seconds: float) -> float:
    began, steps = time.perf_counter(), 0
    while not steps or time.perf_counter() - began < seconds:
        for _ in range(EAGER_STEPS + 2):
            losses = step(rows, 0.5)
            steps += 1
        assert sum(losses.values()).isfinite()  # This also waits for the device.
    return steps * len(rows) / (time.perf_counter() - began)


def warmed_up(settings: Settings, method: str, plain: bool, device: str) -> tuple[Step, Tensor]:
    name, plain_objective = METHODS[method]
    schedule = Schedule(**settings[name]["schedule"])
    if plain:
        schedule = replace(schedule, precision="float32", compile=False, graph=False)
    objective = (plain_objective if plain else recipe.OBJECTIVES[name])(settings[name])
    clouds = functional.normalize(
        torch.randn(schedule.batch, recipe.cloud_size(settings), 3), dim=-1
    )
    step = Step(objective, {"xyz": clouds * torch.rand(schedule.batch, 1, 3)}, schedule, device)
    rows = torch.arange(schedule.batch, device=device)
    shapes_per_second(step, rows, 0)
    return step, rows


def compare(steps: dict[tuple[str, bool], tuple[Step, Tensor]], seconds: float) -> None:
    for method in METHODS:
        rates = {}
        for plain in (True, False):
            # The plain version may use TF32, as it would if it were written with convolutions.
            torch.set_float32_matmul_precision("high" if plain else "highest")
            shapes_per_second(*steps[method, plain], 0)
            rates[plain] = shapes_per_second(*steps[method, plain], seconds)
        print(
            f"{method}: plain {rates[True]:,.1f} shapes/s, ours {rates[False]:,.1f}, "
            f"{rates[False] / rates[True]:.1f}x"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=3, help="for each figure")
    parser.add_argument("--set", nargs="+", default=[], metavar="NAME=VALUE")
    args, device = parser.parse_args(), "cuda" if torch.cuda.is_available() else "cpu"
    settings = load_settings("paper", args.set)
    versions = [(method, plain) for method in METHODS for plain in (True, False)]
    steps = {version: warmed_up(settings, *version, device) for version in versions}
    print(f"{device_name(device)}, torch {torch.__version__}")
    compare(steps, args.seconds)


if __name__ == "__main__":
    main()
