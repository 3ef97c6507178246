"""Builds, caches and binds TensorRT engines."""

import hashlib
import os
from collections.abc import Callable, Iterator
from functools import cache
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from pc_selforder.backends.gpu.names import gpu_name, use_gpu
from pc_selforder.backends.gpu.packages import hint, jetpack
from pc_selforder.io.atomic import atomic
from pc_selforder.model import KINDS, Model

MAX_ROWS = 32768
USUAL_ROWS = 8192
POINTNET_ROWS = 4096  # The paper's scorer holds 2,048 numbers for each.
ANY_RTX = "any GPU that TensorRT-RTX supports"


def import_tensorrt() -> ModuleType:
    for name in ("tensorrt", "tensorrt_rtx"):
        if find_spec(name):
            try:
                return import_module(name)
            except ImportError as error:
                raise ValueError(
                    f"{name} does not load ({error}); install {hint('tensorrt')}"
                ) from error
    rtx = "" if jetpack() else ", or `pip install tensorrt-rtx-cu13` to build without a GPU"
    raise ValueError(f"TensorRT is missing; install {hint('tensorrt')}{rtx}")


@cache
def _logger(trt: ModuleType) -> Any:
    """TensorRT keeps the first logger it is given for the life of the process."""
    return trt.Logger(trt.Logger.ERROR)


@cache
def _runtime(trt: ModuleType) -> Any:
    """It must outlive its engines."""
    return trt.Runtime(_logger(trt))


def cache_folder() -> Path:
    return Path(
        os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pc_selforder", "engines"
    )


def source(model: Model, network: str) -> Path:
    """The ONNX file to build from: the half-precision one, for a network that is safe in it."""
    half = model.onnx(network).with_suffix(".fp16.onnx")
    return half if half.is_file() else model.onnx(network)


def gpu_for(trt: ModuleType, index: int) -> str:
    """Makes GPU `index` the one that engines are built for, and names what they will fit."""
    if trt.__name__ == "tensorrt_rtx":
        return ANY_RTX
    name = gpu_name(index)
    use_gpu(index)
    return name


def engine_name(trt: ModuleType, onnx: Path, gpu: str) -> str:
    """An engine fits one ONNX file (which holds the precision), TensorRT version and GPU."""
    gpu = ANY_RTX if trt.__name__ == "tensorrt_rtx" else gpu
    key = onnx.read_bytes() + f"{trt.__name__} {trt.__version__} {gpu} no TF32".encode()
    return f"{onnx.name.partition('.')[0]}-{hashlib.sha256(key).hexdigest()[:16]}.engine"


def build_engine(trt: ModuleType, onnx: Path, gpu: str, folder: Path) -> Path:
    """Build an engine whose number of rows is free up to a limit, and write it into `folder`."""
    logger = _logger(trt)
    builder = trt.Builder(logger)
    network = builder.create_network(1 << int(trt.NetworkDefinitionCreationFlag.STRONGLY_TYPED))
    parser = trt.OnnxParser(network, logger)
    if not parser.parse(onnx.read_bytes()):
        errors = "; ".join(str(parser.get_error(i)) for i in range(parser.num_errors))
        raise ValueError(f"TensorRT cannot read {onnx}: {errors}")
    config, profile = builder.create_builder_config(), builder.create_optimization_profile()
    # It is on by default, and leaves FP32 inputs no more digits than FP16 has: scores would tie.
    config.clear_flag(trt.BuilderFlag.TF32)
    for tensor in map(network.get_input, range(network.num_inputs)):
        most = POINTNET_ROWS if tensor.name == "xyz" else MAX_ROWS
        counts = 1, min(USUAL_ROWS, most), most
        shapes = ([rows if size < 0 else size for size in tensor.shape] for rows in counts)
        profile.set_shape(tensor.name, *shapes)
    config.add_optimization_profile(profile)
    plan = builder.build_serialized_network(network, config)
    if plan is None:
        raise ValueError(f"TensorRT could not build {onnx}; its log above has the cause")
    path = folder / engine_name(trt, onnx, gpu)
    with atomic(path) as draft:
        draft.write_bytes(plan)
    return path


def build_engines(trt: ModuleType, model: Model, gpu: str, folder: Path) -> Iterator[Path]:
    """Build each of the model's networks in turn."""
    for network in KINDS:
        yield build_engine(trt, source(model, network), gpu, folder)


def built_engines(trt: ModuleType, model: Model, gpu: str, network: str) -> list[Path]:
    """The engines on disk that fit, from the cache and then from the model's own folder."""
    name = engine_name(trt, source(model, network), gpu)
    return [
        path for path in (cache_folder() / name, model.folder / "engines" / name) if path.is_file()
    ]


def load_engine(trt: ModuleType, model: Model, gpu: str, network: str) -> Any:
    """An engine that fits, built anew if those on disk are missing, stale or damaged."""
    for path in built_engines(trt, model, gpu, network):
        if (engine := _runtime(trt).deserialize_cuda_engine(path.read_bytes())) is not None:
            return engine
    path = build_engine(trt, source(model, network), gpu, cache_folder())
    if (engine := _runtime(trt).deserialize_cuda_engine(path.read_bytes())) is None:
        raise ValueError(
            f"{trt.__name__} {trt.__version__} built {path} but cannot load it on {gpu}"
        )
    return engine


def bind(
    engine: Any, tensors: dict[str, tuple[tuple[int, ...], int]], stream: int
) -> Callable[[], None]:
    """An action that runs `engine` in `stream`. `tensors` gives each one's shape and address."""
    context = engine.create_execution_context()
    if context is None:
        raise RuntimeError(
            "TensorRT could not make an execution context; the GPU may be out of memory"
        )
    for name, (shape, address) in tensors.items():
        if name != "output" and not context.set_input_shape(name, shape):
            raise RuntimeError(
                f"the engine refuses shape {shape} for {name}; it takes up to {MAX_ROWS:,} rows"
            )
        if not context.set_tensor_address(name, address):
            raise RuntimeError(f"the engine has no tensor named {name}")

    def run() -> None:
        if not context.execute_async_v3(stream):
            raise RuntimeError("TensorRT could not run the engine; its log above has the cause")

    return run
