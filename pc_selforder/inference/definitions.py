"""The robot's scorer and encoder, over operations that both torch and the CPU supply.

A layer is named as in the weights' file. Every value is a matrix with a row for each cell or point.
"""

from collections.abc import Callable
from typing import Any, Protocol


class Operations(Protocol):
    def linear(self, layer: str, values: Any, relu: bool = False) -> Any:
        """(M, inputs) values through a layer, to (M, outputs)."""

    def highest(self, values: Any, neighbours: Any) -> Any:
        """For each row of (K, C) values, the maxima over its (NEIGHBOURS, K) neighbours."""

    def add(self, first: Any, second: Any, relu: bool = False) -> Any: ...

    def join(self, first: Any, second: Any) -> Any:
        """Side by side."""

    def sigmoid(self, values: Any) -> Any: ...


def cell_logits(ops: Operations, statistics: Any) -> Any:
    hidden = ops.linear("layers.0", statistics, relu=True)
    hidden = ops.linear("layers.2", hidden, relu=True)
    return ops.linear("layers.4", hidden)


def cell_scores(ops: Operations, statistics: Any) -> Any:
    """The "cell-mlp" scorer: (M, WIDTH) statistics to (M, 1) scores in [0, 1]."""
    return ops.sigmoid(cell_logits(ops, statistics))


def edge_conv(ops: Operations, name: str, hidden: Any, neighbours: Any) -> Any:
    """DGCNN's max over neighbours j of relu(A h_j + B h_i), with products per point, not edge."""
    best = ops.highest(ops.linear(f"{name}.neighbour", hidden), neighbours)
    return ops.add(best, ops.linear(f"{name}.centre", hidden), relu=True)


def point_features(ops: Operations, statistics: Any, graph: Any) -> Any:
    """The "edge-conv" encoder: (K, WIDTH) statistics, a (SCALES, NEIGHBOURS, K) graph to (K, D)."""
    hidden = own = ops.linear("stem.2", ops.linear("stem.0", statistics, relu=True), relu=True)
    for scale in range(len(graph)):
        hidden = ops.add(hidden, edge_conv(ops, f"edges.{scale}", hidden, graph[scale]))
    return ops.linear("head.2", ops.linear("head.0", ops.join(own, hidden), relu=True))


# For each kind of network: its definition, and the layer that reads the statistics.
DEFINITIONS: dict[str, tuple[Callable[..., Any], str]] = {
    "cell-mlp": (cell_scores, "layers.0"),
    "edge-conv": (point_features, "stem.0"),
}
