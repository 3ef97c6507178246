"""Settings: a preset, a user's YAML file laid over it, and `--set` flags over both."""

import math
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import yaml

from training.schedule import Schedule

PRESETS = Path(__file__).with_name("presets")
Settings = dict[str, Any]
CHOICES = {
    "optimiser": ("adamw", "sgd"),
    "decay": ("cosine", "stages"),
    "precision": ("float32", "bfloat16", "auto"),
    "scoring": ("sigmoid", "count", "max", "sum"),
    "gradient": ("coordinates", "straight-through", "mask"),
    "positives": ("nested", "single"),
    "turns": ("none", "x", "y", "z"),
}
# Whole numbers start at 1 (or at 0 where that is the default) and others at 0, except these.
RANGES = {
    "theta": (2, math.inf),
    "points": (32, math.inf),
    "tau": (1e-6, math.inf),
    "phi": (1e-6, math.inf),
    "epsilon": (1e-6, math.inf),
    "start": (1e-6, math.inf),
    "end": (1e-6, math.inf),
    "labels": (1e-6, 1),
    "dropout": (0, 1),
    "sample": (0, math.inf),
    "size": (0, math.inf),
    "real_share": (0, 1),
    "warm_up": (0, 1),
}


def load_settings(
    config: str, flags: Sequence[str] = (), presets: Sequence[str] = ("lidar", "paper")
) -> Settings:
    """`config` is a preset's name, or a YAML file with the settings that differ from its `base`.

    `flags` are like "scorer.schedule.steps=100". The result names its preset under "base".
    """
    if config not in presets and not Path(config).is_file():
        raise ValueError(f"--config {config} is neither a file nor a preset ({', '.join(presets)})")
    try:
        given = {"base": config} if config in presets else yaml.safe_load(Path(config).read_bytes())
        base = given.pop("base", presets[0]) if isinstance(given, dict) else presets[0]
        if base not in presets:
            raise ValueError(f"base must be {' or '.join(presets)}, but is {base!r}")
        settings = _overlay(yaml.safe_load((PRESETS / f"{base}.yaml").read_bytes()), given, "")
    except (yaml.YAMLError, ValueError) as error:
        raise ValueError(f"{config}: {error}") from error
    for flag in flags:
        name, equals, text = flag.partition("=")
        if not equals:
            raise ValueError(f"--set {flag}: expected NAME=VALUE")
        change: Any = text
        for key in reversed(name.split(".")):
            change = {key: change}
        settings = _overlay(settings, change, "")
    return {"base": base} | settings


def _overlay(default: Any, given: Any, name: str) -> Any:
    if not isinstance(default, dict):
        return _value(default, given, name.rstrip("."))
    if name.endswith("schedule."):
        default = asdict(Schedule(**default))
    given = {} if given is None else given
    if not isinstance(given, dict):
        raise ValueError(f"expected {name}{{{', '.join(default)}}}, but found {given!r}")
    for key in given.keys() - default.keys():
        raise ValueError(f"unknown setting {name}{key}; expected one of {', '.join(default)}")
    return {
        key: _overlay(value, given.get(key, value), f"{name}{key}.")
        for key, value in default.items()
    }


def _value(default: Any, given: Any, name: str) -> Any:
    key, text = name.rpartition(".")[2], str(given).lower()
    if isinstance(default, bool | str):
        choices = ("true", "false") if isinstance(default, bool) else CHOICES[key]
        if text not in choices:
            raise ValueError(f"{name} must be {' or '.join(choices)}, but is {given!r}")
        return text == "true" if isinstance(default, bool) else text
    whole = isinstance(default, int)
    low, high = RANGES.get(key, (int(whole and default > 0), math.inf))
    try:
        value = float(text)  # YAML reads 1e-4 as text.
    except ValueError:
        value = math.nan
    if not (math.isfinite(value) and low <= value <= high) or (whole and not value.is_integer()):
        span = f"{low} or more" if high == math.inf else f"from {low} to {high}"
        raise ValueError(f"{name} must be a {'whole ' * whole}number, {span}, but is {given!r}")
    return int(value) if whole else value
