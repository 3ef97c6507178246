"""ULD-Net as published: DGCNN on a global and a cropped view of each shape."""

import torch
from torch import Tensor, nn

from pc_selforder.networks.dgcnn import SLOPE, Dgcnn
from training.data.augment import Augmentation, cuboid, interpolation, subsample
from training.objectives.uld import UldLosses, equivariant_crop
from training.settings import Settings


class DenseSimilarity(nn.Module):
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
        anchors, weights = interpolation(other, inside)
        local = equivariant_crop(other, anchors, weights)  # Equation 4
        return {"whole": whole, "local": local, "anchors": anchors, "weights": weights}

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        whole, local = self.network(torch.cat([batch["whole"], batch["local"]])).chunk(2)
        return self.losses(whole, local, batch["anchors"], batch["weights"])
