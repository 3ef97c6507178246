"""A CUDA graph can hold no step that reads a value back, or that copies one from the host."""

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from training.papers.networks.heads import Classifier, Segmenter
from training.papers.networks.judges import Autoencoder, PointNetClassifier, Retriever
from training.papers.networks.samplers import GuidedCover, Queries
from training.papers.objectives.agreement import Agreement
from training.papers.objectives.dense_similarity import uld_net
from training.papers.objectives.labels import CloudLabels, PointLabels
from training.papers.objectives.placing import Placing
from training.papers.objectives.rebuilding import Rebuilding
from training.papers.objectives.self_ordering import SelfOrdering
from training.settings import load_settings

TASKS = load_settings("tasks", presets=["tasks"])
ENCODER = {"features": 200, "neighbours": 4, "points": 64}
FORBIDDEN = {"_local_scalar_dense", "lift_fresh", "nonzero", "masked_select", "index", "index_put"}


def scorer(*flags):
    flags = [f"scorer.{flag}" for flag in ("points=64", "shape.features=8", *flags)]
    return SelfOrdering(load_settings("paper", flags)["scorer"])


def encoder(*flags):
    settings = load_settings("paper", [f"encoder.{flag}" for flag in flags])["encoder"]
    return uld_net(settings | {"shape": ENCODER})


OBJECTIVES = {
    "coordinates": scorer,
    "mask": lambda: scorer("gradient=mask", "share_head=false"),
    "straight-through": lambda: scorer("gradient=straight-through", "augment_prefixes=true"),
    "uld-net": encoder,
    "sampled": lambda: encoder("sample.size=24", "augment.turns=z", "losses.contrast=1"),
    "cover": lambda: Placing(GuidedCover(2, 8, 3), TASKS["cover"] | {"sample": 32}),
    "classification": lambda: CloudLabels(Classifier(ENCODER, 2), TASKS["classification"]),
    "scenes": lambda: PointLabels(Segmenter(ENCODER, 3, 2), TASKS["scenes"]),
    "retrieval": lambda: CloudLabels(Retriever(2), TASKS["retrieval"]),
    "reconstruction": lambda: Rebuilding(Autoencoder(8, 64), TASKS["reconstruction"]),
    "ordering": lambda: Agreement(Queries(8, 32), PointNetClassifier(8, 2), TASKS["ordering"]),
}


class Operations(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.seen = set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        self.seen.add(operation.overloadpacket.__name__)
        return operation(*args, **kwargs or {})


def step(objective, batch):
    batch = objective.draw(batch) | {"done": torch.ones(())}
    with torch.autocast("cpu", torch.bfloat16):
        loss = sum(objective(batch).values())
    loss.backward()
    return loss


@pytest.mark.parametrize("name", OBJECTIVES)
def test_a_mixed_precision_step_stays_on_its_device(name):
    objective, xyz = OBJECTIVES[name]().train(), torch.randn(4, 64, 3)
    labels = torch.randint(2, (4, 64))
    batch = {"xyz": xyz, "extra": xyz, "label": labels[:, 0], "point_label": labels}
    with Operations() as operations:
        loss = step(objective, batch | {"place": xyz[:, 0]})
    assert "mm" in operations.seen
    assert not operations.seen & FORBIDDEN
    assert loss.isfinite()
    assert next(objective.network.parameters()).grad.isfinite().all()
