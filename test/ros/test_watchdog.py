import json
import time

import pytest

pytest.importorskip("rclpy")

from geometry_msgs.msg import Twist, TwistStamped
from std_msgs.msg import Bool, Float64, String

from ppd_ros.ros.session import LATCHED


def test_a_robots_watchdog_stops_its_own_base_only_when_a_run_falls_silent(bench):
    own, other = bench.collect(Twist, "a/cmd_vel"), bench.collect(TwistStamped, "b/cmd_vel")
    roster = {
        f"{bench.namespace}/a/cmd_vel": "Twist",
        f"{bench.namespace}/b/cmd_vel": "TwistStamped",
    }
    bench.node.create_publisher(String, "tidy/bases", LATCHED).publish(
        String(data=json.dumps(roster))
    )
    heart = bench.node.create_publisher(Bool, "tidy/heartbeat", 1)
    bench.start_node("watchdog_node", topics=["a/cmd_vel"])
    bench.wait(lambda: bench.node.count_publishers("a/cmd_vel") and heart.get_subscription_count())

    heart.publish(Bool(data=False))
    bench.session.spin(0.8)
    assert not own, "between runs the base belongs to others"

    timer = bench.node.create_timer(0.5, lambda: heart.publish(Bool(data=True)))  # may be lost
    bench.wait(lambda: len(own) >= 3)
    timer.cancel()
    assert own[-1] == Twist() and not other


def test_it_waits_as_long_as_the_node_says_that_its_shield_allows(bench):
    own = bench.collect(Twist, "a/cmd_vel")
    roster = json.dumps({f"{bench.namespace}/a/cmd_vel": "Twist"})
    bench.node.create_publisher(String, "tidy/bases", LATCHED).publish(String(data=roster))
    bench.node.create_publisher(Float64, "tidy/timeout", LATCHED).publish(Float64(data=0.6))
    heart = bench.node.create_publisher(Bool, "tidy/heartbeat", 1)
    bench.start_node("watchdog_node")

    def waits():
        bench.session.spin(0.1)
        own.clear()
        began = time.monotonic()
        heart.publish(Bool(data=True))
        stopped = bench.session.spin(3.0, lambda: own)
        heart.publish(Bool(data=False))
        return stopped and time.monotonic() > began + 0.6

    assert any(waits() for _ in range(40))  # until it has heard all three topics


def test_the_watchdog_needs_neither_torch_nor_warp(bench):
    code = "import sys, ppd_ros.ros.watchdog_node; print({'torch', 'warp'} & set(sys.modules))"
    assert bench.finish(bench.spawn("-c", code)) == (0, "set()\n")
