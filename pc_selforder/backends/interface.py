"""What every back end offers, and what each is made from."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np

from pc_selforder.backends.cpu import CpuBackend
from pc_selforder.backends.cpu_networks import open_network
from pc_selforder.backends.self_ordering import SelfOrderingBackend
from pc_selforder.model import Model


class Backend(Protocol):
    @property
    def name(self) -> str: ...

    def select(
        self, xyz: np.ndarray, budget: int, gain: float, keep: int | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """The best rows of an (N, 3) cloud, best first, and their scores.

        The valid row `keep` takes the last place, unless it has earned one.
        """

    def describe(self) -> np.ndarray:
        """(K, D) features of the rows last selected, of which there is at least one."""

    def describe_rows(self, xyz: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The same for a selection that another back end made."""


@dataclass(frozen=True)
class Setup:
    """What every back end is made from."""

    model: Model
    up: tuple[float, ...]
    features: bool
    device: int = 0

    def cpu(self) -> Any:
        if self.model.sorter == "top-k":
            return SelfOrderingBackend(self.model, self.up, self.features)
        encoder = open_network(self.model, "encoder") if self.features else None
        return CpuBackend(open_network(self.model, "scorer"), encoder, self.up)
