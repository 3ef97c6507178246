"""Teaches ordered queries where to look, by a frozen classifier."""

from torch import Tensor
from torch.nn import functional

from pc_selforder.networks.dgcnn import take
from pc_selforder.networks.layers import max_pool
from training.papers.networks.judges import PointNetClassifier
from training.papers.networks.samplers import Queries
from training.papers.objectives.labels import Augmented
from training.papers.objectives.self_ordering import pool_prefixes
from training.schema import Settings

SMALLEST_PREFIX = 16
COVERED_PREFIXES = 2  # the longest ones, whose maxima should be the whole cloud's
REACH = 0.1  # the distance from a query at which a point's logit is -1, at temperature 1
HARDENING = 0.1  # the share of the schedule over which blends become real points


class Agreement(Augmented):
    """On every prefix the teacher should answer as on the whole cloud, and as the label says."""

    def __init__(self, network: Queries, teacher: PointNetClassifier, settings: Settings) -> None:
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
