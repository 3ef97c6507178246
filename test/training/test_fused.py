"""The fused CPU steps, against the plain torch that a GPU and the exporter run."""

import copy

import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from pc_selforder.networks import Dgcnn
from pc_selforder.networks.dgcnn import DynamicEdgeConv
from pc_selforder.networks.layers import Perceptron, max_and_mean
from training.fused.functions import nearest
from training.fused.steps import fused_on
from training.loop import fit
from training.schedule import Schedule


def with_random_norms(network):
    """Half of the scales are negative, so that a channel's least value becomes its greatest."""
    for layer in network.modules():
        if isinstance(layer, torch.nn.BatchNorm1d):
            for values in (layer.weight, layer.bias, layer.running_mean):
                torch.nn.init.normal_(values)
    return network


def everything(network, method, values):
    """The result, every gradient and the running moments, from a copy of the network."""
    network, values = copy.deepcopy(network), values.clone().requires_grad_()
    result = getattr(network, method)(values)
    pull = torch.arange(result.numel()).view_as(result).sin()
    gradients = torch.autograd.grad((result * pull).sum(), [values, *network.parameters()])
    return result, gradients, list(network.buffers())


def summarised(node):
    """Whether a fused step lies anywhere behind this node of the autograd graph."""
    behind = (summarised(parent) for parent, _ in node.next_functions if parent)
    return "_Summary" in node.name() or any(behind)


@pytest.fixture
def fusing():
    with fused_on("cpu"):
        yield


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(
    ("build", "method", "shape"),
    [
        (lambda: Perceptron(3, 8, 70), "pooled", (3, 50, 3)),
        (lambda: Perceptron(3, 5, slope=0.2), "pooled", (2, 4, 6, 3)),
        (lambda: DynamicEdgeConv(5, 1, 4), "forward", (3, 30, 5)),
        (lambda: DynamicEdgeConv(3, 2, 4), "forward", (3, 30, 3)),
        (lambda: Dgcnn(200, 3, 20), "pooled", (2, 20, 3)),
    ],
)
def test_results_gradients_and_moments_are_plain_torchs(build, method, shape, training):
    case = with_random_norms(build()).double().train(training), method, torch.randn(shape).double()
    plain = everything(*case)
    with fused_on("cpu"):
        fused = everything(*case)
    torch.testing.assert_close(fused, plain)
    assert summarised(fused[0].grad_fn)
    assert not summarised(plain[0].grad_fn)


def test_mixed_precision_stays_near_float32(fusing):
    case = with_random_norms(DynamicEdgeConv(3, 2, 30)), "forward", torch.randn(4, 30, 3)
    result, gradients, _ = everything(*case)
    with torch.autocast("cpu", torch.bfloat16):
        mixed, mixed_gradients, _ = everything(*case)
    assert 0 < (mixed - result).norm() < 0.01 * result.norm()
    for one, other in zip(gradients, mixed_gradients, strict=True):
        assert torch.cosine_similarity(one.flatten(), other.flatten(), 0) > 0.98


def test_the_number_of_threads_changes_nothing(fusing):
    values, threads, results = torch.randn(5, 40, 6), torch.get_num_threads(), []
    for count in (1, 3):
        torch.set_num_threads(count)
        results.append((max_and_mean(values), nearest(values, 4).long()))
    torch.set_num_threads(threads)
    torch.testing.assert_close(*results, rtol=0, atol=0)
    torch.testing.assert_close(results[0][0], torch.cat([values.amax(1), values.mean(1)], 1))


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(1, 90), st.sampled_from([3, 64]), st.sampled_from([0, 300]), st.booleans())
def test_the_nearest_are_found_far_from_the_origin_too(points, channels, offset, mixed):
    cloud, count = offset + torch.randn(2, points, channels), min(points, 7)
    with torch.autocast("cpu", torch.bfloat16, mixed):
        rows = nearest(cloud, count).long()
    distances = torch.cdist(cloud.double(), cloud.double())
    exact = distances.topk(count, largest=False).values
    found = distances.gather(2, rows).sort().values
    torch.testing.assert_close(found, exact, rtol=0.01 if mixed else 1e-5, atol=1e-5)
    assert (rows.sort().values.diff() > 0).all()


def test_a_point_that_is_not_finite_reaches_the_loss(fusing):
    xyz = torch.randn(2, 20, 3)
    xyz[1, 7, 0] = torch.nan
    assert not Dgcnn(200, 3, 20).pooled(xyz).sum().isfinite()
    assert not Perceptron(3, 8).pooled(xyz).sum().isfinite()


def test_the_loop_fuses_and_leaves_the_network_plain_for_the_compiler():
    class Objective(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.network = Dgcnn(200, 3, 20)

        def forward(self, batch):
            self.loss = self.network.pooled(batch["xyz"]).mean()
            return {"loss": self.loss}

    objective, xyz = Objective(), torch.randn(2, 20, 3)
    fit(objective, {"xyz": xyz}, Schedule(steps=1), "cpu", "toy")
    assert summarised(objective.loss.grad_fn)
    compiled = torch.compile(objective.network.pooled, backend="eager", fullgraph=True)
    torch.testing.assert_close(compiled(xyz), objective.network.pooled(xyz))
