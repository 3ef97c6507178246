"""Runs a scan through a plan: one upload, one graph, one wait."""

import math
from typing import Any

import numpy as np
from numba import cuda

from pc_selforder.backends.cpu import CpuBackend
from pc_selforder.geometry.frame import DRAWS, level_frame, upright
from pc_selforder.geometry.grid import copy_cloud, next_halvings
from pc_selforder.geometry.jit import Scratch

from .device import Device
from .grid_kernels import gather_cloud
from .plan import Plan
from .threads import CELLS, FILLED, HALVINGS, SETTINGS, STAGES, VALID


def _capacity(count: int) -> int:
    return 1 << (count - 1).bit_length()


class GpuBackend:
    """Takes numpy or device arrays, and answers in kind.

    A cloud with hardly more distinct points than the budget leaves nothing to choose, and goes to `cpu`.
    """

    def __init__(
        self, device: Device, cpu: CpuBackend, up: tuple[float, ...], feature_size: int
    ) -> None:
        self.name, self.device, self._cpu, self._feature_size = (
            device.name,
            device,
            cpu,
            feature_size,
        )
        self._mount, self._scratch = upright(up), Scratch()
        self._plan: Plan | None = None
        self._refinements = self._budget = 0
        self.on_gpu = self._resident = False

    def select(self, xyz: Any, budget: int, gain: float) -> tuple[Any, Any]:
        self._resident, self._budget = not isinstance(xyz, np.ndarray), budget
        with self.device.current():
            if self._resident:
                # Many libraries name no stream, so only this shows that the cloud has been written.
                cuda.synchronize()
                xyz = cuda.as_cuda_array(xyz, sync=False)
            self.on_gpu = len(xyz) > budget and self._run(xyz, budget, gain)
            if not self.on_gpu:
                return self._from_cpu(*self._cpu.select(self._download(xyz), budget, gain))
            plan = self._plan
            assert plan is not None
            if self._resident:
                return self._own(plan.rows[:budget], plan.scores[:budget])
            return plan.host_rows[:budget].copy(), plan.host_scores[:budget].copy()

    def describe(self) -> Any:
        with self.device.current():
            if not self.on_gpu:
                return self._from_cpu(self._cpu.describe())[0]
            plan = self._plan
            assert plan is not None
            plan.encode(self._feature_size)
            if self._resident:
                return self._own(plan.features[: self._budget])[0]
            self.device.copy(plan.host_features, plan.features)
            self.device.wait()
            return plan.host_features[: self._budget].copy()

    def _run(self, xyz: Any, budget: int, gain: float) -> bool:
        """Whether the GPU found candidates enough. A scan unlike the last may take more than one try."""
        plan, points, kept = self._plan, _capacity(len(xyz)), _capacity(budget)
        if (
            plan is None
            or plan.dtype != xyz.dtype
            or not (points <= plan.points <= 4 * points and kept <= plan.budget <= 2 * kept)
        ):
            plan = self._replan(xyz.dtype, points, max(points // 4, 256), kept)
        self._upload(plan, xyz, gain)
        while True:
            plan.select(self._refinements)
            self.device.wait()
            history = plan.host_history[: self._refinements + 1].tolist()
            last, before = history[-1], history[-2][FILLED] if self._refinements else 0
            if max(counters[CELLS] for counters in history) >= plan.room:
                plan = self._replan(xyz.dtype, plan.points, 2 * plan.room, plan.budget)
                self._upload(plan, xyz, gain)
            elif (
                next_halvings(last[HALVINGS], last[FILLED], before, history[0][VALID], budget)
                > last[HALVINGS]
            ):
                self._refinements += 1
            else:
                self._refinements = last[STAGES]
                return bool(last[FILLED] >= budget)

    def _replan(self, dtype: np.dtype, points: int, room: int, budget: int) -> Plan:
        self._plan = None  # Frees the old buffers first.
        self._plan = Plan(self.device, dtype, points, room, budget)
        return self._plan

    def _upload(self, plan: Plan, xyz: Any, gain: float) -> None:
        """The host levels the scan while it is on its way."""
        count = len(xyz)
        if self._resident:
            self.device.launch(gather_cloud, count, xyz, plan.xyz, plan.drawn)
            self.device.copy(plan.host_drawn, plan.drawn)
            self.device.wait()
            frame = level_frame(
                plan.host_drawn[: min(count, DRAWS)], self._mount, self._scratch, drawn=True
            )
        else:
            copy_cloud(xyz, plan.host_xyz[:count])
            self.device.copy(plan.xyz, plan.host_xyz[:count])
            frame = level_frame(xyz, self._mount, self._scratch)
        settings = plan.host_settings
        settings[:SETTINGS], settings[SETTINGS] = frame, (count, math.log(gain), self._budget)

    def _download(self, xyz: Any) -> np.ndarray:
        if not self._resident:
            return xyz
        packed, drawn = (self.device.zeros((rows, 3), xyz.dtype) for rows in (len(xyz) + 1, 1))
        self.device.launch(gather_cloud, len(packed), xyz, packed, drawn)
        self.device.wait()
        return np.asarray(packed.copy_to_host())[:-1]

    def _from_cpu(self, *arrays: np.ndarray) -> tuple[Any, ...]:
        return tuple(map(cuda.to_device, arrays)) if self._resident else arrays

    def _own(self, *arrays: Any) -> tuple[Any, ...]:
        copies = tuple(self.device.zeros(array.shape, array.dtype) for array in arrays)
        for copy, array in zip(copies, arrays, strict=True):
            self.device.copy(copy, array)
        self.device.wait()
        return copies
