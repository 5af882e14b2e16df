"""Scans and grids in; the obstacle layer out, for RViz and for the recording."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import shapely
from geometry_msgs.msg import Point
from rclpy.node import Node
from std_msgs.msg import ColorRGBA
from visualization_msgs.msg import Marker, MarkerArray

from ppd_ros.obstacles.settings import DRAWN, SOLID, ZONES
from ppd_ros.ros.inputs import full_name, listen, message_class
from ppd_ros.ros.markers import LINE_WIDTH
from ppd_ros.ros.session import LATCHED, ros_time

if TYPE_CHECKING:
    from ppd_ros.supervisor.supervisor import Supervisor

DEPTH = 2  # messages; an older scan or grid is of no use
COLOURS = {
    SOLID: ColorRGBA(r=1.0, g=0.3, b=0.7, a=1.0),
    ZONES: ColorRGBA(r=0.7, g=0.4, b=1.0, a=1.0),
}

Heard = Callable[[str, Any, bool], None]  # a full topic name, a message, and whether it is latched


def listen_to_obstacles(node: Node, supervisor: Supervisor, heard: Heard = lambda *_: None) -> None:
    layer = supervisor.obstacles

    def receive(topic: str, name: str, latched: bool, message: Any) -> None:
        layer.receive(topic, message, ros_time(node))
        heard(name, message, latched)

    for topic, type_name, latched, _ in layer.subscriptions:
        callback = partial(receive, topic, full_name(node, topic), latched)
        listen(node, message_class(type_name), topic, callback, DEPTH, once=latched)


class ObstacleTopics:
    def __init__(self, node: Node, supervisor: Supervisor, record: Heard) -> None:
        self._node, self._supervisor, self._record = node, supervisor, record
        self._publisher = node.create_publisher(MarkerArray, DRAWN, LATCHED)
        self._drawn = supervisor.obstacles.each

    def connect(self) -> None:
        """To the supervisor's present room."""
        self._layer = self._supervisor.obstacles
        self._unchecked = itertools.cycle(self._layer.lidars.items())
        listen_to_obstacles(self._node, self._supervisor, self._record)

    def update(self) -> None:
        """Once a period. A lidar that is advertised counts, even if it has never spoken."""
        for topic, lidar in itertools.islice(self._unchecked, 1):
            lidar.expected = lidar.expected or bool(self._node.count_publishers(topic))
        if self._layer.each is not self._drawn:
            self._drawn = self._layer.each
            message = MarkerArray(markers=[self._draw(SOLID), self._draw(ZONES)])
            self._publisher.publish(message)
            self._record(self._publisher.topic_name, message, True)

    def _draw(self, group: str) -> Marker:
        shapes = [each.shape for each in self._drawn if each.solid == (group == SOLID)]
        marker = Marker(ns=group, type=Marker.LINE_LIST, color=COLOURS[group])
        marker.header.frame_id, marker.scale.x = self._supervisor.scene.frame, LINE_WIDTH
        marker.action = Marker.ADD if shapes else Marker.DELETE
        for ring in shapely.get_rings(shapes) if shapes else ():
            corners = [Point(x=x, y=y) for x, y in ring.coords]
            marker.points += itertools.chain.from_iterable(itertools.pairwise(corners))
        return marker
