"""The figures that the papers report. Shares are in percent."""

import numpy as np
import torch
from sklearn.metrics import average_precision_score
from torch import Tensor

from pc_selforder.networks.dgcnn import squared_distances, take
from training.papers.data.dataset import IGNORED


def accuracy(predicted: Tensor, labels: Tensor) -> float:
    return 100 * (predicted == labels)[labels != IGNORED].double().mean().item()


def overlaps(predicted: Tensor, labels: Tensor, classes: Tensor) -> Tensor:
    """The intersection over union of each of `classes`; NaN where neither side has it."""
    known = labels != IGNORED
    said, true = predicted[known] == classes[:, None], labels[known] == classes[:, None]
    return 100 * (said & true).sum(1) / (said | true).sum(1)


def mean_average_precision(descriptors: Tensor, labels: Tensor) -> float:
    """Each cloud retrieves all the others, nearest first. One alone in its class is no query."""
    distances, same = torch.cdist(descriptors, descriptors), labels[:, None] == labels
    others = ~torch.eye(len(labels), dtype=torch.bool)
    precisions = [
        average_precision_score(wanted[keep], -distance[keep])
        for wanted, distance, keep in zip(same, distances, others, strict=True)
        if wanted[keep].any()
    ]
    return 100 * float(np.mean(precisions))


def chamfer(first: Tensor, second: Tensor) -> Tensor:
    """(B,) mean squared distance to the other cloud's nearest point, summed over both ways."""
    distances = squared_distances(first.detach(), second.detach())
    there = (first - take(second, distances.argmin(2))).square().sum(-1).mean(1)
    return there + (second - take(first, distances.argmin(1))).square().sum(-1).mean(1)


def shape_overlap(logits: Tensor, labels: Tensor, parts: Tensor) -> float:
    """One shape's mean IoU over its class's `parts`. A part that is rightly absent scores 100."""
    predicted = parts[logits[:, parts].argmax(1)]
    return overlaps(predicted, labels, parts).nan_to_num(100).mean().item()
