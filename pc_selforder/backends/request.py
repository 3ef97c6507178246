"""What a back end is asked, and what it answers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

Z_UP = np.eye(3)


class Request(NamedTuple):
    """All that may change from one scan to the next."""

    budget: int
    gain: float
    mount: np.ndarray = Z_UP  # (3, 3): turns the cloud roughly upright
    unwanted: int = 0  # the classes of `geometry.surface` that count as invalid
    keep: Sequence[int] = ()  # valid rows. The first that is not unwanted is sure of a place.


class Picked(NamedTuple):
    rows: Any  # (K,) int64, best first
    scores: Any  # (K,) float32
    floor_found: bool
