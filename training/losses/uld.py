"""The three losses of ULD-Net (Tian et al., 2022), with the paper's equation numbers.

They see only per-point features, so any encoder can learn from them.
"""

from collections.abc import Callable, Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from pc_selforder.networks.dgcnn import flat_rows, take
from pc_selforder.networks.layers import Perceptron, max_pool
from training.losses.contrast import mil_nce

TEMPERATURE = 0.1
CONTRAST_TEMPERATURE = 0.2
EQUAL = {"instance": 1.0, "point": 1.0, "separability": 1.0}


def equivariant_crop(features: Tensor, anchors: Tensor, weights: Tensor) -> Tensor:
    """Equations 1 and 7: (B, N, D) global values at the local points, by (B, N, 3) anchors."""
    return (take(features.to(weights.dtype), anchors) * weights[..., None]).sum(2)


def _uncrop(features: Tensor, anchors: Tensor, weights: Tensor, points: int) -> Tensor:
    """The transpose of `equivariant_crop`, which spares cropping the widest features."""
    shares = (features[:, :, None] * weights[..., None]).flatten(0, 2)
    summed = shares.new_zeros(len(features) * points, features.shape[-1])
    return summed.index_add(0, flat_rows(anchors, points), shares).unflatten(0, (-1, points))


def _unit(values: Tensor) -> Tensor:
    return functional.normalize(values.to(torch.promote_types(values.dtype, torch.float32)), dim=-1)


def dissimilarity(prediction: Tensor, target: Tensor) -> Tensor:
    """Equation 9, averaged, with no gradient into the target."""
    return -(_unit(prediction) * _unit(target.detach())).sum(-1).mean()


def channel_nce(prediction: Tensor, target: Tensor) -> Tensor:
    """Equation 14 on (B, R, D), averaged: each channel must pick itself out in the other view."""
    logits = _unit(prediction) @ _unit(target.detach()).mT / TEMPERATURE
    return -logits.log_softmax(-1).diagonal(dim1=-2, dim2=-1).mean()


def _contrast(views: Tensor, twins: Tensor) -> Tensor:
    return mil_nce(_unit(views), _unit(twins)[:, None], CONTRAST_TEMPERATURE, nested=False)


class UldLosses(nn.Module):
    """The heads end in `width` channels. A loss whose factor is 0 is not computed.

    A fourth loss, "contrast", is not the paper's: each view must pick out its twin in the batch.
    """

    def __init__(
        self,
        features: int,
        width: int,
        hidden: int = 0,
        slope: float = 0.0,
        factors: Mapping[str, float] = EQUAL,
    ) -> None:
        super().__init__()
        self.factors = {name: factor for name, factor in factors.items() if factor}
        if not self.factors:
            raise ValueError(f"ULD-Net needs one of its losses: {', '.join(EQUAL)}")
        self.project, self.predict = nn.ModuleDict(), nn.ModuleDict()
        for name in EQUAL:
            projector = Perceptron(features, hidden or width, width, outputs=width, slope=slope)
            # It ends in a normalisation, as SimSiam's does, which keeps its channels from dying.
            self.project[name] = projector.append(nn.BatchNorm1d(width, affine=False))
            self.predict[name] = Perceptron(width, hidden or width // 2, outputs=width, slope=slope)

    def forward(
        self, whole: Tensor, local: Tensor, anchors: Tensor, weights: Tensor
    ) -> dict[str, Tensor]:
        """`whole` and `local` are the (B, N, D) and (B, M, D) features of the two views."""
        losses = {}
        if self.factors.keys() & {"instance", "contrast"}:
            one, other = (self.project["instance"](max_pool(view)) for view in (whole, local))
        if "instance" in self.factors:  # Equations 5, 6 and 8
            losses["instance"] = self._both_ways("instance", dissimilarity, one, other)
        if "contrast" in self.factors:
            losses["contrast"] = (_contrast(one, other) + _contrast(other, one)) / 2
        if self.factors.keys() & {"point", "separability"}:
            cropped = equivariant_crop(self.project["point"](whole), anchors, weights)
            projected = self.project["point"](local)
        if "point" in self.factors:  # Equation 10
            losses["point"] = self._both_ways("point", dissimilarity, cropped, projected)
        if "separability" in self.factors:  # Equations 11 to 13
            sums = (
                _uncrop(cropped, anchors, weights, whole.shape[1]).mT @ whole,
                projected.mT @ local,
            )
            channels = (self.project["separability"](total / local.shape[1]) for total in sums)
            losses["separability"] = self._both_ways("separability", channel_nce, *channels)
        return {name: self.factors[name] * loss for name, loss in losses.items()}

    def _both_ways(
        self, name: str, loss: Callable[[Tensor, Tensor], Tensor], whole: Tensor, local: Tensor
    ) -> Tensor:
        return (loss(self.predict[name](local), whole) + loss(self.predict[name](whole), local)) / 2
