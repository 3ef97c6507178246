"""The public face: a cloud goes in, and its best K points come out."""

import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np

from pc_selforder.backends.choice import open_backend
from pc_selforder.backends.interface import Setup
from pc_selforder.geometry.cloud import valid_rows, xyz_of
from pc_selforder.model import open_model
from pc_selforder.parameters import PARAMETERS, check


@dataclass(frozen=True)
class Result:
    """The caller's own: no later call overwrites it."""

    indices: np.ndarray  # (K,) int64 rows of the cloud, best first
    scores: np.ndarray  # (K,) float32 in [0, 1]
    features: np.ndarray | None = None  # (K, D) float32


class Reducer:
    """Keeps `min(points, valid points)` rows of a cloud, so ordered that every prefix covers it.

    A valid point is finite and not exactly (0, 0, 0). The arguments are those of `parameters.py`.
    Calls from several threads take turns.
    """

    def __init__(
        self,
        points: int = PARAMETERS["points"].default,
        features: bool = True,
        backend: str = "auto",
        model: str | os.PathLike[str] | None = None,
        gain: float | None = None,
        up: Sequence[float] = PARAMETERS["up"].default,
        max_points: int = PARAMETERS["max_points"].default,
        device: int = PARAMETERS["device"].default,
    ) -> None:
        self.points, self._features = points, check("features", features)
        self._max_points = check("max_points", max_points)
        self._model = open_model(check("model", "" if model is None else model))
        self.gain = 0 if gain is None else gain
        setup = Setup(self._model, check("up", up), self._features, check("device", device))
        self._backend = open_backend(check("backend", backend), setup)
        self._lock, self._kept = threading.RLock(), 0

    def __call__(self, cloud: Any) -> Result:
        """Reduce (N, 3+) floats with x, y, z first, or a structured array with fields x, y, z."""
        with self._lock:
            result = self.select(cloud)
            return replace(result, features=self.describe()) if self._features else result

    def select(self, cloud: Any, keep: int | None = None) -> Result:
        """The result without its features, for callers who want the points first.

        The row `keep` takes the last rank, unless it has earned one.
        """
        xyz = xyz_of(cloud, self._max_points)
        if keep is not None and not _is_valid_row(xyz, keep):
            raise ValueError(f"keep must be a valid row of a cloud on the host, but is {keep}")
        with self._lock:
            self._kept = 0
            result = Result(*self._backend.select(xyz, self._points, self._gain, keep))
            self._kept = len(result.indices)
            return result

    def describe(self) -> np.ndarray:
        """(K, D) float32 features of the latest selection."""
        if not self._features:
            raise ValueError("this Reducer was made with features=False")
        with self._lock:
            return (
                self._backend.describe()
                if self._kept
                else np.empty((0, self.feature_size), np.float32)
            )

    def warm_up(self) -> None:
        """Compile everything now, so that no scan waits for it."""
        # A small space reaches the finer grids, and a budget past its repeats the leftovers.
        cloud = np.random.default_rng(0).uniform(1, 2, (512, 3)).repeat(2, axis=0)
        with self._lock:
            for dtype, budget in product((np.float64, np.float32), (len(cloud), 128)):
                self._backend.select(cloud.astype(dtype), budget, self._gain)
                if self._features:
                    self._backend.describe()
            self._kept = 0

    @property
    def points(self) -> int:
        return self._points

    @points.setter
    def points(self, value: int) -> None:
        self._points: int = check("points", value)

    @property
    def gain(self) -> float:
        return self._gain

    @gain.setter
    def gain(self, value: float) -> None:
        self._gain: float = check("gain", value) or self._model.gain

    @property
    def backend(self) -> str:
        """The name of the back end in use."""
        return self._backend.name

    @property
    def notice(self) -> str:
        """Why `auto` chose this back end."""
        return getattr(self._backend, "notice", "")

    @property
    def fault(self) -> str:
        """What made `auto` leave the GPU while running; empty if nothing has."""
        return getattr(self._backend, "fault", "")

    @property
    def feature_size(self) -> int:
        return self._model.feature_size


def _is_valid_row(xyz: Any, row: int) -> bool:
    return isinstance(xyz, np.ndarray) and row >= 0 and len(valid_rows(xyz[row : row + 1])) == 1
