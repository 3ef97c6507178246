"""The equations of Self-Ordering Point Clouds, against independent references."""

import math

import numpy as np
import ot
import pytest
import torch
from torch.autograd import gradcheck

from pc_selforder.networks import PointScorer
from training.losses.contrast import mil_nce
from training.papers.objectives.self_ordering import SelfOrdering, pool_prefixes, prefix_sizes
from training.papers.objectives.sinkhorn import sorting_plan
from training.settings import load_settings


def objective(*flags):
    tiny = ("points=32", "shape.features=8", "head.hidden=8", "head.width=4")
    settings = load_settings("paper", [f"scorer.{flag}" for flag in (*tiny, *flags)])
    return SelfOrdering(settings["scorer"]).double()


def nce_by_loops(clouds, prefixes, phi, nested):
    total = 0
    for own, cloud in enumerate(clouds):
        for k in range(prefixes.shape[1]):
            sums = [
                sum(
                    math.exp(torch.cosine_similarity(cloud, other[level], 0).item() / phi)
                    for level in (range(k + 1) if nested else [k])
                )
                for other in prefixes
            ]
            total -= math.log(sums[own] / sum(sums))
    return total / len(clouds)


@pytest.mark.parametrize("tau", [0.1, 0.5])
def test_the_score_is_equation_5(tau):
    features = torch.rand(6, 4)
    pooled = features.amax(0)
    expected = [
        sum(2 / (1 + math.exp(-(f - g) / tau)) for f, g in zip(row, pooled, strict=True)) / 4
        for row in features
    ]
    assert PointScorer(4, tau).score(features, pooled).tolist() == pytest.approx(expected, rel=1e-5)


def test_a_cold_sigmoid_counts_maxima_as_equation_4_does():
    features = torch.rand(5, 40, dtype=torch.double)
    counts = features.argmax(0).bincount(minlength=5) / 40
    torch.testing.assert_close(
        PointScorer(40, 1e-9).score(features, features.amax(0)).float(), counts
    )


@pytest.mark.parametrize(("scoring", "plain"), [("max", torch.amax), ("sum", torch.sum)])
def test_table_4s_scorers_order_as_their_names_say(scoring, plain):
    features = 9 * torch.rand(30, 4)
    scores = PointScorer(4, scoring=scoring).score(features, features.amax(0))
    assert torch.equal(scores.argsort(), plain(features, 1).argsort())
    assert 0 <= scores.min() < scores.max() <= 1


def test_counting_orders_by_equation_4_and_learns_by_equation_5():
    features = torch.rand(30, 50, requires_grad=True)
    count, smooth = (
        PointScorer(50, scoring=scoring).score(features, features.amax(0))
        for scoring in ("count", "sigmoid")
    )
    wins = features.argmax(0).bincount(minlength=30)
    assert count.argsort().tolist() == sorted(range(30), key=lambda row: (wins[row], smooth[row]))
    pull = torch.randn(30)
    torch.testing.assert_close(*(torch.autograd.grad(s @ pull, features) for s in (count, smooth)))


@pytest.mark.parametrize("epsilon", [0.1, 1.0])
def test_the_plan_is_the_optimal_transport_librarys(epsilon):
    scores, marginal = torch.rand(1, 12, dtype=torch.double), np.full(12, 1 / 12)
    cost = (1 - scores.numpy().T - np.arange(1, 13)) ** 2
    options = {"method": "sinkhorn_log", "numItermax": 20_000, "stopThr": 1e-7}
    expected = 12 * ot.sinkhorn(marginal, marginal, cost, epsilon, **options)
    np.testing.assert_allclose(sorting_plan(scores, epsilon, 3000)[0], expected, atol=1e-4)


def test_a_small_epsilon_gives_the_exact_sort_with_the_highest_score_first():
    scores = torch.stack([torch.randperm(50) / 50 for _ in range(3)])
    ranks = sorting_plan(scores, 1e-3, 5) @ torch.arange(1.0, 51)
    exact = 1 + scores.argsort(dim=1, descending=True).argsort(1)
    torch.testing.assert_close(ranks, exact.float(), atol=1e-3, rtol=0)


def test_the_presets_few_iterations_are_near_convergence_at_full_size():
    scores, ranks = torch.rand(1, 1024), torch.arange(1024.0)
    iterations = load_settings("paper")["scorer"]["iterations"]
    few, many = (sorting_plan(scores, 0.1, count)[0] for count in (iterations, 200))
    torch.testing.assert_close(few.sum(0), torch.ones(1024))
    assert (few.sum(1) - 1).abs().mean() < 0.02
    assert (ranks @ few.T / few.sum(1) - ranks @ many.T / many.sum(1)).abs().max() < 3


def test_equal_scores_share_every_rank():
    torch.testing.assert_close(sorting_plan(torch.ones(1, 8), 0.1, 5), torch.full((1, 8, 8), 1 / 8))


def test_the_scorer_sorter_and_loss_pass_gradcheck():
    values = torch.rand(3, 5, 4, dtype=torch.double, requires_grad=True)
    assert gradcheck(lambda f: PointScorer(4).score(f, f.amax(1)), values)
    assert gradcheck(lambda f: sorting_plan(f[..., 0], 0.1, 5), values)
    assert gradcheck(lambda f: mil_nce(f[:, 0], f[:, 1:], 0.7, True), values)


def test_the_whole_objective_passes_gradcheck():
    learner, xyz = objective().eval(), torch.randn(2, 32, 3, dtype=torch.double, requires_grad=True)
    assert gradcheck(lambda xyz: learner({"xyz": xyz})["contrast"], xyz, fast_mode=True)


@pytest.mark.parametrize("nested", [True, False])
def test_the_loss_is_equations_7_and_8(nested):
    clouds, prefixes = torch.randn(4, 6), torch.randn(4, 3, 6)
    expected = nce_by_loops(clouds, prefixes, 0.7, nested)
    assert mil_nce(clouds, prefixes, 0.7, nested).item() == pytest.approx(expected, rel=1e-5)


def test_prefixes_grow_by_theta_and_are_pooled_in_one_pass():
    assert prefix_sizes(1024, 2) == [2**k for k in range(1, 11)]
    sizes, features = prefix_sizes(100, 3), torch.randn(2, 100, 5)
    assert sizes == [3, 9, 27, 81]
    expected = torch.stack([features[:, :size].amax(1) for size in sizes], 1)
    assert torch.equal(pool_prefixes(features, sizes), expected)


@pytest.mark.parametrize("gradient", ["coordinates", "straight-through", "mask"])
def test_every_reading_is_the_loss_of_the_true_prefixes_when_the_sort_is_sharp(gradient):
    learner = objective(f"gradient={gradient}", "epsilon=1e-6")
    xyz, backbone, head = torch.randn(3, 32, 3).double(), learner.network.backbone, learner.heads[0]
    for _ in range(30):  # The running statistics settle, and the scores spread.
        learner({"xyz": xyz})
    features = learner.eval().network.backbone(xyz)
    order = learner.network.score(features, features.amax(1)).argsort(descending=True)
    ordered = xyz.take_along_dim(order[..., None], 1)
    prefixes = torch.stack([head(backbone(ordered[:, :n]).amax(1)) for n in (2, 4, 8, 16, 32)], 1)
    expected = nce_by_loops(head(features.amax(1)), prefixes, 0.7, True)
    assert learner({"xyz": xyz})["contrast"].item() == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    "flag",
    [
        *("gradient=coordinates", "gradient=straight-through", "gradient=mask", "theta=5"),
        *("augment_prefixes=true", "share_head=false", "shape.scoring=max", "shape.scoring=sum"),
    ],
)
def test_the_gradient_reaches_a_scorer_through_the_sorter_alone(flag):
    learner = objective("share_backbone=false", flag)
    learner(learner.draw({"xyz": torch.randn(4, 40, 3).double()}))["contrast"].backward()
    assert all(weight.grad.isfinite().all() for weight in learner.parameters())
    assert learner.network.backbone[0].weight.grad.norm() > 1e-4


@pytest.mark.parametrize(
    ("flags", "cause"),
    [(["theta=33"], "theta is 33"), (["gradient=mask", "augment_prefixes=true"], "must be false")],
)
def test_settings_that_contradict_are_refused(flags, cause):
    with pytest.raises(ValueError, match=cause):
        objective(*flags)
