"""Opens a model's networks for the CPU."""

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load_file

from pc_selforder.backends.cpu import Network
from pc_selforder.inference.definitions import DEFINITIONS
from pc_selforder.inference.network import CpuNetwork
from pc_selforder.model import READS, Model


def open_network(model: Model, name: str) -> Network:
    """The "scorer" or "encoder". One on the grid is handed every statistic that is computed."""
    kind, path = model.manifest[name]["kind"], model.weights(name)
    if kind not in DEFINITIONS:
        # Only the papers' networks need ONNX Runtime. Its import can abort the process, as on a
        # Jetson Orin whose power mode leaves cores offline.
        from pc_selforder.backends.onnx import OnnxNetwork

        return OnnxNetwork(model.onnx(name))
    forward, first_layer = DEFINITIONS[kind]
    # Statistics that the manifest does not name get weights of zero, which spares a gather.
    spread = np.eye(len(READS[kind]), dtype=np.float32)[model.slots(name)]
    try:
        tensors = load_file(path)
        first = f"{first_layer}.weight"
        tensors[first] = np.einsum("oi,is->os", tensors[first], spread)
    except (SafetensorError, OSError, KeyError, ValueError) as error:
        raise ValueError(f"{path} does not hold this {name}'s weights: {error}") from error
    return CpuNetwork(forward, tensors)
