"""Part segmentation with DGCNN: ULD-Net's Table 4."""

from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from training.papers.metrics import overlaps
from training.papers.objectives.labels import PointLabels
from training.tasks.job import Job, Table, in_batches
from training.tasks.scenes import Network


def shape_overlap(logits: Tensor, labels: Tensor, parts: Tensor) -> float:
    """One shape's mean IoU over its class's `parts`. A part that is rightly absent scores 100."""
    predicted = parts[logits[:, parts].argmax(1)]
    return overlaps(predicted, labels, parts).nan_to_num(100).mean().item()


def run(job: Job) -> Table:
    shapes, table = job.shapes(), {}
    if "point_label" not in shapes.train:
        raise ValueError(
            f"the shapes in {job.args.data} have no part labels; expected ShapeNet Part"
        )
    train, test = (
        side | {"extra": functional.one_hot(side["label"], len(shapes.classes))[:, None].float()}
        for side in (shapes.train, shapes.test)
    )
    labels, points = (torch.cat([train[key], test[key]]) for key in ("label", "point_label"))
    parts = {label: points[labels == label].unique() for label in test["label"].unique().tolist()}
    build = partial(Network, extra=len(shapes.classes), classes=int(points.max()) + 1)
    for start, network in job.starts(build):
        job.train(PointLabels(network, job.settings), train, start)
        logits = in_batches(network, job.args.device, test["xyz"], test["extra"])
        rows = zip(logits, test["point_label"], test["label"].tolist(), strict=True)
        each = torch.tensor([shape_overlap(said, true, parts[label]) for said, true, label in rows])
        by_class = torch.stack([each[test["label"] == label].mean() for label in parts])
        table[start] = {"instance mIoU": each.mean().item(), "class mIoU": by_class.mean().item()}
    return table
