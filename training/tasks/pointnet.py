"""The PointNet classifier. It learns from whole clouds only, and is then frozen."""

from training.papers.networks.judges import PointNetClassifier
from training.papers.objectives.labels import CloudLabels
from training.report import Table
from training.tasks.job import Job


def run(job: Job) -> Table:
    shapes = job.shapes()
    network = PointNetClassifier(job.settings["features"], len(shapes.classes))
    return job.train_judge(CloudLabels(network, job.settings), shapes)
