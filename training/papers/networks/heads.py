"""DGCNN with a head for shapes or for points."""

import torch
from torch import Tensor, nn

from pc_selforder.networks import Dgcnn
from pc_selforder.networks.dgcnn import EDGE_FEATURES, SLOPE
from pc_selforder.networks.layers import Perceptron, max_pool


class Classifier(nn.Module):
    def __init__(self, encoder: dict[str, int], classes: int) -> None:
        super().__init__()
        self.shape, self.encoder = {"encoder": encoder, "classes": classes}, Dgcnn(**encoder)
        pooled = 2 * (encoder["features"] - EDGE_FEATURES)
        self.head = Perceptron(pooled, 512, 256, outputs=classes, slope=SLOPE, dropout=0.5)

    def forward(self, xyz: Tensor) -> Tensor:
        return self.head(self.encoder.pooled(xyz))


class Segmenter(nn.Module):
    """DGCNN's own head: a point's edge features, the cloud's maxima, and `extra` inputs."""

    def __init__(self, encoder: dict[str, int], extra: int, classes: int) -> None:
        super().__init__()
        self.shape = {"encoder": encoder, "extra": extra, "classes": classes}
        self.encoder = Dgcnn(**encoder)
        self.head = Perceptron(encoder["features"] + extra, 512, 256, outputs=classes, slope=SLOPE)

    def forward(self, xyz: Tensor, extra: Tensor) -> Tensor:
        """(B, N, 3) points and (B, N or 1, C) extra inputs to (B, N, classes) logits."""
        edges, wide = self.encoder.levels(xyz)
        parts = (edges, max_pool(wide)[:, None], extra)
        return self.head(
            torch.cat([part.to(wide).expand(*xyz.shape[:2], -1) for part in parts], -1)
        )
