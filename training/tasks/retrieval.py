"""PointNet++, trained as a classifier. Its last hidden layer is the descriptor to retrieve by."""

import torch
from torch import Tensor, nn

from pc_selforder.networks.dgcnn import squared_distances, take
from pc_selforder.networks.layers import Perceptron, max_pool
from training.papers.data.dataset import Clouds
from training.papers.metrics import mean_average_precision
from training.papers.objectives.labels import CloudLabels
from training.papers.orderings import farthest_points
from training.tasks.job import Job, Table, in_batches
from training.tasks.pointnet import train_judge


class SetAbstraction(nn.Module):
    """It keeps one point in `stride`, so that its work shrinks with the cloud."""

    def __init__(self, stride: int, radius: float, neighbours: int, *widths: int) -> None:
        super().__init__()
        self.stride, self.radius, self.neighbours = stride, radius, neighbours
        self.layers = Perceptron(*widths)

    def forward(self, points: Tensor) -> Tensor:
        """(B, N, 3 + C) to (B, N / stride, 3 + C'), with xyz first."""
        xyz, count = points[..., :3], max(points.shape[1] // self.stride, 1)
        # Clouds to train on are in random order, and random centres spare a slow search.
        centres = xyz[:, :count] if self.training else take(xyz, farthest_points(xyz, count))
        distances = squared_distances(centres.detach(), xyz.detach())
        near, rows = distances.topk(min(self.neighbours, xyz.shape[1]), largest=False)
        ball = take(points, torch.where(near <= self.radius**2, rows, rows[..., :1]))
        ball = torch.cat([ball[..., :3] - centres[:, :, None], ball[..., 3:]], -1)
        return torch.cat([centres, self.layers.pooled(ball).to(centres)], -1)


class Network(nn.Module):
    metric = "mAP"

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.shape = {"classes": classes}
        self.levels = nn.Sequential(
            SetAbstraction(2, 0.2, 32, 3, 64, 64, 128),
            SetAbstraction(4, 0.4, 64, 3 + 128, 128, 128, 256),
            Perceptron(3 + 256, 256, 512, 1024),
        )
        self.summary = Perceptron(1024, 512, 256, dropout=0.4)
        self.logits = nn.Linear(256, classes)

    def describe(self, xyz: Tensor) -> Tensor:
        return self.summary(max_pool(self.levels(xyz)))

    def forward(self, xyz: Tensor) -> Tensor:
        return self.logits(self.describe(xyz))

    def judge(self, kept: Tensor, clouds: Clouds, device: str) -> float:
        return mean_average_precision(in_batches(self.describe, device, kept), clouds["label"])


def run(job: Job) -> Table:
    shapes = job.shapes()
    return train_judge(job, CloudLabels(Network(len(shapes.classes)), job.settings), shapes)
