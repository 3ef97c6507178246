"""The encoder's input for the kept points: what lies around each, and a graph between them.

Both come from hash look-ups, not from a search, so the cost is linear in the budget.
"""

import math

import numpy as np

from . import statistics
from .columns import COLUMN, Columns
from .grid import BIAS, CELL_BITS, METRE, Grid, locate, pack, position, scaled_turn
from .jit import Scratch, cloud_kernel, element, float32, int32, int64, kernel, uint32
from .statistics import describe, pool_columns, squash_all
from .table import clear, enrol, probe, size_for

SHAPE = ("leaves", "extent", "breadth", "depth", "height", "level", "below mean", "beside mean")
SHAPE_RADII_M = (0.45, 0.9)
STATISTICS = (
    *statistics.STATISTICS,
    *(f"{name} {radius} m" for radius in SHAPE_RADII_M for name in SHAPE),
)
WIDTH = len(STATISTICS)
SCALES = 3  # graphs over cells of 1, 2 and 4 m
NEIGHBOURS = 8
Moments = tuple[float, ...]


@element
def cell_at(x: int, y: int, z: int, table: np.ndarray, keys: np.ndarray) -> int:
    return probe(table, keys, pack(x >> CELL_BITS, y >> CELL_BITS, z >> CELL_BITS))[1]


@element
def unhalved(spot: int, halvings: int) -> int:
    """A coordinate of a halved grid, in the full-size one."""
    return (spot - BIAS >> halvings) + BIAS


@element
def _accumulate(m: Moments, x: float, y: float, z: float, radius_m: float) -> Moments:
    w = float32(x * x + y * y + z * z < float32(radius_m * radius_m))
    u, v, t = w * x, w * y, w * z
    xx, xy, xz, yy, yz, zz = (
        m[4] + u * x,
        m[5] + u * y,
        m[6] + u * z,
        m[7] + v * y,
        m[8] + v * z,
        m[9] + t * z,
    )
    return m[0] + w, m[1] + u, m[2] + v, m[3] + t, xx, xy, xz, yy, yz, zz


@element
def _shape(out: np.ndarray, at: int, m: Moments, radius_m: float) -> None:
    """The covariance's invariants stand in for its eigenvalues, a cofactor for the normal's z."""
    share, noise, scale = float32(1) / max(m[0], float32(1)), float32(1e-4), float32(3 / radius_m)
    x, y, z = m[1] * share, m[2] * share, m[3] * share
    xx, yy, zz = (
        m[4] * share - x * x + noise,
        m[7] * share - y * y + noise,
        m[9] * share - z * z + noise,
    )
    xy, xz, yz = m[5] * share - x * y, m[6] * share - x * z, m[8] * share - y * z
    flat, trace = xx * yy - xy * xy, xx + yy + zz
    minors = flat + xx * zz - xz * xz + yy * zz - yz * yz
    volume = max(zz * flat - xx * yz * yz - yy * xz * xz + float32(2) * xy * xz * yz, float32(0))
    out[at], out[at + 1] = (
        m[0] * float32(0.02 / (radius_m * radius_m)),
        math.sqrt(trace) * scale * float32(0.5),
    )
    out[at + 2], out[at + 3] = (
        math.sqrt(minors / trace) * scale,
        math.sqrt(volume / minors) * scale * float32(3),
    )
    out[at + 4], out[at + 5] = math.sqrt(zz) * scale, flat / minors
    out[at + 6], out[at + 7] = z * scale, math.sqrt(x * x + y * y) * scale


@element
def describe_shape(
    out: np.ndarray, x: int, y: int, z: int, table: np.ndarray, keys: np.ndarray, leaves: np.ndarray
) -> None:
    """Fill the SHAPE statistics from the leaves in the 27 cells around a point, kept or not."""
    o, step, unit = float32(0), 1 << CELL_BITS, float32(1 / METRE)
    close = wide = o, o, o, o, o, o, o, o, o, o
    for place in range(27):
        cell = cell_at(
            x + (place // 9 - 1) * step,
            y + (place // 3 % 3 - 1) * step,
            z + (place % 3 - 1) * step,
            table,
            keys,
        )
        for octant in range(8 if cell else 0):
            if leaves[cell, octant]:
                a, b, c = position(keys[cell], leaves[cell, octant])
                dx, dy, dz = float32(a - x) * unit, float32(b - y) * unit, float32(c - z) * unit
                close = _accumulate(close, dx, dy, dz, SHAPE_RADII_M[0])
                wide = _accumulate(wide, dx, dy, dz, SHAPE_RADII_M[1])
    _shape(out, statistics.WIDTH, close, SHAPE_RADII_M[0])
    _shape(out, statistics.WIDTH + 8, wide, SHAPE_RADII_M[1])


@element
def corner_key(x: int, y: int, z: int, scale: int, corner: int) -> int:
    """One of the eight cells nearest a point, at one scale. Corner 0 is the point's own."""
    bits = CELL_BITS + 1 + scale
    a = (x >> bits) + (corner & 1) * (2 * (x >> bits - 1 & 1) - 1)
    b = (y >> bits) + (corner >> 1 & 1) * (2 * (y >> bits - 1 & 1) - 1)
    c = (z >> bits) + (corner >> 2) * (2 * (z >> bits - 1 & 1) - 1)
    return pack(a, b, c)


@cloud_kernel
def _locate_rows(
    xyz: np.ndarray, rows: np.ndarray, frame: np.ndarray, origin: np.ndarray, spots: np.ndarray
) -> None:
    turn = scaled_turn(frame, 0)
    for i, row in enumerate(rows):
        x, y, z = (
            float32(xyz[row, 0] - origin[0]),
            float32(xyz[row, 1] - origin[1]),
            float32(xyz[row, 2] - origin[2]),
        )
        spots[i, 0], spots[i, 1], spots[i, 2] = locate(x, y, z, turn)


def locate_rows(xyz: np.ndarray, rows: np.ndarray, frame: np.ndarray) -> np.ndarray:
    """(K, 3) int32 positions of these rows in the full-size grid."""
    spots = np.empty((len(rows), 3), int32)
    _locate_rows(xyz, rows, frame, frame[3].astype(xyz.dtype), spots)
    return spots


@kernel
def _cells_at(spots: np.ndarray, table: np.ndarray, keys: np.ndarray, cells: np.ndarray) -> None:
    for i in range(len(spots)):
        cells[i] = cell_at(spots[i, 0], spots[i, 1], spots[i, 2], table, keys)


def cells_at(spots: np.ndarray, grid: Grid) -> np.ndarray:
    """(K,) uint32 cells of the full-size `grid` that hold `spots`."""
    cells = np.empty(len(spots), uint32)
    _cells_at(spots, grid.table, grid.keys, cells)
    return cells


@element
def enclosing_cell(key: int, top: int, halvings: int, table: np.ndarray, keys: np.ndarray) -> int:
    """The full-size cell that holds a halved cell's representative."""
    x, y, z = position(key, top)
    return cell_at(unhalved(x, halvings), unhalved(y, halvings), unhalved(z, halvings), table, keys)


@kernel
def _enclosing(
    fine_keys: np.ndarray,
    summary: np.ndarray,
    halvings: int,
    table: np.ndarray,
    keys: np.ndarray,
    cells: np.ndarray,
) -> None:
    for c in range(len(cells)):
        cells[c] = enclosing_cell(fine_keys[c], summary[c]["top"], halvings, table, keys)


def enclosing_cells(fine: Grid, grid: Grid) -> np.ndarray:
    cells = np.empty(len(fine.keys), uint32)
    _enclosing(fine.keys, fine.summary, fine.halvings, grid.table, grid.keys, cells)
    return cells


@element
def describe_point(
    out: np.ndarray,
    spot: np.ndarray,
    cell: np.ndarray,
    grid: tuple[np.ndarray, ...],
    context: np.ndarray,
    heights: np.ndarray,
) -> None:
    """`grid` is its table, keys and leaves."""
    x, y, z = int64(spot[0]), int64(spot[1]), int64(spot[2])
    describe(out, cell, z, context, heights[cell[COLUMN]])
    describe_shape(out, x, y, z, grid[0], grid[1], grid[2])
    squash_all(out)


@kernel
def _describe_points(
    spots: np.ndarray,
    homes: np.ndarray,
    cells: np.ndarray,
    grid: tuple[np.ndarray, ...],
    context: np.ndarray,
    heights: np.ndarray,
    out: np.ndarray,
) -> None:
    for i in range(len(spots)):
        cell = cells[homes[i]]
        describe_point(out[i], spots[i], cell, grid, context[cell[COLUMN]], heights)


def point_statistics(
    spots: np.ndarray, grid: Grid, columns: Columns, scratch: Scratch
) -> np.ndarray:
    """(K, WIDTH) float32."""
    out, homes = np.empty((len(spots), WIDTH), float32), cells_at(spots, grid)
    context = pool_columns(columns, homes, scratch)
    _describe_points(
        spots,
        homes,
        columns.cells,
        (grid.table, grid.keys, grid.leaves),
        context,
        columns.heights,
        out,
    )
    return out


@kernel
def _link(
    spots: np.ndarray, table: np.ndarray, keys: np.ndarray, best: np.ndarray, graph: np.ndarray
) -> None:
    for scale in range(SCALES):
        clear(table)
        count = 1
        for i in range(len(spots) - 1, -1, -1):
            cell, count = enrol(
                table, keys, corner_key(spots[i, 0], spots[i, 1], spots[i, 2], scale, 0), count
            )
            best[cell] = i
        for i in range(len(spots)):
            best[0] = i
            for corner in range(NEIGHBOURS):
                key = corner_key(spots[i, 0], spots[i, 1], spots[i, 2], scale, corner)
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
