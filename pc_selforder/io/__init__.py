"""Reading clouds from the files that people have."""

from pc_selforder.io.files import find_clouds, read_cloud

__all__ = ["find_clouds", "read_cloud"]
