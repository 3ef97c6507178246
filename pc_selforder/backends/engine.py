"""Builds TensorRT engines from ONNX files."""

import hashlib
import os
import tempfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

MAX_ROWS = 32768
USUAL_ROWS = 8192
ANY_RTX = "any GPU that TensorRT-RTX supports"


def import_tensorrt() -> ModuleType:
    for name in ("tensorrt", "tensorrt_rtx"):
        if find_spec(name):
            return import_module(name)
    raise ValueError(
        "TensorRT is not installed. JetPack has it (`sudo apt install python3-libnvinfer`); "
        "elsewhere run `pip install tensorrt` or, without a GPU, `pip install tensorrt-rtx-cu13`"
    )


def engine_name(trt: ModuleType, onnx: Path, gpu: str) -> str:
    """An engine fits one ONNX file (which holds the precision), TensorRT version and GPU."""
    key = onnx.read_bytes() + f"{trt.__name__} {trt.__version__} {gpu}".encode()
    return f"{onnx.stem}-{hashlib.sha256(key).hexdigest()[:16]}.engine"


def build_engine(trt: ModuleType, onnx: Path, gpu: str, folder: Path) -> Path:
    """Build an engine that takes 1 to MAX_ROWS rows, and write it into `folder`."""
    logger = trt.Logger(trt.Logger.ERROR)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(onnx.read_bytes()):
        errors = "; ".join(str(parser.get_error(i)) for i in range(parser.num_errors))
        raise ValueError(f"TensorRT cannot read {onnx}: {errors}")
    config, profile = builder.create_builder_config(), builder.create_optimization_profile()
    for tensor in map(network.get_input, range(network.num_inputs)):
        shapes = (
            [rows if size < 0 else size for size in tensor.shape]
            for rows in (1, USUAL_ROWS, MAX_ROWS)
        )
        profile.set_shape(tensor.name, *shapes)
    config.add_optimization_profile(profile)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise ValueError(f"TensorRT could not build {onnx}; its log above has the cause")
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / engine_name(trt, onnx, gpu)
    with tempfile.TemporaryDirectory(dir=folder) as temporary:
        Path(temporary, path.name).write_bytes(plan)
        os.replace(Path(temporary, path.name), path)
    return path
