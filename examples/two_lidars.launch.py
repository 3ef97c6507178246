"""One node for each LiDAR: /front/points_reduced and /rear/points_reduced.

The front one also serves a radio link from the same pass, on /front/points_reduced_1024.
"""

from launch import LaunchDescription
from launch.actions import GroupAction, IncludeLaunchDescription
from launch.substitutions import PathJoinSubstitution
from launch_ros.substitutions import FindPackageShare

LIDARS = [
    {"namespace": "front", "input": "/front/points", "points": "16384", "extra_points": "1024"},
    {"namespace": "rear", "input": "/rear/points", "points": "4096", "max_range": "30"},
]


def generate_launch_description() -> LaunchDescription:
    reduce = PathJoinSubstitution([FindPackageShare("pc_selforder"), "launch", "reduce.launch.py"])
    # The group keeps one LiDAR's arguments from reaching the next.
    return LaunchDescription(
        GroupAction([IncludeLaunchDescription(reduce, launch_arguments=arguments.items())])
        for arguments in LIDARS
    )
