"""`training.finetune` and `training.evaluate` from end to end, and what they measure with."""

import json
import shutil

import h5py
import numpy as np
import pytest
import torch
from scipy.spatial import cKDTree
from torch import nn

from training import evaluate, finetune
from training.papers import orderings
from training.papers.data.dataset import IGNORED
from training.papers.inference import load_encoder
from training.papers.metrics import (
    accuracy,
    chamfer,
    mean_average_precision,
    overlaps,
    shape_overlap,
)
from training.papers.objectives.placing import places
from training.papers.protocols.encoders import NOISY
from training.tasks.job import load_task_network

FAST = ("points=64", "schedule.batch=16")


def results(command, out, *flags):
    assert command.main([*map(str, flags), "--out", str(out), "--device", "cpu"]) == 0
    return json.loads((out / "results.json").read_bytes())["tables"]


@pytest.fixture(scope="module")
def trained(tmp_path_factory, shape_folder):
    """The folder that holds the three judges, an ordering that the first taught, and a cover."""
    folder = tmp_path_factory.mktemp("tasks")
    for task, *flags in (
        ("pointnet", "features=32", "schedule.steps=60"),
        ("retrieval", "schedule.steps=2"),
        ("reconstruction", "features=32", "schedule.steps=60"),
        ("ordering", "shape.features=16", "shape.queries=32", "schedule.steps=40"),
        ("cover", "shape.features=16", "shape.dimensions=4", "neighbours=5", "schedule.steps=40"),
    ):
        teacher = ("--model", folder / "pointnet") if task == "ordering" else ()
        results(
            finetune, folder / task, task, "--data", shape_folder, *teacher, "--set", *FAST, *flags
        )
    return folder


def test_the_metrics_on_cases_worked_by_hand():
    said, true = torch.tensor([0, 0, 1, 1, 2]), torch.tensor([0, 1, 1, 1, IGNORED])
    assert accuracy(said, true) == 75
    assert overlaps(said, true, torch.arange(3)).tolist() == pytest.approx(
        [50, 200 / 3, np.nan], nan_ok=True
    )
    logits = torch.tensor([[9.0, 2, 1, 0], [9, 2, 1, 0]])
    assert shape_overlap(logits, torch.tensor([1, 2]), torch.arange(1, 4)) == 50
    line, labels = torch.tensor([[0.0], [1], [3], [7]]), torch.tensor([0, 1, 0, 2])
    assert mean_average_precision(line, labels) == 50


def test_chamfer_matches_a_kd_tree():
    first, second = torch.rand(1, 30, 3), torch.rand(1, 50, 3)
    ways = ((first[0], second[0]), (second[0], first[0]))
    expected = sum((cKDTree(one).query(other)[0] ** 2).mean() for one, other in ways)
    assert chamfer(first, second).item() == pytest.approx(expected, rel=1e-5)


def test_each_farthest_point_is_the_farthest():
    xyz = torch.rand(40, 3)
    rows = orderings.farthest_points(xyz[None], 10)[0]
    for count in range(1, 10):
        assert rows[count] == cKDTree(xyz[rows[:count]]).query(xyz)[0].argmax()


@pytest.mark.parametrize("standardise", [None, nn.Identity()])
def test_each_point_of_the_cover_leaves_the_least_shortfall(standardise):
    features = torch.randn(20, 50)
    rows, whole = (
        orderings.cover(nn.Identity(), features[None], 6, standardise)[0].tolist(),
        features.amax(0),
    )
    weights = (-whole).sigmoid() if standardise else torch.ones(50)
    for count, row in enumerate(rows):
        left = [
            weights @ (whole - features[[*rows[:count], other]].amax(0)) ** 2 for other in range(20)
        ]
        assert row == np.argmin(left)


def test_a_guided_cover_takes_first_what_the_answer_depends_on():
    """Each point wins one channel, and the later ones by more. The answer reads the first three."""
    features = torch.diag(torch.linspace(1, 2, 12))[None]

    def answers(maxima):
        read = maxima[:, :3].sum(1)
        return nn.functional.normalize(torch.stack([read, torch.ones_like(read)], 1))[:, None]

    assert orderings.cover(nn.Identity(), features, 3).tolist() == [[11, 10, 9]]
    rows = orderings.guided_cover(features, answers, 12)
    assert rows.tolist() == [[2, 1, 0, *range(11, 2, -1)]]
    assert torch.equal(orderings.guided_cover(features, answers, 6), rows[:, :6])


def test_shapes_that_a_chain_joins_get_one_place_however_far_apart():
    angles = torch.linspace(0, 6.28, 100)
    ring = torch.stack([angles.cos(), angles.sin(), torch.zeros(100)], 1)
    found = places(torch.cat([ring, ring + torch.tensor([0, 0, 1.0])]), 4, 2)
    same = torch.block_diag(torch.ones(100, 100), torch.ones(100, 100))
    torch.testing.assert_close(found @ found.T, same, atol=0.02, rtol=0)


def test_the_cover_learns_its_places_and_reads_no_label(trained, shape_folder, tmp_path):
    written = json.loads((trained / "cover" / "results.json").read_bytes())
    assert written["tables"]["cover"]["training shapes"]["cosine with their place"] > 0.8
    shutil.copytree(shape_folder, tmp_path / "data")
    with h5py.File(tmp_path / "data" / "ply_data_train0.h5", "r+") as file:
        file["label"][:] = 0
    flags = written["command"].partition("--set")[2].partition("--out")[0].split()
    results(finetune, tmp_path / "out", "cover", "--data", tmp_path / "data", "--set", *flags)
    first, second = (load_task_network(out) for out in (trained / "cover", tmp_path / "out"))
    assert all(map(torch.equal, first.parameters(), second.parameters()))


def test_no_ordering_repeats_a_row_even_among_equal_points(trained):
    xyz, queries = torch.ones(1, 32, 3), load_task_network(trained / "ordering").order
    for rows in (
        orderings.farthest_points(xyz, 32),
        orderings.cover(nn.Identity(), xyz, 32),
        queries(xyz, 32),
        load_task_network(trained / "cover").order(xyz, 32),
    ):
        assert sorted(rows[0]) == list(range(32))


def test_orderings_are_judged_beside_random_and_farthest_point(
    trained, shape_folder, paper_model, tmp_path, capsys
):
    judges = [trained / name for name in ("pointnet", "retrieval", "reconstruction")]
    models = paper_model, trained / "ordering", trained / "reconstruction", trained / "cover"
    flags = "--data", shape_folder, "--sizes", 2, 32, "--judge", *judges, "--model", *models
    tables = results(evaluate, tmp_path, "orderings", *flags)
    right, error, cost = tables["accuracy"], tables["Chamfer x 1000"], list(tables.values())[-1]
    assert len(right) == len(tables["mAP"]) == 8
    assert (
        right["random"]["2"]
        < right["all points"]["2"]
        == right[f"{models[1]}: queries"]["32"]
        == 100
    )
    assert right[f"{models[3]}: guided cover"]["32"] == 100
    assert error[f"{models[2]}: cover"]["32"] < error["random"]["2"]
    assert cost["random"]["MFLOPs"] < cost[f"{paper_model}: top scores"]["MFLOPs"]
    assert cost["random"]["MFLOPs"] < 0.6 * cost["all points"]["MFLOPs"]
    assert {path.name for path in tmp_path.glob("*.png")} == {
        "accuracy.png",
        "map.png",
        "chamfer.png",
    }
    assert "| farthest point " in capsys.readouterr().out


def test_encoders_are_measured_beside_the_untrained_one(shape_folder, paper_model, tmp_path):
    kinds = np.arange(40) % 2
    xyz = (
        np.random.default_rng(0).normal(size=(40, 20, 3))
        * np.array([(1, 1, 0), (0, 0, 1)])[kinds, None]
    )
    objects = {"counts": np.full(40, 20), "name": np.array(["mat", "pole"])[kinds]}
    np.savez(tmp_path / "objects.npz", xyz=xyz.reshape(-1, 3), fold=np.arange(40) // 10, **objects)
    flags = "--data", shape_folder, "--points", 64, "--objects", tmp_path / "objects.npz"
    flags = *flags, "--noise", 0.05, 0.4
    tables = results(evaluate, tmp_path / "out", "encoders", *flags, "--model", paper_model)
    for name in ("untrained", str(paper_model)):
        assert tables["linear SVM"][name]["accuracy"] > 90
        assert tables["LiDAR objects"][name]["accuracy"] > 90
        assert len(tables["accuracy under noise"][name]) == 3
        fixed, refitted = (tables[title][name]["0.4"] for title in NOISY)
        assert fixed < refitted
    assert {path.name for path in tmp_path.glob("out/*.png")} == {"noise.png", "tsne.png"}


@pytest.mark.parametrize(
    ("task", "figure"), [("classification", "accuracy"), ("parts", "instance mIoU")]
)
def test_fine_tuning_learns_beside_training_from_scratch(
    shape_folder, paper_model, tmp_path, task, figure
):
    flags = "--data", shape_folder, "--model", paper_model, "--set", *FAST, "schedule.steps=45"
    table = results(finetune, tmp_path / "out", task, *flags, "schedule.learning_rate=0.03")[task]
    assert list(table) == ["pretrained", "scratch"]
    assert min(row[figure] for row in table.values()) > 80


def test_fine_tuning_starts_from_the_model_and_reads_its_share_of_labels(
    shape_folder, paper_model, tmp_path
):
    still = "schedule.learning_rate=0", "schedule.steps=1", "points=64", "schedule.batch=2"
    flags = "--data", shape_folder, "--model", paper_model, "--set", *still, "labels=0.01"
    results(finetune, tmp_path / "out", "classification", *flags)
    encoders = load_task_network(tmp_path / "out").encoder, load_encoder(str(paper_model))
    assert all(map(torch.equal, *(encoder.parameters() for encoder in encoders)))
    reached = json.loads((tmp_path / "out" / "results.json").read_bytes())["reached"]
    assert reached["pretrained"]["epochs"] == 0.5


@pytest.mark.parametrize(("task", "more"), [("classification", ["sample=32"]), ("parts", [])])
def test_fine_tuning_goes_on_from_its_own_folder_with_the_head(
    shape_folder, paper_model, tmp_path, task, more
):
    flags = task, "--data", shape_folder, "--no-scratch", "--set", *FAST, *more
    results(finetune, tmp_path / "one", *flags, "schedule.steps=3", "--model", paper_model)
    still = "schedule.steps=1", "schedule.learning_rate=0"
    results(finetune, tmp_path / "two", *flags, *still, "--seed", 1, "--model", tmp_path / "one")
    networks = (load_task_network(tmp_path / name) for name in ("one", "two"))
    assert all(map(torch.equal, *(network.parameters() for network in networks)))


def test_scenes_are_segmented(paper_model, tmp_path):
    for number in (0, 8):
        folder, scan = (
            tmp_path / f"sequences/0{number}",
            np.random.default_rng(number).random((512, 4), "f4"),
        )
        for name, content in (
            ("velodyne/0.bin", 9 * scan),
            ("labels/0.label", np.where(scan[:, 2] < 0.5, 40, 50).astype("<u4")),
        ):
            (folder / name).parent.mkdir(parents=True)
            content.tofile(folder / name)
    flags = "--data", tmp_path, "--model", paper_model, "--no-scratch", "--set", *FAST
    table = results(finetune, tmp_path / "out", "scenes", *flags, "schedule.steps=50")["scenes"]
    assert list(table) == ["pretrained"]
    assert table["pretrained"]["mIoU"] > 80


@pytest.mark.parametrize(
    ("command", "flags", "cause"),
    [
        (finetune, "classification --data .", "found no shapes in ."),
        (finetune, "scenes", "found no scenes in"),
        (finetune, "classification --set label=0.1", "unknown setting classification.label;"),
        (finetune, "classification --model lidar", "expected a DGCNN"),
        (finetune, "classification --model pointnet", "is another task's"),
        (finetune, "classification --set points=64 sample=65", "from clouds of 64"),
        (finetune, "cover --set neighbours=48", "there are 48 shapes"),
        (evaluate, "encoders --noise -1", "--noise must be 0 or more"),
        (finetune, "ordering", "--model must be the teacher"),
        (finetune, "ordering --model retrieval", "--model must be the teacher"),
        (evaluate, "orderings --sizes 8", "--judge must name"),
        (evaluate, "orderings --sizes 8 --judge ordering", "--judge must name"),
        (evaluate, "orderings --sizes 8 --judge .", "has no network.safetensors"),
        (evaluate, "orderings --sizes 65 --judge pointnet", "from 1 to the shapes' 64 points"),
        (evaluate, "orderings --sizes 8 --judge pointnet --model lidar", "cannot order shapes"),
        (evaluate, "orderings --sizes 40 --judge pointnet --model ordering", "ranks 32 points"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(
    trained, shape_folder, tmp_path, monkeypatch, capsys, command, flags, cause
):
    monkeypatch.chdir(trained)
    common = ["--data", str(shape_folder), "--out", str(tmp_path / "out")]
    assert command.main([*common, *flags.split()]) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
