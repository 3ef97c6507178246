"""Orderings of (B, N, 3) clouds. Each returns the (B, count) rows that come first, best first."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from pc_selforder.networks import PointScorer
from pc_selforder.networks.dgcnn import take
from pc_selforder.networks.layers import max_pool

Ordering = Callable[[Tensor, int], Tensor]


def random_points(xyz: Tensor, count: int) -> Tensor:
    return torch.rand_like(xyz[..., 0]).argsort(1)[:, :count]


def one_by_one(worth: Callable[[list[Tensor]], Tensor], xyz: Tensor, count: int) -> Tensor:
    """Take the worthiest point that is left, `count` times. `worth` is told the rows so far."""
    taken, rows = torch.zeros_like(xyz[..., 0], dtype=torch.bool), list[Tensor]()
    for _ in range(count):
        rows.append(worth(rows).masked_fill(taken, -torch.inf).argmax(1, keepdim=True))
        taken.scatter_(1, rows[-1], True)
    return torch.cat(rows, 1)


def farthest_points(xyz: Tensor, count: int) -> Tensor:
    """It starts from each cloud's first row."""
    gaps = torch.full_like(xyz[..., 0], torch.inf)

    def gap(rows: list[Tensor]) -> Tensor:
        return gaps.clamp_max_((xyz - take(xyz, rows[-1])).square().sum(-1)) if rows else gaps

    return one_by_one(gap, xyz, count)


def top_scores(scorer: PointScorer, xyz: Tensor, count: int) -> Tensor:
    """The Self-Ordering paper's order. At inference its sorter is an exact sort."""
    features = scorer.backbone(xyz)
    return scorer.score(features, max_pool(features)).topk(count).indices


def cover(
    backbone: nn.Module, xyz: Tensor, count: int, standardise: nn.Module | None = None
) -> Tensor:
    """Each next point is the one that brings the prefix's maxima nearest to the whole cloud's.

    Equation 5 credits a point for every channel whose maximum it approaches, so its neighbours earn
    the same credit again. Here a channel that a better point has reached is worth nothing more.

    `standardise` measures (M, D) features against the maxima of other clouds. With it, the channels
    whose maxima are low already count most: lower still, they would look like no cloud at all.
    """
    features = backbone(xyz)
    if standardise:
        features = standardise(features.flatten(0, 1)).view_as(features)
    maxima = max_pool(features)[:, None]
    shortfall = (maxima - features).square() * ((-maxima).sigmoid() if standardise else 1)

    def gain(rows: list[Tensor]) -> Tensor:
        if rows:
            shortfall.clamp_max_(take(shortfall, rows[-1]))
        return -shortfall.sum(-1)

    return one_by_one(gain, xyz, count)
