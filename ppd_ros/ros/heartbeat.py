"""What the tidy node tells its watchdogs and clients, to show that it lives."""

from __future__ import annotations

import json
import math
import time

from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Bool, Float64, String

from ppd_ros.ros.bases import BaseLinks
from ppd_ros.ros.session import LATCHED
from ppd_ros.supervisor.state import RunState

HEARTBEAT = "tidy/heartbeat"  # a Bool each period: whether the bases are being commanded
ROSTER = "tidy/bases"  # a latched String: JSON from each command topic to its message type
TIMEOUT = "tidy/timeout"  # a latched Float64: the silence [s] that the shield allows for
EXITING = RunState("stopped", "since the node is exiting")  # its last word on tidy/state
RIVAL_GONE = 1.0  # s of silence; the graph would go on listing a killed node for much longer


class Heartbeat:
    def __init__(self, node: Node, bases: BaseLinks, timeout: float) -> None:
        self._bases = bases
        self._roster: dict[str, str] = {}
        self._beats = node.create_publisher(Bool, HEARTBEAT, qos_profile_sensor_data)
        self._rosters = node.create_publisher(String, ROSTER, LATCHED)
        node.create_publisher(Float64, TIMEOUT, LATCHED).publish(Float64(data=timeout))
        self._echoes_due, self._rival_at = 0, -math.inf
        node.create_subscription(Bool, HEARTBEAT, self._on_beat, qos_profile_sensor_data)
        self.beat(False)

    @property
    def rivalled(self) -> bool:
        """Whether another tidy node lives in this namespace, and so answers the same services."""
        return time.monotonic() < self._rival_at + RIVAL_GONE

    def beat(self, commanding: bool) -> None:
        if (roster := self._bases.roster) != self._roster:
            self._roster = roster
            self._rosters.publish(String(data=json.dumps(roster)))
        self._beats.publish(Bool(data=commanding))
        self._echoes_due = min(self._echoes_due + 1, qos_profile_sensor_data.depth)

    def _on_beat(self, _: Bool) -> None:
        """We hear each of our own beats once, so any more are another's."""
        if self._echoes_due:
            self._echoes_due -= 1
        else:
            self._rival_at = time.monotonic()
