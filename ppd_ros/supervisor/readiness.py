"""Whether the poses are good enough to start a run from, or to keep as a layout."""

from __future__ import annotations

import numpy as np

from ppd_ros.errors import PpdError
from ppd_ros.scene.scene import Scene
from ppd_ros.sensing.tracking import Tracker
from ppd_ros.supervisor.health import too_coarse
from ppd_ros.supervisor.run import Request
from ppd_ros.supervisor.state import describe


def unseen(scene: Scene, tracker: Tracker, request: Request) -> str:
    return describe(scene.names, ~(tracker.sound | request.absent), tracker.problem)


def coarse(scene: Scene, tracker: Tracker, request: Request) -> str:
    found = describe(scene.names, request.driven, lambda k: too_coarse(tracker, k, scene.types[k]))
    return found and f"sensing cannot meet the tolerance: {found}"


def moving(scene: Scene, tracker: Tracker, request: Request) -> str:
    """Someone on a pinned seat may shift it a little."""
    which = (tracker.average()[1] & ~request.pinned) | tracker.following.astray
    return describe(scene.names, which & ~request.absent, lambda _: "it is moving")


def standing_poses(scene: Scene, tracker: Tracker, request: Request) -> np.ndarray:
    """Averaged over the noise. Every object that is not absent must be seen, and stand."""
    there = ~request.absent
    frozen = describe(scene.names, there & (tracker.doubt > 0), lambda _: "its pose may be frozen")
    if lost := unseen(scene, tracker, request) or frozen:
        raise PpdError(f"not every object is seen: {lost}")
    poses, which = tracker.average()
    if found := describe(scene.names, which & there, lambda _: "it is moving"):
        raise PpdError(found)
    return poses
