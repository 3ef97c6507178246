"""CUDA loops for the encoder's input."""

import numpy as np
from numba import cuda

from pc_selforder.geometry import neighbourhood, statistics
from pc_selforder.geometry.columns import COLUMN, nine
from pc_selforder.geometry.jit import int64
from pc_selforder.geometry.neighbourhood import NEIGHBOURS, SCALES, corner_key
from pc_selforder.geometry.table import home

from .threads import budget_of, gpu_kernel, seat

WIDTH = statistics.WIDTH


@gpu_kernel
def describe_points(
    settings: np.ndarray,
    rows: np.ndarray,
    spots: np.ndarray,
    table: np.ndarray,
    keys: np.ndarray,
    leaves: np.ndarray,
    cells: np.ndarray,
    near: np.ndarray,
    heights: np.ndarray,
    sums: np.ndarray,
    out: np.ndarray,
) -> None:
    context = cuda.local.array(WIDTH, np.float32)
    for i in range(cuda.grid(1), budget_of(settings), cuda.gridsize(1)):
        spot = spots[rows[i]]
        cell = cells[neighbourhood.cell_at(spot[0], spot[1], spot[2], table, keys)]
        statistics.pool(context, heights, sums, nine(near[cell[COLUMN]]))
        neighbourhood.describe_point(out[i], spot, cell, (table, keys, leaves), context, heights)


@gpu_kernel
def seat_points(
    settings: np.ndarray, rows: np.ndarray, spots: np.ndarray, claimed: np.ndarray, best: np.ndarray
) -> None:
    """At each scale, note each cell's best rank, counted down from the budget."""
    budget = budget_of(settings)
    for job in range(cuda.grid(1), SCALES * budget, cuda.gridsize(1)):
        scale, i = job // budget, job % budget
        spot = spots[rows[i]]
        slot = seat(claimed[scale], corner_key(spot[0], spot[1], spot[2], scale, 0))[0]
        cuda.atomic.max(best, (scale, slot), budget - i)


@gpu_kernel
def link_points(
    settings: np.ndarray,
    rows: np.ndarray,
    spots: np.ndarray,
    claimed: np.ndarray,
    best: np.ndarray,
    graph: np.ndarray,
) -> None:
    size = claimed.shape[1]
    budget = budget_of(settings)
    for job in range(cuda.grid(1), SCALES * NEIGHBOURS * budget, cuda.gridsize(1)):
        scale, corner, i = job // budget // NEIGHBOURS, job // budget % NEIGHBOURS, job % budget
        spot = spots[rows[i]]
        key = corner_key(spot[0], spot[1], spot[2], scale, corner)
        slot = int64(home(key, size))
        while claimed[scale, slot] != 0 and claimed[scale, slot] != key:
            slot = slot + 1 & size - 1
        graph[scale, corner, i] = budget - best[scale, slot] if best[scale, slot] else i
