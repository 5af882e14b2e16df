"""Every source of poses that was heard, live or in a bag, before it is known whose each is."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ppd_ros.sensing.feed import LONGEST_TIMEOUT
from ppd_ros.sensing.messages import (
    KINDS,
    POSE_TYPES,
    TF_TYPES,
    StampedPose,
    read_named_poses,
    read_pose,
    read_transforms,
)

NOT_SENSED = ("goal_pose", "initialpose", "goal")  # poses that Nav2 and RViz are given
BASE_FRAME = re.compile(r"[/_]?base_(footprint|link)$")


@dataclass(frozen=True, eq=False)
class Offer:
    """A way to get one object's poses."""

    settings: dict[str, str]  # fields of `SourceSettings`
    parts: tuple[str, ...]  # of its topic and frame, among which is the object's name
    latest: StampedPose
    root: str  # the topmost frame that its poses can be brought into
    joined: frozenset[str]  # all such frames
    steady: bool  # it comes often enough to drive by
    whole: bool = True  # it looks like an object's, and not like a wheel's or odometry's origin

    @property
    def topic(self) -> str:
        return self.settings.get("topic") or self.settings["tf_topic"]

    @property
    def origin(self) -> str:
        child = self.settings.get("child_frame")
        return f"{self.topic} ({child})" if child else self.topic


@dataclass
class _Heard:
    type: str
    latest: StampedPose
    count: int = 0


class Survey:
    """Topics have their full names."""

    def __init__(self) -> None:
        self.duration = 0.0  # s for which it listened
        self._heard: dict[tuple[str, str], _Heard] = {}  # by topic, and frame or name on it
        self._parents: dict[str, dict[str, str]] = defaultdict(dict)  # by tf topic and child

    def hear(self, topic: str, type_name: str, message: Any, count: int = 1) -> None:
        """`message` may stand for `count` like it."""
        if type_name in KINDS:
            poses = [] if topic.rpartition("/")[2] in NOT_SENSED else [read_pose(message)]
        elif type_name in TF_TYPES:
            poses = read_transforms(message)
            self._parents[topic.removesuffix("_static")].update((p.child, p.frame) for p in poses)
            poses = [] if topic.endswith("_static") else poses
        else:
            poses = read_named_poses(message)
        for sensed in poses:
            key = topic, "" if type_name in KINDS else sensed.child
            heard = self._heard.setdefault(key, _Heard(type_name, sensed))
            if not (heard.count and sensed.stamp and sensed.stamp == heard.latest.stamp):
                heard.count, heard.latest = heard.count + count, sensed

    def offers(self) -> Iterator[Offer]:
        for (topic, child), heard in self._heard.items():
            folder, _, leaf = topic.rpartition("/")
            parts, steady, whole = topic.split("/"), self._is_steady(heard), True
            tree = self._tree_of(topic, heard.latest.frame)
            if heard.type in KINDS:
                settings = {"kind": KINDS[heard.type], "topic": topic}
                odometry = self._heard.get((f"{folder}/odom", ""))
                if leaf == "amcl_pose" and odometry and odometry.type == POSE_TYPES["odometry"]:
                    settings |= {"kind": "amcl", "odom_topic": f"{folder}/odom"}
                    steady = self._is_steady(odometry)
            elif heard.type in TF_TYPES:
                tree, settings = topic, {"kind": "tf", "child_frame": child}
                parts = [*folder.split("/"), *BASE_FRAME.sub("", child).split("/"), leaf]
                whole = self._is_whole(topic, child)
            else:
                settings = {"kind": "named_poses", "topic": topic, "type": heard.type}
                settings["child_frame"], parts = child, [child, "pose"]
            if tree:
                settings |= {"tf_topic": tree, "tf_static_topic": f"{tree}_static"}
            parents = self._parents.get(tree, {})
            root = _ancestors(parents, heard.latest.frame)[-1]
            joined = frozenset([root, *(f for f in parents if _ancestors(parents, f)[-1] == root)])
            yield Offer(
                settings, tuple(filter(None, parts)), heard.latest, root, joined, steady, whole
            )

    def _is_steady(self, heard: _Heard) -> bool:
        return is_steady(heard.count, self.duration)

    def _tree_of(self, topic: str, frame: str) -> str:
        """The nearest tf topic, in the namespace of `topic` or above, that knows `frame`."""
        trees = [
            tree
            for tree, parents in self._parents.items()
            if topic.startswith(tree.rpartition("/")[0] + "/")
            and (frame in parents or frame in parents.values())
        ]
        return max(trees, key=len, default="")

    def _is_whole(self, topic: str, child: str) -> bool:
        """A base's frame, or one that moves in a fixed frame and carries nothing that moves."""
        parents = self._parents[topic]
        above = _ancestors(parents, child)[1:]
        if any(map(BASE_FRAME.search, above)):
            return False
        if BASE_FRAME.search(child):
            return True
        carries = any(p == child and (topic, c) in self._heard for c, p in parents.items())
        carried = any((topic, frame) in self._heard for frame in above)
        return not (carries or carried or child.endswith(("odom", "map")))


def is_steady(count: int, duration: float) -> bool:
    return count * LONGEST_TIMEOUT >= duration


def _ancestors(parents: dict[str, str], frame: str) -> list[str]:
    line = [frame]
    while line[-1] in parents and parents[line[-1]] not in line:
        line.append(parents[line[-1]])
    return line
