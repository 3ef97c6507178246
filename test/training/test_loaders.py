"""Each data set's usual download, as small generated files."""

import json

import numpy as np
import pytest
import torch
import trimesh

from training.papers.data.blocks import read_scenes
from training.papers.data.dataset import IGNORED, Dataset, share_of_each_class
from training.papers.data.shapes import read_shapes


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    elif path.suffix == ".txt":
        np.savetxt(path, content)
    else:
        content.tofile(path)


def label_counts(dataset, side):
    labels = getattr(dataset, side)["point_label"]
    found, counts = labels[labels != IGNORED].unique(return_counts=True)
    return {dataset.classes[label]: count for label, count in zip(found, counts, strict=True)}


def test_hdf5_shapes_split_for_validation_without_the_test_side(shape_folder):
    whole, split = (read_shapes(shape_folder, 32, split) for split in ("test", "validation"))
    assert whole.classes == ["ball", "plate", "rod", "disc"]
    assert (whole.train["xyz"].shape, whole.test["point_label"].shape) == ((48, 32, 3), (16, 32))
    assert sorted(split.test["label"]) == [0, 1, 2, 3]
    rejoined = torch.cat([split.train["xyz"], split.test["xyz"]])
    assert torch.equal(rejoined.unique(dim=0), whole.train["xyz"].unique(dim=0))


def test_the_zero_shot_split_of_40_classes_is_30_and_10():
    side = {"label": torch.arange(40)}
    forty = Dataset(side, side, list(map(str, range(40))))
    seen, unseen = forty.of_classes("seen").train["label"], forty.of_classes("unseen").test["label"]
    assert (len(seen), len(unseen), len({*seen.tolist(), *unseen.tolist()})) == (30, 10, 40)


def test_a_share_of_the_labels_keeps_one_of_each_class():
    labels = torch.tensor([0] * 300 + [1] * 7)
    assert labels[share_of_each_class(labels, 0.01, 0)].tolist() == [0, 0, 0, 1]


def test_modelnets_off_files_are_sampled_by_area_even_with_their_broken_header(tmp_path):
    text = trimesh.creation.box((4, 4, 0.01)).export(file_type="off")
    write(tmp_path / "desk/train/desk_0001.off", text.replace("OFF\n", "OFF"))
    write(tmp_path / "bed/test/bed_0001.off", text)
    shapes = read_shapes(tmp_path, 500)
    assert (shapes.classes, shapes.train["label"].tolist()) == (["bed", "desk"], [1])
    xyz = shapes.train["xyz"][0]
    assert xyz.norm(dim=1).max() == pytest.approx(1)
    assert (xyz[:, :2].abs().amax(1) < xyz.abs().max() / 2).float().mean() == pytest.approx(
        0.25, abs=0.07
    )
    write(tmp_path / "bed/test/bed_0002.off", "OFF\nnonsense")
    with pytest.raises(ValueError, match=r"cannot sample the mesh .*bed_0002"):
        read_shapes(tmp_path, 500)


def test_shapenet_core_is_split_85_to_15(tmp_path):
    text = trimesh.creation.box().export(file_type="obj")
    for number in range(20):
        write(tmp_path / f"0{number % 2}/id{number}/models/model_normalized.obj", text)
    shapes = read_shapes(tmp_path, 32)
    assert (len(shapes.train["xyz"]), len(shapes.test["xyz"]), len(shapes.classes)) == (17, 3, 2)


def test_shapenet_part_keeps_each_label_with_its_point(tmp_path):
    write(tmp_path / "synsetoffset2category.txt", "Airplane\t02691156\nBag\t02773838\n")
    rows = np.random.default_rng(0).random((50, 7))
    rows[:, 6] = 4 + (rows[:, 0] > rows[:, 0].mean())
    for word in ("train", "val", "test"):
        write(tmp_path / f"02773838/{word}.txt", rows)
        listed = json.dumps([f"shape_data/02773838/{word}"])
        write(tmp_path / f"train_test_split/shuffled_{word}_file_list.json", listed)
    shapes = read_shapes(tmp_path, 100)
    assert (shapes.classes[1], shapes.train["label"].tolist()) == ("Bag", [1, 1])
    assert torch.equal(shapes.test["point_label"], 4 + (shapes.test["xyz"][..., 0] > 0))


def test_digits_become_hollow_solids(tmp_path):
    image = np.zeros((28, 28))
    image[4:24, 10:18] = 255
    rows = [[*image.ravel(), digit] for digit in range(7)]
    np.savetxt(tmp_path / "mnist.csv.gz", rows, "%d", ",")
    digits = read_shapes(tmp_path, 1000)
    assert digits.test["label"].tolist() == [0, 6]
    xyz = digits.train["xyz"][0]
    sides = xyz.amax(0) - xyz.amin(0)
    assert (sides / sides[0]).tolist() == pytest.approx([1, 0.4, 0.4], abs=0.03)
    assert (xyz.abs() / sides).amax(1).min() > 0.35


def test_s3dis_rooms_become_blocks_that_hold_each_point_once(tmp_path):
    rng = np.random.default_rng(0)
    for area in (1, 2, 5):
        for name in ("floor_1", "stairs_1"):
            rows = rng.random((150 * area, 6)) * (1.9, 0.9, 3, 255, 255, 255)
            write(tmp_path / f"Area_{area}/office_1/Annotations/{name}.txt", rows)
    rooms = read_scenes(tmp_path, 128, 0, "test")
    assert label_counts(rooms, "test") == {"floor": 750, "clutter": 750}
    assert rooms.test["extra"].shape[1:] == (128, 6)
    assert rooms.test["xyz"][..., :2].abs().max() <= 0.5
    assert label_counts(read_scenes(tmp_path, 128, 0, "validation"), "test")["floor"] == 300


def test_semantic_kittis_ids_become_its_classes(tmp_path):
    ids = np.array([10, 252 | 7 << 16, 40, 0], "<u4").repeat(50)
    for sequence in ("00", "08"):
        folder = tmp_path / "sequences" / sequence
        write(folder / "velodyne/000000.bin", np.random.default_rng(0).random((200, 4), "f4"))
        write(folder / "labels/000000.label", ids)
    assert label_counts(read_scenes(tmp_path, 64, 0, "test"), "test") == {"car": 100, "road": 50}
    with pytest.raises(ValueError, match=r"found no blocks .* in area or sequence 3"):
        read_scenes(tmp_path, 64, 3, "test")
    write(folder / "labels/000000.label", ids[1:])
    with pytest.raises(ValueError, match="has 199 labels, but its scan has 200 points"):
        read_scenes(tmp_path, 64, 0, "test")
