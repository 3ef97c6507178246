"""The frozen networks that judge an ordering. They learn from whole clouds only."""

import torch
from torch import Tensor, nn

from pc_selforder.networks.dgcnn import squared_distances, take
from pc_selforder.networks.layers import Perceptron, max_pool
from pc_selforder.networks.pointnet import PointNet
from training.papers.data.dataset import Clouds
from training.papers.inference import in_batches
from training.papers.metrics import accuracy, chamfer, mean_average_precision
from training.papers.orderings import farthest_points


class PointNetClassifier(nn.Module):
    metric = "accuracy"

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.shape, self.backbone = {"features": features, "classes": classes}, PointNet(features)
        self.head = Perceptron(features, 512, 256, outputs=classes, dropout=0.3)

    def forward(self, xyz: Tensor) -> Tensor:
        return self.head(self.backbone.pooled(xyz))

    def judge(self, kept: Tensor, clouds: Clouds, device: str) -> float:
        """The metric on the (S, K, 3) points that were kept of `clouds`."""
        return accuracy(in_batches(self, device, kept).argmax(1), clouds["label"])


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


class Retriever(nn.Module):
    """PointNet++, trained as a classifier. Its last hidden layer is the descriptor."""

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


class Autoencoder(nn.Module):
    metric = "Chamfer x 1000"

    def __init__(self, features: int, points: int) -> None:
        super().__init__()
        self.shape, self.backbone = {"features": features, "points": points}, PointNet(features)
        self.head = Perceptron(features, 256, 256, outputs=3 * points)
        self.standardise = nn.BatchNorm1d(features, eps=1e-3, momentum=0.02, affine=False)

    def forward(self, xyz: Tensor) -> Tensor:
        pooled = self.backbone.pooled(xyz)
        self.standardise(pooled.detach())  # Only to record what is usual, for the cover ordering.
        return self.head(pooled).unflatten(1, (-1, 3)).to(xyz)

    def error(self, kept: Tensor, whole: Tensor) -> Tensor:
        return chamfer(self(kept), whole)

    def judge(self, kept: Tensor, clouds: Clouds, device: str) -> float:
        return 1000 * in_batches(self.error, device, kept, clouds["xyz"]).mean().item()
