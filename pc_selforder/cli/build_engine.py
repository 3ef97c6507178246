"""Build a model's TensorRT engines for this device."""

import argparse

from pc_selforder.parameters import PARAMETERS, check


def add_arguments(parser: argparse.ArgumentParser) -> None:
    for name in ("model", "device"):
        parameter = PARAMETERS[name]
        parser.add_argument(
            f"--{name}", type=parameter.type, default=parameter.default, help=parameter.help
        )


def run(arguments: argparse.Namespace) -> None:
    from pc_selforder.backends.gpu import engine
    from pc_selforder.model import open_model

    model, trt = open_model(arguments.model), engine.import_tensorrt()
    gpu = engine.gpu_for(trt, check("device", arguments.device))
    for path in engine.build_engines(trt, model, gpu, engine.cache_folder()):
        print("Built", path)
    print(f"The engines fit {gpu}, with {trt.__name__} {trt.__version__}.")
