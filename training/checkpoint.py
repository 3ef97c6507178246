"""Tensors and a JSON note in one safetensors file, replaced in a single move."""

import json
from pathlib import Path
from typing import Any

from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from pc_selforder.io.atomic import atomic


def write(path: Path, tensors: dict[str, Tensor], note: dict[str, Any]) -> None:
    tensors = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    with atomic(path) as draft:
        draft.write_bytes(save(tensors, {"note": json.dumps(note)}))


def read(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        with safe_open(path, "pt") as file:
            names, note = file.keys(), json.loads(file.metadata()["note"])
            return {name: file.get_tensor(name).clone() for name in names}, note
    except (SafetensorError, KeyError, TypeError) as error:
        raise ValueError(f"{path} is damaged, or was not written by training: {error}") from error
