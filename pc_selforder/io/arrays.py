"""Files that are plain arrays: KITTI's and nuScenes' headerless floats, and numpy's `.npy`."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from pc_selforder.io.records import Cloud, join_fields, split_fields

KITTI = np.dtype([(name, "<f4") for name in ("x", "y", "z", "intensity")])
NUSCENES = np.dtype([*KITTI.descr, ("ring", "<f4")])


def read_floats(dtype: np.dtype, path: Path) -> Cloud:
    size = path.stat().st_size
    if size == 0 or size % dtype.itemsize:
        raise ValueError(
            f"it has {size} bytes, but each point ({' '.join(dtype.names or ())}) takes "
            f"{dtype.itemsize}; it is truncated or in another layout"
        )
    return Cloud(np.fromfile(path, dtype))


def write_floats(dtype: np.dtype, path: Path, cloud: Cloud, rows: np.ndarray) -> None:
    if cloud.points.dtype != dtype:
        found = ", ".join(f"{n} ({v.dtype})" for n, v in split_fields(cloud.points).items())
        raise ValueError(
            f"this format holds exactly {', '.join(dtype.names or ())} as float32, but the cloud "
            f"has {found}; write .pcd, .ply or .npy to keep them"
        )
    cloud.points[rows].tofile(path)


def read_npy(path: Path) -> Cloud:
    """A structured array, or (..., 3 or more) numbers with x, y, z first."""
    with path.open("rb") as file:
        try:
            array = np.lib.format.read_array(file, allow_pickle=False)
        except ValueError as error:
            raise ValueError(f"it is truncated or not an array of numbers ({error})") from error
    if array.dtype.names:
        array = array.reshape(-1)
        return Cloud(join_fields(split_fields(array)), array)
    if array.ndim < 2 or array.shape[-1] < 3 or array.dtype.kind not in "fiu":
        raise ValueError(
            f"it holds {array.dtype} of shape {array.shape}; expected (N, 3 or more) numbers"
        )
    if array.ndim == 2 and len(array) in (3, 4) and array.shape[1] > 64:
        raise ValueError(f"it has shape {array.shape}; expected one point a row, so transpose it")
    array = array.reshape(-1, array.shape[-1])
    names = ["x", "y", "z", *(f"column_{number}" for number in range(3, array.shape[1]))]
    return Cloud(join_fields(dict(zip(names, array.T, strict=True))), array)


def write_npy(path: Path, cloud: Cloud, rows: np.ndarray) -> None:
    array = cloud.original if isinstance(cloud.original, np.ndarray) else cloud.points
    with path.open("wb") as file:  # Given a name, numpy would add `.npy` to `.NPY`.
        np.save(file, array[rows])
