"""How long and how fast to train. Every `schedule` in the settings takes these fields."""

import math
from dataclasses import dataclass

STAGES, STAGE_DECAY = 10, 0.7  # ULD-Net: 0.7 every 20 of 200 epochs


@dataclass(frozen=True)
class Schedule:
    steps: int = 0  # 0 takes the length from `epochs`
    batch: int = 32  # over all ranks together
    learning_rate: float = 0.001
    weight_decay: float = 0.01
    epochs: float = 1.0
    seconds: float = 0.0  # a time budget that the whole schedule is squeezed into; 0 is none
    optimiser: str = "adamw"
    decay: str = "cosine"
    warm_up: float = 0.05  # as a share of the schedule
    clip: float = 2.0  # the gradient's largest norm; 0 is no limit
    precision: str = "float32"  # "auto" is bfloat16 on a GPU, and on a CPU that has it
    compile: bool = False  # on a GPU: torch.compile
    graph: bool = False  # on a single GPU: replay each step as a CUDA graph
    checkpoint_seconds: float = 60.0

    def rate(self, done: float) -> float:
        """The learning rate when a share `done` of the schedule has passed."""
        if self.decay == "cosine":
            share = (1 + math.cos(math.pi * done)) / 2
        else:
            share = STAGE_DECAY ** int(STAGES * done)
        return self.learning_rate * min(share, done / self.warm_up if self.warm_up else 1)
