"""Lets training put quicker code in place of a network's costly steps, and leave its weights be."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import wraps
from typing import Any

from torch import Tensor

Step = Callable[..., Tensor]
_in_place: dict[str, Step] = {}  # by name, which torch.compile and the exporter can follow


def replaceable(plain: Step) -> Step:
    """Marks a function or method whose results and gradients a replacement must match."""
    name = plain.__qualname__

    @wraps(plain)
    def step(*arguments: Any) -> Tensor:
        return _in_place.get(name, plain)(*arguments)

    return step


@contextmanager
def replaced(steps: Mapping[Step, Step]) -> Iterator[None]:
    """Within the block, a call of each `replaceable` key goes to its value."""
    before = dict(_in_place)
    _in_place.update({step.__qualname__: quick for step, quick in steps.items()})
    try:
        yield
    finally:
        _in_place.clear()
        _in_place.update(before)
