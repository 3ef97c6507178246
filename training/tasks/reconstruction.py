"""A PointNet autoencoder under the Chamfer distance. It reads no labels."""

from torch import Tensor, nn

from pc_selforder.networks.layers import Perceptron
from pc_selforder.networks.pointnet import PointNet
from training.papers.data.dataset import Clouds
from training.papers.metrics import chamfer
from training.papers.objectives.labels import Augmented
from training.tasks.job import Job, Table, in_batches
from training.tasks.pointnet import train_judge


class Network(nn.Module):
    metric = "Chamfer x 1000"

    def __init__(self, features: int, points: int) -> None:
        super().__init__()
        self.shape, self.backbone = {"features": features, "points": points}, PointNet(features)
        self.head = Perceptron(features, 256, 256, outputs=3 * points)
        self.standardise = nn.BatchNorm1d(features, eps=1e-3, momentum=0.02, affine=False)

    def forward(self, xyz: Tensor) -> Tensor:
        pooled = self.backbone.pooled(xyz)
        self.standardise(pooled.detach())  # Only to record what is usual, for the cover ordering.
        return self.head(pooled).unflatten(1, (-1, 3)).to(xyz)

    def error(self, kept: Tensor, whole: Tensor) -> Tensor:
        return chamfer(self(kept), whole)

    def judge(self, kept: Tensor, clouds: Clouds, device: str) -> float:
        return 1000 * in_batches(self.error, device, kept, clouds["xyz"]).mean().item()


class Rebuilding(Augmented):
    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        return {"chamfer": chamfer(self.network(batch["xyz"]), batch["xyz"]).mean()}


def run(job: Job) -> Table:
    network = Network(job.settings["features"], job.settings["points"])
    return train_judge(job, Rebuilding(network, job.settings), job.shapes())
