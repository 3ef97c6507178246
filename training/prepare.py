"""Makes examples on every core."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from threadpoolctl import threadpool_limits
from tqdm import tqdm

Examples = list[dict[str, np.ndarray]]


def prepare(
    make: Callable[[np.random.Generator], Examples], scans: int, seed: int, title: str
) -> Examples:
    """Call `make` once for each scan. The result depends on the seed, not on the core count."""
    first, *rest = (np.random.default_rng([seed, scan]) for scan in range(scans))
    examples = make(first)  # Compiles once, here; the workers then load numba's cache.
    workers = min(len(os.sched_getaffinity(0)), len(rest) // 50)
    if workers < 2:
        return examples + [
            example for rng in tqdm(rest, title, unit="scan") for example in make(rng)
        ]
    with ProcessPoolExecutor(
        workers, multiprocessing.get_context("spawn"), threadpool_limits, (1,)
    ) as pool:
        made = tqdm(pool.map(make, rest, chunksize=8), title, total=len(rest), unit="scan")
        return examples + [example for batch in made for example in batch]
