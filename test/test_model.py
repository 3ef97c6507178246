"""Model folders: what is shipped, and what is refused."""

import json
import shutil

import pytest

from pc_selforder.model import KINDS, MANIFEST, SHIPPED, open_model
from pc_selforder.networks import load_network


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(SHIPPED / "lidar", tmp_path / "mine")


def edit(folder, change):
    manifest = json.loads((folder / MANIFEST).read_bytes())
    change(manifest)
    (folder / MANIFEST).write_text(json.dumps(manifest))


@pytest.mark.parametrize(("name", "sorter"), [("lidar", "pyramid"), ("self-ordering", "top-k")])
def test_a_shipped_model_is_whole_small_and_names_no_machine(name, sorter):
    model = open_model(name)
    assert model.sorter == sorter
    assert all(load_network(model, part).kind == model.manifest[part]["kind"] for part in KINDS)
    content = b"".join(path.read_bytes() for path in model.folder.iterdir())
    assert len(content) < 5e6
    assert not any(mark in content for mark in (b"/tmp/", b"/home/", b"site-packages"))


def test_a_folder_may_borrow_a_shipped_network(copy):
    edit(copy, lambda manifest: manifest.update(encoder={"model": "self-ordering"}))
    model = open_model(str(copy))
    assert model.weights("encoder") == SHIPPED / "lidar" / "encoder.safetensors"
    assert model.onnx("scorer") == copy / "scorer.onnx"
    assert model.feature_size == open_model().feature_size


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda m: m.update(format=99), "format 99.*upgrade"),
        (lambda m: m.update(gain=0.2), "gain"),
        (lambda m: m.pop("scorer"), "has no entry 'scorer'"),
        (lambda m: m.update(scorer=3), "cannot be used"),
        (lambda m: m.update(sorter="bubble"), "expected pyramid or top-k"),
        (lambda m: m.update(sorter="top-k"), "of kind 'cell-mlp'; expected pointnet"),
        (lambda m: m["encoder"].update(kind="dgcnn"), "of kind 'dgcnn'; expected edge-conv"),
        (lambda m: m["scorer"]["statistics"].pop(), "reads other statistics"),
        (lambda m: m.update(encoder={"model": "../x"}), "expected lidar or self-ordering"),
    ],
)
def test_a_bad_manifest_is_refused_with_its_cause(copy, change, cause):
    edit(copy, change)
    with pytest.raises(ValueError, match=cause):
        open_model(str(copy))


def test_missing_and_damaged_files_are_named(copy):
    with pytest.raises(ValueError, match=r"nor a shipped model \(lidar, self-ordering\)"):
        open_model(str(copy / "nothing"))
    (copy / "scorer.onnx").unlink()
    with pytest.raises(ValueError, match=r"scorer\.onnx is missing"):
        open_model(str(copy))
    (copy / MANIFEST).write_text("{")
    with pytest.raises(ValueError, match=r"manifest\.json cannot be used"):
        open_model(str(copy))
