"""Read both of the node's topics. Needs a sourced ROS 2: `python3 examples/read_outputs.py`."""

from contextlib import suppress

import numpy as np
import rclpy
from rclpy.executors import ExternalShutdownException
from rclpy.node import Node
from sensor_msgs.msg import PointCloud2
from sensor_msgs_py import point_cloud2


class Reader(Node):
    def __init__(self) -> None:
        super().__init__("read_outputs")
        self.create_subscription(PointCloud2, "points_reduced", self.on_reduced, 5)
        self.create_subscription(PointCloud2, "points_features", self.on_features, 5)

    def on_reduced(self, message: PointCloud2) -> None:
        points = point_cloud2.read_points(message)  # (K,), with all of the driver's fields
        self.get_logger().info(f"reduced: {len(points)} points, fields {points.dtype.names}")

    def on_features(self, message: PointCloud2) -> None:
        points = point_cloud2.read_points(message)
        # sensor_msgs_py splits a field of count D into features_0, features_1 and so on.
        columns = [name for name in points.dtype.names if name.startswith("features")]
        features = np.stack([points[name] for name in columns], axis=1)  # (K, D)
        best = points[points["rank"] < 1024]  # Any prefix of the ranking covers the scene.
        self.get_logger().info(f"features: {features.shape}, {len(best)} points of rank below 1024")


if __name__ == "__main__":
    rclpy.init()
    with suppress(KeyboardInterrupt, ExternalShutdownException):
        rclpy.spin(Reader())
