"""The robot's scorer, fitted to a user's labels."""

from training.report import Table
from training.robot.finetune import fit_to_labels
from training.tasks.job import Job


def run(job: Job) -> Table:
    return fit_to_labels(job.run, job.settings, job.out, job.budget)
