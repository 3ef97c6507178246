"""A label-free ordering: PointNets learn where a shape lies among the others, and steer a cover."""

import warnings
from typing import Any

import torch
from sklearn.manifold import spectral_embedding
from sklearn.neighbors import kneighbors_graph
from torch import Tensor, nn
from torch.nn import functional

from pc_selforder.networks import Dgcnn
from pc_selforder.networks.layers import Perceptron
from pc_selforder.networks.pointnet import PointNet
from training.papers.objectives.labels import Augmented
from training.papers.orderings import guided_cover
from training.tasks.job import Job, Table, describe, in_batches, load_encoder

COMPONENTS = 96  # of the encoder's features, in which neighbours are searched
SPREAD_POWER = 0.3  # 0 would whiten those components, and 1 would leave them as they are


def places(features: Tensor, neighbours: int, dimensions: int) -> Tensor:
    """(S, D) features of shapes to (S, dimensions) unit vectors: a spectral embedding.

    Shapes that a chain of close neighbours joins come out alike, much as those of one class would.
    """
    if len(features) <= max(neighbours, dimensions):
        raise ValueError(
            f"there are {len(features)} shapes; expected more than the settings "
            f"neighbours ({neighbours}) and shape.dimensions ({dimensions})"
        )
    features = (features - features.mean(0)) / features.std(0).clamp_min(1e-3)
    components, spreads, _ = torch.pca_lowrank(features, min(COMPONENTS, *features.shape))
    reduced = functional.normalize(components * spreads**SPREAD_POWER).numpy()
    graph = kneighbors_graph(reduced, neighbours)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # A graph in several pieces does no harm.
        embedding = spectral_embedding(
            (graph + graph.T) / 2,
            n_components=dimensions,
            eigen_solver="lobpcg",
            random_state=0,
            drop_first=False,
        )
    return functional.normalize(torch.from_numpy(embedding).float())


class Network(nn.Module):
    """Several small PointNets, because one alone favours the accidents of its own channels."""

    method = "guided cover"

    def __init__(self, members: int, features: int, dimensions: int) -> None:
        super().__init__()
        self.shape = {"members": members, "features": features, "dimensions": dimensions}
        self.backbones = nn.ModuleList(PointNet(features) for _ in range(members))
        self.heads = nn.ModuleList(
            Perceptron(features, 512, 256, outputs=dimensions) for _ in range(members)
        )

    def answers(self, pooled: Tensor) -> Tensor:
        """All members' (B, M D) maxima to their (B, M, dimensions) unit vectors."""
        parts = zip(self.heads, pooled.chunk(len(self.heads), -1), strict=True)
        return functional.normalize(torch.stack([head(part) for head, part in parts], 1), dim=-1)

    def forward(self, xyz: Tensor) -> Tensor:
        backbones: Any = self.backbones
        return self.answers(torch.cat([backbone.pooled(xyz) for backbone in backbones], -1))

    def order(self, xyz: Tensor, count: int) -> Tensor:
        features = torch.cat([backbone(xyz) for backbone in self.backbones], -1)
        return guided_cover(features, self.answers, count)


class Placing(Augmented):
    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        return {"place": 1 - agreement(self.network(batch["xyz"]), batch["place"]).mean()}


def agreement(answers: Tensor, place: Tensor) -> Tensor:
    return (answers * place[:, None]).sum(-1)


def run(job: Job) -> Table:
    settings, device = job.settings, job.args.device
    encoder = load_encoder(job.args.model) if job.args.model else Dgcnn().eval()
    xyz = job.shapes().train["xyz"]
    features = describe(encoder, device, xyz)
    place = places(features, settings["neighbours"], settings["shape"]["dimensions"])
    objective = Placing(Network(**settings["shape"]), settings)
    network = job.train(objective, {"xyz": xyz, "place": place}, "cover")
    some = slice(None, None, len(xyz) // 500 + 1)
    cosine = agreement(in_batches(network, device, xyz[some]), place[some]).mean().item()
    return {"training shapes": {"cosine with their place": cosine}}
