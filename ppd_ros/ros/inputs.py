"""Subscriptions that hear a publisher whatever its quality of service."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from geometry_msgs.msg import PoseArray
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile, ReliabilityPolicy
from rclpy.subscription import SubscriptionEventCallbacks  # its own module was renamed in Iron
from std_msgs.msg import Bool

from ppd_ros.errors import PpdError
from ppd_ros.ros.session import ros_time
from ppd_ros.sensing.messages import TF_TYPE
from ppd_ros.sensing.sources import Sources
from ppd_ros.supervisor.parameters import NodeSettings

if TYPE_CHECKING:
    from ppd_ros.supervisor.supervisor import Supervisor

POSE_DEPTH = 10  # messages kept while a step runs, or of a burst; older poses are of no use
TF_DEPTH = 100  # one topic carries every object's transforms


def message_class(type_name: str) -> Any:
    """The class of a type such as `geometry_msgs/msg/PoseStamped`, or None if not installed."""
    module, _, name = type_name.rpartition("/")
    try:
        return getattr(import_module(module.replace("/", ".")), name)
    except ImportError:
        return None


def listen(
    node: Node,
    kind: Any,
    topic: str,
    callback: Callable[[Any], None],
    depth: int = POSE_DEPTH,
    once: bool = False,
) -> None:
    """Best effort and volatile, with no deadline, asks for nothing and so suits every publisher.

    A message that is sent only `once` must be neither lost nor missed by joining late, so it is
    also asked for in the two stricter ways. It may then come up to three times.
    """
    profiles = [QoSProfile(depth=depth, reliability=ReliabilityPolicy.BEST_EFFORT)]
    if once:
        latched = QoSProfile(depth=depth, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        profiles += [QoSProfile(depth=depth), latched]
    for profile in profiles:
        # rclpy would warn that nothing will be received whenever one of the three does not match.
        silent = SubscriptionEventCallbacks(use_default_callbacks=False)
        node.create_subscription(kind, topic, callback, profile, event_callbacks=silent)


def listen_to_sources(
    node: Node,
    sources: Sources,
    heard: Callable[..., None] = lambda topic, message, latched: None,
) -> None:
    """Feeds `sources`. `heard` is told each message's full topic name, it, and if it is latched."""

    def receive(topic: str, name: str, latched: bool, message: Any) -> None:
        sources.receive(topic, message, ros_time(node))
        heard(name, message, latched)

    for topic, type_name, latched, required in sources.subscriptions:
        if kind := message_class(type_name):
            callback = partial(receive, topic, full_name(node, topic), latched)
            depth = TF_DEPTH if type_name == TF_TYPE else POSE_DEPTH
            listen(node, kind, topic, callback, depth, once=latched)
        elif required:
            package = type_name.partition("/")[0]
            raise PpdError(f"{topic} needs the ROS package {package}, which is not installed")


def listen_to_interlocks(
    node: Node,
    settings: NodeSettings,
    supervisor: Supervisor,
    heard: Callable[[str, Any], None] = lambda topic, message: None,
) -> None:
    """Passes on people, the emergency stop and the dead man. `heard` is told of them afterwards."""

    def connect(kind: Any, topic: str, handle: Callable[[Any, float], None], once: bool) -> None:
        name = full_name(node, topic)

        def receive(message: Any) -> None:
            handle(message.data if kind is Bool else message, ros_time(node))
            heard(name, message)

        listen(node, kind, topic, receive, once=once)

    connect(PoseArray, settings.people_topic, supervisor.receive_people, once=False)
    connect(Bool, settings.emergency_stop_topic, supervisor.emergency_stop, once=True)
    connect(Bool, settings.dead_man_topic, supervisor.dead_man, once=False)


def full_name(node: Node, topic: str) -> str:
    """`topic` with the node's namespace and remappings applied."""
    try:
        return node.resolve_topic_name(topic)
    except RuntimeError as error:
        raise PpdError(
            f"'{topic}' is no topic name; one has letters, digits and _ between single slashes"
        ) from error
