"""Trains the robot's encoder: ULD-Net's three losses, and two terms that suit scans."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pc_selforder.geometry.statistics import slots
from pc_selforder.networks import EdgeEncoder
from pc_selforder.simulate import Kind
from training.losses.uld import UldLosses
from training.robot.teacher import UNKNOWN

# Rare kinds count for more, or the features would spend nothing on them.
RARE = {Kind.PERSON: 5.0, Kind.POLE: 3.0, Kind.OBSTACLE: 2.0, Kind.VEHICLE: 1.5}
MATCHED_STRIDE = 4


def matching(whole: Tensor, local: Tensor, anchors: Tensor, weights: Tensor) -> Tensor:
    """A local point must pick out its anchors among all global points, by distance in features.

    ULD-Net only pulls partners together, so alone it cannot tell one lamp post from the next.
    """
    local, anchors, weights = (part[:, ::MATCHED_STRIDE] for part in (local, anchors, weights))
    nearness = 2 * local @ whole.mT - whole.square().sum(2)[:, None]
    return -(nearness.log_softmax(2).gather(2, anchors) * weights).sum(2).mean()


class SceneFeatures(nn.Module):
    """`kind_weight` is of a read-out of the simulator's kinds, `match_weight` of `matching`."""

    growing = "kinds.weight", "kinds.bias", "rarity"  # New kinds join the end of Kind.

    def __init__(self, encoder: EdgeEncoder, kind_weight: float, match_weight: float) -> None:
        super().__init__()
        features = encoder.shape["features"]
        self.encoder, self.kind_weight, self.match_weight = encoder, kind_weight, match_weight
        self._slots = nn.Buffer(torch.from_numpy(slots(encoder.statistics)), persistent=False)
        self.uld = UldLosses(features, features)
        self.kinds = nn.Linear(features, len(Kind))
        self.rarity = nn.Buffer(torch.tensor([RARE.get(kind, 1.0) for kind in Kind]))

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        pairs, _, points, _ = batch["statistics"].shape
        # The views become one large graph with no edges between them.
        starts = points * torch.arange(2 * pairs, device=batch["graph"].device)
        graph = batch["graph"].flatten(0, 1).long() + starts[:, None, None, None]
        described = batch["statistics"].flatten(0, 2)[:, self._slots].float()
        features = self.encoder(described, graph.permute(1, 2, 0, 3).flatten(2))
        views = features.view(pairs, 2, points, -1).unbind(1)
        crop = batch["anchors"].long(), batch["weights"]
        losses = self.uld(*views, *crop)
        if self.match_weight:
            losses["match"] = self.match_weight * matching(views[0], views[1], *crop)
        if self.kind_weight:
            guess, kinds = self.kinds(features), batch["kind"].flatten().long()
            wrong = functional.cross_entropy(
                guess, kinds, self.rarity, ignore_index=UNKNOWN, reduction="sum"
            )
            losses["kind"] = self.kind_weight * wrong / len(features)
        return losses
