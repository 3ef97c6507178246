"""Trains the scorer and the encoder without human labels, and writes a model folder."""

import argparse
import shlex
import sys
from collections.abc import Sequence
from contextlib import ExitStack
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
        help="your scans (a bag, a file or a folder) to fit the shipped model to; "
        "with the paper's settings, also a set of shapes such as ModelNet40",
    )
    add(
        "--method",
        choices=METHODS,
        default="both",
        help="train the scorer, the encoder or both; the other comes from a shipped model",
    )
    add("--topic", help="the cloud topic, if the bag has several")
    add(
        "--up",
        type=float,
        nargs=3,
        default=(0, 0, 1),
        metavar=("X", "Y", "Z"),
        help="which way is up in the scans",
    )
    start = parser.add_mutually_exclusive_group().add_argument
    start("--model", help="the model to go on from (default with --data: lidar)")
    start("--scratch", action="store_true", help="start from random weights, and hold no scan out")
    add("--export-trt", action="store_true", help="also build TensorRT engines")
    return parser


def pretrain(args: argparse.Namespace) -> None:
    from pc_selforder.backends.gpu import engine
    from pc_selforder.model import open_model

    # Everything that can be refused is refused before the minutes of training.
    settings = load_settings(args.config, args.set)
    trt = engine.import_tensorrt() if args.export_trt else None
    gpu = engine.gpu_for(trt, 0) if trt else ""
    with ExitStack() as stack:
        if not (_lidar if settings["base"] == "lidar" else _paper)(args, settings, stack):
            return
    out, folder = args.out, shlex.quote(str(args.out.resolve()))
    print(f"Use {out} with:\n  ros2 launch pc_selforder reduce.launch.py model:={folder}")
    if trt:
        model = open_model(str(out.resolve()))
        for path in engine.build_engines(trt, model, gpu, out / "engines"):
            print("Built", path)
        print(f"The engines fit {gpu}, with {trt.__name__} {trt.__version__}. On the robot, run:")
        print(f"  pc-selforder build-engine --model {folder}")


def _real_scans(args: argparse.Namespace, stack: ExitStack) -> list[Path]:
    from training.robot.recordings import as_files, taught_scans

    return (
        stack.enter_context(as_files(taught_scans(args.data, args.topic, args.up)))
        if args.data
        else []
    )


def _origin(args: argparse.Namespace, record: dict[str, Any]) -> dict[str, Any]:
    return {"command": args.command, "seed": args.seed} | record


def _lidar(args: argparse.Namespace, settings: Settings, stack: ExitStack) -> bool:
    """Returns whether this is the rank that wrote --out."""
    from pc_selforder.model import open_model
    from pc_selforder.parameters import check
    from training import export, report
    from training.robot import recipe
    from training.robot.before_after import before_and_after
    from training.robot.recordings import held_out

    gain = check("gain", settings["gain"] or -1)
    onward = args.model or (args.data and not args.scratch)
    start = recipe.starting_model(args.model or "") if onward else None
    files = _real_scans(args, stack)
    files, tested = held_out(files) if start and files else (files, [])
    record = {"real scans": len(files), "from": start and start.folder.name, "settings": settings}
    with (
        command.training_run(args, record, load_settings(settings["base"])) as (out, logs),
        export.new_model(out, gain) as model,
    ):
        run = args.seed, args.device, logs, start
        if "scorer" in METHODS[args.method]:
            scorer = recipe.train_scorer(settings, files, *run)
            export.write_network(model, "scorer", scorer, _origin(args, record))
        else:
            export.copy_network(model, "scorer", start or open_model())
        if "encoder" in METHODS[args.method]:
            encoder = recipe.train_encoder(settings, files, model.onnx("scorer").read_bytes(), *run)
            export.write_network(model, "encoder", encoder, _origin(args, record))
        else:
            export.copy_network(model, "encoder", start or open_model())
    if start and tested and out == args.out:
        tables = {
            f"{len(tested)} held-out scans, model-labelled": before_and_after(
                start.folder, out.resolve(), tested
            )
        }
        report.write(out, tables, args, {})
        report.show(tables, out)
    return out == args.out


def _paper(args: argparse.Namespace, settings: Settings, stack: ExitStack) -> bool:
    """Returns whether this is the rank that wrote --out."""
    from pc_selforder.model import open_model
    from training import export
    from training.papers import recipe
    from training.papers.data.shapes import read_shapes, reader_for

    if args.model:
        raise ValueError("--model goes with the lidar settings; the papers train from scratch")
    for name in METHODS[args.method]:
        recipe.new_objective(name, settings, args.seed)  # It refuses settings that contradict.
    clouds, files = None, []
    if args.data and reader_for(args.data):
        shapes = read_shapes(args.data, recipe.cloud_size(settings), args.split, args.classes)
        clouds = shapes.train["xyz"]
        if clouds.shape[1] < recipe.cloud_size(settings):
            raise ValueError(
                f"the shapes in {args.data} have {clouds.shape[1]} points; "
                "set scorer.points and encoder.shape.points to no more"
            )
    else:
        files = _real_scans(args, stack)
    source = {"real scans": len(files)} if clouds is None else {"shapes": len(clouds)}
    record = source | {"settings": settings}
    with (
        command.training_run(args, record, load_settings(settings["base"])) as (out, logs),
        export.new_model(out, 1.0, "top-k") as model,
    ):
        clouds = recipe.scan_clouds(settings, files, args.seed) if clouds is None else clouds
        for name, lender in (("scorer", "self-ordering"), ("encoder", "lidar")):
            if name in METHODS[args.method]:
                network, reached = recipe.train(
                    name, settings, clouds, args.seed, args.device, logs
                )
                export.write_network(model, name, network, _origin(args, record | reached))
            else:
                export.copy_network(model, name, open_model(lender))
    return out == args.out


def main(argv: Sequence[str] | None = None) -> int:
    return command.run(parser(), pretrain, argv)


if __name__ == "__main__":
    sys.exit(main())
