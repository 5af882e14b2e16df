import time
from collections import Counter

import pytest

pytest.importorskip("rclpy")

from rclpy.executors import SingleThreadedExecutor
from std_msgs.msg import Bool

from ppd_ros.ros import session
from ppd_ros.ros.inputs import listen
from ppd_ros.ros.pace import Pace

TOPICS = [f"topic_{number}" for number in range(25)]


@pytest.fixture(params=[SingleThreadedExecutor, session.Executor], ids=["Humble's", "newest"])
def executor(request, monkeypatch):
    monkeypatch.setattr(session, "Executor", request.param)


def test_under_load_every_topic_is_heard_in_each_period(executor, bench):
    heard = Counter()

    def slowly(topic):
        heard[topic] += 1
        time.sleep(0.003)

    publishers = [bench.node.create_publisher(Bool, topic, 10) for topic in TOPICS]
    for topic in TOPICS:
        listen(bench.node, Bool, topic, lambda _, topic=topic: slowly(topic))
    bench.wait(lambda: all(publisher.get_subscription_count() for publisher in publishers))
    pace = Pace(bench.session, 0.02)
    for _ in range(5):
        for publisher in publishers * 5:
            publisher.publish(Bool())
        heard.clear()
        pace.wait(running=True)
        assert set(heard) == set(TOPICS)
