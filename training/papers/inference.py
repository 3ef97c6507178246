"""Runs trained networks over a data set."""

from collections.abc import Callable

import torch
from torch import Tensor

from pc_selforder.model import open_model
from pc_selforder.networks import Dgcnn, load_network
from training.fused.steps import fused_on
from training.step import quick_bfloat16

POINTS_AT_ONCE = 8192  # on a CPU, where more would leave the cache


def load_encoder(name: str) -> Dgcnn:
    encoder = load_network(open_model(name), "encoder")
    if not isinstance(encoder, Dgcnn):
        raise ValueError(
            f"the encoder of {name} is of kind {encoder.kind}; expected a DGCNN, "
            "from pretrain --config paper"
        )
    return encoder


@torch.no_grad()
def in_batches(call: Callable[..., Tensor], device: str, xyz: Tensor, *more: Tensor) -> Tensor:
    """`call` on (S, N, 3) clouds and their like, a few at a time. The answer is on the CPU."""
    size = max(POINTS_AT_ONCE * (1 if device == "cpu" else 32) // xyz.shape[1], 1)
    batches = zip(*(values.split(size) for values in (xyz, *more)), strict=True)
    with fused_on(device):
        return torch.cat([call(*(part.to(device) for part in batch)).cpu() for batch in batches])


def describe(encoder: Dgcnn, device: str, xyz: Tensor) -> Tensor:
    """(S, N, 3) clouds to the encoder's pooled features, in mixed precision where that is quick."""
    where = torch.device(device)
    with torch.autocast(where.type, torch.bfloat16, quick_bfloat16(where)):
        return in_batches(encoder.to(device).pooled, device, xyz).float()
