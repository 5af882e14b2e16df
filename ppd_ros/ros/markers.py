"""The room, the destination and the paths, for RViz."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import shapely
from geometry_msgs.msg import Point
from std_msgs.msg import ColorRGBA
from transforms3d.euler import euler2quat
from visualization_msgs.msg import Marker, MarkerArray

if TYPE_CHECKING:
    from ppd_ros.supervisor.supervisor import Supervisor


COLOURS = {
    "room": (0.8, 0.8, 0.8, 1.0),
    "objects": (0.3, 0.6, 1.0, 1.0),
    "lost": (1.0, 0.25, 0.2, 1.0),
    "names": (1.0, 1.0, 1.0, 0.8),
    "destination": (0.3, 0.85, 0.4, 0.7),
    "paths": (1.0, 0.8, 0.2, 0.7),
    "people": (1.0, 0.5, 0.1, 0.6),
}
LINE_WIDTH, TEXT_HEIGHT, PERSON_HEIGHT = 0.02, 0.12, 1.7  # m
SMOOTHNESS = 0.005  # m by which a drawn circle may be off


class Markers:
    """Outlines are built once, so that an update only moves them."""

    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor, scene = supervisor, supervisor.scene
        self._floor = _points(_edges(scene.floor))
        self._outlines = {}
        for kind in scene.groups:
            outline = kind.footprint.outline(np.zeros(3)).simplify(SMOOTHNESS)
            heading = [[0.0, 0.0], [outline.bounds[2], 0.0]]
            self._outlines[kind] = _points(np.vstack([_edges(outline), heading]))

    def draw(self) -> MarkerArray:
        supervisor, scene = self._supervisor, self._supervisor.scene
        markers = [Marker(action=Marker.DELETEALL), self._lines("room", 0, self._floor)]
        places = supervisor.places
        for index, (name, kind) in enumerate(zip(scene.names, scene.types, strict=True)):
            outline, pose = self._outlines[kind], supervisor.poses[index]
            if not np.isnan(pose).any():
                group = "objects" if supervisor.tracker.sound[index] else "lost"
                markers.append(_at(pose, self._lines(group, index, outline)))
                text = _at(pose, self._marker("names", index, Marker.TEXT_VIEW_FACING))
                text.text, text.scale.z = name, TEXT_HEIGHT
                markers.append(text)
            if places is not None and not np.isnan(places[index]).any():
                markers.append(_at(places[index], self._lines("destination", index, outline)))
        for index, route in enumerate(supervisor.routes()):
            if len(route) > 1 and np.isfinite(route).all():
                markers.append(self._lines("paths", index, _points(_segments(route))))
        for index, (x, y, _, _, radius) in enumerate(supervisor.people.tolist()):
            person = _at(np.array([x, y, 0.0]), self._marker("people", index, Marker.CYLINDER))
            person.scale.x = person.scale.y = 2 * radius
            person.scale.z, person.pose.position.z = PERSON_HEIGHT, PERSON_HEIGHT / 2
            markers.append(person)
        return MarkerArray(markers=markers)

    def _marker(self, group: str, index: int, kind: int) -> Marker:
        red, green, blue, alpha = COLOURS[group]
        colour = ColorRGBA(r=red, g=green, b=blue, a=alpha)
        marker = Marker(ns=group, id=index, type=kind, color=colour)
        marker.header.frame_id = self._supervisor.scene.frame  # no stamp: the newest transform
        return marker

    def _lines(self, group: str, index: int, points: list[Point]) -> Marker:
        marker = self._marker(group, index, Marker.LINE_LIST)
        marker.points, marker.scale.x = points, LINE_WIDTH
        return marker


def _at(pose: np.ndarray, marker: Marker) -> Marker:
    position, orientation = marker.pose.position, marker.pose.orientation
    position.x, position.y, yaw = pose.tolist()
    orientation.w, _, _, orientation.z = euler2quat(0.0, 0.0, yaw).tolist()
    return marker


def _edges(shape: shapely.Geometry) -> np.ndarray:
    rings = shapely.get_rings(shapely.get_parts(shape))
    return np.vstack([_segments(shapely.get_coordinates(ring)) for ring in rings])


def _segments(line: np.ndarray) -> np.ndarray:
    """A polyline as the pairs of points that a LINE_LIST takes."""
    return np.repeat(line, 2, axis=0)[1:-1]


def _points(points: np.ndarray) -> list[Point]:
    return [Point(x=x, y=y) for x, y in points.tolist()]
