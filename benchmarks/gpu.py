"""Times a GPU back end from host memory to host memory, beside two peers in plain torch.

python benchmarks/gpu.py FOLDER_OF_SCANS [--backend tensorrt]
"""

import argparse
import time
from collections.abc import Callable
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from pc_selforder import Reducer
from pc_selforder.geometry.cloud import xyz_of
from pc_selforder.io import find_clouds, read_cloud

POINTS, BUDGET, VOXEL_M = 120_000, 8192, 0.55


def paper_scorer() -> Callable[[np.ndarray], Any]:
    """Self-Ordering's PointNet (D = 2,048), Equation 5 and top K, with random weights."""
    layers = [
        (nn.Linear(a, b), nn.BatchNorm1d(b), nn.ReLU())
        for a, b in pairwise((3, 64, 64, 64, 128, 2048))
    ]
    network = nn.Sequential(*(layer for block in layers for layer in block)).cuda().eval()

    @torch.no_grad()
    def select(xyz: np.ndarray) -> Any:
        features = network(torch.from_numpy(xyz).cuda())
        return (
            (2 * torch.sigmoid((features - features.amax(0)) / 0.5))
            .mean(1)
            .topk(BUDGET)
            .indices.cpu()
        )

    return select


def voxel_filter(xyz: np.ndarray) -> Any:
    cells = (torch.from_numpy(xyz).cuda() / VOXEL_M).floor().long() + 2**20
    keys, cell = (cells[:, 0] << 42 | cells[:, 1] << 21 | cells[:, 2]).unique(return_inverse=True)
    rows = torch.arange(len(xyz), device="cuda")
    return torch.empty_like(keys).scatter_reduce(0, cell, rows, "amin", include_self=False).cpu()


def copy_only(xyz: np.ndarray) -> Any:
    return torch.from_numpy(xyz).cuda()[:BUDGET].cpu()


def median_ms(call: Callable[[Any], Any], clouds: list[Any], repeats: int) -> float:
    times = []
    for source in clouds * (repeats + 1):
        cloud = source * 1  # A new array each time, as a driver's message would be.
        torch.cuda.synchronize()
        start = time.perf_counter()
        call(cloud)
        times.append(time.perf_counter() - start)
    return 1000 * float(np.median(times[len(clouds) :]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scans", type=Path)
    parser.add_argument("--backend", default="cuda", choices=("cuda", "tensorrt"))
    args = parser.parse_args()
    scans = [xyz_of(read_cloud(path), 10**7) for path in find_clouds(args.scans)[:12]]
    clouds = [np.resize(xyz, (POINTS, 3)).astype(np.float32) for xyz in scans]
    tiles = np.float32([(200 * (i % 4), 200 * (i // 4), 0) for i in range(10)])
    large = [(xyz + tiles[:, None]).reshape(-1, 3) for xyz in clouds[:3]]

    free = torch.cuda.mem_get_info()[0]
    reducer, cpu = Reducer(BUDGET, backend=args.backend), Reducer(BUDGET, backend="cpu")
    shared, cosines = [], []
    for xyz in clouds:
        found, expected = reducer(xyz), cpu(xyz)
        _, i, j = np.intersect1d(found.indices, expected.indices, return_indices=True)
        shared.append(len(i) / BUDGET)
        pair = torch.from_numpy(found.features[i]), torch.from_numpy(expected.features[j])
        cosines.append(float(torch.cosine_similarity(*pair).mean()))
    print(f"{torch.cuda.get_device_name()}, {reducer.backend}, {len(clouds)} scans, K = {BUDGET}")
    print(f"GPU memory beyond the context: {(free - torch.cuda.mem_get_info()[0]) / 1e6:.0f} MB")
    print(f"Worst scan: {min(shared):.2%} of the CPU's indices, feature cosine {min(cosines):.6f}")

    resident = [torch.from_numpy(xyz).cuda() for xyz in clouds]
    rows = {
        "Selection": median_ms(reducer.select, clouds, 30),
        "Selection and features": median_ms(reducer, clouds, 30),
        "Selection, device arrays": median_ms(reducer.select, resident, 30),
        "The paper's scorer in plain torch": median_ms(paper_scorer(), clouds, 3),
        "A voxel filter in torch": median_ms(voxel_filter, clouds, 30),
        "Copying in and out alone, in torch": median_ms(copy_only, clouds, 30),
        "Selection on one CPU core": median_ms(cpu.select, clouds, 3),
        "Selection, 1.2 million points": median_ms(reducer.select, large, 10),
    }
    for name, ms in rows.items():
        print(f"| {name} | {ms:.3f} ms | {ms / rows['Selection']:.1f}x |")


if __name__ == "__main__":
    main()
