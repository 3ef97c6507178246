"""CUDA loops for the grid, the columns and the pyramid."""

import numpy as np
from numba import cuda

from pc_selforder.geometry import columns, grid, pyramid, statistics
from pc_selforder.geometry.columns import BOTTOM, COLUMN, FLOOR, HIGH, LOW_TOP, SUMS, TOP
from pc_selforder.geometry.frame import is_valid, sample_row
from pc_selforder.geometry.jit import float32, int64
from pc_selforder.geometry.sorter import bounded
from pc_selforder.geometry.table import probe

from .threads import (
    CELLS,
    COLUMNS,
    FILLED,
    HALVINGS,
    POINTS,
    ROOTS,
    SETTINGS,
    STAGES,
    VALID,
    budget_of,
    enrol,
    gpu_kernel,
    in_use,
    seat,
)

WIDTH = statistics.WIDTH


@gpu_kernel
def gather_cloud(source: np.ndarray, xyz: np.ndarray, drawn: np.ndarray) -> None:
    """Copy a caller's device array, and draw the rows that the host needs to level it."""
    for row in range(cuda.grid(1), len(source), cuda.gridsize(1)):
        for axis in range(3):
            xyz[row, axis] = source[row, axis]
            if row < len(drawn):
                drawn[row, axis] = source[sample_row(row, len(source)), axis]


@gpu_kernel
def plan_refinement(history: np.ndarray, stage: int, settings: np.ndarray) -> None:
    """Set the halvings of grid `stage` from the counters of the grids before it."""
    if cuda.grid(1) == 0:
        last, before = history[stage - 1], history[stage - 2, FILLED] if stage > 1 else 0
        finer = grid.next_halvings(
            last[HALVINGS], last[FILLED], before, history[0, VALID], budget_of(settings)
        )
        history[stage, HALVINGS], history[stage, STAGES] = (
            finer,
            last[STAGES] + (finer > last[HALVINGS]),
        )


@gpu_kernel
def find_cells(
    xyz: np.ndarray,
    settings: np.ndarray,
    counters: np.ndarray,
    spots: np.ndarray,
    claimed: np.ndarray,
    table: np.ndarray,
    keys: np.ndarray,
    leaves: np.ndarray,
) -> None:
    turn, real = grid.scaled_turn(settings, counters[HALVINGS]), xyz.dtype.type
    for row in range(cuda.grid(1), int64(settings[SETTINGS, POINTS]), cuda.gridsize(1)):
        a, b, c = xyz[row, 0], xyz[row, 1], xyz[row, 2]
        spots[row, 0] = 0
        if is_valid(a, b, c):
            cuda.atomic.add(counters, VALID, 1)
            a, b, c = a - real(settings[3, 0]), b - real(settings[3, 1]), c - real(settings[3, 2])
            x, y, z = grid.locate(float32(a), float32(b), float32(c), turn)
            spots[row, 0], spots[row, 1], spots[row, 2] = x, y, z
            cell = enrol(claimed, table, keys, grid.key_and_leaf(x, y, z, row)[0], counters, CELLS)
            for octant in range(8 if cell else 0):
                leaves[cell, octant] = 0


@gpu_kernel
def fill_leaves(
    settings: np.ndarray,
    counters: np.ndarray,
    spots: np.ndarray,
    table: np.ndarray,
    keys: np.ndarray,
    leaves: np.ndarray,
) -> None:
    for row in range(cuda.grid(1), int64(settings[SETTINGS, POINTS]), cuda.gridsize(1)):
        if spots[row, 0]:
            key, leaf = grid.key_and_leaf(spots[row, 0], spots[row, 1], spots[row, 2], row)
            cell = int64(probe(table, keys, key)[1])
            if cell and cuda.atomic.max(leaves, (cell, leaf & 7), leaf) == 0:
                cuda.atomic.add(counters, FILLED, 1)


@gpu_kernel
def summarise_cells(counters: np.ndarray, leaves: np.ndarray, summary: np.ndarray) -> None:
    for cell in range(cuda.grid(1) + 1, in_use(counters, CELLS, len(leaves)), cuda.gridsize(1)):
        grid.summarise(summary[cell], leaves[cell], 0)


@gpu_kernel
def plant_nodes(
    counters: np.ndarray,
    keys: np.ndarray,
    leaves: np.ndarray,
    summary: np.ndarray,
    nodes: np.ndarray,
    radius: np.ndarray,
) -> None:
    for cell in range(cuda.grid(1) + 1, in_use(counters, CELLS, len(keys)), cuda.gridsize(1)):
        node, top = nodes[cell], summary[cell]["top"]
        pyramid.plant(node, keys[cell], top, cell)
        radius[cell] = pyramid.ROOT_RADIUS
        for octant in range(8):
            if leaves[cell, octant]:
                node["spread"] = max(node["spread"], pyramid.leaf_reach(leaves[cell, octant], top))


@gpu_kernel
def climb(
    level: int,
    levels: int,
    counters: np.ndarray,
    nodes: np.ndarray,
    seats: np.ndarray,
    level_claimed: np.ndarray,
    claims: np.ndarray,
    radius: np.ndarray,
) -> None:
    """Settle who represents the level below, and enter the winners for this one.

    The last three levels take turns in the rows of `seats`, `level_claimed` and `claims`.
    """
    this, below, spent = level % 3, (level + 2) % 3, (level + 1) % 3
    for cell in range(cuda.grid(1) + 1, in_use(counters, CELLS, len(nodes)), cuda.gridsize(1)):
        seats[this, cell] = -1
        if level > 0:
            if seats[below, cell] < 0:
                continue
            if level > 1:
                level_claimed[spent, seats[spent, cell]] = claims[spent, seats[spent, cell]] = 0
            chosen = grid.NO_LEAF - claims[below, seats[below, cell]] & grid.ROW_MASK
            if chosen != cell:
                reach = pyramid.reach(nodes[cell], nodes[chosen])
                radius[cell] = pyramid.radius_at(level - 1, reach)
                cuda.atomic.max(nodes["spread"], chosen, reach)
                continue
        if level == levels - 1:
            cuda.atomic.add(counters, ROOTS, 1)
        slot = seat(level_claimed[this], pyramid.parent_key(nodes[cell], level) + 1)[0]
        seats[this, cell], claim = slot, pyramid.claim(nodes[cell], level, cell)
        cuda.atomic.max(claims, (this, slot), grid.NO_LEAF - claim)


@gpu_kernel
def find_columns(
    counters: np.ndarray,
    keys: np.ndarray,
    summary: np.ndarray,
    cells: np.ndarray,
    column_claimed: np.ndarray,
    column_table: np.ndarray,
    column_keys: np.ndarray,
    heights: np.ndarray,
    sums: np.ndarray,
) -> None:
    for cell in range(cuda.grid(1), in_use(counters, CELLS, len(keys)), cuda.gridsize(1)):
        column = 0
        if cell:
            columns.measure_cell(cells[cell], keys[cell], summary[cell])
            column = enrol(
                column_claimed,
                column_table,
                column_keys,
                columns.column_key(keys[cell]),
                counters,
                COLUMNS,
            )
        if column or not cell:
            columns.blank_column(heights[column], sums[column])


@gpu_kernel
def link_columns(
    counters: np.ndarray,
    keys: np.ndarray,
    cells: np.ndarray,
    column_table: np.ndarray,
    column_keys: np.ndarray,
    near: np.ndarray,
    heights: np.ndarray,
) -> None:
    for cell in range(cuda.grid(1) + 1, in_use(counters, CELLS, len(keys)), cuda.gridsize(1)):
        cells[cell, COLUMN] = column = int64(
            probe(column_table, column_keys, columns.column_key(keys[cell]))[1]
        )
        cuda.atomic.min(heights, (column, FLOOR), cells[cell, BOTTOM])
        cuda.atomic.max(heights, (column, TOP), cells[cell, HIGH])
    for i in range(cuda.grid(1) + 9, 9 * in_use(counters, COLUMNS, len(near)), cuda.gridsize(1)):
        near[i // 9, i % 9] = probe(
            column_table, column_keys, columns.beside(column_keys[i // 9], i % 9)
        )[1]


@gpu_kernel
def widen_floors(counters: np.ndarray, near: np.ndarray, heights: np.ndarray) -> None:
    for column in range(cuda.grid(1) + 1, in_use(counters, COLUMNS, len(near)), cuda.gridsize(1)):
        columns.widen_floor(heights, columns.nine(near[column]))


@gpu_kernel
def fill_columns(
    counters: np.ndarray, cells: np.ndarray, heights: np.ndarray, sums: np.ndarray
) -> None:
    for cell in range(cuda.grid(1) + 1, in_use(counters, CELLS, len(cells)), cuda.gridsize(1)):
        column = int64(cells[cell, COLUMN])
        low_top, added = columns.contribution(cells[cell], heights[column])
        cuda.atomic.max(heights, (column, LOW_TOP), low_top)
        for i in range(SUMS):
            cuda.atomic.add(sums, (column, i), added[i])


@gpu_kernel
def describe_cells(
    start: int,
    counters: np.ndarray,
    cells: np.ndarray,
    near: np.ndarray,
    heights: np.ndarray,
    sums: np.ndarray,
    described: np.ndarray,
) -> None:
    """The scorer's input for cells from `start` on."""
    context = cuda.local.array(WIDTH, np.float32)
    end = min(in_use(counters, CELLS, len(cells)), start + len(described))
    for c in range(start + cuda.grid(1), end, cuda.gridsize(1)):
        cell, column = cells[c], cells[c, COLUMN]
        if c and columns.worth_scoring(cell, heights[column]):
            statistics.pool(context, heights, sums, columns.nine(near[column]))
            statistics.describe(described[c - start], cell, cell[HIGH], context, heights[column])
            statistics.squash_all(described[c - start])


@gpu_kernel
def record_scores(
    start: int,
    counters: np.ndarray,
    cells: np.ndarray,
    heights: np.ndarray,
    answers: np.ndarray,
    cell_scores: np.ndarray,
) -> None:
    end = min(in_use(counters, CELLS, len(cells)), start + len(answers))
    for c in range(start + cuda.grid(1), end, cuda.gridsize(1)):
        asked = c and columns.worth_scoring(cells[c], heights[cells[c, COLUMN]])
        cell_scores[c] = bounded(answers[c - start, 0]) if asked else 0
