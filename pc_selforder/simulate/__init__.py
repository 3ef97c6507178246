"""A LiDAR simulator: ray-cast streets and rooms, for the demo, the tests and training."""

from .scan import SCENES, Scan, simulate
from .sensors import SENSORS
from .world import Kind

__all__ = ["SCENES", "SENSORS", "Kind", "Scan", "simulate"]
