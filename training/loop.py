"""The one training loop."""

import math
import time
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from pathlib import Path

import torch
from torch import Tensor, nn
from tqdm import tqdm

from training import checkpoint, ranks
from training.schedule import Schedule
from training.step import Batch, Step

CHECKPOINT = "checkpoint.safetensors"
REPORT_STEPS = 20  # A report waits for the device, so it is not made at every step.
TIMED_REPORTS = 50  # at least, in a time budget, or slow steps would overrun it


@dataclass
class Progress:
    steps: int = 0
    epochs: float = 0.0
    seconds: float = 0.0
    done: float = 0.0  # the share of the schedule: by steps, or by time where that is further on
    losses: dict[str, float] = field(default_factory=dict)  # means since the report before


def fit(
    objective: nn.Module,
    examples: Batch,
    schedule: Schedule,
    device: str,
    title: str,
    seed: int = 0,
    folder: Path | None = None,
) -> Progress:
    """Minimise the sum of the objective's terms. See `Step` for what an objective is.

    TensorBoard logs and the checkpoint go into `folder / title`. A checkpoint that is already there
    is resumed exactly: all chance comes from the seed and the step's number. The objective's
    `growing`, if it has one, names the tensors that an older checkpoint may hold only the start of.
    """
    size = len(next(iter(examples.values())))
    schedule = _sized(schedule, size, title)
    step, progress = Step(objective, examples, schedule, device), Progress()
    path = folder / title / CHECKPOINT if folder else None
    if path and path.exists():
        progress = _restore(path, objective, step)
    with ExitStack() as stack:
        log = None
        if path and ranks.rank() == 0:
            from torch.utils.tensorboard import SummaryWriter

            log = stack.enter_context(
                SummaryWriter(str(path.parent), purge_step=progress.steps + 1)
            )
        bar = tqdm(None, title, schedule.steps, initial=progress.steps, disable=ranks.rank() > 0)
        stack.enter_context(bar)
        saved = progress.seconds
        for _ in _reports(step, schedule, size, seed, progress):
            due = progress.done >= 1 or progress.seconds - saved >= schedule.checkpoint_seconds
            if not math.isfinite(sum(progress.losses.values())) or (due and not _finite(objective)):
                kept = f"; {path} is the last good checkpoint" if path and path.exists() else ""
                raise ValueError(
                    f"{title}: the loss or a weight is not finite by step {progress.steps} "
                    f"({progress.losses}); lower the learning rate, or check the data{kept}"
                )
            bar.set_postfix(progress.losses, refresh=False)
            bar.update(progress.steps - bar.n)
            if log and path:
                for name, value in (
                    progress.losses | {"rate": schedule.rate(progress.done)}
                ).items():
                    log.add_scalar(name, value, progress.steps)
                if due:
                    _save(path, objective, step, progress)
            saved = progress.seconds if due else saved
    objective.cpu().eval()
    return progress


def _sized(schedule: Schedule, size: int, title: str) -> Schedule:
    """The schedule in steps, with a batch that the examples can fill."""
    if schedule.batch % ranks.count():
        raise ValueError(f"{title}: {ranks.count()} ranks cannot share a batch of {schedule.batch}")
    batch = min(schedule.batch, size - size % ranks.count())
    if not batch:
        raise ValueError(f"{title}: there are {size} examples; every rank needs one or more")
    steps = schedule.steps or max(round(schedule.epochs * (size // batch)), 1)
    return replace(schedule, batch=batch, steps=steps)


def _reports(
    step: Step, schedule: Schedule, size: int, seed: int, progress: Progress
) -> Iterator[None]:
    """Train to the end of the schedule, pausing whenever `progress` is up to date."""
    batches = _batches(size, schedule.batch, seed, progress.steps, step.device)
    first, began = progress.steps, time.monotonic() - progress.seconds
    stride = 1 if schedule.seconds else REPORT_STEPS
    while progress.done < 1 and progress.steps < schedule.steps:
        terms = []
        for _ in range(min(stride, schedule.steps - progress.steps)):
            torch.default_generator.manual_seed(_mixed(seed, progress.steps))
            if step.device.type == "cuda":
                torch.cuda.manual_seed(_mixed(seed, progress.steps))
            losses = step(
                next(batches), max(progress.done, (progress.steps + 0.5) / schedule.steps)
            )
            terms.append(torch.stack(list(losses.values())))
            progress.steps += 1
        means = ranks.mean(torch.stack(terms).mean(0)).tolist()
        now = ranks.agreed(time.monotonic() - began)
        if schedule.seconds:
            took = now - progress.seconds
            if now >= schedule.seconds:
                progress.done = 1.0
            elif progress.steps > first + 1:  # Not the first step, which compiles.
                progress.done += (1 - progress.done) * took / (schedule.seconds - progress.seconds)
            affordable = len(terms) * schedule.seconds / TIMED_REPORTS / max(took, 1e-9)
            stride = int(min(max(affordable, 1), REPORT_STEPS))
        progress.done = max(progress.done, progress.steps / schedule.steps)
        progress.seconds, progress.losses = now, dict(zip(losses, means, strict=True))
        progress.epochs = progress.steps / (size // schedule.batch)
        yield


def _mixed(seed: int, number: int) -> int:
    return (seed * 0x9E3779B1 + number) % 2**32


def _batches(
    size: int, batch: int, seed: int, start: int, device: torch.device
) -> Iterator[Tensor]:
    """The rows of each batch from step `start` on. Every epoch is a new shuffle."""
    first, skipped = divmod(start, size // batch)
    for epoch in count(first):
        generator = torch.Generator().manual_seed(_mixed(seed, ~epoch))
        rows = torch.randperm(size, generator=generator)[: size - size % batch].to(device)
        yield from rows.view(-1, batch)[skipped if epoch == first else 0 :]


def _finite(objective: nn.Module) -> bool:
    return all(tensor.isfinite().all() for tensor in objective.state_dict().values())


def _save(path: Path, objective: nn.Module, step: Step, progress: Progress) -> None:
    moments = {
        f"{number}/{name}": tensor
        for number, state in step.optimiser.state_dict()["state"].items()
        for name, tensor in state.items()
    }
    checkpoint.write(path, objective.state_dict() | moments, asdict(progress))


def _restore(path: Path, objective: nn.Module, step: Step) -> Progress:
    tensors, note = checkpoint.read(path)
    moments: dict[int, Batch] = {}
    for key in [key for key in tensors if "/" in key]:
        number, name = key.split("/")
        moments.setdefault(int(number), {})[name] = tensors.pop(key)
    for name, now in objective.state_dict().items():
        if name in tensors and name in getattr(objective, "growing", ()):
            tensors[name] = _grown(tensors[name], now)
    try:
        objective.load_state_dict(tensors)
    except RuntimeError as error:
        raise ValueError(f"{path} is of another network: {error}") from error
    weights = step.optimiser.param_groups[0]["params"]
    step.load(
        {
            number: {name: _grown(moment, weights[number]) for name, moment in state.items()}
            for number, state in moments.items()
        }
    )
    return Progress(**note)


def _grown(stored: Tensor, now: Tensor) -> Tensor:
    """With zeros for the rows and columns that were added since. A count stays as it is."""
    if not stored.ndim:
        return stored
    grown = stored.new_zeros(now.shape)
    grown[tuple(map(slice, stored.shape))] = stored
    return grown
