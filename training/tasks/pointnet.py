"""The PointNet classifier. It learns from whole clouds only, and is then frozen."""

from typing import Any

from torch import Tensor, nn

from pc_selforder.networks.layers import Perceptron
from pc_selforder.networks.pointnet import PointNet
from training.papers.data.dataset import Clouds, Dataset
from training.papers.metrics import accuracy
from training.papers.objectives.labels import CloudLabels
from training.tasks.job import Job, Table, in_batches


class Network(nn.Module):
    metric = "accuracy"

    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.shape, self.backbone = {"features": features, "classes": classes}, PointNet(features)
        self.head = Perceptron(features, 512, 256, outputs=classes, dropout=0.3)

    def forward(self, xyz: Tensor) -> Tensor:
        return self.head(self.backbone.pooled(xyz))

    def judge(self, kept: Tensor, clouds: Clouds, device: str) -> float:
        """The metric on the (S, K, 3) points that were kept of `clouds`."""
        return accuracy(in_batches(self, device, kept).argmax(1), clouds["label"])


def train_judge(job: Job, objective: Any, shapes: Dataset) -> Table:
    network = job.train(objective, shapes.train, job.args.task)
    figure = network.judge(shapes.test["xyz"], shapes.test, job.args.device)
    return {"all points": {network.metric: figure}}


def run(job: Job) -> Table:
    shapes = job.shapes()
    network = Network(job.settings["features"], len(shapes.classes))
    return train_judge(job, CloudLabels(network, job.settings), shapes)
