"""The robot's encoder: DGCNN's EdgeConv on a fixed graph, in linear time."""

from collections.abc import Sequence
from functools import reduce

import torch
from torch import Tensor, nn

from pc_selforder.geometry.graph import NEIGHBOURS, SCALES
from pc_selforder.geometry.statistics import OF_POINTS


class EdgeConv(nn.Module):
    """max over neighbours j of relu(A h_j + B h_i), with the products per point, not per edge."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.neighbour, self.centre = (
            nn.Linear(channels, channels, bias=False),
            nn.Linear(channels, channels),
        )

    def forward(self, hidden: Tensor, neighbours: Tensor) -> Tensor:
        offered = self.neighbour(hidden)
        if torch.compiler.is_exporting():
            # ONNX Runtime is several times slower at one reduction than at this chain.
            best = reduce(torch.maximum, (offered.index_select(0, rows) for rows in neighbours))
        else:  # The same in one kernel, which ONNX lacks.
            best = nn.functional.embedding_bag(neighbours.T.contiguous(), offered, mode="max")
        return (best + self.centre(hidden)).relu()


class EdgeEncoder(nn.Module):
    kind = "edge-conv"

    def __init__(
        self, channels: int = 64, features: int = 32, statistics: Sequence[str] = OF_POINTS
    ) -> None:
        super().__init__()
        self.shape = {"channels": channels, "features": features}
        self.statistics = tuple(statistics)
        self.stem = nn.Sequential(
            nn.Linear(len(statistics), 2 * channels),
            nn.ReLU(),
            nn.Linear(2 * channels, channels),
            nn.ReLU(),
        )
        self.edges = nn.ModuleList(EdgeConv(channels) for _ in range(SCALES))
        self.head = nn.Sequential(
            nn.Linear(2 * channels, 2 * channels), nn.ReLU(), nn.Linear(2 * channels, features)
        )

    def forward(self, statistics: Tensor, graph: Tensor) -> Tensor:
        """K rows of `self.statistics` and a (SCALES, NEIGHBOURS, K) graph to (K, features)."""
        hidden = own = self.stem(statistics)
        for scale, edge in enumerate(self.edges):
            hidden = hidden + edge(hidden, graph[scale])
        return self.head(torch.cat([own, hidden], dim=1))

    def example(self, rows: int) -> dict[str, Tensor]:
        graph = torch.randint(rows, (SCALES, NEIGHBOURS, rows), dtype=torch.int32)
        return {"statistics": torch.rand(rows, len(self.statistics)), "graph": graph}
