"""What `training.pretrain` does with the paper's settings."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from torch import Tensor

from pc_selforder.model import open_model
from training import digest, export
from training.budget import Budget, by_network
from training.papers import recipe
from training.papers.data.shapes import read_shapes, reader_for
from training.robot.recordings import recorded
from training.run import Run
from training.schedule import Schedule
from training.schema import Settings

LENDERS = {"scorer": "self-ordering", "encoder": "lidar"}  # of the network that is not trained


def _clouds(run: Run, settings: Settings, budget: Budget) -> tuple[Tensor, dict[str, Any]]:
    """(S, N, 3) shapes, or samples of scans, and how many of which they are."""
    args, size = run.args, recipe.cloud_size(settings)
    facts = {"settings": settings, "--method": args.method}
    if not (args.data and reader_for(args.data)):
        with recorded(args.data, args.topic, args.up, budget) as real:
            run.pin(facts | real.facts | {"real scans": real.found, "shapes": None})
            clouds = recipe.scan_clouds(settings, real.files, args.seed, budget)
        return clouds, {"real scans": len(real.files)}
    clouds = read_shapes(args.data, size, args.split, args.classes).train["xyz"]
    if clouds.shape[1] < size:
        raise ValueError(
            f"the shapes in {args.data} have {clouds.shape[1]} points; "
            "set scorer.points and encoder.shape.points to no more"
        )
    content = digest.of_arrays([clouds])
    run.pin(facts | {"real scans": None, "shapes": len(clouds), "content": content})
    return clouds, {"shapes": len(clouds)}


def pretrain_papers(run: Run, settings: Settings, networks: Sequence[str], budget: Budget) -> None:
    if run.args.model:
        raise ValueError("--model goes with the lidar settings; the papers train from scratch")
    # Made first, since they refuse settings that contradict each other.
    objectives = {name: recipe.new_objective(name, settings, run.args.seed) for name in networks}
    clouds, source = _clouds(run, settings, budget)
    with export.new_model(run.out, 1.0, "top-k") as model:
        for name, part in by_network(settings, networks, budget):
            schedule = part.squeezed(Schedule(**settings[name]["schedule"]))
            reached = asdict(run.fit(objectives[name], {"xyz": clouds}, schedule, name))
            origin = run.origin(source | {"settings": settings} | reached)
            export.write_network(model, name, objectives[name].network, origin)
        for name in LENDERS.keys() - networks:
            export.copy_network(model, name, open_model(LENDERS[name]))
