"""Finds x, y and z in the arrays that callers hand over."""

from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured


def xyz_of(cloud: Any, max_points: int) -> Any:
    """(N, 3) float32 or float64 in native byte order: a view wherever the layout allows one.

    An array on a GPU is only checked, and stays where it is.
    """
    if (interface := getattr(cloud, "__cuda_array_interface__", None)) is not None:
        shape, dtype = tuple(interface["shape"]), np.dtype(interface["typestr"])
        if len(shape) != 2 or shape[1] < 3 or dtype not in (np.float32, np.float64):
            raise ValueError(
                f"the cloud on the GPU is {shape} {dtype}; expected (N, 3 or more) floats"
            )
        check_size(shape[0], max_points)
        return cloud
    cloud = np.asarray(cloud)
    if cloud.dtype.names is not None:
        check_size(cloud.size, max_points)
        xyz = structured_to_unstructured(cloud.reshape(-1)[_axis_fields(cloud.dtype)])
    elif cloud.ndim == 2 and cloud.shape[1] >= 3:
        check_size(len(cloud), max_points)
        xyz = cloud[:, :3]
    else:
        raise ValueError(
            f"the cloud has shape {cloud.shape}; expected (N, 3 or more) with x, y, z first, "
            "or a structured array with fields x, y, z"
        )
    if xyz.dtype.kind not in "fiu" or xyz.shape[1] != 3:
        raise ValueError(
            f"x, y and z are {xyz.shape[1]} values of {xyz.dtype}; expected three real numbers"
        )
    narrow = xyz.dtype.kind == "f" and xyz.itemsize <= 4
    return xyz.astype(np.float32 if narrow else np.float64, copy=False)


def valid_rows(xyz: np.ndarray) -> np.ndarray:
    """The rows of an (N, 3) cloud that are finite and not exactly (0, 0, 0)."""
    return np.flatnonzero(np.isfinite(xyz).all(axis=1) & xyz.any(axis=1))


def check_size(count: int, max_points: int) -> None:
    if count > max_points:
        raise ValueError(
            f"the cloud has {count:,} points, more than the limit of {max_points:,}; "
            "raise max_points or split it"
        )


def _axis_fields(dtype: np.dtype) -> list[str]:
    names = dtype.names or ()
    found = [axis if axis in names else axis.upper() for axis in "xyz"]
    if not set(found) <= set(names):
        raise ValueError(f"the cloud has fields {', '.join(names)}; expected x, y and z among them")
    return found
