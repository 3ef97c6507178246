"""Teaches an autoencoder by the Chamfer distance. It reads no labels."""

from torch import Tensor

from training.papers.metrics import chamfer
from training.papers.objectives.labels import Augmented


class Rebuilding(Augmented):
    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        return {"chamfer": chamfer(self.network(batch["xyz"]), batch["xyz"]).mean()}
