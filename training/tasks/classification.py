"""Shape classification with DGCNN: ULD-Net's Tables 2 and 3."""

from functools import partial

from training.papers.data.dataset import select, share_of_each_class
from training.papers.inference import in_batches
from training.papers.metrics import accuracy
from training.papers.networks.heads import Classifier
from training.papers.objectives.labels import CloudLabels
from training.report import Table
from training.tasks.job import Job


def run(job: Job) -> Table:
    shapes, table = job.shapes(), {}
    labelled = share_of_each_class(shapes.train["label"], job.settings["labels"], job.args.seed)
    for start, network in job.starts(partial(Classifier, classes=len(shapes.classes))):
        if job.settings["sample"]:
            network.encoder.train_on_samples(job.settings["sample"], job.settings["points"])
        job.train(CloudLabels(network, job.settings), select(shapes.train, labelled), start)
        predicted = in_batches(network, job.args.device, shapes.test["xyz"]).argmax(1)
        table[start] = {"accuracy": accuracy(predicted, shapes.test["label"])}
    return table
