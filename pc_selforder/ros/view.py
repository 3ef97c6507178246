"""Start RViz in the frame of the scans, which nobody knows until one has arrived.

python -m pc_selforder.ros.view CONFIG [--ros-args ...]
"""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

import rclpy
from rclpy.qos import qos_profile_sensor_data
from sensor_msgs.msg import PointCloud2

from pc_selforder.ros.run import ros_context


def wait_for_frame(ros_arguments: Sequence[str]) -> str:
    scans: list[PointCloud2] = []
    with ros_context(ros_arguments):
        node = rclpy.create_node("pc_selforder_view")
        node.create_subscription(
            PointCloud2,
            "points_reduced",
            scans.append,
            qos_profile_sensor_data,
        )
        node.get_logger().info("RViz opens when the first scan has been reduced.")
        while not scans:
            rclpy.spin_once(node, timeout_sec=0.1)
        node.destroy_node()
    return scans[0].header.frame_id


def main(config: str, *ros_arguments: str) -> None:
    with suppress(KeyboardInterrupt):
        frame = wait_for_frame(ros_arguments)
        try:
            os.execvp("rviz2", ["rviz2", "-d", config, f"--fixed-frame={frame}", *ros_arguments])
        except FileNotFoundError:
            sys.exit("rviz2 is not installed: sudo apt install ros-$ROS_DISTRO-rviz2")


if __name__ == "__main__":
    main(*sys.argv[1:])
