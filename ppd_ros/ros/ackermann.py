"""Commands as `ackermann_msgs` has them. That package is needed only by those who use it."""

from __future__ import annotations

import math
from importlib import import_module
from typing import Any

from geometry_msgs.msg import TwistStamped

from ppd_ros.errors import PpdError

ACKERMANN = "AckermannDriveStamped"


def ackermann_type() -> Any:
    try:
        return getattr(import_module("ackermann_msgs.msg"), ACKERMANN)
    except ImportError as error:
        raise PpdError(f"base.type {ACKERMANN} needs the ROS package ackermann_msgs") from error


def steering_angle(speed: float, turn_rate: float, wheelbase: float) -> float:
    """[rad, to the left] of a wheel in the middle of the front axle: tan δ = L ω / v."""
    return math.atan(wheelbase * turn_rate / speed) if speed else 0.0


def as_ackermann(command: TwistStamped, wheelbase: float) -> Any:
    """The limits on acceleration and steering rate stay 0, which leaves them to the base."""
    message, twist = ackermann_type()(header=command.header), command.twist
    message.drive.speed = twist.linear.x
    message.drive.steering_angle = steering_angle(twist.linear.x, twist.angular.z, wheelbase)
    return message
