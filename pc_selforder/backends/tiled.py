"""The CPU back end for clouds of any size: a huge one goes tile by tile.

Each tile's candidates join the best of the earlier tiles', and the sorter ranks them together. So
the order is by the rule, and has the guarantees, of a cloud that is taken whole.
"""

import zlib
from typing import NamedTuple

import numpy as np

from pc_selforder.backends import tiles
from pc_selforder.backends.cpu import CpuBackend, cells_of
from pc_selforder.backends.request import Picked, Request
from pc_selforder.geometry import sorter
from pc_selforder.geometry.cloud import valid_rows
from pc_selforder.geometry.describe import POINT_WIDTH, point_statistics
from pc_selforder.geometry.finer import CHOICE, MAX_HALVINGS, MOST, locate_rows
from pc_selforder.geometry.frame import floor_found, level_frame
from pc_selforder.geometry.grid import HALVINGS, VALID, Grid
from pc_selforder.geometry.jit import Scratch
from pc_selforder.geometry.leftovers import leftover_keys
from pc_selforder.geometry.packing import OCTANT_BITS, ROW_MASK, leaf_row
from pc_selforder.geometry.pyramid import Pyramid, build_pyramid

# A radius is in units of the finest grid, since each tile chooses its own.
CANDIDATE = np.dtype([("row", "i4"), ("score", "f4"), ("radius", "f4"), ("lone", "u1")], align=True)
LEFTOVER = np.dtype([("key", "i8"), ("score", "f4")])
# Budgets of candidates carried from tile to tile. They hold the best by priority and the best by
# radius alike, so none that would win in the end is lost on the way.
CARRIED = 2


class Selected(NamedTuple):
    """A huge cloud is not copied, so `describe` must know that it is still the same."""

    xyz: np.ndarray
    checksum: int
    rows: np.ndarray
    mount: np.ndarray


class TiledBackend(CpuBackend):
    def select(self, xyz: np.ndarray, request: Request) -> Picked:
        if not (isinstance(xyz, np.ndarray) and tiles.is_huge(xyz)):
            return super().select(xyz, request)
        self._latest, frame = None, level_frame(xyz, request.mount, self._scratch)
        # A budget of 0 asks for no finer grids. They are for when all the tiles together are short.
        for each in request._replace(budget=0), request:
            finalists = Finalists(request, self._scratch)
            for tile in tiles.tiles_of(xyz, frame, self._scratch):
                finalists.add(tile, *self._candidates(tile.xyz, tile.surveyed, each, whole=False))
            if finalists.leave_a_choice():
                break
        rows, scores = finalists.best()
        if self._encoder:
            self._latest = Selected(xyz, _checksum(xyz), rows.copy(), request.mount)
        return Picked(rows, scores, floor_found(frame))

    def describe(self) -> np.ndarray:
        if not isinstance(self._latest, Selected):
            return super().describe()
        xyz, checksum, rows, mount = self._latest
        if _checksum(xyz) != checksum:
            raise ValueError(
                "the cloud has changed since select; one so large is read again by describe, "
                "so leave it as it is until then"
            )
        return self.describe_rows(xyz, rows, mount)

    def describe_rows(self, xyz: np.ndarray, rows: np.ndarray, mount: np.ndarray) -> np.ndarray:
        if not tiles.is_huge(xyz):
            return super().describe_rows(xyz, rows, mount)
        scratch, frame = self._scratch, level_frame(xyz, mount, self._scratch)
        spots = locate_rows(xyz, rows, frame)
        described = np.empty((len(rows), POINT_WIDTH), np.float32)
        for tile in tiles.tiles_of(xyz, frame, scratch):
            here, seen = tile.find(rows)[0], tile.surveyed
            described[here] = point_statistics(spots[here], seen.grid, seen.columns, scratch)
        return self._encode(described, spots)


class Finalists:
    """The points of the tiles so far that may yet have a place."""

    def __init__(self, request: Request, scratch: Scratch) -> None:
        self._request, self._scratch = request, scratch
        self._candidates, self._leftovers = np.empty(0, CANDIDATE), np.empty(0, LEFTOVER)
        self._valid = 0
        self._roots: list[np.ndarray] = []
        self._keepable: dict[int, float] = {}  # rows of `request.keep` that are wanted, with scores

    def add(
        self,
        tile: tiles.Tile,
        xyz: np.ndarray,
        choice: Grid,
        scores: np.ndarray,
        cell_scores: np.ndarray,
    ) -> None:
        """A tile, and what `CpuBackend._candidates` makes of it."""
        if not choice.counts[VALID]:
            return
        self._valid += int(choice.counts[VALID])
        leaf, cell, radius = (part[1:] for part in build_pyramid(choice, self._scratch))
        own, found = leaf_row(leaf), np.empty(len(leaf), CANDIDATE)
        found["row"], found["score"] = tile.rows[own], scores[cell]
        found["lone"] = choice.summary["lone"][cell]
        found["radius"] = radius * np.float32(1 << MAX_HALVINGS - int(choice.counts[HALVINGS]))
        self._join_root(found["radius"], own, tile)
        self._candidates = self._ranked(
            np.append(self._candidates, found), CARRIED * self._request.budget
        )

        short, unused = (
            self._request.budget - len(self._candidates),
            choice.counts[VALID] - len(own),
        )
        if short > 0 and unused:
            keys = leftover_keys(xyz, own, unused, self._scratch)
            rest, spare = sorter.key_row(keys), np.empty(len(keys), LEFTOVER)
            spare["key"] = sorter.sort_key(keys >> sorter.PLACE_SHIFT, tile.rows[rest])
            spare["score"] = cell_scores[cells_of(xyz, rest, tile.surveyed)]
            spare = np.append(self._leftovers, spare)
            self._leftovers = spare[np.argsort(spare["key"])[:short]]

        asked = tile.find(np.asarray(self._request.keep, np.int64))[1]
        asked = asked[valid_rows(xyz[asked])]
        asked_scores = cell_scores[cells_of(xyz, asked, tile.surveyed)]
        self._keepable.update(zip(tile.rows[asked].tolist(), asked_scores, strict=True))

    def leave_a_choice(self) -> bool:
        return len(self._candidates) >= min(CHOICE * self._request.budget, MOST * self._valid)

    def best(self) -> tuple[np.ndarray, np.ndarray]:
        """Rows and scores, best first."""
        best = self._candidates[: self._request.budget]
        rest = self._leftovers[: self._request.budget - len(best)]
        rows = np.append(best["row"], sorter.key_row(rest["key"]))
        scores = np.append(best["score"], rest["score"])
        kept = next((row for row in self._request.keep if row in self._keepable), None)
        if kept is not None and kept not in rows:
            rows[-1], scores[-1] = kept, self._keepable[kept]
        return rows, scores

    def _join_root(self, radius: np.ndarray, own: np.ndarray, tile: tiles.Tile) -> None:
        """Only the first tile's root outranks all. A later one reaches to the nearest before it."""
        root = int(np.argmax(radius))
        spot = locate_rows(tile.xyz, own[root : root + 1], tile.surveyed.frame)[0].astype(float)
        if self._roots:
            apart = np.linalg.norm(np.array(self._roots) - spot, axis=1).min()
            radius[root] = 0
            radius[root] = apart * 2**MAX_HALVINGS + radius.max()
        self._roots.append(spot)

    def _ranked(self, candidates: np.ndarray, budget: int) -> np.ndarray:
        """The sorter takes each as a cell of its own, after a blank, with its number for a row."""
        padded = np.append(np.zeros(1, CANDIDATE), candidates)
        numbers = np.arange(len(padded))
        leaves = ROW_MASK - numbers << OCTANT_BITS
        pyramid = Pyramid(leaves, numbers.astype(np.uint32), padded["radius"].copy())
        scores, lone, gain = padded["score"].copy(), padded["lone"], self._request.gain
        best, _ = sorter.best_candidates(
            pyramid, scores, lone, gain, budget, len(padded), self._scratch
        )
        return padded[best]


def _checksum(xyz: np.ndarray) -> int:
    checksum = 0
    for start in range(0, len(xyz), tiles.TILE_POINTS):
        checksum = zlib.crc32(xyz[start : start + tiles.TILE_POINTS].tobytes(), checksum)
    return checksum
