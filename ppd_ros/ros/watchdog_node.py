"""A watchdog for a robot's own computer: it stops the base when the link to the node drops."""

from __future__ import annotations

import json
import sys
from dataclasses import dataclass

from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Bool, Float64, String

from ppd_ros.ros.declare import declare_settings
from ppd_ros.ros.heartbeat import HEARTBEAT, ROSTER, TIMEOUT
from ppd_ros.ros.session import LATCHED, Session, run_node
from ppd_ros.ros.watchdog import NAME, Watchdog
from ppd_ros.sensing.settings import check_settings, setting
from ppd_ros.supervisor.settings import SupervisorSettings


@dataclass(frozen=True)
class WatchdogSettings:
    timeout: float = setting(
        0.0, "Silence [s] that stops the bases. 0 means what the shield allows for.", (0.0, 5.0)
    )
    topics: tuple[str, ...] = setting(
        (), "The command topics to guard, such as a robot's own. Empty means all."
    )

    def __post_init__(self) -> None:
        check_settings(self)


def run(session: Session) -> None:
    node = session.node
    (settings,) = declare_settings(node, WatchdogSettings())
    wanted = {node.resolve_topic_name(topic) for topic in settings.topics}
    timeout = settings.timeout or SupervisorSettings().watchdog_timeout
    watchdog = Watchdog(session, timeout, lambda: node.get_clock().now().to_msg())

    def on_timeout(message: Float64) -> None:
        watchdog.timeout = settings.timeout or message.data

    def on_roster(message: String) -> None:
        roster: dict[str, str] = json.loads(message.data)
        if missing := wanted - roster.keys():
            node.get_logger().error(
                f"parameter topics has {', '.join(sorted(missing))}, which the tidy node does "
                f"not command; it commands {', '.join(roster)}"
            )
        watchdog.guard({topic: roster[topic] for topic in set(wanted or roster) - missing})

    node.create_subscription(Float64, TIMEOUT, on_timeout, LATCHED)
    node.create_subscription(String, ROSTER, on_roster, LATCHED)
    node.create_subscription(
        Bool, HEARTBEAT, lambda beat: watchdog.beat(beat.data), qos_profile_sensor_data
    )
    watchdog.run(session.spin)


def main() -> int:
    return run_node("watchdog_node", NAME, "", run)


if __name__ == "__main__":
    sys.exit(main())
