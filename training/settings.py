"""The settings of pretraining: a preset, with a user's YAML file laid over it."""

import math
from pathlib import Path
from typing import Any

import yaml

PRESETS = Path(__file__).with_name("presets")
Settings = dict[str, Any]


def load_settings(config: str) -> Settings:
    """`config` is a preset's name, or a YAML file with the settings that differ from `lidar`."""
    presets = {path.stem: path for path in sorted(PRESETS.glob("*.yaml"))}
    path = presets.get(config, Path(config))
    if not path.is_file():
        raise ValueError(f"--config {config} is neither a file nor a preset ({', '.join(presets)})")
    try:
        return _overlay(
            yaml.safe_load(presets["lidar"].read_bytes()), yaml.safe_load(path.read_bytes()), ""
        )
    except (yaml.YAMLError, ValueError) as error:
        raise ValueError(f"{path}: {error}") from error


def _overlay(default: Any, given: Any, name: str) -> Any:
    if not isinstance(default, dict):
        return _number(default, given, name.rstrip("."))
    given = {} if given is None else given
    if not isinstance(given, dict):
        raise ValueError(f"expected the settings {', '.join(default)}, but found {given!r}")
    for key in given.keys() - default.keys():
        raise ValueError(f"unknown setting {name}{key}; expected one of {', '.join(default)}")
    return {
        key: _overlay(value, given.get(key, value), f"{name}{key}.")
        for key, value in default.items()
    }


def _number(default: float, given: Any, name: str) -> float:
    whole = isinstance(default, int)
    try:
        value = float(str(given))  # YAML reads 1e-4 as text.
    except ValueError:
        value = math.nan
    if not whole <= value < math.inf or (whole and not value.is_integer()):
        expected = "a whole number, 1 or more" if whole else "a number, 0 or more"
        raise ValueError(f"{name} must be {expected}, but is {given!r}")
    return int(value) if whole else value
