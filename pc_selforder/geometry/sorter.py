"""Sorts candidates by spacing times a bounded learned weight.

A candidate's *priority* is `radius * gain ** score`. Its *place* is the better of its rank by
priority and its rank by radius alone divided by GUARD. The second makes every prefix hold a fixed
share of the unlearned order, so however much of a scene scores high, the rest stays covered.
"""

import math

import numpy as np

from .frame import is_valid
from .grid import leaf_row
from .jit import (
    Scratch,
    cloud_kernel,
    element,
    float32,
    int32,
    int64,
    kernel,
    lesser,
    uint32,
    uint64,
)
from .pyramid import Pyramid
from .table import clear, home, size_for

GUARD = 0.75
BIN_SHIFT = 17  # keeps 6 bits of a float32's mantissa, so values within 1.6% may tie
BINS = 41 << 23 - BIN_SHIFT
SCRAMBLE = 0x9E3779B1
UNSCRAMBLE = pow(SCRAMBLE, -1, 2**32)


@element
def bin_of(value: float) -> int:
    """A logarithmic bin for values from 1 to 2**41, the largest first."""
    return min(
        max(BINS - 1 - (int64(float32(value).view(int32)) - (127 << 23) >> BIN_SHIFT), 0), BINS - 1
    )


@element
def guarded(radius_rank: int) -> int:
    return int64(radius_rank) * round(1024 / GUARD) >> 10


@element
def sort_key(place: int, row: int) -> int:
    """Ties go by a shuffle of the rows, so that no side of the scan is favoured."""
    return place << 32 | int64(row) * SCRAMBLE & 0xFFFFFFFF


@element
def key_row(key: int) -> int:
    return (key & 0xFFFFFFFF) * UNSCRAMBLE & 0xFFFFFFFF


@element
def bounded(score: float) -> float:
    """Within 0 to 1 even if the network gives NaN, since the guarantees rest on that."""
    return min(score, float32(1)) if score > 0 else float32(0)


@kernel
def record_scores(chosen: np.ndarray, answers: np.ndarray, scores: np.ndarray) -> None:
    for i in range(len(chosen)):
        scores[chosen[i]] = bounded(answers[i])


@kernel
def _finalists(
    leaf: np.ndarray,
    cell: np.ndarray,
    radius: np.ndarray,
    scores: np.ndarray,
    weights: np.ndarray,
    budget: int,
    bins: np.ndarray,
    ranks: np.ndarray,
    keys: np.ndarray,
    row_scores: np.ndarray,
) -> int:
    """Sort keys for at least `budget` candidates, among them the best."""
    by_priority, by_radius, priority_bin, radius_bin = (
        ranks[:BINS],
        ranks[BINS:],
        bins[: len(leaf)],
        bins[len(leaf) :],
    )
    clear(ranks)
    weighed = keys.view(np.float32)
    for i in range(len(leaf)):
        weighed[i] = weights[cell[i]]
    for i in range(len(leaf)):  # Apart from the look-up above, this vectorises.
        priority_bin[i], radius_bin[i] = bin_of(radius[i] * weighed[i]), bin_of(radius[i])
    for i in range(uint64(1), uint64(len(leaf))):
        by_priority[priority_bin[i]] += 1
        by_radius[radius_bin[i]] += 1
    ahead = behind = limit = 0
    for b in range(BINS):
        ahead, behind = ahead + by_priority[b], behind + by_radius[b]
        by_priority[b], by_radius[b] = ahead, guarded(behind)
        limit = ahead if limit < budget else limit
    count = uint64(0)
    for i in range(uint64(1), uint64(len(leaf))):
        place = lesser(by_priority[priority_bin[i]], by_radius[radius_bin[i]])
        keys[count] = place << 32 | int64(i)
        count += uint64(place <= limit)
    for k in range(count):
        i = uint32(keys[k])
        row = uint32(leaf_row(leaf[i]))
        keys[k], row_scores[row] = sort_key(keys[k] >> 32, row), scores[cell[i]]
    return count


@kernel
def _read_keys(
    keys: np.ndarray, row_scores: np.ndarray, rows: np.ndarray, scores: np.ndarray
) -> None:
    for k in range(len(rows)):
        rows[k] = row = uint32(key_row(keys[k]))
        scores[k] = row_scores[row]


def best_candidates(
    pyramid: Pyramid, scores: np.ndarray, gain: float, budget: int, rows: int, scratch: Scratch
) -> tuple[np.ndarray, np.ndarray]:
    """Rows and scores of up to `budget` candidates, best first.

    `scores` has one for each cell, and `rows` is the length of the cloud.
    """
    room, weights = len(pyramid.leaf), scratch("weights", float32, len(scores))
    np.exp(np.multiply(scores, float32(math.log(gain)), out=weights), out=weights)
    budget = min(budget, room - 1)
    keys, row_scores = scratch("sort keys", int64, room), scratch("row scores", float32, rows)
    bins, ranks = scratch("bins", uint32, 2 * room), scratch("ranks", uint32, 2 * BINS)
    count = _finalists(
        pyramid.leaf,
        pyramid.cell,
        pyramid.radius,
        scores,
        weights,
        budget,
        bins,
        ranks,
        keys,
        row_scores,
    )
    keys[:count].sort()
    best = np.empty(budget, int64), np.empty(budget, float32)
    _read_keys(keys, row_scores, *best)
    return best


@element
def _first_at_its_position(xyz: np.ndarray, row: int, table: np.ndarray) -> bool:
    x, y, z = xyz[row, 0], xyz[row, 1], xyz[row, 2]
    mixed = 0
    for value in (x, y, z):
        bits = np.float64(value + 0.0).view(
            int64
        )  # Adding zero makes -0.0 equal 0.0 in its bits too.
        mixed = (mixed ^ bits ^ bits >> 29) * 0x2545F4914F6CDD1D
    slot = home(mixed ^ mixed >> 32, len(table))
    while table[slot]:
        other = table[slot] - 1
        if xyz[other, 0] == x and xyz[other, 1] == y and xyz[other, 2] == z:
            return False
        slot = (slot + uint64(1)) & uint64(len(table) - 1)
    table[slot] = row + 1
    return True


@cloud_kernel
def _leftover_keys(xyz: np.ndarray, taken: np.ndarray, table: np.ndarray, keys: np.ndarray) -> None:
    clear(table)
    clear(keys)
    for row in taken:
        _first_at_its_position(xyz, row, table)
        keys[row] = sort_key(2, row)
    for row in range(len(xyz)):
        if keys[row] == 0:
            valid = is_valid(xyz[row, 0], xyz[row, 1], xyz[row, 2])
            keys[row] = sort_key(
                (0 if _first_at_its_position(xyz, row, table) else 1) if valid else 2, row
            )


def leftovers(xyz: np.ndarray, taken: np.ndarray, count: int, scratch: Scratch) -> np.ndarray:
    """`count` more valid rows, for when the candidates run out. Repeated positions come last."""
    keys = scratch("sort keys", int64, len(xyz))
    _leftover_keys(xyz, taken, scratch("position table", uint32, size_for(len(xyz) // 2)), keys)
    return key_row(np.sort(np.partition(keys, count - 1)[:count]))
