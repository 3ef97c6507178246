"""The networks' inputs against plain numpy twins."""

import numpy as np
import pytest

from pc_selforder.geometry import grid, neighbourhood, statistics
from pc_selforder.geometry.columns import build_columns
from pc_selforder.geometry.jit import Scratch
from pc_selforder.simulate import simulate

IDENTITY = np.vstack([np.eye(3), np.zeros(3)])


@pytest.fixture(scope="module")
def scene():
    xyz, scratch = simulate(2, sensor="spin16").xyz, Scratch()
    cells = grid.build_grid(xyz, IDENTITY, 0, scratch)
    cell, octant = np.nonzero(cells.leaves)
    spots = np.stack(grid.position(cells.keys[cell], cells.leaves[cell, octant]), 1)
    return cells, build_columns(cells, scratch), cell, spots


def unsquashed(values):
    return values / (2 - np.abs(values.astype(np.float64)))


def test_cell_statistics_match_their_definitions(scene):
    cells, columns, cell, spots = scene
    chosen, scratch = columns.shortlist[::40].copy(), Scratch()
    context = statistics.pool_columns(columns, chosen, scratch)
    found = unsquashed(statistics.cell_statistics(columns, context, chosen, scratch))
    tops = np.stack(grid.position(cells.keys, cells.summary["top"]), 1)[cell]
    z, high, column = spots[:, 2] / 1024, tops[:, 2] / 1024, spots[:, :2] >> 10
    apart = lambda i: np.abs(column - column[i]).max(1)  # noqa: E731
    for c, row in zip(chosen, found, strict=True):
        own = np.flatnonzero(cell == c)
        got, top, near = (
            dict(zip(statistics.STATISTICS, row, strict=True)),
            high[own[0]],
            apart(own[0]),
        )
        block = np.flatnonzero(near <= 1)
        rise = high[block] - [z[apart(i) <= 1].min() for i in block]
        body = tops[block[(rise > 0.25) & (rise <= 1843 / 1024)], :2] >> 6
        width, length = (
            np.sqrt(np.abs(np.linalg.eigvalsh(np.cov(body.T, bias=True))))
            if len(body) > 1
            else (0, 0)
        )
        expected = {
            "floor": 1.5 * (z[near == 0].min() - top),
            "top": 1.5 * (z[near == 0].max() - top),
            "lowest floor": 1.5 * (z[block].min() - top),
            "highest top": 1.5 * (z[block].max() - top),
            "columns": 0.15 * (len(np.unique(column[block], axis=0)) - 1),
            "leaves around to 0.25 m": 0.03 * np.sum(rise <= 0.25),
            "leaves around overhead": 0.03 * np.sum(rise > 2.6),
            "length": 0.08 * 2**0.5 * length,
            "width": 0.15 * 2**0.5 * width,
            "thickness": 4 * np.ptp(z[own]),
            "leaves": 0.3 * len(own),
        }
        assert {name: got[name] for name in expected} == pytest.approx(expected, abs=3e-3)
    assert len(chosen) > 30


def test_local_shape_matches_a_covariance(scene):
    cells, columns, _, spots = scene
    sample = spots[::97].astype(np.int32)
    found = unsquashed(neighbourhood.point_statistics(sample, cells, columns, Scratch()))
    for spot, row in zip(sample, found, strict=True):
        offsets = (spots - spot) / 1024
        near = offsets[np.linalg.norm(offsets, axis=1) < 0.45]
        spread = np.cov(near.T, bias=True) + 1e-4 * np.eye(3) if len(near) > 1 else 1e-4 * np.eye(3)
        got = dict(zip(neighbourhood.STATISTICS, row, strict=True))
        assert got["leaves 0.45 m"] == pytest.approx(len(near) * 0.02 / 0.45**2, rel=1e-3)
        assert got["extent 0.45 m"] == pytest.approx(np.trace(spread) ** 0.5 * 1.5 / 0.45, rel=1e-3)
        inverse = np.linalg.inv(spread)
        assert got["level 0.45 m"] == pytest.approx(inverse[2, 2] / np.trace(inverse), abs=1e-2)


def test_neighbours_are_the_best_ranked_points_of_the_nearest_cells(scene):
    spots = scene[3][::9].astype(np.int32)
    graph = neighbourhood.neighbour_graph(spots, Scratch())
    for scale in range(neighbourhood.SCALES):
        side = 1024 << scale
        _, best = np.unique(spots // side, axis=0, return_index=True)
        for i in range(0, len(spots), 23):
            corner = (spots[i] + side // 2) // side
            inside = np.isin(corner - spots[best] // side, (0, 1)).all(1)
            assert set(graph[scale, :, i]) - {i} == set(best[inside]) - {i}
