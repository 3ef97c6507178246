"""Matrices for the loops, in buffers that are used again while they are still in the cache."""

import weakref

import numpy as np

from .lanes import FLOAT_BYTES, LANES

LINE_BYTES = LANES * FLOAT_BYTES


def aligned(size: int) -> np.ndarray:
    """`size` float32 that start on a cache line, with LANES to spare after them."""
    room = np.empty(size + 2 * LANES, np.float32)
    start = -room.ctypes.data % LINE_BYTES // FLOAT_BYTES
    return room[start : start + size]


class Pool:
    """A buffer is free once the matrix made from it is dropped. Views of that do not hold it."""

    def __init__(self) -> None:
        self._buffers: dict[int, np.ndarray] = {}
        self._users: dict[int, weakref.ref[np.ndarray]] = {}

    def matrix(self, rows: int, width: int) -> np.ndarray:
        slot, size = 0, rows * width
        while slot in self._users and self._users[slot]() is not None:
            slot += 1
        if slot not in self._buffers or len(self._buffers[slot]) < size:
            self._buffers[slot] = aligned(size + size // 2)
        matrix = self._buffers[slot][:size].reshape(rows, width)
        self._users[slot] = weakref.ref(matrix)
        return matrix
