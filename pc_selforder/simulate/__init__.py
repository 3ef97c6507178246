"""A LiDAR simulator: ray-cast scenes in any weather, for the demo, the tests and training."""

from .scan import SCENES, Scan, scan_world, simulate
from .sensors import SENSORS
from .weather import WEATHERS
from .world import Kind, World

__all__ = ["SCENES", "SENSORS", "WEATHERS", "Kind", "Scan", "World", "scan_world", "simulate"]
