"""Training on several processes under torchrun. On one process, all of it does nothing."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel


def count() -> int:
    return distributed.get_world_size() if distributed.is_initialized() else 1


def rank() -> int:
    return distributed.get_rank() if distributed.is_initialized() else 0


@contextmanager
def joined(device: str) -> Iterator[None]:
    """Join the other ranks that torchrun started."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield
        return
    if device == "cuda":
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("nccl" if device == "cuda" else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


class _Sum(torch.autograd.Function):
    """The sum over the ranks, with its gradient.

    torch.distributed.nn has one, but torch 2.13 deprecates it and refuses it under torch.compile,
    and its successor is private.
    """

    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        values = values.clone(memory_format=torch.contiguous_format)
        distributed.all_reduce(values)
        return values

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return _Sum.apply(gradient)


def mean(values: Tensor) -> Tensor:
    """The mean over the ranks, with its gradient."""
    return _Sum.apply(values) / count() if count() > 1 else values


def gather(values: Tensor) -> Tensor:
    """Every rank's rows, this rank's first, with their gradient."""
    if count() == 1:
        return values
    slots = [values if other == rank() else torch.zeros_like(values) for other in range(count())]
    return _Sum.apply(torch.stack(slots)).roll(-rank(), 0).flatten(0, 1)


def agreed(value: float) -> float:
    """The first rank's value. Ranks that differ on the time would wait for each other for ever."""
    box = [value]
    if count() > 1:
        distributed.broadcast_object_list(box)
    return box[0]


def wait() -> None:
    if count() > 1:
        distributed.barrier()


def shard(values: Tensor) -> Tensor:
    return values.chunk(count())[rank()] if count() > 1 else values


class _SharedNorm(nn.BatchNorm1d):
    """Normalises (M, C) rows over all ranks. torch's SyncBatchNorm does not run on CPUs."""

    def forward(self, values: Tensor) -> Tensor:
        if not self.training:
            return super().forward(values)
        assert self.running_mean is not None
        assert self.running_var is not None
        assert self.momentum is not None
        rows, wide = len(values) * count(), values.to(self.running_mean.dtype)
        centre = mean(wide.mean(0))
        variance = mean((wide - centre).square().mean(0))
        self.running_mean.lerp_(centre.detach(), self.momentum)
        self.running_var.lerp_(variance.detach() * rows / (rows - 1), self.momentum)
        wide = (wide - centre) * (variance + self.eps).rsqrt()
        return (wide * self.weight + self.bias if self.affine else wide).to(values.dtype)


def shared(module: nn.Module) -> nn.Module:
    """What to call in its place, so that the ranks share its moments and its gradients."""
    if count() == 1:
        return module
    for layer in module.modules():
        if type(layer) is nn.BatchNorm1d:
            layer.__class__ = _SharedNorm
    # A loss whose factor is 0 leaves its heads unused.
    return DistributedDataParallel(module, find_unused_parameters=True)
