"""CUDA loops for the sorter: a counting sort by place, then by the shuffled row within a place."""

import math

import numpy as np
from numba import cuda

from pc_selforder.geometry import sorter
from pc_selforder.geometry.grid import leaf_row
from pc_selforder.geometry.jit import float32, int64
from pc_selforder.geometry.neighbourhood import enclosing_cell
from pc_selforder.geometry.pyramid import LEAF_LEVEL, leaf_reach, radius_at
from pc_selforder.geometry.sorter import BINS

from .threads import (
    CELLS,
    FILLED,
    FINALISTS,
    HALVINGS,
    LOG_GAIN,
    PLACES,
    SETTINGS,
    budget_of,
    gpu_function,
    gpu_kernel,
    in_use,
)

MAX_BLOCK = 1024


@gpu_function
def _slots(counters: np.ndarray, room: int, settings: np.ndarray) -> int:
    """How many leaves to look at. With too few to fill the budget, the host takes over."""
    return 8 * in_use(counters, CELLS, room) if counters[FILLED] >= budget_of(settings) else 0


@gpu_kernel
def bin_candidates(
    settings: np.ndarray,
    counters: np.ndarray,
    keys: np.ndarray,
    leaves: np.ndarray,
    summary: np.ndarray,
    radius: np.ndarray,
    full_table: np.ndarray,
    full_keys: np.ndarray,
    cell_scores: np.ndarray,
    fine_scores: np.ndarray,
    bins: np.ndarray,
    ranks: np.ndarray,
) -> None:
    """The grid chosen from may be finer than the full-size one that was scored."""
    for slot in range(cuda.grid(1) + 8, _slots(counters, len(leaves), settings), cuda.gridsize(1)):
        cell = slot >> 3
        leaf, top = leaves[cell, slot & 7], summary[cell]["top"]
        if leaf:
            fine_scores[cell] = score = cell_scores[
                enclosing_cell(keys[cell], top, counters[HALVINGS], full_table, full_keys)
            ]
            own = radius[cell] if leaf == top else radius_at(LEAF_LEVEL, leaf_reach(leaf, top))
            weight = math.exp(score * float32(settings[SETTINGS, LOG_GAIN]))
            bins[slot, 0], bins[slot, 1] = sorter.bin_of(own * weight), sorter.bin_of(own)
            cuda.atomic.add(ranks, bins[slot, 0], 1)
            cuda.atomic.add(ranks, BINS + bins[slot, 1], 1)


@gpu_kernel
def accumulate(
    values: np.ndarray, counters: np.ndarray, last: int, settings: np.ndarray, reached: int
) -> None:
    """Running sums up to `values[counters[last]]`, or of all for -1, by one block.

    The first sum to reach the budget goes into `counters[reached]`.
    """
    totals, thread, threads = (
        cuda.shared.array(MAX_BLOCK, np.int64),
        cuda.threadIdx.x,
        cuda.blockDim.x,
    )
    count, budget = len(values) if last < 0 else counters[last] + 1, budget_of(settings)
    each = (count + threads - 1) // threads
    start, end, own = min(thread * each, count), min(thread * each + each, count), 0
    for i in range(start, end):
        own += values[i]
    total, step = own, 1
    while step < threads:
        totals[thread] = total
        cuda.syncthreads()
        total += totals[thread - step] if thread >= step else 0
        cuda.syncthreads()
        step *= 2
    total -= own
    for i in range(start, end):
        if total < budget <= total + values[i]:
            counters[reached] = total + values[i]
        total += values[i]
        values[i] = total


@gpu_kernel
def pick_finalists(
    counters: np.ndarray,
    leaves: np.ndarray,
    bins: np.ndarray,
    ranks: np.ndarray,
    settings: np.ndarray,
    finalists: np.ndarray,
    by_place: np.ndarray,
) -> None:
    """A finalist is its sort key, its cell, its bucket and the next finalist in that bucket."""
    for slot in range(cuda.grid(1) + 8, _slots(counters, len(leaves), settings), cuda.gridsize(1)):
        leaf = leaves[slot >> 3, slot & 7]
        if leaf:
            place = min(
                ranks[bins[slot, 0]], sorter.guarded(ranks[BINS + bins[slot, 1]] - ranks[BINS - 1])
            )
            if place <= counters[PLACES]:
                number = cuda.atomic.add(counters, FINALISTS, 1) + 1
                finalists[number, 0], finalists[number, 1] = (
                    sorter.sort_key(place, leaf_row(leaf)),
                    slot >> 3,
                )
                cuda.atomic.add(by_place, place, 1)


@gpu_kernel
def fill_buckets(
    counters: np.ndarray,
    finalists: np.ndarray,
    by_place: np.ndarray,
    settings: np.ndarray,
    by_bucket: np.ndarray,
    first: np.ndarray,
) -> None:
    """Spread each place's finalists over as many buckets, so that ties cost linear time."""
    for number in range(cuda.grid(1) + 1, counters[FINALISTS] + 1, cuda.gridsize(1)):
        key = finalists[number, 0]
        start, end = by_place[(key >> 32) - 1], by_place[key >> 32]
        finalists[number, 2] = bucket = (
            start + ((key & 0xFFFFFFFF) * (end - start) >> 32)
            if start < budget_of(settings)
            else -1
        )
        if bucket >= 0:
            cuda.atomic.add(by_bucket, bucket, 1)
            finalists[number, 3] = cuda.atomic.exch(first, bucket, number)


@gpu_kernel
def write_result(
    counters: np.ndarray,
    finalists: np.ndarray,
    by_bucket: np.ndarray,
    first: np.ndarray,
    fine_scores: np.ndarray,
    rows: np.ndarray,
    scores: np.ndarray,
) -> None:
    for number in range(cuda.grid(1) + 1, counters[FINALISTS] + 1, cuda.gridsize(1)):
        key, bucket = finalists[number, 0], finalists[number, 2]
        if bucket >= 0:
            rank, other = by_bucket[bucket - 1] if bucket else 0, first[bucket]
            while other:
                rank += int64(finalists[other, 0] < key)
                other = finalists[other, 3]
            if rank < len(rows):
                rows[rank], scores[rank] = sorter.key_row(key), fine_scores[finalists[number, 1]]
