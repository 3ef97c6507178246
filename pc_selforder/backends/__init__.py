"""Where the work runs. Every back end offers the same two calls."""

from typing import Protocol

import numpy as np

from pc_selforder.backends.cpu import CpuBackend
from pc_selforder.backends.onnx import OnnxNetwork
from pc_selforder.model import Model


class Backend(Protocol):
    name: str

    def select(self, xyz: np.ndarray, budget: int, gain: float) -> tuple[np.ndarray, np.ndarray]:
        """The best rows of an (N, 3) cloud, best first, and their scores."""

    def describe(self) -> np.ndarray:
        """(K, D) features of the rows last selected, of which there is at least one."""


def open_backend(name: str, model: Model, up: tuple[float, ...], features: bool) -> Backend:
    if name not in ("auto", "cpu"):
        raise ValueError(f"this version has no {name} back end; use cpu or auto")
    encoder = OnnxNetwork(model.onnx("encoder")) if features else None
    return CpuBackend(OnnxNetwork(model.onnx("scorer")), encoder, up)
