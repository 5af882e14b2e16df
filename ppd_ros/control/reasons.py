"""Says why a run is blocked, in terms of what can be seen in the room."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import shapely

from ppd_ros.physics.world import ABSENT, DRIVEN, STILL, narrowest_lane
from ppd_ros.scene.scene import Scene

MOST_NAMED = 3


@dataclass(frozen=True)
class Snapshot:
    """One run at one step. Poses are the kernels'."""

    scene: Scene
    poses: np.ndarray
    places: np.ndarray
    roles: np.ndarray
    misplacement: np.ndarray  # (bodies, 2): in position and in heading, in tolerances
    routes: list[np.ndarray]


def worst(now: Snapshot) -> str:
    """The body that is farthest from its place, and whoever is in its way."""
    body = int(now.misplacement.max(axis=1).argmax())
    kind, (far, turned) = now.scene.types[body], now.misplacement[body]
    off = f"{np.linalg.norm((now.poses - now.places)[body, :2]):.2f} m from its place"
    if far < 1 <= turned:
        off = f"at its place, but turned by {np.degrees(turned * kind.yaw_tolerance):.0f}°"
    others = _in_the_way(now, body, now.roles != ABSENT)
    return f"{now.scene.names[body]} is {off}" + f"; in its way: {others}" * bool(others)


def cut_off(now: Snapshot, body: int) -> str:
    pinned = _in_the_way(now, body, (now.roles != ABSENT) & (now.roles != DRIVEN))
    cause = f"{pinned} is in its way" if pinned else "it has too little room to pass or to turn"
    return f"no way to a place was found for {now.scene.names[body]}: {cause}"


def _in_the_way(now: Snapshot, body: int, suspects: np.ndarray) -> str:
    """Those on its route, or too near its place for it to turn there; the nearest first."""
    scene, kind = now.scene, now.scene.types[body]
    route = shapely.LineString([now.poses[body, :2], *now.routes[body]])
    lane = route.buffer(narrowest_lane(kind)[0] + 2 * scene.clearance)
    lane |= shapely.Point(now.places[body, :2]).buffer(kind.footprint.reach + scene.clearance)
    nearest = np.linalg.norm((now.poses - now.poses[body])[:, :2], axis=1).argsort()
    names = (
        scene.names[k] + " (pinned)" * bool(now.roles[k] == STILL)
        for k in nearest[suspects[nearest] & (nearest != body)]
        if lane.intersects(scene.types[k].footprint.outline(now.poses[k]))
    )
    return ", ".join([*dict.fromkeys(names)][:MOST_NAMED])
