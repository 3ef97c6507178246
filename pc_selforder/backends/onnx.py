"""Runs an exported network on one core."""

import os
from pathlib import Path

import numpy as np

# ONNX Runtime's official builds otherwise report to their maker. It reads this as it loads.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")

import onnxruntime


class OnnxNetwork:
    def __init__(self, source: Path | bytes) -> None:
        options = onnxruntime.SessionOptions()
        # Worker threads would spin between scans, on cores that the robot needs.
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        # Row counts change with every scan, and the runtime would keep a memory plan for each.
        options.enable_mem_pattern = False
        try:
            self._session = onnxruntime.InferenceSession(source, options, ["CPUExecutionProvider"])
        except Exception as error:  # The runtime's errors have no common base.
            raise ValueError(f"{source!s:.200} is not a usable ONNX file: {error}") from error
        self._inputs = [tensor.name for tensor in self._session.get_inputs()]

    def __call__(self, *inputs: np.ndarray) -> np.ndarray:
        return self._session.run(None, dict(zip(self._inputs, inputs, strict=True)))[0]
