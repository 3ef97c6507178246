"""Fits the robot's scorer to a user's boxes or point labels, or to their detector's output."""

from functools import partial
from pathlib import Path

import numpy as np

from pc_selforder.model import MANIFEST, Model
from pc_selforder.networks import CellScorer
from pc_selforder.parameters import check
from pc_selforder.simulate import things
from training import digest, export
from training.budget import Budget
from training.prepare import Examples
from training.report import Table
from training.robot import cells, recipe
from training.robot.before_after import before_and_after
from training.robot.inputs import UNRECORDED_SHAPE
from training.robot.kitti import files_read, labelled_scans
from training.robot.recordings import as_files, held_out
from training.robot.scans import draw_scan
from training.run import Run
from training.schema import Settings


def _examples(files: list[Path], real_share: float, rng: np.random.Generator) -> Examples:
    """Small obstacles are put in whatever the labels say, so that fitting cannot unlearn them."""
    return cells.augmented_examples(draw_scan(files, real_share, rng, (things.obstacle,)), rng)


def fit_to_labels(run: Run, settings: Settings, out: Path, budget: Budget) -> Table:
    """Write a model into `out`, and return its figures beside those of the one it started from."""
    args = run.args
    start = recipe.starting_model(args.model or "")
    model = Model(out, start.manifest | {"gain": check("gain", settings["gain"] or -1)})
    content = digest.of_files(files_read(args.data))
    run.pin({"content": content, "starting weights": digest.of_weights(start.folder)})
    with as_files(labelled_scans(args.data, settings["min_confidence"], budget)) as files:
        fitted, tested = held_out(files)
        if not tested:
            raise ValueError(f"{args.data} has one scan; fitting needs another to hold out")
        scorer = recipe.starting_network(CellScorer, "scorer", UNRECORDED_SHAPE, start, run)
        make = partial(_examples, fitted, settings["real_share"])
        recipe.fit_scorer(scorer, make, settings, run, budget.before_closing())
        origin = {
            "command": args.command,
            "from": start.manifest["scorer"]["training"],
            "settings": settings,
        }
        export.write_network(model, "scorer", scorer, origin | {"labelled scans": len(fitted)})
        export.copy_network(model, "encoder", start)
        export.write_json(out / MANIFEST, model.manifest)
        return before_and_after(start.folder, out.resolve(), tested, budget)
