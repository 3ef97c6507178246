"""Makes examples on every core."""

import multiprocessing
import os
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from training.budget import UNLIMITED, Budget

Examples = list[dict[str, np.ndarray]]
PREPARING_SHARE = 0.4
# A worker takes seconds to start, which less work or less time would not repay.
SCANS_PER_WORKER, WORTH_WORKERS_SECONDS = 50, 10


def prepare(
    make: Callable[[np.random.Generator], Examples],
    scans: int,
    seed: int,
    title: str,
    budget: Budget = UNLIMITED,
) -> Examples:
    """Call `make` once for each scan, or for as many as its share of a network's budget allows.

    With time enough, the result depends on the seed and not on the core count.
    """
    budget = budget.part(PREPARING_SHARE)
    first, *rest = (np.random.default_rng([seed, scan]) for scan in range(scans))
    examples = make(first)  # Compiles once, here; the workers then load numba's cache.
    workers = min(len(os.sched_getaffinity(0)), len(rest) // SCANS_PER_WORKER)
    with ExitStack() as stack:
        made: Iterator[Examples] = map(make, rest)
        if budget.left() > WORTH_WORKERS_SECONDS and workers > 1:
            spawn = multiprocessing.get_context("spawn")
            pool = ProcessPoolExecutor(workers, spawn, threadpool_limits, (1,))
            stack.callback(pool.shutdown, cancel_futures=True)
            made = pool.map(make, rest)
        for _ in tqdm(rest, title, unit="scan"):
            if budget.spent():
                break
            examples += next(made)
    return examples
