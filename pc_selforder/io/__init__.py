"""Reading and writing the files and bags that people have. Libraries are imported on first use."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pc_selforder.io.files import find_clouds, read_cloud
    from pc_selforder.io.scans import NamedScan, read_scans

__all__ = ["NamedScan", "find_clouds", "read_cloud", "read_scans"]

_HOMES = {
    "NamedScan": "scans",
    "read_scans": "scans",
    "find_clouds": "files",
    "read_cloud": "files",
}


def __getattr__(name: str) -> Any:
    """The node and the caches import this package's small modules, and need none of the readers."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
