"""A CUDA graph can hold no step that reads a value back, or that copies one from the host."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from training.objectives.dense_similarity import DenseSimilarity
from training.objectives.labels import CloudLabels, PointLabels
from training.objectives.self_ordering import SelfOrdering
from training.settings import load_settings
from training.tasks import classification, ordering, pointnet, reconstruction, retrieval, scenes

TASKS = load_settings("tasks", presets=["tasks"])
ENCODER = {"features": 200, "neighbours": 4, "points": 64}
FORBIDDEN = {"_local_scalar_dense", "lift_fresh", "nonzero", "masked_select", "index", "index_put"}


def scorer(*flags):
    flags = [f"scorer.{flag}" for flag in ("points=64", "shape.features=8", *flags)]
    return SelfOrdering(load_settings("paper", flags)["scorer"])


OBJECTIVES = {
    "coordinates": scorer,
    "mask": lambda: scorer("gradient=mask", "share_head=false"),
    "straight-through": lambda: scorer("gradient=straight-through", "augment_prefixes=true"),
    "uld-net": lambda: DenseSimilarity(load_settings("paper")["encoder"] | {"shape": ENCODER}),
    "classification": lambda: CloudLabels(
        classification.Network(ENCODER, 2), TASKS["classification"]
    ),
    "scenes": lambda: PointLabels(scenes.Network(ENCODER, 3, 2), TASKS["scenes"]),
    "retrieval": lambda: CloudLabels(retrieval.Network(2), TASKS["retrieval"]),
    "reconstruction": lambda: reconstruction.Rebuilding(
        reconstruction.Network(8, 64), TASKS["reconstruction"]
    ),
    "ordering": lambda: ordering.Agreement(
        ordering.Network(8, 32), pointnet.Network(8, 2), TASKS["ordering"]
    ),
}


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.seen.add(operation.overloadpacket.__name__)
        return operation(*args, **kwargs or {})


@pytest.mark.parametrize("name", OBJECTIVES)
def test_a_mixed_precision_step_stays_on_its_device(name):
    objective, xyz = OBJECTIVES[name]().train(), torch.randn(4, 64, 3)
    labels = torch.randint(2, (4, 64))
    batch = {"xyz": xyz, "extra": xyz, "label": labels[:, 0], "point_label": labels}
    with Operations() as operations:
        batch = objective.draw(batch) | {"done": torch.ones(())}
        with torch.autocast("cpu", torch.bfloat16):
            loss = sum(objective(batch).values())
        loss.backward()
    assert "mm" in operations.seen
    assert not operations.seen & FORBIDDEN
    assert loss.isfinite()
    assert next(objective.network.parameters()).grad.isfinite().all()
