"""Semantic segmentation with DGCNN: ULD-Net's Table 5."""

from functools import partial

from training.papers.data.blocks import read_scenes
from training.papers.data.dataset import IGNORED
from training.papers.inference import in_batches
from training.papers.metrics import accuracy, overlaps
from training.papers.networks.heads import Segmenter
from training.papers.objectives.labels import PointLabels
from training.report import Table
from training.tasks.job import Job


def run(job: Job) -> Table:
    settings, args, table = job.settings, job.args, {}
    scenes = read_scenes(
        args.data, settings["points"], settings["held_out"], args.split, settings["every"]
    )
    job.pinned(scenes)
    test, labels = scenes.test, scenes.test["point_label"]
    build = partial(Segmenter, extra=test["extra"].shape[2], classes=len(scenes.classes))
    for start, network in job.train_from_each_start(build, PointLabels, scenes.train):
        predicted = in_batches(network, args.device, test["xyz"], test["extra"]).argmax(-1)
        present = labels[labels != IGNORED].unique()
        table[start] = {
            "accuracy": accuracy(predicted, labels),
            "mIoU": overlaps(predicted, labels, present).mean().item(),
            "classes present": len(present),
        }
    return table
