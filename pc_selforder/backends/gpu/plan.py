"""The order of the kernels. Counts stay on the device, so launches are recorded and replayed."""

from functools import cached_property, partial

import numpy as np

from pc_selforder.geometry.packing import AXIS_BITS
from pc_selforder.model import Model

from . import feature_kernels, grid_kernels, score_kernels, sort_kernels, threads
from .buffers import Binning, Buffers, Capacity
from .device import Action, Device
from .engine import MAX_ROWS
from .threads import ALL, BUCKETS, PLACES, UNUSED

USUAL_LEVELS = 12  # enough for a cloud within 340 m of its frame's origin


class Plan:
    def __init__(self, device: Device, capacity: Capacity, model: Model) -> None:
        self.device, self.capacity, self._model = device, capacity, model
        self.buffers = Buffers(device, capacity, model.slots("scorer"))
        scoring = self.buffers.scoring
        self._scorer = device.network("scorer", {"statistics": scoring.described}, scoring.answers)
        self._recorded: dict[object, Action] = {}

    @cached_property
    def _finer(self) -> tuple[np.ndarray, list[Binning]]:
        return self.buffers.finer()

    def select(self, refinements: int, deep: bool) -> None:
        """Start the selection, with so many finer grids, and with all levels or the usual ones."""
        if (refinements, deep) not in self._recorded:
            levels = AXIS_BITS + 1 if deep else USUAL_LEVELS
            finer = self._finer[1][:refinements] if refinements else []
            self._recorded[refinements, deep] = self.device.record(
                partial(self._select, finer, levels)
            )
        self._recorded[refinements, deep]()

    def _select(self, finer: list[Binning], levels: int) -> None:
        run, room, buffers = self.device.launch, self.capacity.cells, self.buffers
        own, chosen = buffers.own, buffers.full
        run(
            threads.begin,
            buffers.zeroed.size // 4,
            buffers.mapped.settings,
            own.settings,
            buffers.zeroed,
        )
        self._build_grid(chosen)
        with self.device.branch():
            for stage, chosen in enumerate(finer, 1):
                run(threads.zero, self._finer[0].size, self._finer[0])
                run(grid_kernels.plan_refinement, 1, own, stage)
                self._build_grid(chosen)
            run(grid_kernels.plant_nodes, room, chosen.grid, buffers.climbing)
            for level in range(levels):
                run(grid_kernels.climb, room, chosen.grid.counts, buffers.climbing, level, levels)
        self._score()
        self.device.join()
        self._sort(chosen)

    def _build_grid(self, binning: Binning) -> None:
        run, own = self.device.launch, self.buffers.own
        run(grid_kernels.find_cells, self.capacity.points, own, binning)
        run(grid_kernels.fill_leaves, self.capacity.points, own, binning)
        run(grid_kernels.summarise_cells, self.capacity.cells, binning.grid)

    def _score(self) -> None:
        run, kernels, room = self.device.launch, score_kernels, self.capacity.cells
        grid, scoring = self.buffers.full.grid, self.buffers.scoring
        run(kernels.find_columns, room, grid, scoring)
        run(kernels.link_columns, room, grid, scoring.columns)
        run(kernels.widen_floors, room, grid.counts, scoring.columns)
        run(kernels.fill_columns, room, grid.counts, scoring.columns)
        for start in range(0, room, MAX_ROWS):
            run(kernels.describe_cells, len(scoring.answers), grid.counts, scoring, start)
            self._scorer()
            run(kernels.record_scores, len(scoring.answers), grid.counts, scoring, start)

    def _sort(self, chosen: Binning) -> None:
        run, kernels, buffers = self.device.launch, sort_kernels, self.buffers
        own, sorting, grid, counts = buffers.own, buffers.sorting, chosen.grid, chosen.grid.counts
        slots, finalists = 4 * self.capacity.cells, 2 * self.capacity.budget
        accumulate = partial(run, kernels.accumulate, None, own.settings, counts)
        scored = buffers.full.grid, buffers.scoring.scores
        run(
            kernels.bin_candidates,
            slots,
            own.settings,
            grid,
            buffers.climbing.radius,
            *scored,
            sorting,
        )
        accumulate(sorting.ranks, ALL, PLACES)
        run(kernels.pick_finalists, slots, own.settings, grid, sorting)
        accumulate(sorting.by_place, PLACES, BUCKETS)
        run(kernels.fill_buckets, finalists, own.settings, counts, sorting)
        accumulate(sorting.by_bucket, BUCKETS, UNUSED)
        run(kernels.write_result, finalists, counts, sorting, own)
        run(kernels.finish, finalists, own, buffers.mapped)

    def keep(self, row: int) -> None:
        """Start giving the latest selection's last place to this valid row."""
        buffers = self.buffers
        scored = buffers.full, buffers.scoring.scores
        self.device.launch(sort_kernels.keep_row, 1, row, *scored, buffers.own, buffers.mapped)

    @cached_property
    def features(self) -> tuple[np.ndarray, np.ndarray]:
        """The encoder's output on the GPU, and page-locked room for it on the host."""
        shape = self.capacity.budget, self._model.feature_size
        return self.device.zeros(shape, np.float32), self.device.pinned(shape, np.float32)

    def encode(self) -> None:
        """Start computing `features` for the latest selection."""
        if "encode" not in self._recorded:
            device, run, kernels = self.device, self.device.launch, feature_kernels
            own, full, columns = self.buffers.own, self.buffers.full, self.buffers.scoring.columns
            zeroed, encoding = self.buffers.encoding(self._model.slots("encoder"))
            inputs = {"statistics": encoding.described, "graph": encoding.graph}
            encoder = device.network("encoder", inputs, self.features[0])

            def launches() -> None:
                with device.branch():
                    run(threads.zero, encoding.graph.size, zeroed)
                    run(kernels.seat_points, encoding.graph.size, own, full.spots, encoding)
                    run(kernels.link_points, encoding.graph.size, own, full.spots, encoding)
                run(kernels.describe_points, self.capacity.budget, own, full, columns, encoding)
                device.join()
                encoder()

            self._recorded["encode"] = device.record(launches)
        self._recorded["encode"]()

    def close(self) -> None:
        """Recordings refer back to the plan, which would keep its memory until a collection."""
        self._recorded.clear()
