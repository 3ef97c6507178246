"""Reading and writing the files and bags that people have. Libraries are imported on first use."""

from pc_selforder.io.files import find_clouds, read_cloud
from pc_selforder.io.scans import NamedScan, read_scans

__all__ = ["NamedScan", "find_clouds", "read_cloud", "read_scans"]
