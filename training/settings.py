"""Settings: a preset, a user's YAML file laid over it, and `--set` flags over both."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from training.papers.settings import Paper
from training.robot.settings import Lidar
from training.schema import Section, Settings, validated
from training.tasks.settings import Tasks

PRESETS = Path(__file__).with_name("presets")
SCHEMAS: dict[str, type[Section]] = {"lidar": Lidar, "paper": Paper, "tasks": Tasks}


def load_settings(
    config: str,
    flags: Sequence[str] = (),
    presets: Sequence[str] = ("lidar", "paper"),
    resumed: Settings | None = None,
) -> Settings:
    """`config` is a preset's name, or a YAML file with the settings that differ from its `base`.

    `flags` are like "scorer.schedule.steps=100". The result names its preset under "base". The
    settings of a `resumed` run lie directly on the preset, which a release may have changed since.
    """
    base, given = _read(config, presets)
    earlier = dict(resumed or {})
    if (other := earlier.pop("base", base)) != base:
        raise ValueError(f"the run to resume has the {other} settings, not the {base} ones")
    settings = _overlay(yaml.safe_load((PRESETS / f"{base}.yaml").read_bytes()), earlier)
    try:
        settings = validated(SCHEMAS[base], _overlay(settings, given))
    except ValueError as error:
        raise ValueError(f"{config}: {error}") from error
    return {"base": base} | validated(SCHEMAS[base], _overlay(settings, _nested(flags)))


def _read(config: str, presets: Sequence[str]) -> tuple[str, Settings]:
    """The preset's name, and the settings to lay over it."""
    if config in presets:
        return config, {}
    if not Path(config).is_file():
        raise ValueError(f"--config {config} is neither a file nor a preset ({', '.join(presets)})")
    try:
        given = yaml.safe_load(Path(config).read_bytes())
    except yaml.YAMLError as error:
        raise ValueError(f"{config}: {error}") from error
    if not isinstance(given := {} if given is None else given, dict):
        raise ValueError(f"{config}: expected lines like NAME: VALUE, but found {given!r}")
    if (base := given.pop("base", presets[0])) not in presets:
        raise ValueError(f"{config}: base must be {' or '.join(presets)}, but is {base!r}")
    return base, given


def _nested(flags: Sequence[str]) -> Settings:
    settings: Settings = {}
    for flag in flags:
        name, equals, text = flag.partition("=")
        if not equals:
            raise ValueError(f"--set {flag}: expected NAME=VALUE")
        *sections, key = name.split(".")
        section = settings
        for part in sections:
            if not isinstance(section := section.setdefault(part, {}), dict):
                raise ValueError(f"--set {flag}: another flag gives {part} a single value")
        section[key] = text
    return settings


def _overlay(below: Any, above: Any) -> Any:
    if not (isinstance(below, dict) and isinstance(above, dict | None)):
        return above
    above = above or {}  # YAML reads a heading with nothing under it as None.
    if "epochs" in above and "steps" in below:
        below = below | {"steps": 0}  # Steps outrank epochs, but not those of a higher layer.
    return below | {key: _overlay(below.get(key), value) for key, value in above.items()}
