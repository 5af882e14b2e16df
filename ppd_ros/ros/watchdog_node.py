"""Stops the bases when the tidy node is killed, hangs, or drops off the network during a run."""

from __future__ import annotations

import json
import math
import sys
import time
from dataclasses import dataclass

from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Bool, String

from ppd_ros.ros.bases import ZERO, BaseLink
from ppd_ros.ros.declare import declare_settings
from ppd_ros.ros.heartbeat import HEARTBEAT, ROSTER
from ppd_ros.ros.session import LATCHED, Session, run_node
from ppd_ros.sensing.settings import check_settings, setting
from ppd_ros.supervisor.parameters import BaseSettings

PERIOD = 0.025  # s between looks at the heartbeat
BURST = 1.0  # s of zeros; after that the bases are free for teleoperation


@dataclass(frozen=True)
class WatchdogSettings:
    timeout: float = setting(0.3, "Silence [s] of the node that stops the bases.", (0.1, 5.0))
    topics: tuple[str, ...] = setting(
        (), "The command topics to guard, such as a robot's own. Empty means all."
    )

    def __post_init__(self) -> None:
        check_settings(self)


class Watchdog:
    def __init__(self, session: Session, settings: WatchdogSettings) -> None:
        self._session, self._node, self._timeout = session, session.node, settings.timeout
        self._wanted = {self._node.resolve_topic_name(topic) for topic in settings.topics}
        self._bases: dict[str, BaseLink] = {}
        self._commanding_at = -math.inf  # s, monotonic: simulated time may have died with the node
        self._stopping_since: float | None = None
        self._node.create_subscription(String, ROSTER, self._on_roster, LATCHED)
        self._node.create_subscription(Bool, HEARTBEAT, self._on_beat, qos_profile_sensor_data)

    def run(self) -> None:
        while not self._session.interrupted:
            self._session.spin(PERIOD)
            self._look(time.monotonic())
        # Ctrl-C reaches the node too, and a node that hangs would be left with no watchdog.
        self._session.interrupted = False
        until = time.monotonic() + self._timeout + BURST
        while self._commanding_at > -math.inf and time.monotonic() < until:
            self._session.spin(PERIOD)
            self._look(time.monotonic())

    def _look(self, now: float) -> None:
        if self._commanding_at == -math.inf or now < self._commanding_at + self._timeout:
            return
        stamp = self._node.get_clock().now().to_msg()
        for base in self._bases.values():
            base.send(ZERO, stamp)
        if self._stopping_since is None:
            self._stopping_since = now
            self._node.get_logger().error("the tidy node fell silent in a run: stopping the bases")
        elif now > self._stopping_since + BURST:
            self._commanding_at = -math.inf

    def _on_beat(self, message: Bool) -> None:
        self._commanding_at = time.monotonic() if message.data else -math.inf
        self._stopping_since = None

    def _on_roster(self, message: String) -> None:
        """Publishers are made now, since one made at the moment of need would connect too late."""
        roster: dict[str, str] = json.loads(message.data)
        if missing := self._wanted - roster.keys():
            self._node.get_logger().error(
                f"parameter topics has {', '.join(sorted(missing))}, which the tidy node does "
                f"not command; it commands {', '.join(roster)}"
            )
        for topic, base in list(self._bases.items()):
            if roster.get(topic) != base.type:
                del self._bases[topic]
                base.close()
        for topic in set(self._wanted or roster) - missing - self._bases.keys():
            self._bases[topic] = BaseLink(self._node, BaseSettings(topic, roster[topic]))


def run(session: Session) -> None:
    (settings,) = declare_settings(session.node, WatchdogSettings())
    Watchdog(session, settings).run()


def main() -> int:
    return run_node("watchdog_node", "tidy_watchdog", "", run)


if __name__ == "__main__":
    sys.exit(main())
