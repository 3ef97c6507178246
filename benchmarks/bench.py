"""What the benchmarks of the node and the commands share: Ouster scans, and memory readings."""

import re
import sys
from itertools import islice
from pathlib import Path

import numpy as np

from pc_selforder.io import read_scans

RELAY_COMMAND = (sys.executable, str(Path(__file__).with_name("relay.py")))

OUSTER_POINTS = 128 * 1024
OUSTER = np.dtype(
    {
        "names": ["x", "y", "z", "intensity", "t", "reflectivity", "ring", "ambient", "range"],
        "formats": ["<f4", "<f4", "<f4", "<f4", "<u4", "<u2", "<u2", "<u2", "<u4"],
        "offsets": [0, 4, 8, 16, 20, 24, 26, 28, 32],
        "itemsize": 48,
    }
)


def ouster_scans(folder: Path, count: int) -> list[np.ndarray]:
    """The folder's first scans in Ouster's layout, filled up to 131,072 points with no-returns."""
    scans = []
    for source in islice(read_scans(folder), count):
        cloud, scan = source.points[:OUSTER_POINTS], np.zeros(OUSTER_POINTS, OUSTER)
        rows = np.linspace(0, OUSTER_POINTS - 1, len(cloud)).astype(int)
        for axis in "xyz":
            scan[axis] = np.nan
            scan[axis][rows] = cloud[axis]
        scan["ring"], column = np.divmod(np.arange(OUSTER_POINTS), 1024)
        scan["t"] = column * (10**8 // 1024)
        scans.append(scan)
    return scans


def memory_mb(pid: int, kind: str = "VmRSS") -> float:
    """A process's resident memory, now (VmRSS) or at its peak (VmHWM)."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{kind}:\s+(\d+) kB", status)[0]) * 1024 / 1e6
