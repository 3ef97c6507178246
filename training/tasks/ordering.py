"""A task-aware ordering: ordered queries that a frozen classifier teaches where to look."""

from torch import Tensor, nn
from torch.nn import functional

from pc_selforder.networks.dgcnn import squared_distances, take
from pc_selforder.networks.layers import Perceptron, max_pool
from training.papers.objectives.labels import Augmented
from training.papers.objectives.self_ordering import pool_prefixes
from training.papers.orderings import one_by_one
from training.papers.protocols.orderings import judge_ordering
from training.settings import Settings
from training.tasks import pointnet
from training.tasks.job import Job, Table, load_task_network

SMALLEST_PREFIX = 16
COVERED_PREFIXES = 2  # the longest ones, whose maxima should be the whole cloud's
REACH = 0.1  # the distance from a query at which a point's logit is -1, at temperature 1
HARDENING = 0.1  # the share of the schedule over which blends become real points


class Network(nn.Module):
    """A small PointNet emits `queries` positions. Each takes the nearest point that is left."""

    method = "queries"

    def __init__(self, features: int, queries: int) -> None:
        super().__init__()
        self.shape = {"features": features, "queries": queries}
        self.encode = Perceptron(3, 64, 64, 128, features)
        self.decode = Perceptron(features, 512, 512, outputs=3 * queries)

    def forward(self, xyz: Tensor) -> Tensor:
        """(B, N, 3) points to their (B, Q, N) squared distances from the queries."""
        positions = self.decode(self.encode.pooled(xyz)).unflatten(1, (-1, 3))
        return squared_distances(positions.to(xyz), xyz)

    def order(self, xyz: Tensor, count: int) -> Tensor:
        if count > self.shape["queries"]:
            raise ValueError(f"this ordering ranks {self.shape['queries']} points, not {count}")
        distances = self(xyz)
        return one_by_one(lambda rows: -distances[:, len(rows)], xyz, count)


class Agreement(Augmented):
    """On every prefix the teacher should answer as on the whole cloud, and as the label says."""

    def __init__(self, network: Network, teacher: pointnet.Network, settings: Settings) -> None:
        super().__init__(network, settings)
        self.teacher, queries = teacher.requires_grad_(False), network.shape["queries"]
        halved = [queries >> times for times in reversed(range(1, queries.bit_length()))]
        self.sizes = [size for size in halved if size >= SMALLEST_PREFIX] + [queries]

    def train(self, mode: bool = True) -> "Agreement":
        super().train(mode).teacher.eval()
        return self

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        settings, distances = self.settings, self.network(batch["xyz"])
        start, end = settings["temperature"]["start"], settings["temperature"]["end"]
        weights = (-distances / (REACH**2 * start * (end / start) ** batch["done"])).softmax(-1)
        hard = ((batch["done"] - settings["hard_from"]) / HARDENING).clamp(0, 1)
        features, (gaps, nearest) = self.teacher.backbone(batch["xyz"]), distances.min(-1)
        # A blend of features is never above their maximum, so a vague query gains nothing.
        blend = weights @ features
        kept = blend + (hard * (take(features, nearest) - blend).detach()).to(blend)
        whole, pooled = max_pool(features), pool_prefixes(kept, self.sizes)
        answers, wanted = self.teacher.head(pooled).float(), self.teacher.head(whole).float()
        labels = batch["label"][:, None].expand(-1, len(self.sizes)).flatten()
        shortfall = (whole[:, None] - pooled[:, -COVERED_PREFIXES:]).float()
        losses = {
            "agreement": -(wanted.softmax(-1)[:, None] * answers.log_softmax(-1)).sum(-1).mean(),
            "label": functional.cross_entropy(answers.flatten(0, 1), labels),
            "cover": shortfall.square().mean() / whole.float().var(0).mean(),
            "surface": gaps.mean(),
        }
        return {name: settings["losses"][name] * loss for name, loss in losses.items()}


def run(job: Job) -> Table:
    teacher = load_task_network(job.args.model) if job.args.model else None
    if not isinstance(teacher, pointnet.Network):
        raise ValueError("--model must be the teacher: a folder that `finetune pointnet` wrote")
    shapes, device = job.shapes(), job.args.device
    if teacher.shape["classes"] != len(shapes.classes):
        raise ValueError(
            f"the teacher knows {teacher.shape['classes']} classes, "
            f"but {job.args.data} has {len(shapes.classes)}"
        )
    objective = Agreement(Network(**job.settings["shape"]), teacher, job.settings)
    network = job.train(objective, shapes.train, "ordering")
    return judge_ordering(network.order, [teacher.to(device)], shapes.test, objective.sizes, device)
