"""Headerless float32 files, such as KITTI's and nuScenes'.

Nothing in one says how many floats a point has, and a wrong number scrambles x, y and z. So the
number that the extension implies is checked against the period with which the values repeat.
"""

from __future__ import annotations

from pathlib import Path

import numpy as np

from pc_selforder.io.records import Cloud, Reading, column_names, lower_axes, split_fields

KITTI = ("x", "y", "z", "intensity")
NUSCENES = (*KITTI, "ring")

_FLOAT = np.dtype("<f4")
_WIDTHS = range(3, 17)
_SAMPLE = 8192
_FEWEST_VALUES = 100
_CLEAR_LEAD = 0.05  # In the share of variance explained; chance gives about width / values.
_PLAUSIBLE = (1e-15, 1e12)
_MOST_IMPLAUSIBLE = 0.1


def read_floats(names: tuple[str, ...], path: Path, reading: Reading) -> Cloud:
    width, size = reading.columns or len(names), path.stat().st_size
    count, spare = divmod(size, width * _FLOAT.itemsize)
    reading.admit(count)
    values = np.fromfile(path, _FLOAT)
    if reading.columns is None and size % _FLOAT.itemsize == 0:
        _check_width(values, width)
    if spare or not count:
        raise ValueError(
            f"it has {size} bytes, but a point of {width} floats takes {width * _FLOAT.itemsize}; "
            "it is truncated, or in another layout that --columns can give"
        )
    fields = names if width == len(names) else column_names(width)
    return Cloud(values.view([(name, _FLOAT) for name in fields]), names)


def _check_width(values: np.ndarray, width: int) -> None:
    if len(values) < _FEWEST_VALUES:
        return
    places = np.arange(len(values))
    if len(values) > _SAMPLE:
        places = np.random.default_rng(0).integers(len(values), size=_SAMPLE)
    with np.errstate(invalid="ignore"):  # Other types' bytes include signalling NaNs.
        sample = np.nan_to_num(values[places].astype(float), posinf=0, neginf=0)
    sizes = np.abs(sample[(places % width < 3) & (sample != 0)])
    if ((sizes < _PLAUSIBLE[0]) | (sizes > _PLAUSIBLE[1])).sum() > _MOST_IMPLAUSIBLE * len(places):
        raise ValueError(
            "its values do not look like little-endian float32 coordinates; save it as .npy, or "
            f"pass --columns {width} if they are"
        )
    if found := _other_width(places, sample, width, len(values)):
        raise ValueError(
            f"its values repeat every {found} floats, but its extension means {width} for each "
            f"point; pass --columns {found}, or --columns {width} if that is right after all"
        )


def _other_width(places: np.ndarray, sample: np.ndarray, width: int, total: int) -> int | None:
    """A width that divides the `total` floats and fits the sample clearly better, if any does."""
    others = [other for other in _WIDTHS if total % other == 0 and other != width]
    damped = np.arcsinh(sample)
    # Columns differ in their mean, or else in their size.
    traits = [(trait - trait.mean()) / (trait.std() or 1) for trait in (damped, np.abs(damped))]
    fits = {other: _explained(places % other, traits) for other in [width, *others]}
    lead = _CLEAR_LEAD + 2 * _WIDTHS[-1] / len(sample)
    for other in others:
        # Multiples of the true width fit as well as it does, so the smallest is the one.
        if fits[other] > max(fits[width] + lead, max(fits.values()) - lead) and (
            # Interleaved lasers also repeat every few points, but their x and y stay of a kind.
            other % width or _axes_change_kind(places % other, sample, width, other)
        ):
            return other
    return None


def _explained(columns: np.ndarray, traits: list[np.ndarray]) -> float:
    """The share of the variance of standardised traits that lies between the columns."""
    counts = np.maximum(np.bincount(columns), 1)
    between = [(np.bincount(columns, trait) ** 2 / counts).sum() for trait in traits]
    return float(np.mean(between)) / len(columns)


def _axes_change_kind(columns: np.ndarray, sample: np.ndarray, width: int, other: int) -> bool:
    """Whether x or y, read by `width`, takes turns with whole numbers or ones within [-1, 1]."""
    for axis in 0, 1:
        turns = (sample[(columns == c) & (sample != 0)] for c in range(axis, other, width))
        if len({((t % 1 == 0).all(), (np.abs(t) <= 1).all()) for t in turns if len(t)}) > 1:
            return True
    return False


def write_floats(names: tuple[str, ...], path: Path, cloud: Cloud, rows: np.ndarray) -> list[str]:
    points = lower_axes(cloud.take(rows))
    fitting = [np.dtype([(n, _FLOAT) for n in ns]) for ns in (names, column_names(len(names)))]
    came_so = cloud.original is names  # From this extension, with whatever --columns said.
    if not came_so and points.dtype not in fitting:
        found = ", ".join(f"{n} ({v.dtype})" for n, v in split_fields(points).items())
        raise ValueError(
            f"this format holds exactly {', '.join(names)} as float32, but the cloud has {found}; "
            "write .pcd, .ply or .npy to keep them"
        )
    path.write_bytes(points.tobytes())
    return []
