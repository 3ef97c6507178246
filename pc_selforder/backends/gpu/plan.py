"""Buffers of fixed capacity, and the order of the kernels that run in them.

Counts stay on the device, so one recording of these launches serves every scan that fits.
A kernel's arguments are the buffers that have its parameters' names.
"""

import inspect
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pc_selforder.backends.gpu.engine import MAX_ROWS
from pc_selforder.geometry import columns, grid, neighbourhood, pyramid, sorter, statistics
from pc_selforder.geometry.frame import DRAWS
from pc_selforder.geometry.table import size_for

from . import feature_kernels, grid_kernels, sort_kernels, threads
from .device import Action, Device
from .threads import BUCKETS, COUNTERS, PLACES, UNUSED

Buffers = dict[str, Any]
USUAL_LEVELS = 12  # enough for a cloud within 340 m of its frame's origin


class Capacity(NamedTuple):
    dtype: np.dtype
    points: int
    cells: int  # the blank one included
    budget: int


class Plan:
    def __init__(self, device: Device, capacity: Capacity) -> None:
        self.device, self.capacity = device, capacity
        dtype, points, room, budget = capacity
        new, batch, slots = device.zeros, min(room, MAX_ROWS), size_for(room)
        leaves, history = min(8 * room, points) + 2, (grid.MAX_HALVINGS + 1, COUNTERS)
        self.host = {
            "xyz": device.pinned((points, 3), dtype),
            "drawn": device.pinned((DRAWS, 3), dtype),
            "settings": device.pinned((5, 3), np.float64),
            "history": device.pinned(history, np.int64),
            "rows": device.pinned((budget,), np.int64),
            "scores": device.pinned((budget,), np.float32),
        }
        self.buffers = {
            **{f"host_{name}": device.mapped(array) for name, array in self.host.items()},
            **{
                name: new(self.host[name].shape, self.host[name].dtype)
                for name in ("xyz", "settings", "rows", "scores")
            },
            **self._grid(),
            **self._zeroed(
                history=history,
                ranks=(2 * sorter.BINS,),
                **dict.fromkeys(("claimed", "table", "column_claimed", "column_table"), (slots,)),
                **dict.fromkeys(("level_claimed", "claims"), (3, slots // 2)),
                **dict.fromkeys(("by_place", "by_bucket", "first"), (leaves,)),
            ),
            **{name: new((room,), np.float32) for name in ("radius", "cell_scores", "fine_scores")},
            "cells": new((room, 8), np.int32),
            "column_keys": new((room,), np.int64),
            "near": new((room, 9), np.uint32),
            "heights": new((room, 4), np.int32),
            "sums": new((room, columns.SUMS), np.int64),
            "described": new((batch, statistics.WIDTH), np.float32),
            "answers": new((batch, 1), np.float32),
            "nodes": new((room,), pyramid.NODE),
            "seats": new((3, room), np.int32),
            "bins": new((8 * room, 2), np.int16),
            "finalists": new((leaves, 4), np.int64),
        }
        full = self.buffers
        full |= {
            "counters": full["history"][0],
            "full_table": full["table"],
            "full_keys": full["keys"],
        }
        self._scorer = device.network("scorer", {"statistics": full["described"]}, full["answers"])
        self._fine: Buffers = {}
        self._recorded: dict[object, Action] = {}

    def _grid(self) -> Buffers:
        new, room = self.device.zeros, self.capacity.cells
        return {
            "spots": new((self.capacity.points, 3), np.int32),
            "keys": new((room,), np.int64),
            "leaves": new((room, 8), np.int64),
            "summary": new((room,), grid.SUMMARY),
        }

    def _zeroed(self, **shapes: tuple[int, ...]) -> Buffers:
        """int64 arrays that lie together in "zeroed", so that one kernel can clear them."""
        ends = np.cumsum([0, *map(np.prod, shapes.values())]).tolist()
        block = self.device.zeros((ends[-1],), np.int64)
        parts = enumerate(shapes.items())
        return {"zeroed": block} | {
            name: block[ends[i] : ends[i + 1]].reshape(shape) for i, (name, shape) in parts
        }

    def _run(self, buffers: Buffers, jobs: int | None, *kernels: Any, **extra: Any) -> None:
        """Launch each kernel with a thread for each job or, for None, as one block."""
        named = buffers | extra
        for kernel in kernels:
            names = inspect.signature(kernel.py_func).parameters
            self.device.launch(kernel, jobs, *(named[name] for name in names))

    def select(self, refinements: int, deep: bool) -> None:
        """Start the selection, with so many finer grids, and with all levels or the usual ones."""
        if (refinements, deep) not in self._recorded:
            if refinements and not self._fine:
                slots = self.buffers["table"].shape
                self._fine = self._grid() | self._zeroed(claimed=slots, table=slots)
            levels = grid.AXIS_BITS + 1 if deep else USUAL_LEVELS
            self._recorded[refinements, deep] = self.device.record(
                partial(self._select, refinements, levels)
            )
        self._recorded[refinements, deep]()

    def _select(self, refinements: int, levels: int) -> None:
        run, room, chosen = self._run, self.capacity.cells, self.buffers
        run(chosen, chosen["zeroed"].size // 4, threads.begin)
        self._build_grid(chosen)
        with self.device.branch():
            for stage in range(1, refinements + 1):
                chosen = self.buffers | self._fine | {"counters": self.buffers["history"][stage]}
                run(chosen, chosen["zeroed"].size, threads.clear)
                run(chosen, 1, grid_kernels.plan_refinement, stage=stage)
                self._build_grid(chosen)
            run(chosen, room, grid_kernels.plant_nodes)
            for level in range(levels):
                run(chosen, room, grid_kernels.climb, level=level, levels=levels)
        self._score(self.buffers)
        self.device.join()
        self._sort(chosen)

    def _build_grid(self, buffers: Buffers) -> None:
        self._run(buffers, self.capacity.points, grid_kernels.find_cells, grid_kernels.fill_leaves)
        self._run(buffers, self.capacity.cells, grid_kernels.summarise_cells)

    def _score(self, buffers: Buffers) -> None:
        run, kernels, room = partial(self._run, buffers), grid_kernels, self.capacity.cells
        run(room, kernels.find_columns, kernels.link_columns)
        run(room, kernels.widen_floors, kernels.fill_columns)
        for start in range(0, room, MAX_ROWS):
            run(len(buffers["answers"]), kernels.describe_cells, start=start)
            self._scorer()
            run(len(buffers["answers"]), kernels.record_scores, start=start)

    def _sort(self, buffers: Buffers) -> None:
        run, kernels = partial(self._run, buffers), sort_kernels
        slots, finalists = 4 * self.capacity.cells, 2 * self.capacity.budget
        run(slots, kernels.bin_candidates)
        run(None, kernels.accumulate, values=buffers["ranks"], last=-1, reached=PLACES)
        run(slots, kernels.pick_finalists)
        run(None, kernels.accumulate, values=buffers["by_place"], last=PLACES, reached=BUCKETS)
        run(finalists, kernels.fill_buckets)
        run(None, kernels.accumulate, values=buffers["by_bucket"], last=BUCKETS, reached=UNUSED)
        run(finalists, kernels.write_result, threads.finish)

    def encode(self, size: int) -> None:
        """Start computing the buffer "features" for the latest selection."""
        if "encode" not in self._recorded:
            device, budget, scales = self.device, self.capacity.budget, neighbourhood.SCALES
            self.host["features"] = device.pinned((budget, size), np.float32)
            self.buffers["features"] = device.zeros((budget, size), np.float32)
            inputs = {
                "statistics": device.zeros((budget, neighbourhood.WIDTH), np.float32),
                "graph": device.zeros((scales, neighbourhood.NEIGHBOURS, budget), np.int32),
            }
            tables = self._zeroed(**dict.fromkeys(("claimed", "best"), (scales, size_for(budget))))
            run = partial(
                self._run, self.buffers | tables, out=inputs["statistics"], graph=inputs["graph"]
            )
            encoder = device.network("encoder", inputs, self.buffers["features"])

            def launches() -> None:
                with device.branch():
                    run(inputs["graph"].size, threads.clear, feature_kernels.seat_points)
                    run(inputs["graph"].size, feature_kernels.link_points)
                run(budget, feature_kernels.describe_points)
                device.join()
                encoder()

            self._recorded["encode"] = device.record(launches)
        self._recorded["encode"]()

    def close(self) -> None:
        """Recordings refer back to the plan, which would keep its memory until a collection."""
        self._recorded.clear()
