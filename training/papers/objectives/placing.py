"""Teaches the guided cover where each shape lies among the others."""

import warnings

import torch
from sklearn.manifold import spectral_embedding
from sklearn.neighbors import kneighbors_graph
from torch import Tensor
from torch.nn import functional

from training.papers.objectives.labels import Augmented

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


class Placing(Augmented):
    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        return {"place": 1 - agreement(self.network(batch["xyz"]), batch["place"]).mean()}


def agreement(answers: Tensor, place: Tensor) -> Tensor:
    return (answers * place[:, None]).sum(-1)
