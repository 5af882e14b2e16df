"""Serialised messages to plain values, with a shortcut for the types that fill most bags.

In CDR, a `PoseStamped` or a `TwistStamped` is a stamp, a frame's name and a row of doubles. While
the name stays the same, one `struct` call reads it, several times faster than building the nested
message. Anything else, the first message included, takes the general way.
"""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import Any

from ppd_ros.bags.reader import Bag
from ppd_ros.sensing.messages import POSE_TYPES, TF_TYPE, StampedPose, read_pose, read_twist
from ppd_ros.sensing.rigid import Rigid

TWIST, TWIST_STAMPED = "geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped"
TF_TYPES = (TF_TYPE, "tf/msg/tfMessage")
PLANAR_TYPES = ("geometry_msgs/msg/Pose2D", "turtlesim/msg/Pose", "turtlesim_msgs/msg/Pose")

_LITTLE_ENDIAN = b"\0\1"  # how CDR's four bytes of preamble begin
_STAMP = struct.Struct("<4xiI")
_LENGTH = struct.Struct("<I")
_POSE = struct.Struct("<7d")
_TWIST = struct.Struct("<2d24xd")  # linear x and y, and angular z


def pose_decoder(bag: Bag, topic: str) -> Callable[[bytes], StampedPose]:
    """For a topic with one of `POSE_TYPES` or `PLANAR_TYPES`."""
    kind = bag.topics[topic].type
    if kind in PLANAR_TYPES:
        return lambda data: _planar(bag.decode(topic, data))
    if kind != POSE_TYPES["pose"] or bag.is_ros1:
        return lambda data: read_pose(bag.decode(topic, data))
    size, name, body, frame = -1, b"", 0, ""

    def decode(data: bytes) -> StampedPose:
        nonlocal size, name, body, frame
        if len(data) == size and data[1] == 1 and data.startswith(name, _STAMP.size):
            seconds, nanoseconds = _STAMP.unpack_from(data)
            pose = Rigid._make(_POSE.unpack_from(data, body))
            return StampedPose(seconds + nanoseconds * 1e-9, frame, pose)
        sensed = read_pose(bag.decode(topic, data))
        if data.startswith(_LITTLE_ENDIAN):
            size, frame, (name, body) = len(data), sensed.frame, _header(data)
        return sensed

    return decode


def twist_decoder(bag: Bag, topic: str) -> Callable[[bytes], tuple[float, float, float]]:
    """Forward, left and turn, from a `Twist` or a `TwistStamped`."""
    stamped = bag.topics[topic].type == TWIST_STAMPED
    size, name, body = -1, b"", 0

    def decode(data: bytes) -> tuple[float, float, float]:
        nonlocal size, name, body
        if len(data) == size and data[1] == 1 and data.startswith(name, _STAMP.size):
            return _TWIST.unpack_from(data, body)
        twist = read_twist(bag.decode(topic, data))
        if data.startswith(_LITTLE_ENDIAN) and not bag.is_ros1:
            size, (name, body) = len(data), _header(data) if stamped else (b"", 4)
        return twist

    return decode


def _header(data: bytes) -> tuple[bytes, int]:
    """The frame's name with its length, and where the doubles begin, on a multiple of eight."""
    end = _STAMP.size + _LENGTH.size + _LENGTH.unpack_from(data, _STAMP.size)[0]
    return data[_STAMP.size : end], end + (4 - end) % 8


def _planar(message: Any) -> StampedPose:
    return StampedPose(0.0, "", Rigid.from_planar(message.x, message.y, message.theta))
