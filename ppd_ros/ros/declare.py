"""Settings as ROS parameters, so that `ros2 param describe` shows their meaning and range."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping
from typing import Any

from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.node import Node

from ppd_ros.supervisor.parameters import (
    OWN_TO_ROS,
    fields_of,
    read_settings,
    refuse_unknown,
    typed,
)


def given_parameters(node: Node) -> dict[str, Any]:
    """What the command line and its files set. `connect` has declared all of it, unchecked."""
    return {name: given.value for name, given in node.get_parameters_by_prefix("").items()}


def declare_settings(node: Node, *defaults: Any) -> list[Any]:
    """Each dataclass in `defaults` with the given parameters, checked and declared read-only."""
    values = given_parameters(node)
    fields: dict[str, dataclasses.Field] = {}
    for default in defaults:
        fields |= fields_of(type(default))
    refuse_unknown(values, fields)
    settings = [read_settings(default, values) for default in defaults]
    declare(node, fields, values)
    return settings


def declare(
    node: Node,
    fields: Mapping[str, dataclasses.Field],
    values: Mapping[str, Any],
    changeable: Collection[str] = (),
) -> None:
    """Replaces the node's parameters by `fields`, with the checked `values` or their defaults."""
    for name in given_parameters(node):
        if not name.startswith(OWN_TO_ROS):
            node.undeclare_parameter(name)
    for name, field in fields.items():
        value = typed(name, values.get(name, field.default), field)
        descriptor = ParameterDescriptor(
            description=field.metadata["description"],
            additional_constraints=", ".join(field.metadata.get("choices", ())),
            read_only=name not in changeable,
            dynamic_typing=name in changeable or value == (),  # an empty list has no type
        )
        if limits := field.metadata.get("range"):
            least, most = map(type(value), limits)
            if isinstance(value, float):
                descriptor.floating_point_range = [
                    FloatingPointRange(from_value=least, to_value=most)
                ]
            else:
                descriptor.integer_range = [IntegerRange(from_value=least, to_value=most)]
        value = list(value) if isinstance(value, tuple) else value
        node.declare_parameter(name, value, descriptor, ignore_override=True)
