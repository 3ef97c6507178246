"""The differentiable sorter of Self-Ordering Point Clouds (Equation 6)."""

import torch
from torch import Tensor


def sorting_plan(scores: Tensor, epsilon: float, iterations: int) -> Tensor:
    """(B, N) scores to N times the (B, N points, N ranks) transport plan. Each rank sums to 1.

    The cost is (1 - score - rank)^2, so that the highest score comes first. From a cold start its
    kernel underflows, and Sinkhorn needs thousands of iterations. But in one dimension the exact
    sort's dual potentials are a running sum. With them taken out of the cost, the kernel is 1 on
    the sorted order and less elsewhere, and a few iterations finish the work.
    """
    ordered, order = scores.sort(dim=1, descending=True)
    midpoints = (ordered[:, 1:] + ordered[:, :-1]) / 2
    potential = torch.cat([torch.zeros_like(scores[:, :1]), midpoints.cumsum(1)], 1)
    own = order.argsort(1)
    offsets = torch.arange(scores.shape[1], device=scores.device) - own[..., None]
    slack = potential[:, None] - potential.gather(1, own)[..., None] - scores[..., None] * offsets
    kernel = (slack.clamp_max(0) * (2 / epsilon)).exp()
    columns = torch.ones_like(kernel[:, :1])
    for _ in range(iterations):
        rows = 1 / (kernel * columns).sum(2, keepdim=True)
        columns = 1 / (kernel * rows).sum(1, keepdim=True)
    return rows * kernel * columns
