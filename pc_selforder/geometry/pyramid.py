"""Doubles the cells level by level, and gives each leaf's point a radius.

One real point represents each cell: at the bottom the highest, so that a bump stands for the floor
around it, and above that the child nearest the centre. Where a point stops representing, its
*reach* is its distance to the parent's representative plus the *spread* of the leaves that it stood
for, so every leaf that is lost with it lies within that reach of the representative. Its *radius*
is its reach plus the side of its cell.

Children bid for their parent with a *claim*, and the least wins. The octant settles ties, so the
number, which depends on the order of the work, never does. A lone cell represents only lone ones.

    bit   54   53                          34 33    31 30      0
        | lone | squared distance from centre | octant |  number |
"""

import math
from typing import NamedTuple

import numpy as np

from .grid import FILLED, Grid
from .jit import Scratch, element, float32, int32, int64, kernel, lesser, uint32, uint64
from .packing import (
    ABOVE_ALL,
    CELL_BITS,
    CELL_UNITS,
    OCTANT_BITS,
    OCTANT_MASK,
    OCTANTS,
    leaf_spot,
    octant_at,
    pack,
    position,
)
from .table import clear, enrol, size_for

LEAF_LEVEL = -1
ROOT_RADIUS = 2.0**34  # more than any other
NUMBER_BITS, LONE_SHIFT = 31, 54
NUMBER_MASK = (1 << NUMBER_BITS) - 1
# A cell at any level: where its representative is, which bottom cell that is from, and its spread.
NODE = np.dtype(
    [
        ("x", int32),
        ("y", int32),
        ("z", int32),
        ("cell", uint32),
        ("spread", float32),
        ("lone", int32),
    ],
    align=True,
)


class Pyramid(NamedTuple):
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
def plant(node: np.void, key: int, summary: np.void, cell: int) -> None:
    """Make `node` a bottom cell."""
    node["x"], node["y"], node["z"] = position(key, summary["top"])
    node["cell"], node["spread"], node["lone"] = cell, 0, summary["lone"]


@element
def parent_key(node: np.void, level: int) -> int:
    bits = CELL_BITS + 1 + level
    return pack(node["x"] >> bits, node["y"] >> bits, node["z"] >> bits)


@element
def claim(node: np.void, level: int, number: int) -> int:
    """Distances are scaled down by the level, so that they fit their field."""
    side = 2 * CELL_UNITS - 1
    x, y, z = (
        int64(node["x"]) >> level & side,
        int64(node["y"]) >> level & side,
        int64(node["z"]) >> level & side,
    )
    octant = octant_at(x >> 1, y >> 1, z >> 1)
    x, y, z = x - CELL_UNITS, y - CELL_UNITS, z - CELL_UNITS
    bid = (x * x + y * y + z * z << OCTANT_BITS | octant) << NUMBER_BITS | int64(number)
    return int64(node["lone"]) << LONE_SHIFT | bid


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
def _list_leaves(grid: Grid, nodes: np.ndarray, pyramid: Pyramid) -> None:
    """Two passes without a branch: the first lists the filled octants, the second measures them."""
    keys, summary, (leaf, cell, radius) = grid.keys, grid.summary, pyramid
    count = first = uint64(len(keys))
    for c in range(len(keys)):
        leaf[c] = top = summary[c]["top"]
        plant(nodes[c], keys[c], summary[c], c)
        others = summary[c]["octants"] & ~(1 << (top & OCTANT_MASK))
        for octant in range(OCTANTS):
            cell[count] = OCTANTS * c + octant
            count += uint64(others >> octant & 1)
        cell[c] = c
    for i in range(first, count):
        c = uint32(cell[i] >> OCTANT_BITS)
        leaf[i] = grid.leaves[c, uint32(cell[i] & OCTANT_MASK)]
        distance = leaf_reach(leaf[i], leaf[c])
        cell[i], radius[i] = c, radius_at(LEAF_LEVEL, distance)
        nodes[c]["spread"] = max(nodes[c]["spread"], distance)


@kernel
def _climb(
    grid: Grid, nodes: np.ndarray, table: np.ndarray, work: np.ndarray, pyramid: Pyramid
) -> None:
    """`nodes` has room for two levels, and `work` for three integers a cell."""
    count, level, one, radius = len(grid.keys), 0, uint64(1), pyramid.radius
    below, above = nodes[:count], nodes[count:]
    claims, parents, keys = work[:count], work[count : 2 * count], work[2 * count :]
    _list_leaves(grid, below, pyramid)
    while count > 2:
        slots, found = table[: size_for(count)], 1
        clear(slots)
        claims[:count] = ABOVE_ALL
        for child in range(one, uint64(count)):
            parent, found = enrol(slots, keys, parent_key(below[child], level), found)
            parents[child], claims[parent] = (
                parent,
                lesser(claims[parent], claim(below[child], level, child)),
            )
        for parent in range(one, uint64(found)):
            above[parent] = below[uint64(claims[parent] & NUMBER_MASK)]
        for child in range(one, uint64(count)):
            chosen = above[uint64(parents[child])]
            distance = reach(below[child], chosen)
            radius[below[child]["cell"]] = radius_at(level, distance)
            chosen["spread"] = max(chosen["spread"], distance)
        count, level, below, above = found, level + 1, above, below
    if count == 2:
        radius[below[1]["cell"]] = ROOT_RADIUS


def build_pyramid(grid: Grid, scratch: Scratch) -> Pyramid:
    cells, count = len(grid.keys), 1 + grid.counts[FILLED]
    leaf, cell = scratch("leaf", int64, count), scratch("cell", uint32, count + 1)
    radius, nodes = scratch("radius", float32, count), scratch("nodes", NODE, 2 * cells)
    table, work = (
        scratch("level table", uint32, size_for(cells)),
        scratch("level work", int64, 3 * cells + 1),
    )
    _climb(grid, nodes, table, work, Pyramid(leaf, cell, radius))
    return Pyramid(leaf, cell[:count], radius)
