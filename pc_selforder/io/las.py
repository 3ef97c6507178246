"""LAS and LAZ files, through laspy."""

from __future__ import annotations

from copy import deepcopy
from pathlib import Path

import numpy as np

from pc_selforder.io.records import Cloud, join_fields


def read_las(path: Path) -> Cloud:
    """x, y and z come in the file's units as float64, beside all its other dimensions."""
    import laspy

    try:
        with laspy.open(path) as reader:
            declared, las = reader.header.point_count, reader.read()
    except (laspy.LaspyException, RuntimeError, ValueError) as error:
        raise ValueError(f"it is truncated or not a LAS file ({error})") from error
    if len(las.points) != declared:
        raise ValueError(f"it is truncated: {len(las.points)} of {declared} points")
    others = [name for name in las.point_format.dimension_names if name not in ("X", "Y", "Z")]
    return Cloud(join_fields({name: np.array(las[name]) for name in [*"xyz", *others]}), las)


def write_las(path: Path, cloud: Cloud, rows: np.ndarray) -> None:
    """Keeps the input's scales, offsets and records, so every point stays exactly as it was."""
    import laspy

    if not isinstance(cloud.original, laspy.LasData):
        raise ValueError(
            "LAS would round the coordinates, so it is written only from LAS or LAZ; "
            "write .pcd, .ply or .npy"
        )
    header = deepcopy(cloud.original.header)
    # The index of a cloud-optimised file describes the points that it had.
    header.vlrs = [record for record in header.vlrs if record.user_id != "copc"]
    if header.evlrs:
        header.evlrs[:] = [record for record in header.evlrs if record.user_id != "copc"]
    laspy.LasData(header, cloud.original.points[rows]).write(path)
