"""The Self-Ordering paper's scorer on a GPU. It is nearly all of that model's time."""

import numpy as np

from pc_selforder.backends.gpu.engine import POINTNET_ROWS

from .device import Device


class GpuPointScorer:
    """Called like the scorer's ONNX file, on chunks of up to POINTNET_ROWS points."""

    def __init__(self, device: Device, width: int) -> None:
        self._device = device
        shapes = {"xyz": (POINTNET_ROWS, 3), "pooled": (width,), "output": (width + POINTNET_ROWS,)}
        with device.current():
            self._host = {name: device.pinned(shape, np.float32) for name, shape in shapes.items()}
            inputs = {name: device.zeros(shape, np.float32) for name, shape in shapes.items()}
            output = inputs.pop("output")
            network = device.network("scorer", inputs, output)

            def launches() -> None:
                for name, buffer in inputs.items():
                    device.copy(buffer, self._host[name])
                network()
                device.copy(self._host["output"], output)

            self._run = device.record(launches)

    def __call__(self, xyz: np.ndarray, pooled: np.ndarray) -> np.ndarray:
        # Repeating a point to fill the buffer changes no maximum.
        self._host["xyz"][: len(xyz)], self._host["xyz"][len(xyz) :] = xyz, xyz[0]
        self._host["pooled"][:] = pooled
        with self._device.current():
            self._run()
            self._device.wait()
        return self._host["output"][: len(pooled) + len(xyz)].copy()
