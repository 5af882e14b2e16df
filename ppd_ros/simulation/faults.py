"""What goes wrong in real rooms, for the simulated one to do."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ppd_ros.errors import PpdError
from ppd_ros.sensing.rigid import Rigid

FAULT_KINDS = {
    "silence": "its poses stop",
    "zeros": "its poses are all zeros",
    "origin": "its position is all zeros, with a valid quaternion",
    "nan": "its quaternion is NaN",
    "frozen": "its last pose repeats, with fresh stamps",
    "coasting": "a filter carries its pose on at the last velocity",
    "flip": "its heading is turned by half a turn",
    "jump": "its position is a metre off",
    "shifted": "its position is 0.2 m off",
    "swapped": "its poses and another object's go out under each other's names",
    "held": "its poses are true, but it cannot move",
}


@dataclass(frozen=True)
class Fault:
    kind: str
    index: int  # of the object
    start: float  # s on the room's clock
    duration: float = math.inf  # s
    other: int = 0  # the object that it is swapped with

    def __post_init__(self) -> None:
        if self.kind not in FAULT_KINDS:
            raise PpdError(f"there is no fault '{self.kind}'; there are {', '.join(FAULT_KINDS)}")

    def active(self, time: float) -> bool:
        return self.start <= time < self.start + self.duration

    def garble(self, pose: np.ndarray, last: np.ndarray, coasted: np.ndarray) -> Rigid | None:
        """What is published for `pose`. `last` is the last sound one, and `coasted` its future."""
        x, y, yaw = pose.tolist()
        published = {
            "silence": None,
            "zeros": Rigid(qw=0.0),
            "origin": Rigid(),
            "nan": Rigid(x, y, qz=math.nan, qw=math.nan),
            "frozen": Rigid.from_planar(*last.tolist()),
            "coasting": Rigid.from_planar(*coasted.tolist()),
            "flip": Rigid.from_planar(x, y, yaw + math.pi),
            "jump": Rigid.from_planar(x + 0.8, y - 0.6, yaw),
            "shifted": Rigid.from_planar(x + 0.2, y, yaw),
        }
        return published.get(self.kind, Rigid.from_planar(x, y, yaw))
