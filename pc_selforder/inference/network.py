"""Runs a definition on the CPU."""

from collections.abc import Callable, Mapping

import numpy as np

from . import loops
from .memory import Pool

FLOOR = {True: 0.0, False: -np.inf}  # with and without a ReLU
KEPT_ROWS = 16384  # Memory for more is given back once the calls have become much smaller.


class CpuNetwork:
    """Called like the torch module, with numpy arrays. It is also that definition's operations."""

    def __init__(
        self, definition: Callable[..., np.ndarray], tensors: Mapping[str, np.ndarray]
    ) -> None:
        """`tensors` are named as in the torch module's state."""
        self._definition, self._layers = definition, {}
        for name, weight in tensors.items():
            layer, _, part = name.rpartition(".")
            if part == "weight":
                bias = tensors.get(f"{layer}.bias", np.zeros(len(weight)))
                self._layers[layer] = loops.in_panels(weight, bias), weight.shape
        self._pool, self._most_rows = Pool(), 0

    def __call__(self, statistics: np.ndarray, *graph: np.ndarray) -> np.ndarray:
        if self._most_rows > max(KEPT_ROWS, 2 * len(statistics)):
            self._pool, self._most_rows = Pool(), 0
        self._most_rows = max(self._most_rows, len(statistics))
        return self._definition(self, np.ascontiguousarray(statistics, np.float32), *graph).copy()

    def linear(self, layer: str, values: np.ndarray, relu: bool = False) -> np.ndarray:
        panels, shape = self._layers.get(layer, (None, ()))
        if shape[1:] != values.shape[1:]:
            raise ValueError(f"the model has no layer {layer} of {values.shape[1]} inputs")
        out = self._pool.matrix(len(values), shape[0])
        loops.linear(values, panels, FLOOR[relu], out)
        return out

    def highest(self, values: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        out = self._pool.matrix(*values.shape)
        loops.highest(values, neighbours, out)
        return out

    def add(self, first: np.ndarray, second: np.ndarray, relu: bool = False) -> np.ndarray:
        if first.shape != second.shape:
            raise ValueError("the model's layers do not fit one another")
        out = self._pool.matrix(*first.shape)
        loops.add(first.ravel(), second.ravel(), FLOOR[relu], out.ravel())
        return out

    def join(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        out = self._pool.matrix(len(first), first.shape[1] + second.shape[1])
        return np.concatenate([first, second], axis=1, out=out)

    def sigmoid(self, values: np.ndarray) -> np.ndarray:
        out = self._pool.matrix(*values.shape)
        loops.sigmoid(values.ravel(), out.ravel())
        return out
