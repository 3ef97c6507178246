"""Trains the scorer and the encoder without human labels, and writes a model folder."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from training import command
from training.settings import Settings, load_settings

METHODS = {"self-ordering": ("scorer",), "uld-net": ("encoder",), "both": ("scorer", "encoder")}


def parser() -> argparse.ArgumentParser:
    parser = command.new_parser("pretrain", __doc__, "lidar")
    add = parser.add_argument
    add(
        "--data",
        type=Path,
        help="a folder of PCD or KITTI .bin scans, to add to the simulated ones; "
        "with the paper's settings, a set of shapes such as ModelNet40 instead",
    )
    add(
        "--method",
        choices=METHODS,
        default="both",
        help="train the scorer, the encoder or both; the other comes from a shipped model",
    )
    add("--export-trt", action="store_true", help="also build TensorRT engines")
    return parser


def pretrain(args: argparse.Namespace) -> None:
    from pc_selforder.backends import engine
    from pc_selforder.model import KINDS, open_model

    # Everything that can be refused is refused before the minutes of training.
    settings = load_settings(args.config, args.set)
    trt = engine.import_tensorrt() if args.export_trt else None
    gpu = _engine_gpu() if trt and trt.__name__ == "tensorrt" else engine.ANY_RTX
    if not (_lidar if settings["base"] == "lidar" else _paper)(args, settings):
        return
    out, folder = args.out, shlex.quote(str(args.out.resolve()))
    print(f"Wrote {out}. Use it with:\n  ros2 launch pc_selforder reduce.launch.py model:={folder}")
    if trt:
        for onnx in map(open_model(str(out.resolve())).onnx, KINDS):
            print("Built", engine.build_engine(trt, onnx, gpu, out / "engines"))
        print(f"The engines fit {gpu}, with {trt.__name__} {trt.__version__}. On the robot, run:")
        print(f"  pc-selforder build-engine --model {folder}")


def _engine_gpu() -> str:
    import torch

    if not torch.cuda.is_available():
        raise ValueError("tensorrt builds engines only on a GPU, and torch sees none")
    return torch.cuda.get_device_name()


def _real_scans(folder: Path | None) -> list[Path]:
    from pc_selforder.io import find_clouds
    from training.data.scans import read_level

    files = find_clouds(folder) if folder else []
    for path in files:
        read_level(path)
    return files


def _origin(args: argparse.Namespace, record: dict[str, Any]) -> dict[str, Any]:
    return {"command": args.command, "seed": args.seed} | record


def _lidar(args: argparse.Namespace, settings: Settings) -> bool:
    """Returns whether this is the rank that wrote --out."""
    from pc_selforder.model import open_model
    from pc_selforder.parameters import check
    from training import export, lidar

    gain, files = check("gain", settings["gain"] or -1), _real_scans(args.data)
    record = {"real scans": len(files), "settings": settings}
    with command.training_run(args, record) as (out, logs), export.new_model(out, gain) as model:
        if "scorer" in METHODS[args.method]:
            scorer = lidar.train_scorer(settings, files, args.seed, args.device, logs)
            export.write_network(model, "scorer", scorer, _origin(args, record))
        else:
            export.copy_network(model, "scorer", open_model())
        if "encoder" in METHODS[args.method]:
            onnx = model.onnx("scorer").read_bytes()
            encoder = lidar.train_encoder(settings, files, onnx, args.seed, args.device, logs)
            export.write_network(model, "encoder", encoder, _origin(args, record))
        else:
            export.copy_network(model, "encoder", open_model())
    return out == args.out


def _paper(args: argparse.Namespace, settings: Settings) -> bool:
    """Returns whether this is the rank that wrote --out."""
    from training import export, paper
    from training.data.shapes import read_shapes, reader_for

    for name in METHODS[args.method]:
        paper.new_objective(name, settings, args.seed)  # It refuses settings that contradict.
    clouds, files = None, []
    if args.data and reader_for(args.data):
        shapes = read_shapes(args.data, paper.cloud_size(settings), args.split, args.classes)
        clouds = shapes.train["xyz"]
        if clouds.shape[1] < paper.cloud_size(settings):
            raise ValueError(
                f"the shapes in {args.data} have {clouds.shape[1]} points; "
                "set scorer.points and encoder.shape.points to no more"
            )
    else:
        files = _real_scans(args.data)
    source = {"real scans": len(files)} if clouds is None else {"shapes": len(clouds)}
    record = source | {"settings": settings}
    with (
        command.training_run(args, record) as (out, logs),
        export.new_model(out, 1.0, "top-k") as model,
    ):
        clouds = paper.scan_clouds(settings, files, args.seed) if clouds is None else clouds
        for name, lender in (("scorer", "self-ordering"), ("encoder", "lidar")):
            if name in METHODS[args.method]:
                network, reached = paper.train(name, settings, clouds, args.seed, args.device, logs)
                export.write_network(model, name, network, _origin(args, record | reached))
            else:
                model.manifest[name] = {"model": lender}
    return out == args.out


def main(argv: Sequence[str] | None = None) -> int:
    return command.run(parser(), pretrain, argv)


if __name__ == "__main__":
    sys.exit(main())
