"""The floor for any rclpy filter: a node that republishes the first K points and does no more.

python benchmarks/relay.py K reliable|best_effort DEPTH [ROS arguments]
"""

import sys

from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import PointCloud2

from pc_selforder.ros.run import run_node


class Relay(Node):
    def __init__(self, points: int, reliability: str, depth: int) -> None:
        super().__init__("relay")
        self._points = points
        self._output = self.create_publisher(PointCloud2, "points_reduced", 5)
        qos = QoSProfile(depth=depth, reliability=ReliabilityPolicy[reliability.upper()])
        self.create_subscription(PointCloud2, "points", self._relay, qos)

    def _relay(self, message: PointCloud2) -> None:
        message.width = min(self._points, message.width)
        message.row_step = message.width * message.point_step
        message.data = message.data[: message.row_step]
        self._output.publish(message)


if __name__ == "__main__":
    run_node(lambda: Relay(int(sys.argv[1]), sys.argv[2], int(sys.argv[3])), sys.argv[4:])
