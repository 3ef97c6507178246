"""The Self-Ordering paper's protocol: frozen task networks judge the first points of each order."""

import time
from argparse import Namespace
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode
from tqdm import tqdm

from pc_selforder.networks import PointScorer
from pc_selforder.networks.dgcnn import take
from training.papers import orderings
from training.papers.data.dataset import Clouds, Dataset
from training.papers.inference import in_batches
from training.papers.orderings import Ordering
from training.report import Table, plot_lines

TIMED_CLOUDS = 32


def judge_ordering(
    ordering: Ordering, judges: Sequence[Any], clouds: Clouds, sizes: Sequence[int], device: str
) -> Table:
    """Each judge's metric, by the number of points kept."""
    kept = in_batches(lambda xyz: take(xyz, ordering(xyz, max(sizes))), device, clouds["xyz"])
    return {
        judge.metric: {str(size): judge.judge(kept[:, :size], clouds, device) for size in sizes}
        for judge in judges
    }


def orderings_of(name: str, network: Any) -> dict[str, Ordering]:
    """What a model's scorer, or a task's network, can order by."""
    found: dict[str, Ordering] = {}
    if isinstance(network, PointScorer):
        found[f"{name}: top scores"] = partial(orderings.top_scores, network)
    if hasattr(network, "backbone"):
        standardise = getattr(network, "standardise", None)
        found[f"{name}: cover"] = partial(
            orderings.cover, network.backbone, standardise=standardise
        )
    if hasattr(network, "order"):
        found[f"{name}: {network.method}"] = network.order
    if not found:
        raise ValueError(
            f"{name} cannot order shapes; expected a folder from pretrain --config paper, "
            "or from finetune's cover, ordering, pointnet or reconstruction"
        )
    return found


def _cost(work: Callable[[Tensor], Tensor], xyz: Tensor, device: str) -> dict[str, float]:
    """For one cloud of a batch. Only matrix products count as FLOPs, two for a multiply and add."""
    with FlopCounterMode(display=False) as counter:
        in_batches(work, device, xyz)
    seconds = []
    for _ in range(3):
        began = time.perf_counter()
        in_batches(work, device, xyz)
        seconds.append(time.perf_counter() - began)
    return {
        "MFLOPs": counter.get_total_flops() / len(xyz) / 1e6,
        "ms": 1e3 * min(seconds) / len(xyz),
    }


def _savings(
    judge: Any, candidates: dict[str, Ordering], xyz: Tensor, size: int, device: str
) -> Table:
    """Table 7: ordering and then judging the first points, beside judging them all."""

    def both(ordering: Ordering, xyz: Tensor) -> Tensor:
        return judge(take(xyz, ordering(xyz, size)))

    costs = {"all points": _cost(judge, xyz, device)}
    return costs | {
        name: _cost(partial(both, way), xyz, device) for name, way in candidates.items()
    }


def _check_judges(judges: list[Any]) -> None:
    metrics = {getattr(judge, "metric", None) for judge in judges}
    if not judges or None in metrics or len(metrics) < len(judges):
        raise ValueError(
            "--judge must name folders that finetune's pointnet, retrieval or reconstruction "
            "wrote, at most one of each"
        )


def run(
    args: Namespace, shapes: Dataset, folder: Path, networks: dict[str, Any], judges: list[Any]
) -> dict[str, Table]:
    """`networks` are those of --model, by name, and `judges` those of --judge."""
    test, device, sizes = shapes.test, args.device, sorted(set(args.sizes))
    if not 1 <= sizes[0] <= sizes[-1] <= test["xyz"].shape[1]:
        raise ValueError(f"--sizes must be from 1 to the shapes' {test['xyz'].shape[1]} points")
    _check_judges(judges)
    candidates: dict[str, Ordering] = {
        "random": orderings.random_points,
        "farthest point": orderings.farthest_points,
    }
    for name, network in networks.items():
        candidates |= orderings_of(name, network)
    tables: dict[str, Table] = {judge.metric: {} for judge in judges}
    for name, ordering in tqdm(candidates.items(), "orderings"):
        torch.manual_seed(args.seed)
        for metric, row in judge_ordering(ordering, judges, test, sizes, device).items():
            tables[metric][name] = row
    for judge in judges:
        table, whole = tables[judge.metric], judge.judge(test["xyz"], test, device)
        table["all points"] = dict.fromkeys(map(str, sizes), whole)
        plot_lines(
            folder / f"{judge.metric.split()[0].lower()}.png", table, "points kept", judge.metric
        )
    costs = _savings(judges[0], candidates, test["xyz"][:TIMED_CLOUDS], sizes[-1], device)
    return tables | {f"cost with the first judge, at {sizes[-1]} points": costs}
