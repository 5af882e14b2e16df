"""Listens to every topic that may hold poses, to find the objects or where their poses are."""

from __future__ import annotations

import re
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any

from rclpy.node import Node
from shapely import Polygon

from ppd_ros.ros.inputs import TF_DEPTH, full_name, listen, message_class
from ppd_ros.ros.isolation import SIMULATED, is_simulated
from ppd_ros.ros.session import DISCOVERY, Session, connect
from ppd_ros.scene.scene import Scene
from ppd_ros.scene.starter import Seen
from ppd_ros.sensing.discovery import Discovery, full_topic, is_wired
from ppd_ros.sensing.messages import KINDS, POSE_TYPES, TF_TYPE, may_name_poses
from ppd_ros.sensing.source import Reading
from ppd_ros.sensing.source_settings import LOCALISER_ACCURACY
from ppd_ros.sensing.sources import Sources
from ppd_ros.sensing.survey import NOT_SENSED, Survey
from ppd_ros.supervisor.parameters import read_parameters

LOOK_PERIOD = 0.25  # s between looks at the list of topics, which grows while discovery goes on
SHORTEST = 1.5  # s of listening that tell a steady source from a sparse one
KEPT = 1000  # messages of each topic: a round of transforms for that many objects


def live_room(
    seconds: float, namespace: str, values: Mapping[str, Any]
) -> tuple[Seen | None, list[str]]:
    """For `ppd init`: the objects, if there are any, and remarks on what is amiss."""
    with connect("tidy_survey", namespace) as session:
        listener = _Listener(session)
        listener.listen(seconds, patience=DISCOVERY)
    discovery = Discovery(listener.survey, values, listener.namespace)
    found = discovery.objects()
    offers = discovery.sources(found.names, found.names, found.frame)
    values = dict(values) | discovery.parameters(offers, found.frame)
    settings = read_parameters(values, found.names).sources
    readings: dict[int, Reading] = {}

    def keep(index: int, reading: Reading, _: float) -> None:
        if not reading.problem or index not in readings or readings[index].problem:
            readings[index] = reading

    scene = Scene(found.frame, Polygon(), tuple(found.names), (), ())
    listener.replay(Sources(scene, settings, keep))
    poses, accuracy, remarks = {}, {}, list(found.left_out)
    for index, name in enumerate(found.names):
        reading = readings.get(index, Reading(0.0, problem="no pose of it was heard"))
        fix = offers[name].latest if name in offers and settings[index].kind == "amcl" else None
        if not reading.problem:
            poses[name], accuracy[name] = reading[1:4], reading.accuracy
        elif fix and fix.frame == found.frame and not fix.pose.flaw():  # good enough for a sketch
            poses[name], accuracy[name] = fix.pose.planar(), LOCALISER_ACCURACY
        else:
            remarks.append(f"left out {name}: {reading.problem}")
    return Seen(found.frame, poses, accuracy) if poses else None, remarks


def find_sources(
    node: Node, scene: Scene, values: Mapping[str, Any], patience: float = 0.0
) -> dict[str, str]:
    """Parameters that lead to the poses of objects for which `values` do not, as things stand.

    It waits up to `patience` [s] for a first topic of poses to appear.
    """
    parameters = read_parameters(values, scene.names)
    usual = {
        name: full_name(node, source.topic)
        for name, source in zip(scene.names, parameters.sources, strict=True)
        if name not in parameters.node.absent and not is_wired(values, name)
    }
    if not usual or is_simulated(node.get_namespace()):
        return {}
    with _beside(node) as session:
        listener = _Listener(session, _in_this_room(node))
        if patience and session.spin(patience, listener.topics):
            # The others are not far behind.
            session.spin(LOOK_PERIOD * 2, lambda: {*usual.values()} <= listener.topics().keys())
        topics = listener.topics()
        missing = [name for name in usual if topics.get(usual[name]) != POSE_TYPES["pose"]]
        if not missing or not topics.keys() - {usual[name] for name in usual.keys() - missing}:
            return {}
        listener.listen(SHORTEST)
    discovery = Discovery(listener.survey, values, listener.namespace)
    offers = discovery.sources(scene.names, missing, scene.frame)
    usable = {name: each for name, each in offers.items() if scene.frame in each.joined}
    for name, offer in usable.items():
        node.get_logger().info(f"{name}: poses from {offer.origin}")
    return discovery.parameters(usable, scene.frame)


class _Listener:
    def __init__(self, session: Session, wanted: Callable[[str], bool] = lambda _: True) -> None:
        self._session, self._wanted = session, wanted
        self.namespace = session.node.get_namespace().rstrip("/")
        self.survey = Survey()
        self._messages: dict[str, deque] = defaultdict(partial(deque, maxlen=KEPT))
        self._types: dict[str, str] = {}

    def topics(self) -> dict[str, str]:
        """The type of each topic in the namespace, or of /tf, on which poses may be published."""
        node = self._session.node
        return {
            topic: type_name
            for topic, _ in node.get_topic_names_and_types()
            if topic.startswith(f"{self.namespace}/") or topic in ("/tf", "/tf_static")
            if topic.rpartition("/")[2] not in NOT_SENSED and self._wanted(topic)
            for type_name in {each.topic_type for each in node.get_publishers_info_by_topic(topic)}
            if _holds_poses(type_name)
        }

    def listen(self, seconds: float, patience: float = 0.0) -> None:
        """For `seconds`, and up to `patience` more while a topic has been silent."""
        until = time.monotonic() + seconds
        while not self._session.interrupted:
            for topic, type_name in self.topics().items():
                if topic not in self._types:
                    self._types[topic], newest = type_name, time.monotonic()
                    # A localiser is silent at rest, and has only its latched pose to offer.
                    kind, hear = message_class(type_name), partial(self._hear, topic)
                    listen(self._session.node, kind, topic, hear, TF_DEPTH, once=True)
            incomplete = not self._messages or len(self._messages) < len(self._types)
            if time.monotonic() > until + patience * incomplete:
                self.survey.duration = time.monotonic() - newest if self._types else 0.0
                return
            self._session.spin(LOOK_PERIOD)
        raise KeyboardInterrupt

    def replay(self, sources: Sources) -> None:
        """Twice, so that the second time each pose has the transforms and the fix that it needs."""
        for topic, type_name, *_ in sources.subscriptions * 2:
            if self._types.get(name := full_topic(self.namespace, topic)) == type_name:
                for message in self._messages[name]:
                    sources.receive(topic, message, 0.0)

    def _hear(self, topic: str, message: Any) -> None:
        self._messages[topic].append(message)
        self.survey.hear(topic, self._types[topic], message)


@contextmanager
def _beside(node: Node) -> Iterator[Session]:
    """A second node, so that the first is left with no subscription of the survey's."""
    name, namespace = f"{node.get_name()}_survey", node.get_namespace()
    session = Session(Node(name, namespace=namespace, use_global_arguments=False))
    try:
        yield session
    finally:
        session.close()


def _in_this_room(node: Node) -> Callable[[str], bool]:
    """A simulated room, or another node's, may have objects of the same names."""
    own = node.get_namespace().rstrip("/") + "/"

    def wanted(topic: str) -> bool:
        return not topic.startswith(others) and SIMULATED not in topic.split("/")

    states = (topic for topic, _ in node.get_topic_names_and_types())
    rooms = (topic.removesuffix("tidy/state") for topic in states if topic.endswith("/tidy/state"))
    others = tuple(room for room in rooms if not own.startswith(room))
    return wanted


def _holds_poses(type_name: str) -> bool:
    """Whether it is a pose type or a list with poses in it, and is installed."""
    standard = type_name in (*KINDS, TF_TYPE)
    if not (standard or may_name_poses(type_name)) or not (kind := message_class(type_name)):
        return False
    return standard or any(
        item == "geometry_msgs/msg/Pose" or "geometry_msgs/Pose" in _fields(message_class(item))
        for field in _fields(kind)
        if (match := re.match(r"sequence<(\w+)/(\w+)", field))
        for item in [f"{match[1]}/msg/{match[2]}"]
    )


def _fields(kind: Any) -> list[str]:
    return list(kind.get_fields_and_field_types().values()) if kind else []
