"""Every command and option as a whole process, on a small cloud, a scan and a map.

PCL's own VoxelGrid (`pcl_voxel_grid`, from Debian's pcl-tools) runs beside them if installed.
"""

import argparse
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from timeit import repeat

import laspy
import numpy as np
from bench import COMMAND, run_timed

from pc_selforder import Reducer
from pc_selforder.io import read_scans
from pc_selforder.io.files import format_of
from pc_selforder.io.records import Cloud

FILES = 20
BODY_BOX = (-2, -1, -2, 2, 1, 0)
OPTIONS = {
    "`--features`": ["--features"],
    "`--order time`": ["--order", "time"],
    "limits, `--fraction`": ["--fraction", 0.05, "--min-range", 1, "--body-box", *BODY_BOX],
    "`--extra-points`": ["--extra-points", "1024", "16384"],
}


def clouds(folder: Path) -> dict[str, np.ndarray]:
    scans = [scan.points.copy() for scan in read_scans(folder, limit=20)]
    for number, scan in enumerate(scans):
        scan["x"] += 40 * number
    sizes = [scans[0][::12], scans[0], np.concatenate(scans)]
    return {f"{len(cloud):,} points": cloud for cloud in sizes}


def save(folder: Path, points: np.ndarray) -> None:
    for extension in "pcd", "ply", "npy":
        path = folder / f"in.{extension}"
        format_of(path).write(path, Cloud(points), np.arange(len(points)))
    las = laspy.create()
    las.x, las.y, las.z = (points[axis] for axis in "xyz")
    las.write(folder / "in.laz")


def median_s(*command: object, repeats: int = 3) -> str:
    return f"{np.median([run_timed(*command)[0] for _ in range(repeats)]):.2f} s"


def measure(folder: Path) -> dict[str, str]:
    reduce = [*COMMAND, "reduce", "--force"]
    source, target = folder / "in.pcd", folder / "out.pcd"
    column = {
        f"`reduce` {path.suffix}": median_s(*reduce, path, path.with_stem("out"))
        for path in sorted(folder.glob("in.*"))
    }
    for name, options in OPTIONS.items():
        column[f"`reduce` .pcd, {name}"] = median_s(*reduce, source, target, *options)
    (copies := folder / "copies").mkdir()
    for number in range(FILES):
        (copies / f"{number}.pcd").hardlink_to(source)
    folder_s, _ = run_timed(*reduce, copies, folder / "reduced")
    column[f"`reduce`, a folder of {FILES} .pcd"] = f"{folder_s:.2f} s"
    report = ["--out", folder / "report.html"]
    column["`compare` .pcd"] = median_s(*COMMAND, "compare", source, *report, repeats=1)
    if shutil.which("pcl_voxel_grid"):
        voxel_grid = ["pcl_voxel_grid", source, target, "-leaf", "0.5,0.5,0.5"]
        column["`pcl_voxel_grid` .pcd, 0.5 m"] = median_s(*voxel_grid)
        logs = (subprocess.check_output(voxel_grid, text=True) for _ in range(5))
        times_ms = [float(re.findall(r"Computing \[done, ([\d.]+) ms", log)[0]) for log in logs]
        column["Its filter alone"] = f"{np.median(times_ms):.1f} ms"
    return column | {"Selection alone, K = 8,192": selection_ms(source)}


def selection_ms(source: Path) -> str:
    reducer, [scan] = Reducer(features=False), read_scans(source)
    return f"{1e3 * np.median(repeat(lambda: reducer(scan.points), number=1, repeat=7)):.1f} ms"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="20 scans or more")
    columns = {}
    for name, points in clouds(parser.parse_args().folder).items():
        with tempfile.TemporaryDirectory() as folder:
            save(Path(folder), points)
            columns[name] = measure(Path(folder))
    print(f"`--help`: {median_s(*COMMAND, '--help', repeats=9)}\n")
    print(f"| | {' | '.join(columns)} |\n|---|{'---|' * len(columns)}")
    for row in next(iter(columns.values())):
        print(f"| {row} | {' | '.join(column[row] for column in columns.values())} |")


if __name__ == "__main__":
    main()
