"""Teaches the robot's scorer the worth of each cell."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from pc_selforder.geometry.statistics import slots
from pc_selforder.networks import CellScorer

# The robot's scores are this much surer than the odds that were learned. Doubtful cells are many,
# and at their true odds they would take the budget from the sure ones.
SHARPNESS = 1.6


class CellScoring(nn.Module):
    def __init__(self, scorer: CellScorer) -> None:
        super().__init__()
        self.scorer = scorer
        self._slots = nn.Buffer(torch.from_numpy(slots(scorer.statistics)), persistent=False)

    def forward(self, batch: dict[str, Tensor]) -> dict[str, Tensor]:
        logits = self.scorer.logits(batch["statistics"][:, self._slots].float())[:, 0] / SHARPNESS
        return {
            "score": functional.binary_cross_entropy_with_logits(
                logits, batch["score"], batch["weight"]
            )
        }
