"""Real engines from the real builder; their loading with a stand-in, as it needs a GPU."""

import shutil
from types import SimpleNamespace

import pytest
import stand_in_tensorrt as stand_in

from pc_selforder.backends.gpu import engine
from pc_selforder.cli import main
from pc_selforder.model import MANIFEST, SHIPPED, open_model

TENSORS = {"statistics": ((5, 24), 1024), "output": ((5, 1), 2048)}


@pytest.fixture
def trt(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return pytest.importorskip("tensorrt_rtx", reason="only TensorRT-RTX builds without a GPU")


@pytest.mark.parametrize("name", [path.parent.name for path in SHIPPED.glob(f"*/{MANIFEST}")])
def test_every_shipped_network_builds(trt, name, capsys):
    assert main(["build-engine", "--model", name]) == 0
    for network in ("scorer", "encoder"):
        (path,) = engine.built_engines(trt, open_model(name), "any", network)
        assert path.stat().st_size > 10_000
    assert len(list(engine.cache_folder().iterdir())) == 2
    assert "The engines fit" in capsys.readouterr().out


def test_engines_are_built_without_tf32(trt, monkeypatch, tmp_path):
    allowed = []

    def build(builder, network, config):
        allowed.append(config.get_flag(trt.BuilderFlag.TF32))
        return b"plan"

    monkeypatch.setattr(trt.Builder, "build_serialized_network", build)
    engine.build_engine(trt, open_model().onnx("scorer"), "any", tmp_path)
    assert allowed == [False]


def test_the_key_changes_with_the_network_the_version_and_the_gpu():
    model = open_model()
    names = {
        engine.engine_name(SimpleNamespace(__name__="tensorrt", __version__=version), onnx, gpu)[
            -23:
        ]
        for version in ("10.3.0", "11.0.0")
        for onnx in (model.onnx("scorer"), model.onnx("encoder"))
        for gpu in ("Orin", "Thor")
    }
    assert len(names) == 8


def test_a_missing_damaged_or_stale_engine_is_rebuilt(trt, monkeypatch, tmp_path):
    monkeypatch.setattr(engine, "_runtime", lambda trt: stand_in.Runtime())
    model = open_model(str(shutil.copytree(open_model().folder, tmp_path / "model")))
    plan = engine.load_engine(trt, model, "any", "scorer")
    (path,) = engine.cache_folder().iterdir()
    path.write_bytes(plan + b"reused")
    assert engine.load_engine(trt, model, "any", "scorer").endswith(b"reused")
    path.write_bytes(plan[:100])
    assert engine.load_engine(trt, model, "any", "scorer") == path.read_bytes() != plan[:100]
    shutil.copyfile(model.onnx("encoder"), model.onnx("scorer"))
    engine.load_engine(trt, model, "any", "scorer")
    assert len(list(engine.cache_folder().iterdir())) == 2


def test_a_broken_onnx_file_is_named_and_leaves_nothing(trt, tmp_path):
    (tmp_path / "bad.onnx").write_bytes(open_model().onnx("scorer").read_bytes()[:999])
    with pytest.raises(ValueError, match=r"cannot read .*bad\.onnx"):
        engine.build_engine(trt, tmp_path / "bad.onnx", "any", tmp_path / "engines")
    assert not (tmp_path / "engines").exists()


@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        ("context", "execution context"),
        ("shape", "refuses shape"),
        ("address", "no tensor named"),
        ("run", "could not run"),
    ],
)
def test_every_refusal_by_tensorrt_is_an_error(refusal, cause):
    with pytest.raises(RuntimeError, match=cause):
        engine.bind(stand_in.Engine(refusal), TENSORS, 0)()
