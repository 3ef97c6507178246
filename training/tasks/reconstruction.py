"""A PointNet autoencoder under the Chamfer distance. It reads no labels."""

from training.papers.networks.judges import Autoencoder
from training.papers.objectives.rebuilding import Rebuilding
from training.report import Table
from training.tasks.job import Job


def run(job: Job) -> Table:
    network = Autoencoder(job.settings["features"], job.settings["points"])
    return job.train_judge(Rebuilding(network, job.settings), job.shapes())
