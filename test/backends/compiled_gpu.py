"""Compiles every CUDA kernel for a Jetson Orin, which checks its types and needs no GPU."""

from types import SimpleNamespace

import numpy as np
from numba import cuda
from numba.cuda import dispatcher
from numba.cuda.typing.typeof import typeof
from simulated_gpu import MODEL, SimulatedDevice

from pc_selforder.backends.gpu.buffers import Capacity
from pc_selforder.backends.gpu.grid_kernels import gather_cloud
from pc_selforder.backends.gpu.plan import Plan, Route

ORIN = (8, 7)


class CompilingDevice(SimulatedDevice):
    def __init__(self):
        self.compiled = set()

    def launch(self, kernel, jobs, *arguments):
        signature = tuple(map(typeof, arguments))
        if (kernel, signature) not in self.compiled:
            self.compiled.add((kernel, signature))
            assert ".entry" in cuda.compile_ptx(kernel.py_func, signature, cc=ORIN)[0]
            print(kernel.py_func.__name__, flush=True)

    branch = SimulatedDevice.current

    def join(self):
        pass


if __name__ == "__main__":
    # numba asks the driver which GPU to compile called functions for.
    dispatcher.get_current_device = lambda: SimpleNamespace(compute_capability=ORIN)
    device = CompilingDevice()
    for dtype in (np.float32, np.float64):
        plan = Plan(device, Capacity(np.dtype(dtype), 1024, 256, 64), MODEL)
        plan.select(Route(unwanted=1, refinements=1, deep=False))
        plan.keep(0)
        plan.encode()
        host = plan.buffers.host
        device.launch(gather_cloud, 1, host.xyz[::2], host.xyz, host.drawn)
