"""ULD-Net's views, encoder and losses, against plain loops."""

import math

import numpy as np
import pytest
import torch
from scipy.spatial import cKDTree
from torch.autograd import gradcheck

from pc_selforder.networks.dgcnn import Dgcnn, DynamicEdgeConv, smallest, smallest_by_minima
from training.losses.uld import EQUAL, UldLosses, channel_nce, dissimilarity, equivariant_crop
from training.papers.data.augment import Augmentation, cuboid, dropped, interpolation, subsample
from training.papers.objectives.dense_similarity import DenseSimilarity, uld_net
from training.settings import load_settings

B, N, D = 3, 8, 5


@pytest.fixture
def views():
    whole, local = (torch.randn(B, N, D, dtype=torch.double, requires_grad=True) for _ in range(2))
    weights = torch.rand(B, N, 3, dtype=torch.double).softmax(-1)
    return whole, local, torch.randint(N, (B, N, 3)), weights


def cosine(a, b):
    return a @ b / (a.norm() * b.norm())


def crop_by_loops(values, anchors, weights):
    return torch.stack(
        [sum(weights[i, r] * values[anchors[i, r]] for r in range(3)) for i in range(N)]
    )


def losses_by_loops(heads, whole, local, anchors, weights):
    """Equations 5 to 14 for one shape, with means in place of the sums over points and channels."""
    q, h = heads.project, heads.predict

    def nce(s, j):
        total = 0
        for r in range(len(s)):
            terms = [(cosine(s[r], j[other].detach()) / 0.1).exp() for other in range(len(j))]
            total -= (terms[r] / sum(terms)).log()
        return total / len(s)

    def distance(s, j):
        return -sum(cosine(a, b.detach()) for a, b in zip(s, j, strict=True)) / len(s)

    z = [q["instance"](view.max(0).values[None]) for view in (whole, local)]
    j = [crop_by_loops(q["point"](whole), anchors, weights), q["point"](local)]
    f = [crop_by_loops(whole, anchors, weights), local]
    c = [q["separability"](sum(map(torch.outer, j[v], f[v])) / N) for v in range(2)]
    terms = {"instance": (distance, z), "point": (distance, j), "separability": (nce, c)}
    return {
        name: (loss(h[name](pair[1]), pair[0]) + loss(h[name](pair[0]), pair[1])) / 2
        for name, (loss, pair) in terms.items()
    }


@pytest.mark.parametrize("name", EQUAL)
def test_each_loss_and_its_gradient_match_plain_loops(views, name):
    heads = UldLosses(D, 6, 16, 0.2, EQUAL | {name: 7.0}).double().eval()
    ours = heads(*views)[name]
    plain = 7 * sum(losses_by_loops(heads, *shape)[name] for shape in zip(*views, strict=True)) / B
    torch.testing.assert_close(ours, plain)
    torch.testing.assert_close(*(torch.autograd.grad(loss, views[:2]) for loss in (ours, plain)))


@pytest.mark.parametrize("loss", [dissimilarity, channel_nce])
def test_the_gradient_is_right_and_stops_at_the_target(views, loss):
    prediction, target = views[:2]
    assert gradcheck(lambda values: loss(values, target), prediction)
    assert torch.autograd.grad(loss(prediction, target), views[:2], allow_unused=True)[1] is None


def test_the_equivariant_crop_passes_gradcheck(views):
    assert gradcheck(lambda values: equivariant_crop(values, *views[2:]), views[0])


@pytest.mark.parametrize("on", [("instance",), ("instance", "point"), ("instance", "separability")])
def test_table_7_switches_the_losses(views, on):
    heads = UldLosses(D, 6, factors={name: float(name in on) for name in EQUAL}).double()
    assert tuple(heads(*views)) == on


def test_the_contrast_makes_each_view_pick_out_its_twin(views):
    heads = UldLosses(D, 6, factors={"contrast": 3.0}).double().eval()
    one, other = (heads.project["instance"](view.amax(1)) for view in views[:2])
    scores = torch.stack([torch.stack([(cosine(a, b) / 0.2).exp() for b in other]) for a in one])
    shares = [scores[i, i] / rivals.sum() for i in range(B) for rivals in (scores[i], scores[:, i])]
    torch.testing.assert_close(heads(*views), {"contrast": -3 * torch.stack(shares).log().mean()})


def test_no_loss_at_all_is_refused():
    with pytest.raises(ValueError, match="needs one of its losses"):
        UldLosses(D, 6, factors=dict.fromkeys(EQUAL, 0.0))


def test_the_cuboid_holds_at_least_half_and_nothing_else_lies_in_it():
    xyz = torch.randn(50, 200, 3) ** 3
    inside = cuboid(xyz)
    assert inside.sum(1).min() >= 100
    assert inside.sum(1).min() < 200
    for cloud, kept in zip(xyz, inside, strict=True):
        boxed = ((cloud >= cloud[kept].amin(0)) & (cloud <= cloud[kept].amax(0))).all(1)
        assert torch.equal(boxed, kept)


def test_the_local_view_is_equation_1():
    xyz = torch.rand(1, 60, 3, dtype=torch.double)
    inside = xyz[..., 0] < 0.6
    local = equivariant_crop(xyz, *interpolation(xyz, xyz, inside))
    kept = xyz[inside].numpy()
    distances, rows = cKDTree(kept).query(xyz[~inside], 3)
    weights = distances**-2 / (distances**-2).sum(1, keepdims=True)
    np.testing.assert_allclose(local[~inside], np.einsum("nk,nkc->nc", weights, kept[rows]))
    np.testing.assert_allclose(local[inside], kept, atol=1e-7)


def test_each_transformation_does_its_own_work_within_its_bounds():
    xyz = torch.randn(300, 20, 3, dtype=torch.double)
    assert torch.equal(Augmentation()(xyz), xyz)
    turns = Augmentation(rotation=0.06).motion(xyz)[:, :3]
    torch.testing.assert_close(turns @ turns.mT, torch.eye(3).double().expand_as(turns))
    angles = ((turns.diagonal(dim1=1, dim2=2).sum(1) - 1) / 2).acos()
    assert 0.1 < angles.max() <= 0.18 * math.sqrt(3)
    ratios = Augmentation(scale=0.25)(xyz) / xyz
    assert 0.8 <= ratios.min() < 0.82
    assert 1.23 < ratios.max() <= 1.25
    assert ratios.std((1, 2)).max() < 1e-9
    shifts = (Augmentation(translation=0.1)(xyz) - xyz) / (xyz.amax(1) - xyz.amin(1))[:, None]
    assert 0.09 < shifts.abs().max() <= 0.1
    assert (Augmentation(jitter=0.01)(xyz) - xyz).abs().max() == pytest.approx(0.025)


@pytest.mark.parametrize("up", range(3))
def test_turns_are_the_eight_that_keep_a_shape_upright(up):
    turns = Augmentation(turns="xyz"[up]).motion(torch.randn(200, 2, 3))[:, :3].unique(dim=0)
    assert len(turns) == 8
    assert (turns[:, up, up] == 1).all()
    assert (turns @ turns.mT == torch.eye(3)).all()


def test_dropout_takes_any_share_up_to_its_limit():
    xyz = torch.rand(200, 500, 3)
    left = torch.tensor([len(cloud.unique(dim=0)) for cloud in dropped(xyz, 0.8)]) / 500
    assert 0.15 < left.min() < 0.25
    assert left.max() > 0.95


def sampled(tiny_paper, *flags):
    still = (f"augment.{name}=0" for name in ("rotation", "scale", "translation", "jitter"))
    flags = [f"encoder.{flag}" for flag in (*still, *flags)]
    return uld_net(load_settings("paper", [*tiny_paper, *flags])["encoder"])


def test_sampled_views_hold_other_points_and_their_anchors_point_to_the_same_places(tiny_paper):
    along = torch.linspace(0, 1, 400)[torch.randperm(400)]
    xyz = torch.stack([along, along, along], -1).expand(4, -1, -1)
    drawn = sampled(tiny_paper, "sample.size=48").draw({"xyz": xyz})
    assert drawn["whole"].shape == drawn["local"].shape == (4, 48, 3)
    torch.testing.assert_close(drawn["local"].norm(dim=-1).amax(1), torch.ones(4))
    places = equivariant_crop(drawn["whole"], drawn["anchors"], drawn["weights"])
    for place, local in zip(places[..., 0], drawn["local"][:, :16, 0], strict=True):
        assert np.corrcoef(place, local)[0, 1] > 0.99
    assert drawn["weights"].amax(-1).median() < 0.99


def test_a_sample_has_fewer_neighbours_only_while_training(tiny_paper):
    network, xyz = sampled(tiny_paper, "sample.size=16").network, torch.randn(2, 16, 3)
    for training, neighbours in ((True, 1), (False, 4)):
        twin = Dgcnn(208, neighbours, 64)
        twin.load_state_dict(network.state_dict())
        assert torch.equal(network.train(training)(xyz), twin.train(training)(xyz))


@pytest.mark.parametrize(("size", "cause"), [(65, "from clouds of 64"), (8, "expected 16 or more")])
def test_a_sample_that_cannot_be_drawn_is_refused(tiny_paper, size, cause):
    with pytest.raises(ValueError, match=cause):
        sampled(tiny_paper, f"sample.size={size}")


def test_a_subsample_repeats_no_point():
    few = subsample(torch.arange(90.0).view(1, 30, 3), 20)
    assert len(few[0].unique(dim=0)) == 20


def test_table_6_with_everything_off_gives_two_equal_views(tiny_paper):
    off = [f"encoder.augment.{name}=0" for name in ("rotation", "scale", "translation", "jitter")]
    xyz = torch.rand(4, 64, 3)
    for crop in (False, True):
        settings = load_settings("paper", [*tiny_paper, *off, f"encoder.crop={crop}"])
        drawn = DenseSimilarity(settings["encoder"]).draw({"xyz": xyz})
        assert torch.equal(drawn["whole"], xyz)
        assert torch.allclose(drawn["local"], xyz, atol=1e-5) != crop


def test_the_factored_edge_convolution_is_dgcnns():
    block, hidden = DynamicEdgeConv(D, 2, 3).double().eval(), torch.randn(B, N, D).double()
    weight = torch.cat([block.offset.weight, block.centre.weight], 1)
    for cloud, ours in zip(hidden, block(hidden), strict=True):
        for point, feature in zip(cloud, ours, strict=True):
            near = sorted(cloud, key=point.dist)[:3]
            edges = torch.stack([weight @ torch.cat([other - point, point]) for other in near])
            torch.testing.assert_close(feature, block.rest(block.norm(edges)).amax(0))


def test_the_compiled_neighbour_search_finds_the_same_neighbours():
    distances = torch.rand(4, 50, 100).argsort(-1) / 7
    found = (search(distances, 20).sort(-1).values for search in (smallest, smallest_by_minima))
    assert torch.equal(*found)
    assert len(smallest_by_minima(torch.zeros(100), 20).unique()) == 20
