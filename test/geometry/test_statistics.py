"""Every statistic against a plain numpy definition, in metres and with its scale written out."""

import numpy as np
import pytest

from pc_selforder.geometry import describe, graph, grid, packing, statistics
from pc_selforder.geometry.columns import build_columns
from pc_selforder.geometry.jit import Scratch
from pc_selforder.simulate import simulate

IDENTITY = np.vstack([np.eye(3), np.zeros(3)])
BANDS = {"to 0.25 m": 0.25, "to 1 m": 1, "to 1.8 m": 1.8, "to 2.6 m": 2.6, "overhead": np.inf}


class Scene:
    """Arrays with a row for each leaf."""

    def __init__(self, xyz):
        scratch = Scratch()
        self.grid = cells = grid.build_grid(xyz, IDENTITY, 0, scratch)
        self.columns, self.shortlist = build_columns(cells, scratch)
        self.cell, octant = np.nonzero(cells.leaves)
        spots = packing.position(cells.keys[self.cell], cells.leaves[self.cell, octant])
        self.spots = np.stack(spots, 1)
        self.xyz, self.column = self.spots / 1024, self.spots[:, :2] // 1024
        self.z = self.xyz[:, 2]

    def apart(self, leaf):
        """How many columns away each leaf is."""
        return np.abs(self.column - self.column[leaf]).max(1)

    def mates(self, leaf):
        return np.flatnonzero(self.cell == self.cell[leaf])

    def top(self, leaf):
        """The highest leaf of its cell."""
        return max(self.mates(leaf), key=lambda mate: tuple(self.spots[mate, ::-1]))

    def floor(self, leaf, reach=0):
        return self.z[self.apart(leaf) <= reach].min()

    def low_top(self, leaf):
        column, floor = np.flatnonzero(self.apart(leaf) == 0), self.floor(leaf)
        return max(self.z[i] for i in column if self.z[self.mates(i)].min() - floor < 2252 / 1024)

    def of_cell(self, leaf):
        """As seen from this leaf's height."""
        z, apart, mates = self.z[leaf], self.apart(leaf), self.mates(leaf)
        patch = np.flatnonzero(apart <= 1)
        columns = patch[np.unique(self.column[patch], axis=0, return_index=True)[1]]
        others = columns[apart[columns] == 1]
        tops = np.array([self.top(i) for i in patch])
        band = np.digitize(
            self.z[tops] - [self.floor(i, 1) for i in patch], [*BANDS.values()], True
        )
        body = tops[(band == 1) | (band == 2)]
        plan = self.spots[:, :2] // 64 / 16
        spread = np.cov(plan[body].T, bias=True) if len(body) > 1 else np.zeros((2, 2))
        width, length = np.sqrt(2 * np.abs(np.linalg.eigvalsh(spread)))
        centre = np.floor(plan[body].mean(0) * 128) / 128 if len(body) else plan[self.top(leaf)]
        floors, low_tops = ([measure(i) for i in others] for measure in (self.floor, self.low_top))
        heights = {
            "floor": self.floor(leaf),
            "low top": self.low_top(leaf),
            "top": self.z[apart == 0].max(),
            "lowest floor": self.floor(leaf, 1),
            "highest low top": max(low_tops, default=0),
            "highest top": self.z[patch].max(),
            "mean floor": np.mean(floors or self.floor(leaf)),
            "mean low top": np.mean(low_tops or self.floor(leaf)),
        }
        own = apart[patch] == 0
        return {
            **{name: 1.5 * (height - z) for name, height in heights.items()},
            "columns": 0.15 * len(others),
            "raised columns": 0.2 * len(np.unique(self.column[body], axis=0)),
            "length": 1.28 * length,
            "width": 2.4 * width,
            **{f"leaves {name}": 0.15 * sum(band[own] == i) for i, name in enumerate([*BANDS][:3])},
            **{f"leaves around {name}": 0.03 * sum(band == i) for i, name in enumerate(BANDS)},
            "thickness": 4 * np.ptp(self.z[mates]),
            "leaves": 0.3 * len(mates),
            "footprint": 0.4 * len(np.unique(self.spots[mates, :2] // 256, axis=0)),
            "off centre": 1.6 * np.linalg.norm(plan[self.top(leaf)] - centre),
        }

    def of_ball(self, leaf, radius):
        cells_away = np.abs(self.spots // 512 - self.spots[leaf] // 512).max(1)
        offsets = self.xyz[cells_away <= 1] - self.xyz[leaf]
        near = offsets[np.linalg.norm(offsets, axis=1) < radius]
        mean, thirds = near.mean(0), 3 / radius
        spread = (near - mean).T @ (near - mean) / len(near) + 1e-4 * np.eye(3)
        (a, b, c), inverse = np.linalg.eigvalsh(spread), np.linalg.inv(spread)
        values = {
            "leaves": len(near) * 0.02 / radius**2,
            "extent": 0.5 * thirds * (a + b + c) ** 0.5,
            "breadth": thirds * ((a * b + b * c + a * c) / (a + b + c)) ** 0.5,
            "depth": 3 * thirds * (1 / a + 1 / b + 1 / c) ** -0.5,
            "height": thirds * spread[2, 2] ** 0.5,
            "level": inverse[2, 2] / np.trace(inverse),
            "below mean": thirds * mean[2],
            "beside mean": thirds * np.hypot(*mean[:2]),
        }
        return {f"{name} {radius} m": value for name, value in values.items()}


@pytest.fixture(scope="module")
def scene():
    return Scene(simulate(2, sensor="spin16").xyz)


def assert_defined(row, names, defined):
    squashed = {name: 2 * value / (1 + abs(value)) for name, value in defined.items()}
    assert dict(zip(names, row, strict=True)) == pytest.approx(squashed, abs=5e-3)


def test_every_statistic_of_a_cell_matches_its_definition(scene):
    chosen, scratch = scene.shortlist[::40].copy(), Scratch()
    pooled = describe.pool_columns(scene.columns, chosen, scratch)
    found = describe.cell_statistics(scene.columns, pooled, chosen, scratch)
    assert len(chosen) > 30
    assert np.ptp(found, axis=0).all()
    for cell, row in zip(chosen, found, strict=True):
        assert_defined(
            row, statistics.OF_CELLS, scene.of_cell(scene.top(np.argmax(scene.cell == cell)))
        )


def test_every_statistic_of_a_point_matches_its_definition(scene):
    leaves = np.arange(0, len(scene.spots), 197)
    spots = scene.spots[leaves].astype(np.int32)
    found = describe.point_statistics(spots, scene.grid, scene.columns, Scratch())
    for leaf, row in zip(leaves, found, strict=True):
        defined = scene.of_cell(leaf) | scene.of_ball(leaf, 0.45) | scene.of_ball(leaf, 0.9)
        assert_defined(row, statistics.OF_POINTS, defined)


def test_neighbours_are_the_best_ranked_points_of_the_nearest_cells(scene):
    spots = scene.spots[::9].astype(np.int32)
    found = graph.neighbour_graph(spots, Scratch())
    for scale in range(graph.SCALES):
        side = 1024 << scale
        _, best = np.unique(spots // side, axis=0, return_index=True)
        for i in range(0, len(spots), 23):
            corner = (spots[i] + side // 2) // side
            inside = np.isin(corner - spots[best] // side, (0, 1)).all(1)
            assert set(found[scale, :, i]) - {i} == set(best[inside]) - {i}
