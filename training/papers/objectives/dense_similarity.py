"""ULD-Net: DGCNN on a global and a cropped view of each shape."""

import torch
from torch import Tensor, nn

from pc_selforder.networks.dgcnn import SLOPE, Dgcnn, take
from training.losses.uld import UldLosses, equivariant_crop
from training.papers.data.augment import (
    ANCHORS,
    Augmentation,
    cuboid,
    interpolation,
    subsample,
    to_unit_sphere,
)
from training.schema import Settings


class DenseSimilarity(nn.Module):
    """As published: both views hold the same points, and all of them are compared."""

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.network = Dgcnn(**settings["shape"])
        self.augment, self.crop = Augmentation(**settings["augment"]), settings["crop"]
        self.losses = UldLosses(
            self.network.shape["features"],
            **settings["heads"],
            slope=SLOPE,
            factors=settings["losses"],
        )

    def draw(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        xyz = subsample(batch["xyz"], self.network.shape["points"])
        whole, other = self.augment(xyz), self.augment(xyz)  # Equation 3
        inside = cuboid(other) if self.crop else torch.ones_like(xyz[..., 0], dtype=torch.bool)
        anchors, weights = interpolation(other, other, inside)
        local = equivariant_crop(other, anchors, weights)  # Equation 4
        return {"whole": whole, "local": local, "anchors": anchors, "weights": weights}

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        whole, local = self.network(torch.cat([batch["whole"], batch["local"]])).chunk(2)
        return self.losses(whole, local, batch["anchors"], batch["weights"])


class SampledSimilarity(DenseSimilarity):
    """Each view is its own small sample, so that the pattern of the points gives no shape away.

    The crop is scaled up to a whole shape's size, and only its first few points are compared.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__(settings)
        self.points, self.compared = settings["sample"]["size"], settings["sample"]["compared"]
        self.network.train_on_samples(self.points, settings["shape"]["points"])
        if self.points < max(self.compared, ANCHORS):
            raise ValueError(
                f"sample.size is {self.points}; expected {max(self.compared, ANCHORS)} or more"
            )

    def draw(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        xyz = batch["xyz"]
        whole = subsample(xyz, self.points)
        local = subsample(xyz, self.points, cuboid(xyz) if self.crop else 0)
        anchors, weights = interpolation(local[:, : self.compared], whole)
        whole, local = self.augment(whole), self.augment(to_unit_sphere(local))
        return {"whole": whole, "local": local, "anchors": anchors, "weights": weights}

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        edges = self.network.edges(torch.cat([batch["whole"], batch["local"]]))
        (whole, local), anchors = edges.chunk(2), batch["anchors"].flatten(1)
        # As in the authors' code, a point's wide features are its cloud's maxima.
        views = (
            torch.cat([own, wide[:, None].expand(-1, own.shape[1], -1).to(own)], -1)
            for own, wide in zip(
                (take(whole, anchors), local[:, : self.compared]),
                self.network.widen.pooled(edges).chunk(2),
                strict=True,
            )
        )
        places = torch.arange(anchors.shape[1], device=anchors.device).expand_as(anchors)
        return self.losses(*views, places.view_as(batch["anchors"]), batch["weights"])


def uld_net(settings: Settings) -> DenseSimilarity:
    return (SampledSimilarity if settings["sample"]["size"] else DenseSimilarity)(settings)
