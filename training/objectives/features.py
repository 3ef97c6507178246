"""Trains the robot's encoder: ULD-Net's losses, and a linear read-out of the simulator's kinds."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pc_selforder.networks import EdgeEncoder
from pc_selforder.simulate import Kind
from training.data.teacher import UNKNOWN
from training.objectives.uld import UldLosses


class SceneFeatures(nn.Module):
    def __init__(self, encoder: EdgeEncoder, kind_weight: float) -> None:
        super().__init__()
        features = encoder.shape["features"]
        self.encoder, self.kind_weight = encoder, kind_weight
        self.uld, self.kinds = UldLosses(features, features), nn.Linear(features, len(Kind))

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        pairs, _, points, _ = batch["statistics"].shape
        # The views become one large graph with no edges between them.
        starts = points * torch.arange(2 * pairs, device=batch["graph"].device)
        graph = (
            (batch["graph"].flatten(0, 1).long() + starts[:, None, None, None])
            .permute(1, 2, 0, 3)
            .flatten(2)
        )
        features = self.encoder(batch["statistics"].flatten(0, 2).float(), graph)
        whole, local = features.view(pairs, 2, points, -1).unbind(1)
        losses = self.uld(whole, local, batch["anchors"].long(), batch["weights"])
        if self.kind_weight:
            wrong = functional.cross_entropy(
                self.kinds(features),
                batch["kind"].flatten().long(),
                ignore_index=UNKNOWN,
                reduction="sum",
            )
            losses["kind"] = self.kind_weight * wrong / len(features)
        return losses
