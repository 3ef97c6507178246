"""Loss, exactness, latency and memory of the node over DDS, beside a bare rclpy relay.

The driver, the node and the listener are separate processes. Latency runs from the driver's
publish call to the listener's callback for /points_reduced. Prints a Markdown table.
"""

import argparse
import os
from pathlib import Path

import numpy as np
from bench import RELAY_COMMAND, memory_mb

from pc_selforder.io import find_clouds, read_cloud
from pc_selforder.parameters import PARAMETERS
from pc_selforder.ros.dds import stay_on_loopback
from pc_selforder.ros.playback import NODE_COMMAND, Driver, Recording, play, running

LINKS = {
    "reliable": {"reliable": True, "large_profile": False},
    "best-effort-profile": {"reliable": False, "large_profile": True},
    "reliable-profile": {"reliable": True, "large_profile": True},
    "best-effort": {"reliable": False, "large_profile": False},
}


def is_subset(output: bytes, scan: np.ndarray) -> bool:
    """Whether the output has points, and each is byte for byte a point of `scan`."""
    record = f"V{scan.itemsize}"
    kept = set(np.frombuffer(output, record).tolist())
    return bool(kept) and kept.issubset(np.frombuffer(scan.tobytes(), record).tolist())


def measure(command: list[str], driver: Driver, features: bool) -> str:
    """Return one row's cells: lost, identical, p50, p99 and peak memory."""
    reduced = Recording(keep=driver.count)
    recordings = {"/points_reduced": reduced}
    if features:
        recordings["/points_features"] = Recording(keep=0)
    with running(command) as process:
        stamps_ns = play(process, driver, recordings)
        peak_mb = memory_mb(process.pid, "VmHWM")
    identical = sum(
        is_subset(reduced.messages[stamp].data.tobytes(), driver.scans[number % len(driver.scans)])
        for number, stamp in enumerate(stamps_ns)
        if stamp in reduced.messages
    )
    received = len(reduced.messages)
    return (
        f"{driver.count - received} of {driver.count} | {identical} of {received} | "
        f"{reduced.latency_ms(50):.1f} | {reduced.latency_ms(99):.1f} | {peak_mb:.0f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="PCD or .bin scans, played in a loop")
    parser.add_argument("--scans", type=int, default=300)
    parser.add_argument("--rate", type=float, default=10.0, help="scans a second")
    parser.add_argument("--points", type=int, default=PARAMETERS["points"].default)
    parser.add_argument("--links", nargs="+", choices=LINKS, default=list(LINKS)[:2])
    arguments = parser.parse_args()

    stay_on_loopback(os.environ)
    scans = [read_cloud(path) for path in find_clouds(arguments.folder)[: arguments.scans]]
    points = arguments.points
    node = [*NODE_COMMAND, "--ros-args", "-p", f"points:={points}", "--log-level", "warn"]
    relay = [*RELAY_COMMAND, str(points)]

    print(f"{np.mean([scan.nbytes for scan in scans]) / 1e6:.1f} MB a scan, K = {points:,}\n")
    print("| Driver | Node | Lost | Byte-identical | p50 ms | p99 ms | Peak MB |")
    print("|---|---|---|---|---|---|---|", flush=True)
    for link in arguments.links:
        driver = Driver(scans, arguments.scans, arguments.rate, **LINKS[link])
        for name, command, features in (
            ("bare relay", [*relay, "reliable" if driver.reliable else "best_effort", "5"], False),
            ("pc_selforder", node, False),
            ("pc_selforder, features subscribed", node, True),
        ):
            print(f"| {link} | {name} | {measure(command, driver, features)} |", flush=True)


if __name__ == "__main__":
    main()
