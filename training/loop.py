"""The training loop."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from tqdm import trange


@dataclass(frozen=True)
class Schedule:
    steps: int
    batch: int
    learning_rate: float
    weight_decay: float = 0.01


def fit(
    objective: nn.Module, examples: dict[str, Tensor], schedule: Schedule, device: str, title: str
) -> dict[str, float]:
    """Minimise the sum of the objective's terms over random batches. Returns their last values."""
    objective.to(device).train()
    examples = {name: values.to(device) for name, values in examples.items()}
    count = len(next(iter(examples.values())))
    optimiser = torch.optim.AdamW(
        objective.parameters(), weight_decay=schedule.weight_decay, fused=True
    )
    report: dict[str, float] = {}
    progress = trange(schedule.steps, desc=title, unit="step", mininterval=1)
    for step in progress:
        done = (step + 0.5) / schedule.steps
        optimiser.param_groups[0]["lr"] = schedule.learning_rate * min(
            done / 0.05, (1 + math.cos(math.pi * done)) / 2
        )
        rows = torch.randint(count, (schedule.batch,), device=device)
        losses = objective(
            {name: values.index_select(0, rows) for name, values in examples.items()}
        )
        optimiser.zero_grad()
        torch.stack(list(losses.values())).sum().backward()
        nn.utils.clip_grad_norm_(objective.parameters(), 2.0)
        optimiser.step()
        if step % 50 == 0 or step == schedule.steps - 1:
            report = {name: loss.item() for name, loss in losses.items()}
            if not math.isfinite(sum(report.values())):
                raise ValueError(
                    f"{title}: the loss is not finite at step {step} ({report}); "
                    "lower the learning rate"
                )
            progress.set_postfix(report, refresh=False)
    objective.cpu().eval()
    return report
