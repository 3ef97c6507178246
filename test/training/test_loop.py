"""The one training loop: seeds, resuming, the time budget, failures and ranks."""

import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch import nn

from pc_selforder.networks.layers import Perceptron
from training import checkpoint, loop
from training.loop import CHECKPOINT, fit
from training.schedule import Schedule

SCHEDULE = Schedule(steps=70, batch=8, learning_rate=0.02, checkpoint_seconds=0)
INPUTS = torch.randn(50, 3, generator=torch.Generator().manual_seed(0))
EXAMPLES = {"x": INPUTS, "y": INPUTS.sum(1, keepdim=True), "row": torch.arange(50)}
# In float64, and by SGD, rounding cannot grow into a difference that hides a real one.
ON_RANKS = """
import sys, torch
from safetensors.torch import save_file
from training import ranks
from training.budget import Budget
from training.loop import fit
from training.papers.objectives.dense_similarity import DenseSimilarity
from training.papers.objectives.self_ordering import SelfOrdering
from training.schedule import Schedule
from training.settings import load_settings

settings, weights = load_settings("paper", sys.argv[2:]), {}
with ranks.joined("cpu"):
    for name, kind in (("scorer", SelfOrdering), ("encoder", DenseSimilarity)):
        torch.manual_seed(0)
        objective, clouds = kind(settings[name]).double(), torch.randn(16, 64, 3).double()
        before = torch.nn.utils.parameters_to_vector(objective.parameters())
        fit(objective, {"xyz": clouds}, Schedule(3, 8, 0.05, optimiser="sgd"), "cpu", name)
        weights[name] = torch.nn.utils.parameters_to_vector(objective.parameters()) - before
        weights |= {name + key: value for key, value in objective.named_buffers() if value.ndim}
    # A second stage on the same weights, some of which no loss now reaches.
    del objective.losses.factors["separability"]
    fit(objective, {"xyz": clouds}, Schedule(2, 8, 0.05, optimiser="sgd"), "cpu", "again")
    weights["again"] = torch.nn.utils.parameters_to_vector(objective.parameters())
    assert Budget(100, began=Budget().began - 1000 * ranks.rank()).left() > 1  # the first's clock
    if ranks.rank() == 0:
        save_file(weights, sys.argv[1])
"""


class Regression(nn.Module):
    """It has noise, dropout and running statistics, all of which a resumed run must get right."""

    def __init__(self, at_step=lambda step: 1):
        super().__init__()
        torch.manual_seed(0)
        self.network, self.at_step = Perceptron(3, 16, outputs=1, dropout=0.05), at_step
        self.rows, self.done, self.types = [], [], set()

    def draw(self, batch):
        return batch | {"x": batch["x"] + 0.01 * torch.randn_like(batch["x"])}

    def forward(self, batch):
        self.rows.append(batch["row"])
        self.done.append(batch["done"].item())
        answer = self.network(batch["x"])
        self.types.add(answer.dtype)
        return {"error": (answer - batch["y"]).square().mean() * self.at_step(len(self.rows))}


def trained(schedule=SCHEDULE, seed=0, folder=None, **options):
    objective = Regression(**options)
    return objective, fit(objective, EXAMPLES, schedule, "cpu", "toy", seed, folder)


def same(first, second):
    return all(map(torch.equal, first.state_dict().values(), second.state_dict().values()))


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
def test_it_learns_and_logs_in_either_precision(tmp_path, precision):
    objective, progress = trained(replace(SCHEDULE, precision=precision), folder=tmp_path)
    assert objective.types == {getattr(torch, precision)}
    with torch.no_grad():
        assert (objective.network(INPUTS) - EXAMPLES["y"]).square().mean() < 0.3
    logged = EventAccumulator(str(tmp_path / "toy")).Reload().Scalars("error")
    assert [event.step for event in logged] == [20, 40, 60, 70]
    assert logged[-1].value == pytest.approx(progress.losses["error"])


def test_the_seed_decides_everything():
    assert same(trained()[0], trained()[0])
    assert not same(trained()[0], trained(seed=1)[0])


def test_an_epoch_shows_each_example_once_in_a_new_order():
    objective, progress = trained(Schedule(epochs=2, batch=10))
    first, second = torch.cat(objective.rows).chunk(2)
    assert sorted(first) == sorted(second) == list(range(50))
    assert not torch.equal(first, second)
    assert (progress.steps, progress.epochs) == (10, 2)


@pytest.mark.parametrize("optimiser", ["adamw", "sgd"])
def test_an_interrupted_run_resumes_bit_for_bit(tmp_path, optimiser):
    def interrupt(step):
        if step == 47:
            raise KeyboardInterrupt
        return 1

    schedule = replace(SCHEDULE, optimiser=optimiser)
    with pytest.raises(KeyboardInterrupt):
        trained(schedule, folder=tmp_path, at_step=interrupt)
    resumed, _ = trained(schedule, folder=tmp_path)
    assert len(resumed.rows) == 30
    assert same(resumed, trained(schedule)[0])


def test_a_non_finite_loss_stops_it_and_the_last_good_checkpoint_stays(tmp_path):
    with pytest.raises(ValueError, match=r"not finite by step 60 .*error.*last good checkpoint"):
        trained(folder=tmp_path, at_step=lambda step: torch.nan if step == 45 else 1)
    tensors, note = checkpoint.read(tmp_path / "toy" / CHECKPOINT)
    assert note["steps"] == 40
    assert all(tensor.isfinite().all() for tensor in tensors.values())


def test_a_failed_write_leaves_the_old_checkpoint(tmp_path, monkeypatch):
    def full_disk(_):
        raise OSError("No space left on device")

    checkpoint.write(tmp_path / CHECKPOINT, {"a": torch.ones(1)}, {"steps": 1})
    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(OSError, match="No space"):
        checkpoint.write(tmp_path / CHECKPOINT, {"a": torch.zeros(1)}, {"steps": 2})
    assert checkpoint.read(tmp_path / CHECKPOINT)[1] == {"steps": 1}


def test_a_damaged_checkpoint_is_named(tmp_path):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy" / CHECKPOINT).write_bytes(b"half a file")
    with pytest.raises(ValueError, match=f"{CHECKPOINT} is damaged"):
        trained(folder=tmp_path)


@pytest.mark.parametrize("steps_a_second", [1, 64])
def test_a_time_budget_squeezes_the_whole_schedule_in(monkeypatch, steps_a_second):
    objective = Regression()
    clock = SimpleNamespace(monotonic=lambda: len(objective.rows) / steps_a_second)
    monkeypatch.setattr(loop, "time", clock)
    schedule = replace(SCHEDULE, steps=10**6, seconds=11)
    progress = fit(objective, EXAMPLES, schedule, "cpu", "toy")
    assert 11 <= progress.seconds <= 11 * (1 + 1 / loop.TIMED_REPORTS)
    assert objective.done == sorted(objective.done)
    assert objective.done[-1] >= 0.89


def test_a_checkpoint_of_another_network_is_refused(tmp_path):
    trained(folder=tmp_path)
    wider = Regression()
    wider.network = Perceptron(3, 17, outputs=1, dropout=0.05)
    with pytest.raises(ValueError, match=f"{CHECKPOINT} is of another network"):
        fit(wider, EXAMPLES, SCHEDULE, "cpu", "toy", 0, tmp_path)


def test_uld_nets_rate_falls_by_0_7_every_20_of_200_epochs():
    schedule = Schedule(learning_rate=1, decay="stages", warm_up=0)
    assert [schedule.rate(epoch / 200) for epoch in (0, 19, 21, 199)] == [1, 1, 0.7, 0.7**9]


def test_no_examples_are_refused():
    with pytest.raises(ValueError, match="there are 0 examples"):
        fit(Regression(), {"x": INPUTS[:0]}, SCHEDULE, "cpu", "toy")


def test_two_ranks_learn_what_one_does(repository, tmp_path, tiny_paper, monkeypatch):
    from safetensors.torch import load_file

    script, flags = tmp_path / "train.py", [*tiny_paper, "scorer.augment_prefixes=true"]
    script.write_text(ON_RANKS)
    monkeypatch.setenv("PYTHONPATH", str(repository))
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torchrun = ["-m", "torch.distributed.run", "--nproc-per-node=2", "--local-addr=127.0.0.1"]
    meeting = ["--rdzv-backend=c10d", "--rdzv-endpoint=127.0.0.1:0"]
    subprocess.run(
        [sys.executable, *torchrun, *meeting, script, tmp_path / "2", *flags], check=True
    )
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path / "1"), *flags])
    exec(ON_RANKS, {})
    one, two = load_file(tmp_path / "1"), load_file(tmp_path / "2")
    assert min(one["scorer"].norm(), one["encoder"].norm()) > 0.01
    torch.testing.assert_close(two, one, rtol=1e-6, atol=1e-8)
