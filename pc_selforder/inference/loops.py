"""The networks' arithmetic, on one core. numpy's BLAS would start threads that spin between scans.

Each result is summed in a fixed order, so it does not depend on the other rows, or on their number.
A row's last LANES may run over into the next row, which is written later: so a matrix that is
written or gathered from must come from `memory`.
"""

import math

import numpy as np

from pc_selforder.geometry.jit import element, float32, kernel, uint64

from .lanes import LANES, load, maximum, multiply_add, spread, store
from .memory import aligned

TILE_ROWS = 6  # Their sums fill 12 of AVX2's 16 registers, or 24 of NEON's 32.
BLOCK_ROWS = 8 * TILE_ROWS  # These stay in the first-level cache while all the weights pass.


def in_panels(weight: np.ndarray, bias: np.ndarray) -> np.ndarray:
    """(outputs, inputs) weights as (panels, 1 + inputs, LANES): each panel's bias comes first."""
    padded = np.pad(np.column_stack([bias, weight]), ((0, -len(weight) % LANES), (0, 0)))
    panels = padded.reshape(-1, LANES, padded.shape[1]).transpose(0, 2, 1)
    packed = aligned(panels.size).reshape(panels.shape)
    packed[:] = panels
    return packed


@element
def _tile(
    values: np.ndarray, row: int, panel: np.ndarray, floor: float, out: np.ndarray, column: int
) -> None:
    """TILE_ROWS rows by LANES outputs. Past the end, the last row is simply done again."""
    last = len(values) - 1
    r0, r1, r2 = uint64(row), uint64(min(row + 1, last)), uint64(min(row + 2, last))
    r3, r4, r5 = uint64(min(row + 3, last)), uint64(min(row + 4, last)), uint64(min(row + 5, last))
    s0 = s1 = s2 = s3 = s4 = s5 = load(panel, 0, 0)
    for i in range(values.shape[1]):
        weights, at = load(panel, i + 1, 0), uint64(i)  # Unsigned indices need no test of sign.
        s0 = multiply_add(spread(values[r0, at]), weights, s0)
        s1 = multiply_add(spread(values[r1, at]), weights, s1)
        s2 = multiply_add(spread(values[r2, at]), weights, s2)
        s3 = multiply_add(spread(values[r3, at]), weights, s3)
        s4 = multiply_add(spread(values[r4, at]), weights, s4)
        s5 = multiply_add(spread(values[r5, at]), weights, s5)
    least = spread(floor)
    store(out, r0, column, maximum(least, s0))
    store(out, r1, column, maximum(least, s1))
    store(out, r2, column, maximum(least, s2))
    store(out, r3, column, maximum(least, s3))
    store(out, r4, column, maximum(least, s4))
    store(out, r5, column, maximum(least, s5))


@kernel
def linear(values: np.ndarray, panels: np.ndarray, floor: float, out: np.ndarray) -> None:
    """`out = maximum(values @ weight.T + bias, floor)`."""
    for block in range(0, len(values), BLOCK_ROWS):
        # The last panel goes first, as it is the one that may run over into the next row.
        for panel in range(len(panels) - 1, -1, -1):
            for row in range(block, min(block + BLOCK_ROWS, len(values)), TILE_ROWS):
                _tile(values, row, panels[panel], floor, out, panel * LANES)


@kernel
def highest(values: np.ndarray, neighbours: np.ndarray, out: np.ndarray) -> None:
    """`out = values[neighbours].max(0)`."""
    for row in range(len(out)):
        for column in range(0, out.shape[1], LANES):
            best = load(values, neighbours[0, row], column)
            for neighbour in range(1, len(neighbours)):
                best = maximum(load(values, neighbours[neighbour, row], column), best)
            store(out, row, column, best)


@kernel
def add(first: np.ndarray, second: np.ndarray, floor: float, out: np.ndarray) -> None:
    """`out = maximum(first + second, floor)`, of flat arrays."""
    for i in range(len(out)):
        total = first[i] + second[i]
        out[i] = float32(floor) if total < float32(floor) else total


@kernel
def sigmoid(values: np.ndarray, out: np.ndarray) -> None:
    """Of flat arrays."""
    for i in range(len(out)):
        out[i] = float32(1) / (float32(1) + math.exp(-values[i]))
