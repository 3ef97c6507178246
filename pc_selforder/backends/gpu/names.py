"""Lists the GPUs with nothing but NVIDIA's driver, so it works before the rest is installed."""

import ctypes
from contextlib import suppress


def gpu_names() -> list[str]:
    """In CUDA's order. Empty if there is no driver."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return []
    count, name, names = ctypes.c_int(0), ctypes.create_string_buffer(256), []
    if driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0:
        for index in range(count.value):
            driver.cuDeviceGetName(name, len(name), index)
            names.append(name.value.decode())
    return names


def driver_cuda() -> int:
    """The newest major version of CUDA that the driver runs, or 0 if there is no driver."""
    version = ctypes.c_int(0)
    with suppress(OSError):
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    return version.value // 1000


def gpu_name(index: int) -> str:
    names = gpu_names()
    if index >= len(names):
        found = f"device is {index}, but the GPUs are {', '.join(names)}"
        raise ValueError(found if names else "there is no NVIDIA GPU with a working driver")
    return names[index]


def use_gpu(index: int) -> None:
    """Make a GPU that `gpu_name` has found this thread's own."""
    driver, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p()
    if status := driver.cuDevicePrimaryCtxRetain(
        ctypes.byref(context), index
    ) or driver.cuCtxSetCurrent(context):
        raise ValueError(f"GPU {index} cannot be used: CUDA error {status}")
