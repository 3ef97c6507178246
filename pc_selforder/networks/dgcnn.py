"""DGCNN as ULD-Net uses it: neighbours are searched anew in each block's feature space."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from pc_selforder.networks.layers import Perceptron, max_and_mean, max_pool
from pc_selforder.networks.steps import replaceable

SLOPE = 0.2
CHANNELS = 64
EDGE_FEATURES = 3 * CHANNELS


def squared_distances(queries: Tensor, points: Tensor) -> Tensor:
    """(B, M, C) and (B, N, C) to (B, M, N), never in half precision."""
    with torch.autocast("cuda" if points.is_cuda else "cpu", enabled=False):
        lengths = queries.square().sum(-1)[..., None] + points.square().sum(-1)[..., None, :]
        return (lengths - 2 * (queries @ points.mT)).clamp_min(0)


def smallest(distances: Tensor, count: int) -> Tensor:
    """The (..., count) columns of the least non-negative `distances`."""
    if distances.is_cuda and torch.compiler.is_compiling():
        return smallest_by_minima(distances, count)
    return distances.topk(count, largest=False, sorted=False).indices


def smallest_by_minima(distances: Tensor, count: int) -> Tensor:
    """One minimum after another, which the compiler fuses into a single pass; topk it cannot.

    Each column's number replaces the lowest bits of its distance, so no two keys are equal.
    """
    columns = torch.arange(distances.shape[-1], dtype=torch.int32, device=distances.device)
    low = (1 << (distances.shape[-1] - 1).bit_length()) - 1
    keys = distances.float().view(torch.int32) & ~low | columns
    found = [keys.amin(-1, keepdim=True)]
    for _ in range(count - 1):
        found.append(torch.where(keys > found[-1], keys, 2**31 - 1).amin(-1, keepdim=True))
    return (torch.cat(found, -1) & low).long()


def flat_rows(rows: Tensor, points: int) -> Tensor:
    """(B, ...) rows of B clouds of so many points, as rows of the clouds joined."""
    starts = points * torch.arange(len(rows), device=rows.device)
    return (rows.flatten(1) + starts[:, None]).flatten()


def take(values: Tensor, rows: Tensor) -> Tensor:
    """(B, N, C) values at (B, ...) rows, to (B, ..., C)."""
    taken = values.flatten(0, 1).index_select(0, flat_rows(rows, values.shape[1]))
    return taken.view(*rows.shape, values.shape[-1])


class DynamicEdgeConv(nn.Module):
    """The first layer, W [h_j - h_i, h_i], is two products per point instead of one per edge."""

    def __init__(self, inputs: int, layers: int, neighbours: int) -> None:
        super().__init__()
        self.neighbours = self.training_neighbours = neighbours
        self.offset, self.centre = (nn.Linear(inputs, CHANNELS, bias=False) for _ in range(2))
        self.norm = nn.Sequential(nn.BatchNorm1d(CHANNELS), nn.LeakyReLU(SLOPE))
        self.rest = Perceptron(*[CHANNELS] * layers, slope=SLOPE)

    def forward(self, hidden: Tensor) -> Tensor:
        hidden = hidden.to(self.offset.weight.dtype)
        count = self.training_neighbours if self.training else self.neighbours
        # Neighbours differ by little, and half precision would round that away.
        with torch.autocast("cuda" if hidden.is_cuda else "cpu", enabled=False):
            offered = self.offset(hidden)
            base = self.centre(hidden) - offered
        return self.over_edges(hidden, offered, base, count)

    @replaceable
    def over_edges(self, hidden: Tensor, offered: Tensor, base: Tensor, count: int) -> Tensor:
        """The maxima over each point's `count` edges, which start as `offered[j] + base[i]`."""
        rows = smallest(squared_distances(hidden.detach(), hidden.detach()), count)
        edges = take(offered, rows) + base[:, :, None]
        return max_pool(self.rest(self.norm(edges.flatten(0, 2)).view_as(edges)))


class Dgcnn(nn.Module):
    kind = "dgcnn"

    def __init__(self, features: int = 1216, neighbours: int = 20, points: int = 1024) -> None:
        """`points` is the size of the clouds that it learns from, and that its export takes."""
        super().__init__()
        if features <= EDGE_FEATURES or neighbours > points:
            raise ValueError(
                f"DGCNN has {features} features and {neighbours} neighbours; "
                f"expected more than {EDGE_FEATURES}, and no more than its {points} points"
            )
        self.shape = {"features": features, "neighbours": neighbours, "points": points}
        blocks = ((3, 2), (CHANNELS, 2), (CHANNELS, 1))
        self.blocks = nn.ModuleList(DynamicEdgeConv(*block, neighbours) for block in blocks)
        self.widen = Perceptron(EDGE_FEATURES, features - EDGE_FEATURES, slope=SLOPE)

    def train_on_samples(self, points: int, of: int) -> None:
        """While training, take fewer neighbours in proportion, so that they reach as far."""
        if points > of:
            raise ValueError(f"cannot sample {points} points from clouds of {of}")
        block: Any
        for block in self.blocks:
            block.training_neighbours = math.ceil(self.shape["neighbours"] * points / of)

    def edges(self, xyz: Tensor) -> Tensor:
        """(B, N, 3) points to the blocks' (B, N, 192) features."""
        hidden = [xyz]
        for block in self.blocks:
            hidden.append(block(hidden[-1]))
        return torch.cat(hidden[1:], -1)

    def levels(self, xyz: Tensor) -> tuple[Tensor, Tensor]:
        """The blocks' features and the wide layer's."""
        edges = self.edges(xyz)
        return edges, self.widen(edges)

    def forward(self, xyz: Tensor) -> Tensor:
        """(B, N, 3) points to (B, N, features)."""
        edges, wide = self.levels(xyz)
        return torch.cat([edges.to(wide.dtype), wide], -1)

    def pooled(self, xyz: Tensor) -> Tensor:
        """One vector for each cloud: the wide layer's maxima and means."""
        return max_and_mean(self.levels(xyz)[1])

    def example(self, rows: int) -> dict[str, Tensor]:
        return {"xyz": torch.rand(1, self.shape["points"], 3)}
