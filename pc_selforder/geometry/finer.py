"""Finer grids, for scenes that are small for the budget, and the way back to the full-size one."""

import math

import numpy as np

from .columns import FLAGS, SUNKEN, Columns
from .grid import FILLED, HALVINGS, VALID, Grid, build_grid, cell_at, sink
from .jit import Scratch, cloud_kernel, element, float32, int32, int64, kernel, uint32
from .packing import BIAS, locate, position, rotation_to_units

MAX_HALVINGS = 7
CHOICE = 1.5  # leaves wanted for each point of the budget
MOST = 0.85  # of the points: parting the rest would take many more halvings
STALLED = 1.02  # A grid with so few more leaves than the last has only repeated points left.


@element
def next_halvings(halvings: int, leaves: int, before: int, valid: int, budget: int) -> int:
    """How fine the next grid should be, or `halvings` again if this one has leaves enough.

    `before` is the number of leaves in the grid tried before this one.
    """
    wanted = min(CHOICE * budget, MOST * valid)
    if leaves >= wanted or leaves < STALLED * before:
        return halvings
    # A halving multiplies a surface's leaves by nearly four, and by less as its points run out.
    growth = 3.5 - 2.3 * wanted / valid
    more = int64(math.ceil(math.log(wanted / leaves) / math.log(growth)))
    return min(halvings + more, MAX_HALVINGS)


def finer_grid(
    xyz: np.ndarray, frame: np.ndarray, grid: Grid, budget: int, scratch: Scratch
) -> Grid:
    """`grid` itself if it has leaves enough, or else a finer one."""
    before = 0
    while True:
        halvings, filled, valid = (int(grid.counts[i]) for i in (HALVINGS, FILLED, VALID))
        finer = next_halvings(halvings, filled, before, valid, budget)
        if finer == halvings:
            return grid
        before, grid = filled, build_grid(xyz, frame, finer, scratch, "fine ")


@element
def _unhalved(spot: int, halvings: int) -> int:
    return (spot - BIAS >> halvings) + BIAS


@element
def inherit(fine: Grid, cell: int, grid: Grid, columns: Columns) -> int:
    """Make a fine cell lone or sunken like the full-size one that it is in, and return that."""
    x, y, z = position(fine.keys[cell], fine.summary[cell]["top"])
    halvings = fine.counts[HALVINGS]
    full = cell_at(grid, _unhalved(x, halvings), _unhalved(y, halvings), _unhalved(z, halvings))
    fine.summary[cell]["lone"] = grid.summary[full]["lone"]
    if columns.cells[full, FLAGS] & SUNKEN:
        sink(fine, cell)
    return full


@kernel
def _inherit(fine: Grid, grid: Grid, columns: Columns, cells: np.ndarray) -> None:
    for cell in range(len(cells)):
        cells[cell] = inherit(fine, cell, grid, columns)


def inherit_cells(fine: Grid, grid: Grid, columns: Columns) -> np.ndarray:
    """(fine cells,) uint32: the full-size cell of each."""
    cells = np.empty(len(fine.keys), uint32)
    _inherit(fine, grid, columns, cells)
    return cells


@cloud_kernel
def _locate_rows(
    xyz: np.ndarray, rows: np.ndarray, frame: np.ndarray, origin: np.ndarray, spots: np.ndarray
) -> None:
    rotation = rotation_to_units(frame, 0)
    for i, row in enumerate(rows):
        x, y, z = xyz[row, 0] - origin[0], xyz[row, 1] - origin[1], xyz[row, 2] - origin[2]
        spots[i, 0], spots[i, 1], spots[i, 2] = locate(float32(x), float32(y), float32(z), rotation)


def locate_rows(xyz: np.ndarray, rows: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """(K, 3) int32 positions of these rows in the full-size grid."""
    spots = np.empty((len(rows), 3), int32)
    _locate_rows(xyz, rows, frame, frame[3].astype(xyz.dtype), spots)
    return spots


@kernel
def _cells_at(spots: np.ndarray, grid: Grid, cells: np.ndarray) -> None:
    for i in range(len(spots)):
        cells[i] = cell_at(grid, spots[i, 0], spots[i, 1], spots[i, 2])


def cells_at(spots: np.ndarray, grid: Grid) -> np.ndarray:
    """(K,) uint32 cells of the full-size `grid` that hold `spots`."""
    cells = np.empty(len(spots), uint32)
    _cells_at(spots, grid, cells)
    return cells
