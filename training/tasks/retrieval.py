"""PointNet++, trained as a classifier. Its last hidden layer is the descriptor to retrieve by."""

from training.papers.networks.judges import Retriever
from training.papers.objectives.labels import CloudLabels
from training.report import Table
from training.tasks.job import Job


def run(job: Job) -> Table:
    shapes = job.shapes()
    return job.train_judge(CloudLabels(Retriever(len(shapes.classes)), job.settings), shapes)
