"""A time budget, which each stage of a run takes its part of."""

import math
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TypeVar

from training.schedule import Schedule
from training.schema import Settings

Item = TypeVar("Item")
MOMENT = 1e-3  # What is left of a spent budget, in seconds: to a schedule, 0 means no limit.
CLOSING_SHARE, CLOSING_SECONDS = 0.2, 30.0  # The less of these is kept for exports and tables.


@dataclass(frozen=True)
class Budget:
    """A stage that overruns, or ends early, changes what is left for the later ones."""

    seconds: float = math.inf
    began: float = field(default_factory=lambda: time.monotonic())

    def left(self) -> float:
        """In seconds. Every rank must ask, and all get the same answer."""
        if self.seconds == math.inf:
            return math.inf
        from training import ranks  # Here, so that the processes that make examples need no torch.

        return max(ranks.agreed(self.began + self.seconds - time.monotonic()), MOMENT)

    def spent(self) -> bool:
        return self.left() == MOMENT

    def part(self, share: float, most: float = 0) -> "Budget":
        """A share of what is left, from now on, and at most `most` seconds unless that is 0."""
        return Budget(min(share * self.left(), most or math.inf))

    def before_closing(self) -> "Budget":
        left = self.left()
        return Budget(left - min(CLOSING_SHARE * left, CLOSING_SECONDS))

    def squeezed(self, schedule: Schedule) -> Schedule:
        """The schedule, to be run in what is left."""
        left = self.left()
        return schedule if left == math.inf else replace(schedule, seconds=left)

    def spread(self, items: Sequence[Item], least: int = 1) -> Iterator[Item]:
        """In order, skipping evenly if the caller falls behind. The first `least` always come."""
        for place, item in enumerate(items):
            needed = self.seconds * (1 - place / len(items))
            if place < least or self.left() >= needed:
                yield item


UNLIMITED = Budget()


def whole_run(settings: Settings, networks: Sequence[str], began: float) -> Budget:
    """The settings' own `seconds`, or else the sum of the networks', if each has one."""
    own = _own_seconds(settings, networks)
    return Budget(settings["seconds"] or (sum(own) if all(own) else math.inf), began)


def by_network(
    settings: Settings, networks: Sequence[str], budget: Budget
) -> Iterator[tuple[str, Budget]]:
    """Each network's part, as its turn comes: by their `seconds` if all have one, else equal."""
    own, training = _own_seconds(settings, networks), budget.before_closing()
    weights = own if all(own) else [1.0] * len(own)
    for place, name in enumerate(networks):
        yield name, training.part(weights[place] / sum(weights[place:]), own[place])


def _own_seconds(settings: Settings, networks: Sequence[str]) -> list[float]:
    return [settings[name]["schedule"]["seconds"] for name in networks]
