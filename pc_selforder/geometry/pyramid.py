"""Doubles the cells level by level, and gives each leaf's point a radius.

One real point represents each cell: at the bottom the highest, so that a bump stands for the floor
around it, and above that the child nearest the centre. Where a point stops representing, its
*reach* is its distance to the parent's representative plus the *spread* of the leaves that it stood
for, so every leaf that is lost with it lies within that reach of the representative. Its *radius*
is its reach plus the side of its cell.
"""

import math
from dataclasses import dataclass

import numpy as np

from .grid import CELL_BITS, CELL_UNITS, NO_LEAF, ROW_MASK, Grid, leaf_spot, pack, position
from .jit import Scratch, element, float32, int32, int64, kernel, lesser, uint32, uint64
from .table import clear, enrol, size_for

LEAF_LEVEL = -1
ROOT_RADIUS = 2.0**34
# A cell at any level: where its representative is, which bottom cell that is from, and its spread.
NODE = np.dtype(
    [("x", int32), ("y", int32), ("z", int32), ("cell", uint32), ("spread", float32)], align=True
)


@dataclass(frozen=True)
class Pyramid:
    """One candidate for each leaf. Candidate c represents cell c, so candidate 0 is a blank."""

    leaf: np.ndarray  # (1 + leaves,) int64
    cell: np.ndarray  # (1 + leaves,) uint32
    radius: np.ndarray  # (1 + leaves,) float32, grid units


@element
def length(x: int, y: int, z: int) -> float:
    a, b, c = float32(int32(x)), float32(int32(y)), float32(int32(z))
    return math.sqrt(a * a + b * b + c * c)


@element
def leaf_reach(leaf: int, top: int) -> float:
    x, y, z = leaf_spot(leaf)
    tx, ty, tz = leaf_spot(top)
    return length(x - tx, y - ty, z - tz)


@element
def plant(node: np.void, key: int, top: int, cell: int) -> None:
    """Make `node` a bottom cell."""
    node["x"], node["y"], node["z"] = position(key, top)
    node["cell"], node["spread"] = cell, 0


@element
def parent_key(node: np.void, level: int) -> int:
    bits = CELL_BITS + 1 + level
    return pack(node["x"] >> bits, node["y"] >> bits, node["z"] >> bits)


@element
def claim(node: np.void, level: int, number: int) -> int:
    """The child with the least claim represents its parent. The low 31 bits are its `number`."""
    side = 2 * CELL_UNITS - 1
    x, y, z = (
        int64(node["x"]) >> level & side,
        int64(node["y"]) >> level & side,
        int64(node["z"]) >> level & side,
    )
    octant = z >> CELL_BITS << 2 | y >> CELL_BITS << 1 | x >> CELL_BITS
    x, y, z = x - CELL_UNITS, y - CELL_UNITS, z - CELL_UNITS
    return (x * x + y * y + z * z << 3 | octant) << 31 | int64(number)


@element
def reach(child: np.void, chosen: np.void) -> float:
    """How far the leaves under `child` can be from the representative of `chosen`."""
    return (
        length(child["x"] - chosen["x"], child["y"] - chosen["y"], child["z"] - chosen["z"])
        + child["spread"]
    )


@element
def radius_at(level: int, reach: float) -> float:
    """Adding the cell's side keeps a lone point, which has no spread, from being passed over."""
    return reach + float32(CELL_UNITS // 2 << level + 1)


@element
def _list_leaves(
    keys: np.ndarray,
    leaves: np.ndarray,
    summary: np.ndarray,
    nodes: np.ndarray,
    leaf: np.ndarray,
    cell: np.ndarray,
    radius: np.ndarray,
) -> None:
    count = first = uint64(len(keys))
    for c in range(len(keys)):
        leaf[c] = top = summary[c]["top"]
        plant(nodes[c], keys[c], top, c)
        others = summary[c]["octants"] & ~(1 << (top & 7))
        for octant in range(8):
            cell[count] = 8 * c + octant
            count += uint64(others >> octant & 1)
        cell[c] = c
    for i in range(first, count):
        leaf[i], c = leaves[cell[i]], uint32(cell[i] >> 3)
        distance = leaf_reach(leaf[i], leaf[c])
        cell[i], radius[i] = c, radius_at(LEAF_LEVEL, distance)
        nodes[c]["spread"] = max(nodes[c]["spread"], distance)


@kernel
def _climb(
    grid: tuple[np.ndarray, ...],
    nodes: np.ndarray,
    table: np.ndarray,
    work: np.ndarray,
    leaf: np.ndarray,
    cell: np.ndarray,
    radius: np.ndarray,
) -> None:
    """`nodes` has room for two levels, and `work` for three integers a cell."""
    count, level, one = len(grid[0]), 0, uint64(1)
    below, above = nodes[:count], nodes[count:]
    claims, parents, keys = work[:count], work[count : 2 * count], work[2 * count :]
    _list_leaves(grid[0], grid[1], grid[2], below, leaf, cell, radius)
    while count > 2:
        slots, found = table[: size_for(count)], 1
        clear(slots)
        claims[:count] = NO_LEAF
        for child in range(one, uint64(count)):
            parent, found = enrol(slots, keys, parent_key(below[child], level), found)
            parents[child], claims[parent] = (
                parent,
                lesser(claims[parent], claim(below[child], level, child)),
            )
        for parent in range(one, uint64(found)):
            above[parent] = below[uint64(claims[parent] & ROW_MASK)]
        for child in range(one, uint64(count)):
            chosen = above[uint64(parents[child])]
            distance = reach(below[child], chosen)
            radius[below[child]["cell"]] = radius_at(level, distance)
            chosen["spread"] = max(chosen["spread"], distance)
        count, level, below, above = found, level + 1, above, below
    if count == 2:
        radius[below[1]["cell"]] = ROOT_RADIUS


def build_pyramid(grid: Grid, scratch: Scratch) -> Pyramid:
    cells, count = len(grid.keys), 1 + grid.filled
    leaf, cell = scratch("leaf", int64, count), scratch("cell", uint32, count + 1)
    radius, nodes = scratch("radius", float32, count), scratch("nodes", NODE, 2 * cells)
    table, work = (
        scratch("level table", uint32, size_for(cells)),
        scratch("level work", int64, 3 * cells + 1),
    )
    _climb((grid.keys, grid.leaves.ravel(), grid.summary), nodes, table, work, leaf, cell, radius)
    return Pyramid(leaf, cell[:count], radius)
