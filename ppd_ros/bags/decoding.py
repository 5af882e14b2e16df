"""Serialised messages to plain values: one at a time, or thousands at once."""

from __future__ import annotations

import struct
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ppd_ros.bags.reader import Bag
from ppd_ros.sensing.messages import TF_TYPE, StampedPose, read_pose
from ppd_ros.sensing.rigid import Rigid

TWIST, TWIST_STAMPED = "geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped"
TF_TYPES = (TF_TYPE, "tf/msg/tfMessage")
PLANAR_TYPES = ("geometry_msgs/msg/Pose2D", "turtlesim/msg/Pose", "turtlesim_msgs/msg/Pose")

BLOCK = 1024  # messages decoded at once
_LITTLE_ENDIAN = b"\0\1"  # how CDR's four bytes of preamble begin
_NAME = 12  # bytes before the frame's name, with its length: the preamble and the stamp


def decode_pose(bag: Bag, topic: str, data: bytes) -> StampedPose:
    """A message of any pose type, those with no header too."""
    message = bag.decode(topic, data)
    if bag.topics[topic].type in PLANAR_TYPES:
        return StampedPose(0.0, "", Rigid.from_planar(message.x, message.y, message.theta))
    return read_pose(message)


class Block(NamedTuple):
    elapsed: np.ndarray  # (messages,) [s]
    clock: np.ndarray  # (messages,) [s]
    stamps: np.ndarray  # (messages,) [s]; 0 for a type with no header
    values: np.ndarray  # (messages, doubles)


class Blocks:
    """Gathers a topic's messages that are laid out alike, and has NumPy decode them together.

    In CDR, a `PoseStamped` or `TwistStamped` is a stamp, a frame's name and a row of doubles, and a
    `Twist` the row alone. Reading them so takes a twentieth of the time of building each message.
    """

    def __init__(self, doubles: int, stamped: bool, deliver: Callable[[Block], None]) -> None:
        self._doubles, self._stamped, self._deliver = doubles, stamped, deliver
        self._size, self._name, self._body = -1, b"", 0
        self._data: list[bytes] = []
        self._times: list[float] = []

    def take_after(self, data: bytes) -> None:
        """From now on `add` takes messages like this one, which has been decoded without fault."""
        if data.startswith(_LITTLE_ENDIAN):
            self.flush()
            end = _NAME + 4 + struct.unpack_from("<I", data, _NAME)[0] if self._stamped else 4
            # Doubles lie on multiples of eight bytes, counted from the end of the preamble.
            self._size, self._name, self._body = len(data), data[_NAME:end], end + (4 - end) % 8

    def add(self, data: bytes, elapsed: float, clock: float) -> bool:
        """False for a message that is laid out otherwise. All before it are then delivered."""
        alike = len(data) == self._size and data[1] == 1 and data.startswith(self._name, _NAME)
        if alike:
            self._data.append(data)
            self._times += elapsed, clock
        if not alike or len(self._data) == BLOCK:
            self.flush()
        return alike

    def flush(self) -> None:
        if not self._data:
            return
        raw, count = b"".join(self._data), len(self._data)

        def columns(kind: str, offset: int, width: int) -> np.ndarray:
            strides = self._size, np.dtype(kind).itemsize
            return np.ndarray((count, width), kind, raw, offset, strides).astype(float)

        stamps = columns("<i4", 4, 2) @ [1.0, 1e-9] if self._stamped else np.zeros(count)
        elapsed, clock = np.reshape(self._times, (count, 2)).T
        self._data, self._times = [], []
        self._deliver(Block(elapsed, clock, stamps, columns("<f8", self._body, self._doubles)))
