"""Which topics of a bag belong to which object, going by their names."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from ppd_ros.bags.decoding import TF_TYPES
from ppd_ros.bags.listing import topics_of
from ppd_ros.bags.reader import Bag
from ppd_ros.errors import PpdError
from ppd_ros.scene.text import listed
from ppd_ros.sensing.messages import POSE_TYPES, read_pose, read_transforms

# Best first. Bare odometry drifts, and a localiser alone speaks too seldom.
PREFERENCE = ("pose", "transform", "amcl", "tf", "pose_with_covariance", "odometry")
BASE_FRAMES = ("base_footprint", "base_link")
NOT_SENSED = ("goal_pose", "initialpose", "goal")  # poses that Nav2 and RViz are given
UNNAMED = "robot"  # the one whose topics have no namespace


@dataclass(frozen=True)
class Candidate:
    """A way to get one object's poses."""

    owner: str
    settings: dict[str, str]  # fields of `SourceSettings`
    frame: str  # that its poses are in

    @property
    def origin(self) -> str:
        own = self.settings
        return own.get("topic") or f"{own['tf_topic']} ({own['child_frame']})"


def discover(bag: Bag, namespace: str, names: Collection[str] = ()) -> dict[str, Candidate]:
    """The best source for each of `names` that has one, or for every object that seems to be there.

    Topics under `namespace` go before others.
    """
    found: dict[str, list[Candidate]] = defaultdict(list)
    for candidate in _on_topics(bag, names):
        found[candidate.owner].append(candidate)
    # Reading TF is slow, and it holds many frames that are no object.
    first_choices = PREFERENCE[: PREFERENCE.index("tf")]
    served = {
        c.owner for each in found.values() for c in each if c.settings["kind"] in first_choices
    }
    if not served or not served >= set(names):
        for candidate in _in_frames(bag, names):
            found[candidate.owner].append(candidate)
    if namespace and not names:
        inside = {n: [c for c in each if _within(c, namespace)] for n, each in found.items()}
        found = {name: each for name, each in inside.items() if each} or found
    return {
        name: _best(bag, namespace, found[name]) for name in names or sorted(found) if name in found
    }


def owner_of(path: str, names: Collection[str] = ()) -> str:
    """The object in `/vrpn_mocap/chair_1/pose`: one of `names`, or else the last namespace."""
    parts = path.strip("/").split("/")
    if known := [part for part in parts if part in names]:
        return known[-1]
    return re.sub(r"[^A-Za-z0-9]+", "_", parts[-2]).strip("_") if len(parts) > 1 else UNNAMED


def _on_topics(bag: Bag, names: Collection[str]) -> Iterator[Candidate]:
    odometry = topics_of(bag, (POSE_TYPES["odometry"],))
    for kind, type_name in POSE_TYPES.items():
        for topic in topics_of(bag, (type_name,)):
            folder, _, leaf = topic.rpartition("/")
            if leaf in NOT_SENSED:
                continue
            settings = {"kind": kind, "topic": topic}
            if leaf == "amcl_pose" and f"{folder}/odom" in odometry:
                settings |= {"kind": "amcl", "odom_topic": f"{folder}/odom"}
            frame = read_pose(next(bag.messages({topic}))[2]).frame
            yield Candidate(owner_of(topic, names), settings, frame)


def _in_frames(bag: Bag, names: Collection[str]) -> Iterator[Candidate]:
    """Frames that are named for an object, bases' frames, and whatever moves in the root frame."""
    moving = [topic for topic in topics_of(bag, TF_TYPES) if not topic.endswith("_static")]
    parents: dict[str, dict[str, str]] = defaultdict(dict)
    for topic, _, message in bag.messages(moving):
        parents[topic].update((link.child, link.frame) for link in read_transforms(message))
    for topic, links in parents.items():
        settings = {"kind": "tf", "tf_topic": topic, "tf_static_topic": f"{topic}_static"}
        for child, parent in links.items():
            above = _ancestors(links, parent)
            if any(frame.endswith(BASE_FRAMES) for frame in above):
                continue  # a wheel or an arm
            if child.endswith(BASE_FRAMES):
                owner = owner_of(child if "/" in child else topic, names)
            elif child in names or (len(above) == 1 and child not in links.values()):
                owner = owner_of(f"{child}/", names) if "/" in child else child
            else:
                continue
            yield Candidate(owner, settings | {"child_frame": child}, above[-1])


def _ancestors(parents: dict[str, str], frame: str) -> list[str]:
    line = [frame]
    while line[-1] in parents and parents[line[-1]] not in line:
        line.append(parents[line[-1]])
    return line


def _within(candidate: Candidate, namespace: str) -> bool:
    return candidate.origin.startswith(f"{namespace}/")


def _best(bag: Bag, namespace: str, candidates: list[Candidate]) -> Candidate:
    def rank(candidate: Candidate) -> tuple[bool, int]:
        return not _within(candidate, namespace), PREFERENCE.index(candidate.settings["kind"])

    best = [each for each in candidates if rank(each) == min(map(rank, candidates))]
    if len(best) > 1:
        raise PpdError(
            f"{bag.path}: the poses of {best[0].owner} could be those on any of "
            f"{listed([each.origin for each in best])}; choose with --namespace or --params-file"
        )
    return best[0]
