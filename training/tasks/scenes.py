"""Semantic segmentation with DGCNN: ULD-Net's Table 5."""

from functools import partial

import torch
from torch import Tensor, nn

from pc_selforder.networks.dgcnn import SLOPE, Dgcnn
from pc_selforder.networks.layers import Perceptron, max_pool
from training.papers.data.blocks import read_scenes
from training.papers.data.dataset import IGNORED
from training.papers.metrics import accuracy, overlaps
from training.papers.objectives.labels import PointLabels
from training.tasks.job import Job, Table, in_batches


class Network(nn.Module):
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


def run(job: Job) -> Table:
    settings, args, table = job.settings, job.args, {}
    scenes = read_scenes(
        args.data, settings["points"], settings["held_out"], args.split, settings["every"]
    )
    test, labels = scenes.test, scenes.test["point_label"]
    build = partial(Network, extra=test["extra"].shape[2], classes=len(scenes.classes))
    for start, network in job.starts(build):
        job.train(PointLabels(network, settings), scenes.train, start)
        predicted = in_batches(network, args.device, test["xyz"], test["extra"]).argmax(-1)
        present = labels[labels != IGNORED].unique()
        table[start] = {
            "accuracy": accuracy(predicted, labels),
            "mIoU": overlaps(predicted, labels, present).mean().item(),
            "classes present": len(present),
        }
    return table
