"""The parameter table as ROS parameters."""

from __future__ import annotations

from typing import Any

from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.node import Node
from rclpy.parameter import Parameter

from pc_selforder.parameters import PARAMETERS, check


def declare_settings(node: Node) -> dict[str, Any]:
    """Declare every parameter, and return a dict of checked values that stays current.

    A bad value raises a ValueError now; later it is refused, and the old one stays.
    """
    settings = {}
    for name, parameter in PARAMETERS.items():
        descriptor = ParameterDescriptor(
            description=parameter.help,
            additional_constraints=parameter.range,
            read_only=not parameter.live,
            dynamic_typing=True,  # `check` decides, so that gain:=4 means 4.0.
        )
        default = list(parameter.default) if parameter.type is tuple else parameter.default
        settings[name] = check(name, node.declare_parameter(name, default, descriptor).value)

    def update(changes: list[Parameter]) -> SetParametersResult:
        try:
            checked = {c.name: check(c.name, c.value) for c in changes if c.name in PARAMETERS}
        except ValueError as error:
            return SetParametersResult(successful=False, reason=str(error))
        settings.update(checked)
        return SetParametersResult(successful=True)

    node.add_on_set_parameters_callback(update)
    return settings
