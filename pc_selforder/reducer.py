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
from pc_selforder.backends.request import Request
from pc_selforder.backends.tiles import classes_of
from pc_selforder.geometry.cloud import valid_rows, xyz_of
from pc_selforder.geometry.frame import upright
from pc_selforder.geometry.jit import Scratch
from pc_selforder.geometry.surface import GROUND, NOISE
from pc_selforder.model import SHIPPED, open_model
from pc_selforder.parameters import PARAMETERS, check


@dataclass(frozen=True)
class Result:
    """The caller's own: no later call overwrites it."""

    indices: np.ndarray  # (K,) int64 rows of the cloud, best first
    scores: np.ndarray  # (K,) float32 in [0, 1]
    features: np.ndarray | None = None  # (K, D) float32
    floor_found: bool = True  # If not, the points cover the cloud, but few may be on objects.


class Reducer:
    """Keeps `min(points, valid points)` rows of a cloud, so ordered that every prefix covers it.

    A valid point is finite and not exactly (0, 0, 0). The arguments are those of `parameters.py`.
    Calls from several threads take turns. A pickle holds the current settings, and no selection.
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
        denoise: bool = False,
        drop_ground: bool = False,
    ) -> None:
        self.up, self.denoise, self.drop_ground = up, denoise, drop_ground
        self.points, self._features = points, check("features", features)
        self._max_points = check("max_points", max_points)
        self._model = open_model(check("model", "" if model is None else model))
        self.gain = 0 if gain is None else gain
        self._choice, self._device = check("backend", backend), check("device", device)
        self._backend = open_backend(self._choice, Setup(self._model, self._features, self._device))
        self._lock, self._kept = threading.RLock(), 0
        self._selections, self._thread = 0, threading.local()
        self._ground_scratch = Scratch()  # Its own, so that `describe` still finds its selection.

    def __setattr__(self, name: str, value: Any) -> None:
        """Refuses a name that would have no effect. A subclass may have names of its own."""
        member = getattr(type(self), name, None)
        if not (name in _LIVE or name[0] == "_" or callable(member) or type(self) is not Reducer):
            raise AttributeError(
                f"{name} cannot be set on a Reducer, as only {', '.join(_LIVE)} can; "
                "for any other setting, make a new one"
            )
        super().__setattr__(name, value)

    def __getstate__(self) -> dict[str, Any]:
        folder = self._model.folder
        return {name: getattr(self, name) for name in _LIVE} | {
            "features": self._features,
            "backend": self._choice,
            "model": folder.name if folder.parent == SHIPPED else str(folder),
            "max_points": self._max_points,
            "device": self._device,
        }

    def __setstate__(self, settings: dict[str, Any]) -> None:
        Reducer.__init__(self, **settings)

    def __call__(self, cloud: Any) -> Result:
        """Reduce (N, 3+) floats with x, y, z first, or a structured array with fields x, y, z."""
        with self._lock:
            result = self.select(cloud)
            return replace(result, features=self.describe()) if self._features else result

    def select(self, cloud: Any, keep: Sequence[int] = ()) -> Result:
        """The result without its features, for callers who want the points first.

        Of the rows `keep`, the first that is not dropped as noise or ground takes the last rank,
        unless it has earned one.
        """
        xyz = xyz_of(cloud, self._max_points)
        if not all(_is_valid_row(xyz, row) for row in keep):
            raise ValueError(f"keep must be valid rows of a cloud on the host, but is {keep}")
        with self._lock:
            self._start_selection()
            unwanted = NOISE * self._denoise | GROUND * self._drop_ground
            request = Request(self._points, self._gain, self._mount, unwanted, keep)
            rows, scores, floor_found = self._backend.select(xyz, request)
            self._kept = len(rows)
            return Result(rows, scores, floor_found=floor_found)

    def ground(self, cloud: Any) -> np.ndarray:
        """(N,) bool: the rows that lie on the ground or a floor. It runs on the CPU."""
        xyz = xyz_of(cloud, self._max_points)
        if not isinstance(xyz, np.ndarray):
            raise ValueError("the cloud is on a GPU, but ground reads host memory; copy it over")
        with self._lock:
            return classes_of(xyz, self._mount, GROUND, self._ground_scratch) == GROUND

    def describe(self) -> np.ndarray:
        """(K, D) float32 features of the latest selection.

        If this thread has made one and another has replaced it, that is a ValueError.
        """
        if not self._features:
            raise ValueError("this Reducer was made with features=False")
        with self._lock:
            if getattr(self._thread, "selection", self._selections) != self._selections:
                raise ValueError(
                    "another thread has used this Reducer since this one's select; call "
                    "reducer(cloud) for points and features together, or give each thread its own"
                )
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
            self._start_selection()
            for dtype, budget, unwanted in product(
                (np.float64, np.float32), (len(cloud), 128), (NOISE, 0)
            ):
                request = Request(budget, self._gain, unwanted=unwanted)
                self._backend.select(cloud.astype(dtype), request)
                if self._features:
                    self._backend.describe()

    def _start_selection(self) -> None:
        self._kept, self._selections = 0, self._selections + 1
        self._thread.selection = self._selections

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
    def up(self) -> Sequence[float]:
        return self._up

    @up.setter
    def up(self, value: Sequence[float]) -> None:
        up = check("up", value)
        self._up, self._mount = up, upright(up)

    @property
    def denoise(self) -> bool:
        return self._denoise

    @denoise.setter
    def denoise(self, value: bool) -> None:
        self._denoise: bool = check("denoise", value)

    @property
    def drop_ground(self) -> bool:
        return self._drop_ground

    @drop_ground.setter
    def drop_ground(self, value: bool) -> None:
        self._drop_ground: bool = check("drop_ground", value)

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


_LIVE = [name for name, member in vars(Reducer).items() if getattr(member, "fset", None)]


def _is_valid_row(xyz: Any, row: int) -> bool:
    return isinstance(xyz, np.ndarray) and row >= 0 and len(valid_rows(xyz[row : row + 1])) == 1
