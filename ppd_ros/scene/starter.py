"""The commented scene that a new user starts from."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence

import numpy as np

from ppd_ros.errors import PpdError
from ppd_ros.scene.scene_file import OBJECT_NAME
from ppd_ros.scene.text import quoted

EXAMPLE = {"table_1": (2.0, 2.0, 0.0), "chair_1": (1.0, 1.0, 0.0), "chair_2": (3.0, 3.0, 0.0)}
MARGIN = 1.0  # m of floor around what was seen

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
# The node reads NAME/pose and commands NAME/cmd_vel, unless its parameters say otherwise.
objects:
{objects}"""

_TYPE = """\
  {name}:
    # About the base's origin: `box: [length, width]`, `circle: radius` or `polygon: [[x, y], ...]`.
    footprint: {{box: [0.5, 0.5]}}  # CHECK
    drive: diff  # CHECK: omni if it can also move sideways
    symmetry: 1  # headings that look the same: 1 for a chair, 2 for a table, 0 for any
    max_speed: 0.2
    max_turn_rate: 0.6
    max_accel: 0.5  # CHECK: it must be able to brake this hard
    max_turn_accel: 1.5
    tolerance: {{position: 0.05, yaw: 0.087}}  # within which it counts as in place
"""


def starter_scene(
    frame: str, poses: Mapping[str, Sequence[float]], visited: np.ndarray | None = None
) -> str:
    """A scene for objects seen at `poses`, or an example if there are none.

    Its room also takes in the points (points, 2) that were `visited`.
    """
    basis = "where objects were seen" if poses else "the objects of this example"
    poses = poses or EXAMPLE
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
        types="".join(_TYPE.format(name=name) for name in dict.fromkeys(types.values())),
        objects="".join(
            f"  {name}: {kind}  # at ({poses[name][0]:.2f}, {poses[name][1]:.2f})\n"
            for name, kind in types.items()
        ),
    )


def in_counting_order(name: str) -> list[str]:
    """A sort key that puts chair_2 before chair_10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name)]
