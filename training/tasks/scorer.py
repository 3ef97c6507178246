"""Fits the robot's scorer to a user's boxes or point labels, or to their detector's output."""

from functools import partial
from pathlib import Path

import numpy as np

from pc_selforder.model import MANIFEST, Model
from pc_selforder.networks import load_network
from pc_selforder.parameters import check
from pc_selforder.simulate import things
from training import export, lidar
from training.before_after import before_and_after
from training.data import cells
from training.data.kitti import labelled_scans
from training.data.prepare import Examples
from training.data.recordings import held_out, staged
from training.data.scans import draw_scan
from training.tasks.job import Job, Table


def _examples(files: list[Path], real_share: float, rng: np.random.Generator) -> Examples:
    """Small obstacles are put in whatever the labels say, so that fitting cannot unlearn them."""
    return cells.augmented_examples(draw_scan(files, real_share, rng, (things.obstacle,)), rng)


def run(job: Job) -> Table:
    args, settings, start = job.args, job.settings, lidar.starting_model(job.args.model or "")
    model = Model(job.out, start.manifest | {"gain": check("gain", settings["gain"] or -1)})
    with staged(labelled_scans(args.data, settings["min_confidence"])) as files:
        fitted, tested = held_out(files)
        if not tested:
            raise ValueError(f"{args.data} has one scan; fitting needs another to hold out")
        scorer, make = (
            load_network(start, "scorer"),
            partial(_examples, fitted, settings["real_share"]),
        )
        lidar.fit_scorer(scorer, make, settings, args.seed, args.device, job.logs)
        origin = {
            "command": args.command,
            "from": start.manifest["scorer"]["training"],
            "settings": settings,
        }
        export.write_network(model, "scorer", scorer, origin | {"labelled scans": len(fitted)})
        export.copy_network(model, "encoder", start)
        export.write_json(job.out / MANIFEST, model.manifest)
        return before_and_after(start.folder, job.out.resolve(), tested)
