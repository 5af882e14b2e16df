"""Velocity commands, each in the message type that its base subscribes to."""

from __future__ import annotations

import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from geometry_msgs.msg import Twist, TwistStamped
from rclpy.node import Node
from rclpy.publisher import Publisher, PublisherEventCallbacks

from ppd_ros.ros.ackermann import ACKERMANN, ackermann_type, as_ackermann
from ppd_ros.supervisor.parameters import BaseSettings

TYPES = {"Twist": Twist, "TwistStamped": TwistStamped}
ONLOOKERS = ("rosbag2_recorder", "_ros2cli")  # they subscribe in whatever type we publish
BODY_FRAME = "base_link"  # REP 105
ZERO = (0.0, 0.0, 0.0)
LAST_ZEROS, LAST_ZEROS_APART = 4, 0.04  # s; one message may be lost


class BaseLink:
    def __init__(self, node: Node, settings: BaseSettings) -> None:
        self._node, self._automatic = node, settings.type == "auto"
        self.type = "TwistStamped" if self._automatic else settings.type
        self._wheelbase, self._publisher = settings.wheelbase, self._advertise(settings.topic)
        self.topic: str = self._publisher.topic_name
        self.problem = f"nothing subscribes to {self.topic}"
        self.subscribers: list[Any] = []

    @property
    def connected(self) -> bool:
        return bool(self._publisher.get_subscription_count())

    @property
    def connecting(self) -> bool:
        return self.problem.endswith("has not connected")

    def discover(self) -> None:
        """Looks who subscribes, takes their type if it may, and sets `problem`."""
        self.subscribers = [
            subscriber
            for subscriber in self._node.get_subscriptions_info_by_topic(self.topic)
            if not subscriber.node_name.startswith(ONLOOKERS)
        ]
        types = {
            re.sub("^(geometry|ackermann)_msgs/msg/", "", each.topic_type)
            for each in self.subscribers
        }
        if self._automatic and len(types) == 1 and types <= TYPES.keys() - {self.type}:
            (self.type,) = types
            # DDS allows a process only one type for a topic, so the old publisher goes first.
            self.close()
            self._publisher = self._advertise(self.topic)
        if not types:
            self.problem = f"nothing subscribes to {self.topic}"
        elif self.type not in types or (self._automatic and len(types) > 1):
            self.problem = (
                f"{self.topic} is subscribed to as {' and '.join(sorted(types))}, "
                f"and commands go out as {self.type}: set base.type"
            )
        elif not self.connected:
            self.problem = f"the subscriber of {self.topic} has not connected"
        else:
            self.problem = ""

    def send(self, command: Sequence[float], stamp: Any) -> Twist | TwistStamped:
        """Returns the command as it is recorded, which is always a twist."""
        message = twist = TYPES.get(self.type, TwistStamped)()
        if isinstance(message, TwistStamped):
            message.header.stamp, message.header.frame_id = stamp, BODY_FRAME
            twist = message.twist
        twist.linear.x, twist.linear.y, twist.angular.z = command
        steered = self.type == ACKERMANN
        self._publisher.publish(as_ackermann(message, self._wheelbase) if steered else message)
        return message

    def close(self) -> None:
        self._node.destroy_publisher(self._publisher)

    def _advertise(self, topic: str) -> Publisher:
        """Reliable suits best-effort subscribers too. Only the newest command is worth keeping."""
        # The executor would hold on to event handlers, and through them to a closed publisher.
        no_events = PublisherEventCallbacks(use_default_callbacks=False)
        kind = ackermann_type() if self.type == ACKERMANN else TYPES[self.type]
        return self._node.create_publisher(kind, topic, 1, event_callbacks=no_events)


class BaseLinks:
    """`sent` is told the topic and the message of each command."""

    def __init__(
        self,
        node: Node,
        settings: Iterable[BaseSettings],
        sent: Callable[[str, Any], None] = lambda topic, message: None,
    ) -> None:
        self._node, self._clock, self._sent = node, node.get_clock(), sent
        self._links: dict[BaseSettings, BaseLink] = {}
        self.connect(settings)

    def connect(self, settings: Iterable[BaseSettings]) -> None:
        """From now on these are the bases. Those that it has already stay connected."""
        wanted, old = list(settings), self._links
        for gone in old.keys() - wanted:
            old[gone].close()
        self._links = {own: old.get(own) or BaseLink(self._node, own) for own in wanted}
        self.each = list(self._links.values())

    @property
    def roster(self) -> dict[str, str]:
        """Each topic's message type."""
        return {base.topic: base.type for base in self.each}

    def send(self, commands: Mapping[int, Sequence[float]]) -> None:
        stamp = self._clock.now().to_msg()
        # All go out before any is recorded.
        messages = [self.each[index].send(command, stamp) for index, command in commands.items()]
        for index, message in zip(commands, messages, strict=True):
            self._sent(self.each[index].topic, message)

    def stop(self, indices: Iterable[int]) -> None:
        self.send(dict.fromkeys(indices, ZERO))

    def stop_for_good(self, indices: Sequence[int]) -> None:
        """Blocks while it repeats the zeros: DDS drops what is undelivered when a process ends."""
        for _ in range(LAST_ZEROS if indices else 0):
            self.stop(indices)
            time.sleep(LAST_ZEROS_APART)
