"""Buffers of fixed capacity, and the order of the kernels that run in them.

Counts stay on the device, so one recording of these launches serves every scan that fits.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from pc_selforder.backends.engine import MAX_ROWS
from pc_selforder.geometry import columns, grid, neighbourhood, pyramid, sorter, statistics
from pc_selforder.geometry.frame import DRAWS
from pc_selforder.geometry.table import size_for

from . import feature_kernels, grid_kernels, sort_kernels, threads
from .device import Device
from .threads import BINS_USED, BUCKETS, COUNTERS, PLACES, UNUSED

STAGES = grid.MAX_HALVINGS + 1


class Plan:
    """For up to `points` rows of `dtype` in fewer than `room` cells, and up to `budget` kept."""

    def __init__(
        self, device: Device, dtype: np.dtype, points: int, room: int, budget: int
    ) -> None:
        self.device, self.dtype, self.points, self.room, self.budget = (
            device,
            dtype,
            points,
            room,
            budget,
        )
        new = device.zeros
        self.xyz, self.host_xyz = new((points, 3), dtype), device.pinned((points, 3), dtype)
        self.drawn, self.host_drawn = new((DRAWS, 3), dtype), device.pinned((DRAWS, 3), dtype)
        self.settings, self.host_settings = (
            new((5, 3), np.float64),
            device.pinned((5, 3), np.float64),
        )
        self.rows, self.host_rows = new((budget,), np.int64), device.pinned((budget,), np.int64)
        self.scores, self.host_scores = (
            new((budget,), np.float32),
            device.pinned((budget,), np.float32),
        )
        self.host_history = device.pinned((STAGES, COUNTERS), np.int64)

        leaves, slots = min(8 * room, points) + 2, size_for(room)
        self._zeroed, (self._history, self._ranks, *tables) = self._block(
            (STAGES, COUNTERS),
            (2 * sorter.BINS,),
            *[(slots,)] * 4,
            *[(3, slots // 2)] * 2,
            *[(leaves,)] * 3,
        )
        self._grid, self._fine = _Grid(self, *tables[:2]), None
        self._column_tables, self._level_tables, self._counts = tables[2:4], tables[4:6], tables[6:]
        self._cells, self._column_keys = new((room, 8), np.int32), new((room,), np.int64)
        self._near, self._heights = new((room, 9), np.uint32), new((room, 4), np.int32)
        self._sums, self._seats = new((room, columns.SUMS), np.int64), new((3, room), np.int32)
        self._nodes, self._radius = new((room,), pyramid.NODE), new((room,), np.float32)
        self._cell_scores, self._fine_scores = new((room,), np.float32), new((room,), np.float32)
        self._bins, self._finalists = new((8 * room, 2), np.int16), new((leaves, 4), np.int64)
        batch = min(room, MAX_ROWS)
        self._statistics, self._answers = (
            new((batch, statistics.WIDTH), np.float32),
            new((batch, 1), np.float32),
        )
        self._scorer = device.network("scorer", {"statistics": self._statistics}, self._answers)
        self._recorded: dict[int, Callable[[], None]] = {}
        self._encode: Callable[[], None] | None = None

    def _block(self, *shapes: tuple[int, ...]) -> tuple[Any, list[Any]]:
        """int64 arrays in one piece of memory, which one kernel can clear."""
        ends = np.cumsum([0, *map(np.prod, shapes)]).tolist()
        block = self.device.zeros((ends[-1],), np.int64)
        return block, [
            block[ends[i] : ends[i + 1]].reshape(shape) for i, shape in enumerate(shapes)
        ]

    def select(self, refinements: int) -> None:
        """Start the selection, allowing so many finer grids. The results arrive in the host buffers."""
        if refinements not in self._recorded:
            if refinements and self._fine is None:
                self._fine_zeroed, tables = self._block(*[(size_for(self.room),)] * 2)
                self._fine = _Grid(self, *tables)
            self._recorded[refinements] = self.device.record(partial(self._select, refinements))
        self._recorded[refinements]()

    def _select(self, refinements: int) -> None:
        device, chosen = self.device, self._grid
        device.copy(self.settings, self.host_settings)
        device.launch(threads.clear, len(self._zeroed), self._zeroed)
        self._grid.build(self._history[0])
        with device.branch():
            for stage in range(1, refinements + 1):
                assert self._fine is not None
                chosen = self._fine
                device.launch(threads.clear, len(self._fine_zeroed), self._fine_zeroed)
                device.launch(grid_kernels.plan_refinement, 1, self._history, stage, self.settings)
                chosen.build(self._history[stage])
            self._climb(chosen, self._history[refinements])
        self._score(self._history[0])
        device.join()
        self._sort(chosen, self._history[refinements])
        device.copy(self.host_history, self._history)
        device.copy(self.host_rows, self.rows)
        device.copy(self.host_scores, self.scores)

    def _climb(self, chosen: "_Grid", counters: Any) -> None:
        run = partial(self._run, jobs=self.room)
        run(grid_kernels.plant_nodes, counters, *chosen.contents, self._nodes, self._radius)
        for level in range(grid.AXIS_BITS + 1):
            run(
                grid_kernels.climb,
                level,
                counters,
                self._nodes,
                self._seats,
                *self._level_tables,
                self._radius,
            )

    def _score(self, counters: Any) -> None:
        run, kernels, full = partial(self._run, jobs=self.room), grid_kernels, self._grid
        cells, near, heights, sums, keys = (
            self._cells,
            self._near,
            self._heights,
            self._sums,
            self._column_keys,
        )
        claimed, table = self._column_tables
        run(
            kernels.find_columns,
            counters,
            full.keys,
            full.summary,
            cells,
            claimed,
            table,
            keys,
            heights,
            sums,
        )
        run(kernels.link_columns, counters, full.keys, cells, table, keys, near, heights)
        run(kernels.widen_floors, counters, near, heights)
        run(kernels.fill_columns, counters, cells, heights, sums)
        for start in range(0, self.room, MAX_ROWS):
            run = partial(self._run, jobs=len(self._answers))
            run(
                kernels.describe_cells,
                start,
                counters,
                cells,
                near,
                heights,
                sums,
                self._statistics,
            )
            self._scorer()
            run(
                kernels.record_scores,
                start,
                counters,
                cells,
                heights,
                self._answers,
                self._cell_scores,
            )

    def _sort(self, chosen: "_Grid", counters: Any) -> None:
        run, kernels, settings = partial(self._run, jobs=4 * self.room), sort_kernels, self.settings
        (by_place, by_bucket, first), finalists = self._counts, self._finalists
        scored = self._grid.table, self._grid.keys, self._cell_scores
        binned = self._fine_scores, self._bins, self._ranks
        run(
            kernels.bin_candidates,
            settings,
            counters,
            chosen.contents,
            self._radius,
            *scored,
            *binned,
        )
        self.device.launch_block(
            kernels.accumulate, self._ranks, counters, BINS_USED, settings, PLACES
        )
        run(
            kernels.pick_finalists,
            counters,
            chosen.leaves,
            self._bins,
            self._ranks,
            settings,
            finalists,
            by_place,
        )
        self.device.launch_block(kernels.accumulate, by_place, counters, PLACES, settings, BUCKETS)
        run = partial(self._run, jobs=2 * self.budget)
        run(kernels.fill_buckets, counters, finalists, by_place, settings, by_bucket, first)
        self.device.launch_block(kernels.accumulate, by_bucket, counters, BUCKETS, settings, UNUSED)
        run(
            kernels.write_result,
            counters,
            finalists,
            by_bucket,
            first,
            self._fine_scores,
            self.rows,
            self.scores,
        )

    def encode(self, size: int) -> None:
        """Start computing `features` and `host_features` for the latest selection."""
        if self._encode is None:
            device, budget, scales = self.device, self.budget, neighbourhood.SCALES
            self.features = device.zeros((budget, size), np.float32)
            self.host_features = device.pinned((budget, size), np.float32)
            described = device.zeros((budget, neighbourhood.WIDTH), np.float32)
            graph = device.zeros((scales, neighbourhood.NEIGHBOURS, budget), np.int32)
            zeroed, tables = self._block(*[(scales, size_for(budget))] * 2)
            encoder = device.network(
                "encoder", {"statistics": described, "graph": graph}, self.features
            )
            kept, full = (
                (self.settings, self.rows, self._grid.spots),
                (self._grid.table, self._grid.keys, self._grid.leaves),
            )
            around = self._cells, self._near, self._heights, self._sums

            def launches() -> None:
                with device.branch():
                    device.launch(threads.clear, len(zeroed), zeroed)
                    device.launch(feature_kernels.seat_points, scales * budget, *kept, *tables)
                    device.launch(feature_kernels.link_points, graph.size, *kept, *tables, graph)
                device.launch(
                    feature_kernels.describe_points, budget, *kept, full, *around, described
                )
                device.join()
                encoder()

            self._encode = device.record(launches)
        self._encode()

    def _run(self, kernel: Any, *arguments: Any, jobs: int) -> None:
        self.device.launch(kernel, jobs, *arguments)


class _Grid:
    def __init__(self, plan: Plan, claimed: Any, table: Any) -> None:
        new, room = plan.device.zeros, plan.room
        self._launch, self._xyz, self._settings = plan.device.launch, plan.xyz, plan.settings
        self._claimed, self.table, self.spots = claimed, table, new((plan.points, 3), np.int32)
        self.keys, self.leaves = new((room,), np.int64), new((room, 8), np.int64)
        self.summary = new((room,), grid.SUMMARY)
        self.contents = self.keys, self.leaves, self.summary

    def build(self, counters: Any) -> None:
        points, cells = len(self.spots), (self.table, self.keys, self.leaves)
        self._launch(
            grid_kernels.find_cells,
            points,
            self._xyz,
            self._settings,
            counters,
            self.spots,
            self._claimed,
            *cells,
        )
        self._launch(grid_kernels.fill_leaves, points, self._settings, counters, self.spots, *cells)
        self._launch(
            grid_kernels.summarise_cells, len(self.keys), counters, self.leaves, self.summary
        )
