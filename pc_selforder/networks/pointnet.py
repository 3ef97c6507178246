"""PointNet, and the scorer of Self-Ordering Point Clouds (Yang, Snoek and Asano)."""

import torch
from torch import Tensor, nn

from pc_selforder.networks.layers import Perceptron


class PointNet(Perceptron):
    """(..., 3) points to (..., features), each point alone. It has no transformation layers."""

    def __init__(self, features: int) -> None:
        super().__init__(3, 64, 64, 64, 128, features)


class PointScorer(nn.Module):
    kind = "pointnet"

    def __init__(self, features: int = 2048, tau: float = 0.5, scoring: str = "sigmoid") -> None:
        super().__init__()
        self.shape = {"features": features, "tau": tau, "scoring": scoring}
        self.backbone, self._features = PointNet(features), features
        self._tau, self._scoring = tau, scoring

    def score(self, features: Tensor, pooled: Tensor) -> Tensor:
        """(..., N, D) features and the cloud's (..., D) maxima to (..., N) scores in [0, 1]."""
        features = features.to(torch.promote_types(features.dtype, torch.float32))
        if self._scoring in ("max", "sum"):
            value = features.max(-1).values if self._scoring == "max" else features.mean(-1)
            return value / (1 + value)  # Table 4's scorers, brought into range in the same order
        below = features - pooled[..., None, :]
        smooth = 2 * (below / self._tau).sigmoid().mean(-1)  # Equation 5
        if self._scoring == "sigmoid":
            return smooth
        # Equation 4 with the gradient of Equation 5, which also breaks its ties.
        wins = (below >= 0).to(smooth).sum(-1) + smooth.detach()
        return wins / (self._features + 1) + (smooth - smooth.detach())

    def forward(self, xyz: Tensor, pooled: Tensor) -> Tensor:
        """One (M, 3) chunk and the (D,) maxima so far, to (D + M,): new maxima, then scores.

        A first pass over a cloud's chunks finds the maxima, and a second one the scores.
        """
        features = self.backbone(xyz)
        pooled = torch.maximum(pooled, features.amax(0))  # Equation 2
        return torch.cat([pooled, self.score(features, pooled)])

    def example(self, rows: int) -> dict[str, Tensor]:
        return {"xyz": torch.rand(rows, 3), "pooled": torch.zeros(self._features)}
