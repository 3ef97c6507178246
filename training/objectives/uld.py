"""The three losses of ULD-Net (Tian et al., 2022), with the paper's equation numbers.

They see only per-point features, so any encoder can learn from them.
"""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

TEMPERATURE = 0.1


class Head(nn.Sequential):
    """A perceptron over the last axis, with batch normalisation between its layers."""

    def __init__(self, *widths: int) -> None:
        layers: list[nn.Module] = []
        for inputs, outputs in pairwise(widths):
            layers += [nn.Linear(inputs, outputs), nn.BatchNorm1d(outputs), nn.ReLU()]
        super().__init__(*layers[:-2])

    def forward(self, values: Tensor) -> Tensor:
        return super().forward(values.flatten(0, -2)).unflatten(0, values.shape[:-1])


def projector(inputs: int, width: int) -> Head:
    """It ends in a normalisation, as SimSiam's does, which keeps its channels from dying."""
    head = Head(inputs, width, width, width)
    head.append(nn.BatchNorm1d(width, affine=False))
    return head


def equivariant_crop(features: Tensor, anchors: Tensor, weights: Tensor) -> Tensor:
    """Equation 7: (B, N, D) global features at the local points, by (B, N, 3) anchors."""
    batch, points, width = features.shape
    rows = anchors + points * torch.arange(batch, device=anchors.device)[:, None, None]
    gathered = features.reshape(-1, width).index_select(0, rows.flatten()).view(*rows.shape, width)
    return (gathered * weights[..., None]).sum(2)


def dissimilarity(prediction: Tensor, target: Tensor) -> Tensor:
    """Equation 9, averaged, with no gradient into the target."""
    return (
        -(functional.normalize(prediction, dim=-1) * functional.normalize(target.detach(), dim=-1))
        .sum(-1)
        .mean()
    )


def channel_nce(prediction: Tensor, target: Tensor) -> Tensor:
    """Equation 14 on (B, R, D), averaged: each channel must pick itself out in the other view."""
    logits = (
        functional.normalize(prediction, dim=-1) @ functional.normalize(target.detach(), dim=-1).mT
    )
    return -(logits / TEMPERATURE).log_softmax(-1).diagonal(dim1=-2, dim2=-1).mean()


class UldLosses(nn.Module):
    def __init__(self, features: int, width: int) -> None:
        super().__init__()
        levels = ("instance", "point", "channel")
        self.project = nn.ModuleDict({level: projector(features, width) for level in levels})
        self.predict = nn.ModuleDict({level: Head(width, width // 2, width) for level in levels})

    def forward(
        self, whole: Tensor, local: Tensor, anchors: Tensor, weights: Tensor
    ) -> dict[str, Tensor]:
        """`whole` and `local` are the (B, N, D) features of the global and the local view."""
        instances = [
            self.project["instance"](view.amax(1)) for view in (whole, local)
        ]  # Equations 5 and 6
        points = [
            equivariant_crop(self.project["point"](whole), anchors, weights),
            self.project["point"](local),
        ]
        channels = [  # Equations 11 and 12
            self.project["channel"](projected.mT @ features / features.shape[1])
            for projected, features in zip(
                points, (equivariant_crop(whole, anchors, weights), local), strict=True
            )
        ]
        return {
            "instance": self._both_ways("instance", dissimilarity, *instances),  # Equation 8
            "point": self._both_ways("point", dissimilarity, *points),  # Equation 10
            "separability": self._both_ways("channel", channel_nce, *channels),  # Equation 13
        }

    def _both_ways(
        self, level: str, loss: Callable[[Tensor, Tensor], Tensor], whole: Tensor, local: Tensor
    ) -> Tensor:
        return (
            loss(self.predict[level](local), whole) + loss(self.predict[level](whole), local)
        ) / 2
