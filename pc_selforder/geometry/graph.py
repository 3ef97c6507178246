"""The encoder's graph between the kept points. It comes from look-ups, so its cost is linear."""

import numpy as np

from .jit import Scratch, element, int32, int64, kernel, uint32
from .packing import CELL_BITS, pack
from .table import clear, enrol, probe, size_for

SCALES = 3  # graphs over cells of 1, 2 and 4 m
NEIGHBOURS = 8


@element
def _own_or_nearer(spot: int, bits: int, step: int) -> int:
    """Along one axis: the point's own cell or, for a `step` of 1, the nearer neighbour."""
    in_upper_half = spot >> bits - 1 & 1
    return (spot >> bits) + step * (2 * in_upper_half - 1)


@element
def corner_key(spot: np.ndarray, scale: int, corner: int) -> int:
    """One of the eight cells nearest a point. `corner` has a bit for each axis; 0 is its own."""
    bits = CELL_BITS + 1 + scale
    return pack(
        _own_or_nearer(spot[0], bits, corner & 1),
        _own_or_nearer(spot[1], bits, corner >> 1 & 1),
        _own_or_nearer(spot[2], bits, corner >> 2),
    )


@kernel
def _link(
    spots: np.ndarray, table: np.ndarray, keys: np.ndarray, best: np.ndarray, graph: np.ndarray
) -> None:
    for scale in range(SCALES):
        clear(table)
        count = 1
        for i in range(len(spots) - 1, -1, -1):  # Backward, so that the best is written last.
            cell, count = enrol(table, keys, corner_key(spots[i], scale, 0), count)
            best[cell] = i
        for i in range(len(spots)):
            best[0] = i
            for corner in range(NEIGHBOURS):
                key = corner_key(spots[i], scale, corner)
                graph[scale, corner, i] = best[probe(table, keys, key)[1]]


def neighbour_graph(spots: np.ndarray, scratch: Scratch) -> np.ndarray:
    """(SCALES, NEIGHBOURS, K) int32: the best-ranked point of each nearby cell, else the point.

    Best-ranked points are in every prefix, so the graph hardly changes with the budget.
    """
    count = len(spots)
    graph, table = (
        np.empty((SCALES, NEIGHBOURS, count), int32),
        scratch("graph table", uint32, size_for(count)),
    )
    _link(
        spots,
        table,
        scratch("graph keys", int64, count + 2),
        scratch("graph best", int32, count + 1),
        graph,
    )
    return graph
