"""numpy's `.npy` files."""

from __future__ import annotations

from pathlib import Path

import numpy as np

from pc_selforder.io.records import (
    Cloud,
    NotACloudError,
    Reading,
    column_names,
    join_fields,
    lower_axes,
    split_fields,
)

_MOST_COLUMNS = 64  # Beyond it, the last axis more likely counts points or pixels.
_MATRIX_ROWS = (3, 4)
_TRANSPOSED_ROWS = range(3, 17)  # x, y and z, with whatever else a scan has for each point.


def read_npy(path: Path, reading: Reading) -> Cloud:
    """A structured array, or (N, 3 or more) or (H, W, 3 or more) numbers with x, y, z first."""
    mapped = _map_cloud(path)
    shape = (-1,) if mapped.dtype.names else (-1, mapped.shape[-1])
    reading.admit(mapped.size if mapped.dtype.names else mapped.size // mapped.shape[-1])
    array = np.load(path).reshape(shape)
    if array.dtype.names:
        return Cloud(join_fields(split_fields(array)), array)
    return Cloud(join_fields(dict(zip(column_names(array.shape[1]), array.T, strict=True))), array)


def holds_cloud(path: Path) -> bool:
    """False for poses, labels and images. A damaged file counts, so that reading it fails."""
    try:
        _map_cloud(path)
    except (OSError, ValueError) as error:
        return not isinstance(error, NotACloudError)
    return True


def _map_cloud(path: Path) -> np.ndarray:
    """The array, unread, once its header shows that it is a cloud."""
    try:
        array = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        if "Python objects" in str(error):
            raise NotACloudError("it holds Python objects, not an array of numbers") from error
        raise ValueError(f"it is truncated or not a .npy file ({error})") from error
    if array.dtype.names:
        lower_axes(np.empty(0, [(name, "u1") for name in array.dtype.names]))
    elif array.ndim == 2 and len(array) in _TRANSPOSED_ROWS and array.shape[1] > _MOST_COLUMNS:
        raise ValueError(f"it has shape {array.shape}; expected one point a row, so transpose it")
    elif not _is_points(array):
        raise NotACloudError(
            f"it holds {array.dtype} of shape {array.shape}, which is not a cloud; expected "
            "(N, 3 or more) or (H, W, 3 or more) numbers with x, y, z first"
        )
    return array


def _is_points(array: np.ndarray) -> bool:
    if array.ndim < 2 or array.shape[-1] < 3 or array.dtype.kind not in "fiu":
        return False
    rows, columns = array.shape[-2:]
    if array.ndim == 2:
        # A pose or a camera matrix ends in the row (0, ..., 0, 1).
        is_square = rows == columns and rows in _MATRIX_ROWS
        return not (is_square and np.array_equal(array[-1], np.eye(rows)[-1]))
    are_matrices = rows in _MATRIX_ROWS or rows == columns  # Poses, rotations or covariances.
    return not (are_matrices or array.dtype == np.uint8 or columns > _MOST_COLUMNS)


def write_npy(path: Path, cloud: Cloud, rows: np.ndarray) -> list[str]:
    array = cloud.original[rows] if isinstance(cloud.original, np.ndarray) else cloud.take(rows)
    with path.open("wb") as file:  # Given a name, numpy would add `.npy` to `.NPY`.
        np.save(file, array)
    return []
