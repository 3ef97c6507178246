"""A task-aware ordering: ordered queries that a frozen classifier teaches where to look."""

from training.papers.networks.judges import PointNetClassifier
from training.papers.networks.samplers import Queries
from training.papers.objectives.agreement import Agreement
from training.papers.protocols.orderings import judge_ordering
from training.report import Table
from training.tasks.job import Job, load_task_network


def run(job: Job) -> Table:
    teacher = load_task_network(job.args.model) if job.args.model else None
    if not isinstance(teacher, PointNetClassifier):
        raise ValueError("--model must be the teacher: a folder that `finetune pointnet` wrote")
    shapes, device = job.shapes(), job.args.device
    if teacher.shape["classes"] != len(shapes.classes):
        raise ValueError(
            f"the teacher knows {teacher.shape['classes']} classes, "
            f"but {job.args.data} has {len(shapes.classes)}"
        )
    objective = Agreement(Queries(**job.settings["shape"]), teacher, job.settings)
    network = job.train(objective, shapes.train, "ordering")
    return judge_ordering(network.order, [teacher.to(device)], shapes.test, objective.sizes, device)
