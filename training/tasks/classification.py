"""Shape classification with DGCNN: ULD-Net's Tables 2 and 3."""

from functools import partial

from training.papers.data.dataset import select, share_of_each_class
from training.papers.inference import in_batches
from training.papers.metrics import accuracy
from training.papers.networks.heads import Classifier
from training.papers.objectives.labels import CloudLabels
from training.report import Table
from training.schema import Settings
from training.tasks.job import Job


def run(job: Job) -> Table:
    shapes, table = job.shapes(), {}
    labelled = share_of_each_class(shapes.train["label"], job.settings["labels"], job.args.seed)

    def objective(network: Classifier, settings: Settings) -> CloudLabels:
        if settings["sample"]:
            network.encoder.train_on_samples(settings["sample"], settings["points"])
        return CloudLabels(network, settings)

    build, train = partial(Classifier, classes=len(shapes.classes)), select(shapes.train, labelled)
    for start, network in job.train_from_each_start(build, objective, train):
        predicted = in_batches(network, job.args.device, shapes.test["xyz"]).argmax(1)
        table[start] = {"accuracy": accuracy(predicted, shapes.test["label"])}
    return table
