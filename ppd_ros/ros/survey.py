"""Finds the objects whose poses are being published, for `ppd init`."""

from __future__ import annotations

import time
from collections import Counter
from functools import partial
from typing import Any

from ppd_ros.bags.discovery import NOT_SENSED, PREFERENCE, owner_of
from ppd_ros.ros.findings import KINDS
from ppd_ros.ros.inputs import listen, message_class
from ppd_ros.ros.session import DISCOVERY, connect
from ppd_ros.sensing.messages import StampedPose, read_pose

LOOK_PERIOD = 0.5  # s between looks at the list of topics, which grows while discovery goes on


def live_poses(seconds: float, namespace: str) -> tuple[str, dict[str, tuple[float, float, float]]]:
    """The frame that most objects are seen in, and each one's pose from its best topic."""
    ranks: dict[str, int] = {}
    heard: dict[str, StampedPose] = {}

    def keep(topic: str, message: Any) -> None:
        if not (sensed := read_pose(message)).pose.flaw():
            heard[topic] = sensed

    with connect("tidy_survey", namespace) as session:
        prefix = session.node.get_namespace().rstrip("/") + "/"
        until = time.monotonic() + seconds
        while not session.interrupted:
            for topic, (type_name, *_) in session.node.get_topic_names_and_types():
                sensed = type_name in KINDS and topic.rpartition("/")[2] not in NOT_SENSED
                new = sensed and topic.startswith(prefix) and topic not in ranks
                if new and session.node.count_publishers(topic):
                    ranks[topic] = PREFERENCE.index(KINDS[type_name])
                    # A localiser is silent at rest, and has only its latched pose to offer.
                    listen(
                        session.node,
                        message_class(type_name),
                        topic,
                        partial(keep, topic),
                        once=True,
                    )
            incomplete = not heard or len(heard) < len(ranks)
            if time.monotonic() > until + DISCOVERY * incomplete:
                break
            session.spin(LOOK_PERIOD)
        if session.interrupted:
            raise KeyboardInterrupt
    best = {owner_of(topic): heard[topic] for topic in sorted(heard, key=ranks.__getitem__)[::-1]}
    if not best:
        return "", {}
    ((frame, _),) = Counter(sensed.frame for sensed in best.values()).most_common(1)
    return frame, {name: each.pose.planar() for name, each in best.items() if each.frame == frame}
