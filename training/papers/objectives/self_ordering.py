"""The hierarchical contrastive loss of Self-Ordering Point Clouds, with its equation numbers."""

from itertools import pairwise

import torch
from torch import Tensor, nn

from pc_selforder.networks.dgcnn import take
from pc_selforder.networks.layers import Perceptron, max_pool
from pc_selforder.networks.pointnet import PointNet, PointScorer
from training.losses.contrast import mil_nce
from training.papers.data.augment import Augmentation, move, subsample
from training.papers.objectives.sinkhorn import sorting_plan
from training.schema import Settings


def prefix_sizes(points: int, theta: int) -> list[int]:
    return [theta**k for k in range(1, points.bit_length()) if theta**k <= points]


def pool_prefixes(features: Tensor, sizes: list[int]) -> Tensor:
    """(B, N, D) features in rank order to each prefix's (B, M, D) maxima, in one pass."""
    lengths = [end - start for start, end in pairwise([0, *sizes, features.shape[1]])]
    pooled: list[Tensor] = []
    for part in features.split(lengths, 1)[:-1]:
        pooled.append(torch.maximum(pooled[-1], max_pool(part)) if pooled else max_pool(part))
    return torch.stack(pooled, 1)


class SelfOrdering(nn.Module):
    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings, features = settings, settings["shape"]["features"]
        self.network = PointScorer(**settings["shape"])
        self.sizes = prefix_sizes(settings["points"], settings["theta"])
        if not self.sizes:
            raise ValueError(f"theta is {settings['theta']}; expected no more than the points")
        if settings["gradient"] == "mask" and settings["augment_prefixes"]:
            raise ValueError("gradient: mask pools one view, so augment_prefixes must be false")
        self.augment = Augmentation(**settings["augment"])
        self.separate = None if settings["share_backbone"] else PointNet(features)
        self.heads = nn.ModuleList(
            Perceptron(features, settings["head"]["hidden"], outputs=settings["head"]["width"])
            for _ in range(1 if settings["share_head"] else 1 + len(self.sizes))
        )

    def draw(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        xyz = self.augment(subsample(batch["xyz"], self.settings["points"]))
        if not self.settings["augment_prefixes"]:
            return {"xyz": xyz}
        motions = self.augment.motion(xyz.repeat_interleave(len(self.sizes), 0))
        return {"xyz": xyz, "motions": motions.unflatten(0, (len(xyz), -1))}

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        xyz, settings = batch["xyz"], self.settings
        features = self.network.backbone(xyz)
        pooled = max_pool(features)
        scores = self.network.score(features, pooled)
        plan = sorting_plan(scores, settings["epsilon"], settings["iterations"])
        if self.separate:
            features = self.separate(xyz)
            pooled = max_pool(features)
        if settings["gradient"] == "mask":
            masks = (plan[..., :size].sum(-1, keepdim=True).clamp_max(1) for size in self.sizes)
            prefixes = torch.stack([max_pool(features * mask.to(features)) for mask in masks], 1)
        else:
            prefixes = self._encode_prefixes(self._sorted(xyz, scores, plan), batch.get("motions"))
        latent = self._project(torch.cat([pooled[:, None], prefixes], 1)).to(xyz.dtype)
        nested = settings["positives"] == "nested"
        return {"contrast": mil_nce(latent[:, 0], latent[:, 1:], settings["phi"], nested)}

    def _sorted(self, xyz: Tensor, scores: Tensor, plan: Tensor) -> Tensor:
        soft = torch.stack([(plan * axis[..., None]).sum(1) for axis in xyz.unbind(-1)], -1)
        if self.settings["gradient"] == "coordinates":
            return soft
        return take(xyz, scores.argsort(dim=1, descending=True)) + soft - soft.detach()

    def _encode_prefixes(self, ordered: Tensor, motions: Tensor | None) -> Tensor:
        backbone = self.separate or self.network.backbone
        if motions is None:  # PointNet sees each point alone, so the prefixes share one pass.
            return pool_prefixes(backbone(ordered[:, : self.sizes[-1]]), self.sizes)
        views = [move(ordered[:, :size], motions[:, k]) for k, size in enumerate(self.sizes)]
        parts = backbone(torch.cat(views, 1)).split(self.sizes, 1)
        return torch.stack([max_pool(part) for part in parts], 1)

    def _project(self, pooled: Tensor) -> Tensor:
        if len(self.heads) == 1:
            return self.heads[0](pooled)
        return torch.stack([head(pooled[:, k]) for k, head in enumerate(self.heads)], 1)
