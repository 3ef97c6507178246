"""CUDA loops for the grid and the pyramid."""

import numpy as np
from numba import cuda

from pc_selforder.geometry import pyramid
from pc_selforder.geometry.columns import Columns
from pc_selforder.geometry.finer import inherit, next_halvings
from pc_selforder.geometry.frame import ORIGIN, is_valid, sample_row
from pc_selforder.geometry.grid import FILLED, HALVINGS, VALID, Grid, cell_at, summarise
from pc_selforder.geometry.jit import float32, int64
from pc_selforder.geometry.packing import (
    ABOVE_ALL,
    OCTANT_MASK,
    OCTANTS,
    key_at,
    leaf_of,
    locate,
    rotation_to_units,
    spot_at,
)

from .buffers import LEVELS_AT_ONCE, Binning, Climbing, Exchange
from .threads import (
    CELLS,
    ROOTS,
    STAGES,
    budget_of,
    enrol_shared,
    gpu_kernel,
    in_use,
    points_of,
    seat,
)


@gpu_kernel
def gather_cloud(source: np.ndarray, xyz: np.ndarray, drawn: np.ndarray) -> None:
    """Copy a caller's device array, and draw the rows that the host needs to level it."""
    for row in range(cuda.grid(1), len(source), cuda.gridsize(1)):
        for axis in range(3):
            xyz[row, axis] = source[row, axis]
            if row < len(drawn):
                drawn[row, axis] = source[sample_row(row, len(source)), axis]


@gpu_kernel
def plan_refinement(own: Exchange, stage: int, first: int) -> None:
    """Set the halvings of grid `stage` from the counters of the grids from `first` on."""
    if cuda.grid(1) == 0:
        history, budget = own.history, budget_of(own.settings)
        last, before = history[stage - 1], history[stage - 2, FILLED] if stage > first + 1 else 0
        finer = next_halvings(last[HALVINGS], last[FILLED], before, last[VALID], budget)
        history[stage, HALVINGS] = finer
        history[stage, STAGES] = last[STAGES] + (finer > last[HALVINGS])


@gpu_kernel
def find_cells(own: Exchange, binning: Binning, sifted: bool) -> None:
    xyz, frame, grid, spots = own.xyz, own.settings, binning.grid, binning.spots
    rotation, real = rotation_to_units(frame, grid.counts[HALVINGS]), xyz.dtype.type
    for row in range(cuda.grid(1), points_of(own.settings), cuda.gridsize(1)):
        a, b, c = xyz[row, 0], xyz[row, 1], xyz[row, 2]
        spots[row, 0] = 0
        if is_valid(a, b, c) and not (sifted and own.left_out[row]):
            cuda.atomic.add(grid.counts, VALID, 1)
            a, b, c = (
                a - real(frame[ORIGIN, 0]),
                b - real(frame[ORIGIN, 1]),
                c - real(frame[ORIGIN, 2]),
            )
            x, y, z = locate(float32(a), float32(b), float32(c), rotation)
            spots[row, 0], spots[row, 1], spots[row, 2] = x, y, z
            key = key_at(x, y, z)
            cell = enrol_shared(binning.claimed, grid.table, grid.keys, key, grid.counts, CELLS)
            for octant in range(OCTANTS if cell else 0):
                grid.leaves[cell, octant] = grid.returns[cell, octant] = grid.deepest[cell] = 0


@gpu_kernel
def fill_leaves(own: Exchange, binning: Binning) -> None:
    grid, spots = binning.grid, binning.spots
    for row in range(cuda.grid(1), points_of(own.settings), cuda.gridsize(1)):
        x, y, z = spots[row, 0], spots[row, 1], spots[row, 2]
        if x:
            cell, leaf = int64(cell_at(grid, x, y, z)), leaf_of(spot_at(x, y, z), row)
            if cell:
                cuda.atomic.max(grid.leaves, (cell, leaf & OCTANT_MASK), leaf)
                cuda.atomic.max(grid.deepest, cell, ABOVE_ALL - leaf)
                if cuda.atomic.add(grid.returns, (cell, leaf & OCTANT_MASK), 1) == 0:
                    cuda.atomic.add(grid.counts, FILLED, 1)


@gpu_kernel
def summarise_cells(grid: Grid) -> None:
    for cell in range(cuda.grid(1) + 1, in_use(grid.counts, CELLS, grid.keys), cuda.gridsize(1)):
        summarise(grid.summary[cell], grid.leaves[cell], grid.returns[cell], 0)


@gpu_kernel
def plant_nodes(
    grid: Grid, full: Grid, columns: Columns, finer: bool, climbing: Climbing, homes: np.ndarray
) -> None:
    for cell in range(cuda.grid(1) + 1, in_use(grid.counts, CELLS, grid.keys), cuda.gridsize(1)):
        homes[cell] = int64(inherit(grid, cell, full, columns)) if finer else cell
        node, top = climbing.nodes[cell], grid.summary[cell]["top"]
        pyramid.plant(node, grid.keys[cell], grid.summary[cell], cell)
        climbing.radius[cell] = pyramid.ROOT_RADIUS
        for octant in range(OCTANTS):
            leaf = grid.leaves[cell, octant]
            if leaf:
                node["spread"] = max(node["spread"], pyramid.leaf_reach(leaf, top))


@gpu_kernel
def climb(counts: np.ndarray, climbing: Climbing, level: int, levels: int) -> None:
    """Settle who represents the level below, and enter the winners for this one."""
    nodes, radius, seats, claimed, claims = climbing
    this = level % LEVELS_AT_ONCE
    below, spent = (this + 2) % LEVELS_AT_ONCE, (this + 1) % LEVELS_AT_ONCE
    for cell in range(cuda.grid(1) + 1, in_use(counts, CELLS, nodes), cuda.gridsize(1)):
        seats[this, cell] = -1
        if level > 0:
            if seats[below, cell] < 0:
                continue
            if level > 1:
                claimed[spent, seats[spent, cell]] = claims[spent, seats[spent, cell]] = 0
            chosen = ABOVE_ALL - claims[below, seats[below, cell]] & pyramid.NUMBER_MASK
            if chosen != cell:
                reach = pyramid.reach(nodes[cell], nodes[chosen])
                radius[cell] = pyramid.radius_at(level - 1, reach)
                cuda.atomic.max(nodes["spread"], chosen, reach)
                continue
        if level == levels - 1:
            cuda.atomic.add(counts, ROOTS, 1)
        # High in the pyramid a key can be 0, which `seat` takes for an empty slot.
        slot = seat(claimed[this], pyramid.parent_key(nodes[cell], level) + 1)[0]
        seats[this, cell], claim = slot, pyramid.claim(nodes[cell], level, cell)
        cuda.atomic.max(claims, (this, slot), ABOVE_ALL - claim)
