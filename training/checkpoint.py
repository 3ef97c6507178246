"""Tensors and a JSON note in one safetensors file, replaced in a single move."""

import json
import os
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor


def write(path: Path, tensors: dict[str, Tensor], note: dict[str, Any]) -> None:
    partial = path.with_suffix(".partial")
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with partial.open("wb") as file:
        file.write(save(tensors, {"note": json.dumps(note)}))
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def read(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safe_open(path, "pt") as file:
            names, note = file.keys(), json.loads(file.metadata()["note"])
            return {name: file.get_tensor(name).clone() for name in names}, note
    except (SafetensorError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged, or was not written by training: {error}") from error
