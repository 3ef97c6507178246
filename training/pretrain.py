"""Trains the scorer and the encoder without human labels, and writes a model folder."""

import argparse
import shlex
import sys
import time
from collections.abc import Sequence
from pathlib import Path


def parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("python -m training.pretrain", description=__doc__)
    add = parser.add_argument
    add(
        "--data",
        type=Path,
        help="a folder of PCD or KITTI .bin scans, to add to the simulated ones",
    )
    add(
        "--method",
        choices=("self-ordering", "uld-net", "both"),
        default="both",
        help="train the scorer, the encoder or both; the other is copied from the shipped model",
    )
    add("--config", default="lidar", help="a preset's name or a YAML file (default: lidar)")
    add("--export-trt", action="store_true", help="also build TensorRT engines")
    add("--out", type=Path, help="the folder to make (default: models/DATE-TIME)")
    add("--seed", type=int, default=0)
    add("--device", help="a torch device (default: cuda if there is one)")
    return parser


def pretrain(args: argparse.Namespace, command: str) -> None:
    import torch

    from pc_selforder.backends import engine
    from pc_selforder.io import find_clouds
    from pc_selforder.model import open_model
    from pc_selforder.parameters import check
    from training import export, lidar
    from training.data.scans import read_level
    from training.settings import load_settings

    # Everything that can be refused is refused before the minutes of training.
    out = args.out or Path("models", time.strftime("%Y%m%d-%H%M%S"))
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise ValueError(f"{out} already exists; give --out a new folder")
    settings = load_settings(args.config)
    gain = check("gain", settings["gain"] or -1)
    trt = engine.import_tensorrt() if args.export_trt else None
    gpu = engine.ANY_RTX
    if trt and trt.__name__ == "tensorrt":
        if not torch.cuda.is_available():
            raise ValueError("tensorrt builds engines only on a GPU, and torch sees none")
        gpu = torch.cuda.get_device_name()
    files = find_clouds(args.data) if args.data else []
    for path in files:
        read_level(path)
    device = args.device or ("cuda" if torch.cuda.is_available() else "cpu")
    record = {"command": command, "real scans": len(files), "seed": args.seed, "settings": settings}

    with export.new_model(out, gain) as model:
        if args.method == "uld-net":
            export.copy_network(model, "scorer", open_model())
        else:
            export.write_network(
                model, "scorer", lidar.train_scorer(settings, files, args.seed, device), record
            )
        if args.method == "self-ordering":
            export.copy_network(model, "encoder", open_model())
        else:
            encoder = lidar.train_encoder(
                settings, files, model.onnx("scorer").read_bytes(), args.seed, device
            )
            export.write_network(model, "encoder", encoder, record)
    folder = shlex.quote(str(out.resolve()))
    print(f"Wrote {out}. Use it with:\n  ros2 launch pc_selforder reduce.launch.py model:={folder}")
    if trt:
        for network in ("scorer", "encoder"):
            print("Built", engine.build_engine(trt, out / f"{network}.onnx", gpu, out / "engines"))
        print(f"The engines fit {gpu}, with {trt.__name__} {trt.__version__}. On the robot, run:")
        print(f"  pc-selforder build-engine --model {folder}")


def main(argv: Sequence[str] | None = None) -> int:
    arguments, program = list(sys.argv[1:] if argv is None else argv), parser()
    args = program.parse_args(arguments)
    try:
        pretrain(args, f"{program.prog} {shlex.join(arguments)}".strip())
    except (ValueError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
