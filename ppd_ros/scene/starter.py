"""The commented scene that a new user starts from."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ppd_ros.errors import PpdError
from ppd_ros.scene.centimetres import LOOSEST
from ppd_ros.scene.scene import ObjectType
from ppd_ros.scene.scene_file import OBJECT_NAME
from ppd_ros.scene.text import quoted

MARGIN = 1.0  # m of floor around what was seen
SLACK = 2.5  # tolerance over accuracy; the node warns below 2, and noise takes a little more


@dataclass(frozen=True, eq=False)
class Seen:
    """What a bag or live topics showed of a room."""

    frame: str
    poses: Mapping[str, Sequence[float]]
    accuracy: Mapping[str, float] = field(default_factory=dict)  # m that poses may be off
    visited: np.ndarray | None = None  # (points, 2) that the room must also take in

    def tolerance(self, names: Iterable[str]) -> float:
        """One [m] within which these objects' poses can show them to be."""
        worst = max(self.accuracy.get(name, 0.0) for name in names)
        return min(max(ObjectType.position_tolerance, round(SLACK * worst, 2)), LOOSEST)

    def doubts(self) -> list[str]:
        return [
            f"{name} is known only to {off:.2f} m, which is too little to tidy by; drive it about "
            "until its localiser is surer, or set source.use_covariance to false"
            for name, off in self.accuracy.items()
            if 2 * off >= LOOSEST
        ]


EXAMPLE = Seen("map", {"table_1": (2, 2, 0), "chair_1": (1, 1, 0), "chair_2": (3, 3, 0)})

_SCENE = """\
# A room, in metres, seconds and radians. Nothing senses walls or sizes, so every line marked
# CHECK is a guess on which safety depends. `ppd show` draws this file.
format: 1
frame: {frame}  # the frame that poses are in

# The floor's corners, in order; it may be concave. For a Nav2 map, use `map: FILE.yaml` instead.
room: {room}  # CHECK: {margin:g} m around {basis}

# Whatever stands on the floor and never moves, such as:
#   - polygon: [[0, 0], [0.5, 0], [0.5, 2], [0, 2]]
#   - circle: {{center: [3, 1], radius: 0.2}}
obstacles:

clearance: 0.03  # the least gap that objects keep

types:
{types}
# Name: type. Objects of one type may take each other's places.
# The node finds poses by these names, and commands NAME/cmd_vel, unless parameters say otherwise.
objects:
{objects}"""

_TYPE = """\
  {name}:
    # About the base's origin: `box: [length, width]`, `circle: radius` or `polygon: [[x, y], ...]`.
    footprint: {{box: [0.5, 0.5]}}  # CHECK
    drive: diff  # CHECK: omni if it can also move sideways, car if it steers
    symmetry: 1  # headings that look the same: 1 for a chair, 2 for a table, 0 for any
    max_speed: 0.2
    max_turn_rate: 0.6
    max_accel: 0.5  # CHECK: it must be able to brake this hard
    max_turn_accel: 1.5
    tolerance: {{position: {tolerance:g}, yaw: 0.087}}  # within which it counts as in place
"""


def starter_scene(seen: Seen) -> str:
    basis = "the objects of this example" if seen is EXAMPLE else "where objects were seen"
    frame, poses, visited = seen.frame, seen.poses, seen.visited
    for name in poses:
        if not OBJECT_NAME.fullmatch(name):
            raise PpdError(
                f"{quoted(name)} cannot name an object; a name starts with a letter, and has "
                "only letters, digits and single underscores, as in chair_1"
            )
    points = np.array([pose[:2] for pose in poses.values()])
    points = points if visited is None else np.concatenate([points, visited])
    left, bottom = (np.floor((points.min(axis=0) - MARGIN) * 10) / 10).tolist()
    right, top = (np.ceil((points.max(axis=0) + MARGIN) * 10) / 10).tolist()
    types = {name: re.sub(r"_?\d+$", "", name) for name in sorted(poses, key=in_counting_order)}
    return _SCENE.format(
        frame=frame if re.fullmatch(r"\w[\w/]*", frame) else json.dumps(frame),
        room=[[left, bottom], [right, bottom], [right, top], [left, top]],
        margin=MARGIN,
        basis=basis,
        types="".join(
            _TYPE.format(name=kind, tolerance=seen.tolerance(n for n in types if types[n] == kind))
            for kind in dict.fromkeys(types.values())
        ),
        objects="".join(
            f"  {name}: {kind}  # at ({poses[name][0]:.2f}, {poses[name][1]:.2f})\n"
            for name, kind in types.items()
        ),
    )


def in_counting_order(name: str) -> list[str]:
    """A sort key that puts chair_2 before chair_10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
