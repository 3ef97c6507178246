"""Part segmentation with DGCNN: ULD-Net's Table 4."""

from functools import partial

import torch
from torch.nn import functional

from training.papers.inference import in_batches
from training.papers.metrics import shape_overlap
from training.papers.networks.heads import Segmenter
from training.papers.objectives.labels import PointLabels
from training.report import Table
from training.tasks.job import Job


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
    build = partial(Segmenter, extra=len(shapes.classes), classes=int(points.max()) + 1)
    for start, network in job.train_from_each_start(build, PointLabels, train):
        logits = in_batches(network, job.args.device, test["xyz"], test["extra"])
        rows = zip(logits, test["point_label"], test["label"].tolist(), strict=True)
        each = torch.tensor([shape_overlap(said, true, parts[label]) for said, true, label in rows])
        by_class = torch.stack([each[test["label"] == label].mean() for label in parts])
        table[start] = {"instance mIoU": each.mean().item(), "class mIoU": by_class.mean().item()}
    return table
