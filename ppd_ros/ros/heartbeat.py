"""What the tidy node tells its watchdogs."""

from __future__ import annotations

import json

from rclpy.node import Node
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Bool, String

from ppd_ros.ros.bases import Bases
from ppd_ros.ros.session import LATCHED

HEARTBEAT = "tidy/heartbeat"  # a Bool each period: whether the bases are being commanded
ROSTER = "tidy/bases"  # a latched String: JSON from each command topic to its message type


class Heartbeat:
    def __init__(self, node: Node, bases: Bases) -> None:
        self._bases = bases
        self._roster: dict[str, str] = {}
        self._beats = node.create_publisher(Bool, HEARTBEAT, qos_profile_sensor_data)
        self._rosters = node.create_publisher(String, ROSTER, LATCHED)
        self.beat(False)

    def beat(self, commanding: bool) -> None:
        roster = {base.topic: base.type for base in self._bases.each}
        if roster != self._roster:
            self._roster = roster
            self._rosters.publish(String(data=json.dumps(roster)))
        self._beats.publish(Bool(data=commanding))
