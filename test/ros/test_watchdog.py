import json

import pytest

pytest.importorskip("rclpy")

from geometry_msgs.msg import Twist, TwistStamped
from std_msgs.msg import Bool, String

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

    heart.publish(Bool(data=True))
    bench.wait(lambda: len(own) >= 3)
    assert own[-1] == Twist() and not other


def test_the_watchdog_needs_neither_torch_nor_warp(bench):
    code = "import sys, ppd_ros.ros.watchdog_node; print({'torch', 'warp'} & set(sys.modules))"
    assert bench.finish(bench.spawn("-c", code)) == (0, "set()\n")
