"""The layer that PointNet, DGCNN and the training heads are built from."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from pc_selforder.networks.steps import replaceable


class Perceptron(nn.Sequential):
    """Linear, batch normalisation and (leaky) ReLU over the last axis, once for each width.

    With `outputs`, a bare linear layer of that width follows.
    """

    def __init__(
        self, *widths: int, outputs: int = 0, slope: float = 0.0, dropout: float = 0.0
    ) -> None:
        super().__init__()
        for before, after in pairwise(widths):
            self.append(nn.Linear(before, after, bias=False)).append(nn.BatchNorm1d(after))
            self.append(nn.LeakyReLU(slope) if slope else nn.ReLU())
            if dropout:
                self.append(nn.Dropout(dropout))
        if outputs:
            self.append(nn.Linear(widths[-1], outputs))

    def forward(self, values: Tensor) -> Tensor:
        rows = super().forward(values.flatten(0, -2))
        return rows.view(*values.shape[:-1], rows.shape[-1])

    @replaceable
    def pooled(self, values: Tensor) -> Tensor:
        """(B, ..., K, C) values to the maxima of the result over K. It must end in its ReLU."""
        return max_pool(self(values))


@replaceable
def max_pool(values: Tensor) -> Tensor:
    """(..., K, C) values to their (..., C) maxima."""
    # Not amax: its gradient finds the winner by equality, which compiled bfloat16 can break.
    return values.max(-2).values


@replaceable
def max_and_mean(values: Tensor) -> Tensor:
    """(..., K, C) values to their maxima and then their means, (..., 2 C)."""
    return torch.cat([max_pool(values), values.mean(-2)], -1)
