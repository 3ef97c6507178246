"""CUDA loops for the columns, and for the scorer's input and output."""

import numpy as np
from numba import cuda

from pc_selforder.geometry.columns import (
    BOTTOM,
    COLUMN,
    FLOOR,
    HIGH,
    LOW_TOP,
    PLACES,
    SUM_FIELDS,
    TOP,
    Columns,
    blank_column,
    column_key,
    contribution,
    measure_cell,
    nine,
    widen_floor,
    worth_scoring,
)
from pc_selforder.geometry.describe import CELL_WIDTH, POOLED_WIDTH, describe, pool, squash
from pc_selforder.geometry.grid import Grid
from pc_selforder.geometry.jit import int64
from pc_selforder.geometry.packing import beside
from pc_selforder.geometry.sorter import bounded
from pc_selforder.geometry.table import probe

from .buffers import Scoring
from .threads import CELLS, COLUMNS, enrol_shared, gpu_kernel, in_use


@gpu_kernel
def find_columns(grid: Grid, scoring: Scoring) -> None:
    columns, counts = scoring.columns, grid.counts
    for c in range(cuda.grid(1), in_use(counts, CELLS, grid.keys), cuda.gridsize(1)):
        column = 0
        if c:
            measure_cell(columns.cells[c], grid.keys[c], grid.summary[c])
            key = column_key(grid.keys[c])
            column = enrol_shared(
                scoring.claimed, columns.table, columns.keys, key, counts, COLUMNS
            )
        if column or not c:
            blank_column(columns.heights[column], columns.sums[column])


@gpu_kernel
def link_columns(grid: Grid, columns: Columns) -> None:
    cells, table, keys, near, heights, _ = columns
    for c in range(cuda.grid(1) + 1, in_use(grid.counts, CELLS, cells), cuda.gridsize(1)):
        cells[c, COLUMN] = column = int64(probe(table, keys, column_key(grid.keys[c]))[1])
        cuda.atomic.min(heights, (column, FLOOR), cells[c, BOTTOM])
        cuda.atomic.max(heights, (column, TOP), cells[c, HIGH])
    end = PLACES * in_use(grid.counts, COLUMNS, near)
    for job in range(cuda.grid(1) + PLACES, end, cuda.gridsize(1)):
        column, place = job // PLACES, job % PLACES
        near[column, place] = probe(table, keys, beside(keys[column], place))[1]


@gpu_kernel
def widen_floors(counts: np.ndarray, columns: Columns) -> None:
    for column in range(cuda.grid(1) + 1, in_use(counts, COLUMNS, columns.near), cuda.gridsize(1)):
        widen_floor(columns.heights, nine(columns.near[column]))


@gpu_kernel
def fill_columns(counts: np.ndarray, columns: Columns) -> None:
    for c in range(cuda.grid(1) + 1, in_use(counts, CELLS, columns.cells), cuda.gridsize(1)):
        column = int64(columns.cells[c, COLUMN])
        low_top, added = contribution(columns.cells[c], columns.heights[column])
        cuda.atomic.max(columns.heights, (column, LOW_TOP), low_top)
        for i in range(SUM_FIELDS):
            cuda.atomic.add(columns.sums, (column, i), added[i])


@gpu_kernel
def describe_cells(counts: np.ndarray, scoring: Scoring, start: int) -> None:
    """The scorer's input for cells from `start` on."""
    pooled, row = (
        cuda.local.array(POOLED_WIDTH, np.float32),
        cuda.local.array(CELL_WIDTH, np.float32),
    )
    columns = scoring.columns
    end = min(in_use(counts, CELLS, columns.cells), start + len(scoring.described))
    for c in range(start + cuda.grid(1), end, cuda.gridsize(1)):
        cell = columns.cells[c]
        if c and worth_scoring(cell, columns.heights[cell[COLUMN]]):
            pool(pooled, columns, cell[COLUMN])
            describe(row, columns, c, cell[HIGH], pooled)
            for slot in range(len(scoring.wanted)):
                scoring.described[c - start, slot] = squash(row[scoring.wanted[slot]])


@gpu_kernel
def record_scores(counts: np.ndarray, scoring: Scoring, start: int) -> None:
    cells, heights = scoring.columns.cells, scoring.columns.heights
    end = min(in_use(counts, CELLS, cells), start + len(scoring.answers))
    for c in range(start + cuda.grid(1), end, cuda.gridsize(1)):
        asked = c and worth_scoring(cells[c], heights[cells[c, COLUMN]])
        scoring.scores[c] = bounded(scoring.answers[c - start, 0]) if asked else 0
