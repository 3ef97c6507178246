"""Start the node: `ros2 launch pc_selforder reduce.launch.py input:=/ouster/points points:=4096`.

Every parameter is also a launch argument, and one that is given wins over `params_file`. The node
starts with a large Fast DDS shared-memory segment unless the user has a profile of their own.
"""

import os

import yaml
from launch import LaunchContext, LaunchDescription
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from pc_selforder.parameters import PARAMETERS, check


def _node(context: LaunchContext) -> list[Node]:
    given = context.launch_configurations
    overrides = {}
    for name, parameter in PARAMETERS.items():
        if text := given[name]:
            value = check(name, text if parameter.type is str else yaml.safe_load(text))
            # Without a type, launch would read a folder named "2024" as a number.
            overrides[name] = ParameterValue(value, value_type=str) if value == text else value
    files = [given["params_file"]] if given["params_file"] else []
    if files and not os.path.isfile(files[0]):
        raise ValueError(f"params_file must be a YAML file, but {files[0]} does not exist")
    node = Node(
        package="pc_selforder",
        executable="reduce_node",
        namespace=given["namespace"] or None,
        parameters=[*files, overrides],
        remappings=[("points", given["input"])],
        output="screen",
    )
    return [node]


def generate_launch_description() -> LaunchDescription:
    arguments = [
        ("input", "/points", "The PointCloud2 topic to reduce."),
        ("namespace", "", "The namespace of the node and its two outputs."),
        ("params_file", "", "A YAML file like config/parameters.yaml."),
    ] + [
        (name, "", f"{parameter.help} Takes {parameter.range}; {parameter.default!r} if not given.")
        for name, parameter in PARAMETERS.items()
    ]
    declarations = [
        DeclareLaunchArgument(name, default_value=default, description=description)
        for name, default, description in arguments
    ]
    return LaunchDescription([*declarations, OpaqueFunction(function=_node)])
