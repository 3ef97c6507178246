"""Kills a first start at random moments with SIGKILL, and checks the start that follows each.

With --damage, one file of compiled code is then also emptied, cut short or partly zeroed.
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

START = """
import hashlib, numpy as np
from pc_selforder import Reducer
reducer = Reducer(1000, backend="cpu")
reducer.warm_up()
result = reducer(np.random.default_rng(0).uniform(-9, 9, (20000, 3)))
print(hashlib.sha256(result.indices.tobytes() + result.features.tobytes()).hexdigest())
"""


def start(cache, seconds=None):
    """What a start prints. After `seconds`, it is killed."""
    environ = os.environ | {"NUMBA_CACHE_DIR": cache, "XDG_CACHE_HOME": cache}
    return subprocess.check_output([sys.executable, "-c", START], env=environ, timeout=seconds)


def damage(file, rng):
    content = file.read_bytes()
    cut = rng.randrange(len(content) + 1)
    zeroed = content[:cut] + bytes(len(content[cut : cut + 4096])) + content[cut + 4096 :]
    file.write_bytes(rng.choice([b"", content[:cut], zeroed]))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--damage", action="store_true")
    arguments = parser.parse_args()
    rng = random.Random(arguments.seed)
    with tempfile.TemporaryDirectory() as cache:
        began = time.perf_counter()
        expected = start(cache)
        first_start_s = time.perf_counter() - began
    print(f"A first start takes {first_start_s:.1f} s.")
    for kill in range(1, arguments.kills + 1):
        with tempfile.TemporaryDirectory() as cache:
            while True:  # A start that ends before its moment was not killed, and does not count.
                moment_s = rng.uniform(0, first_start_s)
                try:
                    start(cache, moment_s)
                except subprocess.TimeoutExpired:
                    break
                first_start_s = moment_s
                shutil.rmtree(cache)
            files = sorted(Path(cache).rglob("*.nbc"))
            if arguments.damage and files:
                damage(rng.choice(files), rng)
            if start(cache) != expected:
                sys.exit(f"After a kill at {moment_s:.1f} s, the result differs.")
        print(f"{kill:2}: killed at {moment_s:4.1f} s with {len(files)} files; same result")


if __name__ == "__main__":
    main()
