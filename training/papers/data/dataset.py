"""A labelled data set, and the ways in which it is split."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from training.papers.data.augment import to_unit_sphere

IGNORED = -1  # a point without a label
VALIDATION_SHARE = 0.1
SEEN_SHARE = 0.75
Clouds = dict[str, Tensor]


@dataclass(frozen=True)
class Dataset:
    """Each side has "xyz" (S, N, 3) float32 and "label" (S,), an index into `classes`.

    For segmentation it also has "point_label" (S, N), and "extra" (S, N, C) inputs beside xyz.
    """

    train: Clouds
    test: Clouds
    classes: list[str]

    def for_validation(self) -> "Dataset":
        """A fixed tenth of each class of the training side takes the test side's place."""
        held = share_of_each_class(self.train["label"], VALIDATION_SHARE, 0)
        return replace(self, train=select(self.train, ~held), test=select(self.train, held))

    def of_classes(self, which: str) -> "Dataset":
        """The "seen" three quarters of the classes, the "unseen" rest, or "all". Labels stay."""
        if which == "all":
            return self
        shuffled = np.random.RandomState(0).permutation(len(self.classes))
        seen = torch.from_numpy(shuffled[: int(SEEN_SHARE * len(shuffled))])
        train, test = (
            select(side, torch.isin(side["label"], seen, invert=which == "unseen"))
            for side in (self.train, self.test)
        )
        return replace(self, train=train, test=test)


def select(clouds: Clouds, rows: Tensor) -> Clouds:
    return {name: values[rows] for name, values in clouds.items()}


def share_of_each_class(labels: Tensor, share: float, seed: int) -> Tensor:
    """(S,) bool: a random share of each class, and at least one of each."""
    rng, chosen = np.random.RandomState(seed), torch.zeros_like(labels, dtype=torch.bool)
    for label in labels.unique():
        rows = np.flatnonzero(labels == label)
        chosen[rng.permutation(rows)[: max(round(share * len(rows)), 1)]] = True
    return chosen


def stacked(samples: list[dict[str, np.ndarray]], what: str) -> Clouds:
    """Samples as tensors: float32 and int64. `what` names them in a refusal."""
    if not samples:
        raise ValueError(f"found no {what}")
    arrays = {name: np.stack([sample[name] for sample in samples]) for name in samples[0]}
    if not np.isfinite(arrays["xyz"]).all():
        raise ValueError(f"some of the {what} have points that are not finite")
    return {
        name: torch.from_numpy(array.astype(np.float32 if array.dtype.kind == "f" else np.int64))
        for name, array in arrays.items()
    }


def in_unit_sphere(xyz: np.ndarray) -> np.ndarray:
    return to_unit_sphere(torch.tensor(xyz, dtype=torch.float64)[None])[0].numpy()


def resampled(count: int, points: int, rng: np.random.Generator) -> np.ndarray:
    """`points` of `count` rows in random order, repeated only when there are too few."""
    return np.resize(rng.permutation(count), points)
