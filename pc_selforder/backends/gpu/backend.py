"""Runs a scan through a plan: one upload, one graph, one wait."""

import math
from typing import Any

import numpy as np
from numba import cuda

from pc_selforder.backends.cpu import CpuBackend
from pc_selforder.backends.request import Picked, Request
from pc_selforder.backends.tiles import is_huge
from pc_selforder.geometry.finer import next_halvings
from pc_selforder.geometry.frame import DRAWS, floor_found, level_frame
from pc_selforder.geometry.grid import FILLED, HALVINGS, VALID, pack_cloud
from pc_selforder.geometry.jit import Scratch
from pc_selforder.model import Model

from .buffers import Capacity
from .device import Device
from .engine import MAX_ROWS
from .grid_kernels import gather_cloud
from .plan import Plan, Route
from .threads import CELLS, ROOTS, SETTINGS, STAGES


class GpuBackend:
    """Takes numpy or device arrays, and answers in kind.

    A cloud with hardly more distinct points than the budget leaves no choice, and goes to `cpu`.
    So does a huge one, which is taken in tiles there.
    """

    def __init__(self, device: Device, cpu: CpuBackend, model: Model) -> None:
        self.name, self.device, self._cpu = device.name, device, cpu
        self._scratch, self._model = Scratch(), model
        self._plan: Any = None
        # What the last scan needed is the guess for the next. A wrong guess costs a second run.
        self._refinements = self._budget = self._count = 0
        self.on_gpu = self._resident = self._deep = False

    def select(self, xyz: Any, request: Request) -> Picked:
        self._resident, self._request = not isinstance(xyz, np.ndarray), request
        budget = self._budget = request.budget
        with self.device.current():
            if self._resident:
                # Many libraries name no stream, so only this shows that the cloud has been written.
                cuda.synchronize()
                xyz = cuda.as_cuda_array(xyz, sync=False)
            self.on_gpu = len(xyz) > budget and not is_huge(xyz) and self._run(xyz)
            if not self.on_gpu:
                rows, scores, found = self._cpu.select(self._download(xyz), request)
                rows, scores = self._from_cpu(rows, scores)
                return Picked(rows, scores, found)
            buffers = self._plan.buffers
            if (keep := self._row_to_keep()) is not None and keep not in buffers.host.rows[:budget]:
                self._plan.keep(keep)
                self.device.wait()
            side = buffers.own if self._resident else buffers.host
            rows, scores = self._copies(side.rows, side.scores)
            return Picked(rows, scores, floor_found(buffers.host.settings))

    def describe(self) -> Any:
        with self.device.current():
            if not self.on_gpu:
                return self._from_cpu(self._cpu.describe())[0]
            if self._plan.capacity.budget > MAX_ROWS:
                return self._from_cpu(self._describe_on_cpu())[0]
            self._plan.encode()
            on_device, on_host = self._plan.features
            if not self._resident:
                self.device.copy(on_host, on_device)
                self.device.wait()
            return self._copies(on_device if self._resident else on_host)[0]

    def describe_rows(self, xyz: np.ndarray, rows: np.ndarray, mount: np.ndarray) -> np.ndarray:
        return self._cpu.describe_rows(xyz, rows, mount)

    def _row_to_keep(self) -> int | None:
        keep, buffers = self._request.keep, self._plan.buffers
        if len(keep) and self._request.unwanted:
            self.device.copy(buffers.host.left_out, buffers.own.left_out)
            self.device.wait()
            keep = [row for row in keep if not buffers.host.left_out[row]]
        return int(keep[0]) if len(keep) else None

    def _describe_on_cpu(self) -> np.ndarray:
        """For more rows than an engine takes. The caller's cloud may have changed, but not ours."""
        own, host = self._plan.buffers.own, self._plan.buffers.host
        self.device.copy(host.xyz, own.xyz)
        self.device.copy(host.rows, own.rows)
        self.device.wait()
        return self._cpu.describe_rows(
            host.xyz[: self._count], host.rows[: self._budget], self._request.mount
        )

    def _run(self, xyz: Any) -> bool:
        """Whether the GPU found candidates enough."""
        self._fit(xyz)
        self._upload(xyz)
        while True:
            route = Route(self._request.unwanted, self._refinements, self._deep)
            self._plan.select(route)
            self.device.wait()
            capacity, history = (
                self._plan.capacity,
                self._plan.buffers.host.history[: route.last + 1].tolist(),
            )
            last, before = history[-1], history[-2][FILLED] if self._refinements else 0
            if max(counters[CELLS] for counters in history) >= capacity.cells:
                self._replan(capacity._replace(cells=2 * capacity.cells))
                self._upload(xyz)
            elif last[HALVINGS] < next_halvings(
                last[HALVINGS], last[FILLED], before, last[VALID], self._budget
            ):
                self._refinements += 1
            elif last[ROOTS] > 1 and not self._deep:
                self._deep = True
            else:
                self._refinements = last[STAGES]
                return bool(last[FILLED] >= self._budget)

    def _fit(self, xyz: Any) -> None:
        """Keep the plan unless it is too small, or wastefully large."""
        points, budget = 1 << (len(xyz) - 1).bit_length(), 1 << (self._budget - 1).bit_length()
        if self._plan:
            had = self._plan.capacity
            if (
                had.dtype == xyz.dtype
                and 1 <= had.points / points <= 4
                and 1 <= had.budget / budget <= 2
                and (had.budget > MAX_ROWS) == (budget > MAX_ROWS)
            ):
                return
        self._replan(Capacity(xyz.dtype, points, max(points // 4, 256), budget))

    def _replan(self, capacity: Capacity) -> None:
        if self._plan:
            self._plan.close()
        self._plan, self._deep = None, False  # Frees the old buffers first.
        self._plan = Plan(self.device, capacity, self._model)

    def _upload(self, xyz: Any) -> None:
        """The host levels the scan while it is on its way."""
        count = self._count = len(xyz)
        buffers, host = self._plan.buffers, self._plan.buffers.host
        if self._resident:
            self.device.launch(gather_cloud, count, xyz, buffers.own.xyz, buffers.mapped.drawn)
            self.device.wait()
            xyz = host.drawn[: min(count, DRAWS)]
        else:
            packed = xyz if xyz.flags.c_contiguous else pack_cloud(xyz, host.xyz[:count])
            self.device.copy(buffers.own.xyz, packed)
        host.settings[:SETTINGS] = level_frame(
            xyz, self._request.mount, self._scratch, self._resident
        )
        host.settings[SETTINGS] = count, math.log(self._request.gain), self._budget

    def _download(self, xyz: Any) -> np.ndarray:
        if not self._resident:
            return xyz
        packed, drawn = (self.device.zeros((rows, 3), xyz.dtype) for rows in (len(xyz) + 1, 1))
        if len(xyz):
            self.device.launch(gather_cloud, len(xyz), xyz, packed, drawn)
        self.device.wait()
        return np.asarray(packed.copy_to_host())[:-1]

    def _from_cpu(self, *arrays: np.ndarray) -> tuple[Any, ...]:
        return tuple(map(cuda.to_device, arrays)) if self._resident else arrays

    def _copies(self, *sources: Any) -> tuple[Any, ...]:
        """Copies that are the caller's own."""
        if not self._resident:
            return tuple([source[: self._budget].copy() for source in sources])
        copies = [
            self.device.empty((self._budget, *part.shape[1:]), part.dtype) for part in sources
        ]
        for copy, source in zip(copies, sources, strict=True):
            self.device.copy(copy, source)
        self.device.wait()
        return tuple(copies)
