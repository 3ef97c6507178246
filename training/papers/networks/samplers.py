"""Our two orderings that learn. Each has an `order` method, and a `method` to name it by."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from pc_selforder.networks.dgcnn import squared_distances
from pc_selforder.networks.layers import Perceptron
from pc_selforder.networks.pointnet import PointNet
from training.papers.orderings import guided_cover, one_by_one


class GuidedCover(nn.Module):
    """Several small PointNets, because one alone favours the accidents of its own channels."""

    method = "guided cover"

    def __init__(self, members: int, features: int, dimensions: int) -> None:
        super().__init__()
        self.shape = {"members": members, "features": features, "dimensions": dimensions}
        self.backbones = nn.ModuleList(PointNet(features) for _ in range(members))
        self.heads = nn.ModuleList(
            Perceptron(features, 512, 256, outputs=dimensions) for _ in range(members)
        )

    def answers(self, pooled: Tensor) -> Tensor:
        """All members' (B, M D) maxima to their (B, M, dimensions) unit vectors."""
        parts = zip(self.heads, pooled.chunk(len(self.heads), -1), strict=True)
        return functional.normalize(torch.stack([head(part) for head, part in parts], 1), dim=-1)

    def forward(self, xyz: Tensor) -> Tensor:
        backbones: Any = self.backbones
        return self.answers(torch.cat([backbone.pooled(xyz) for backbone in backbones], -1))

    def order(self, xyz: Tensor, count: int) -> Tensor:
        features = torch.cat([backbone(xyz) for backbone in self.backbones], -1)
        return guided_cover(features, self.answers, count)


class Queries(nn.Module):
    """A small PointNet emits `queries` positions. Each takes the nearest point that is left."""

    method = "queries"

    def __init__(self, features: int, queries: int) -> None:
        super().__init__()
        self.shape = {"features": features, "queries": queries}
        self.encode = Perceptron(3, 64, 64, 128, features)
        self.decode = Perceptron(features, 512, 512, outputs=3 * queries)

    def forward(self, xyz: Tensor) -> Tensor:
        """(B, N, 3) points to their (B, Q, N) squared distances from the queries."""
        positions = self.decode(self.encode.pooled(xyz)).unflatten(1, (-1, 3))
        return squared_distances(positions.to(xyz), xyz)

    def order(self, xyz: Tensor, count: int) -> Tensor:
        if count > self.shape["queries"]:
            raise ValueError(f"this ordering ranks {self.shape['queries']} points, not {count}")
        distances = self(xyz)
        return one_by_one(lambda rows: -distances[:, len(rows)], xyz, count)
