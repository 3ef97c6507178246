"""`reduce` on a large bag of each kind, beside a plain copy with rosbags plus the selection time.

Both run as whole processes, start-up included, in turns, and the median counts.
"""

import argparse
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from bench import COMMAND, ouster_scans, run_timed, write_bag

from pc_selforder import Reducer

COPY = """
import sys
from pathlib import Path
from rosbags import rosbag1, rosbag2
source, target = map(Path, sys.argv[1:])
if source.suffix == ".bag":
    reader, writer, digest = rosbag1.Reader(source), rosbag1.Writer(target), "md5sum"
else:
    plugin = rosbag2.StoragePlugin[source.name.upper()]
    writer = rosbag2.Writer(target, version=8, storage_plugin=plugin)
    reader, digest = rosbag2.Reader(source), "rihs01"
with reader, writer:
    made = {
        c.id: writer.add_connection(c.topic, c.msgtype, msgdef=c.msgdef.data, **{digest: c.digest})
        for c in reader.connections
    }
    for connection, time_ns, data in reader.messages():
        writer.write(made[connection.id], time_ns, data)
"""


def selection_s(scans: list[np.ndarray], count: int) -> float:
    reducer = Reducer(features=False, backend="cpu")
    reducer.select(scans[0])
    began_s = time.perf_counter()
    for number in range(count):
        reducer.select(scans[number % len(scans)])
    return time.perf_counter() - began_s


def run_alone(command: list[str], source: Path) -> tuple[float, float]:
    os.sync()  # So that it does not wait for what the last run wrote.
    with tempfile.TemporaryDirectory() as folder:
        return run_timed(*command, source, Path(folder, source.name))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="scans, repeated to fill the bag")
    parser.add_argument("--gigabytes", type=float, default=1.0)
    parser.add_argument("--kinds", nargs="+", default=["mcap", "sqlite3", "ros1.bag"])
    arguments = parser.parse_args()
    scans = ouster_scans(arguments.folder, 10)
    count = round(1e9 * arguments.gigabytes / scans[0].nbytes)
    print(f"{count} Ouster scans, with 100 small messages a second between them.\n")
    print(
        "| Bag | Copy s | Selection s | Sum s | `reduce` s | Peak MB |\n|---|---|---|---|---|---|"
    )
    for kind in arguments.kinds:
        runs = []
        with tempfile.TemporaryDirectory() as folder:
            source = write_bag(Path(folder, kind), scans, count)
            for _ in range(5):
                copy_s, _ = run_alone([sys.executable, "-c", COPY], source)
                reduced = run_alone([*COMMAND, "reduce", "--backend", "cpu"], source)
                runs.append((copy_s, selection_s(scans, count), *reduced))
        copy_s, select_s, reduce_s, peak_mb = np.median(runs, axis=0)
        print(
            f"| {kind} | {copy_s:.2f} | {select_s:.2f} | {copy_s + select_s:.2f} "
            f"| {reduce_s:.2f} | {peak_mb:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
