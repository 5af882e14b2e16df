"""Every source of poses in a bag, as it was published: no scene, offsets or filtering."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ppd_ros.bags.decoding import PLANAR_TYPES, TF_TYPES, decode_pose
from ppd_ros.bags.reader import Bag
from ppd_ros.errors import PpdError
from ppd_ros.scene.text import alternatives, listed, quoted
from ppd_ros.sensing.frames import FrameError, FrameTree
from ppd_ros.sensing.messages import POSE_TYPES, StampedPose, frame_name, read_transforms
from ppd_ros.sensing.rigid import Rigid

TOPIC_TYPES = (*POSE_TYPES.values(), *PLANAR_TYPES)


@dataclass
class Listed:
    """A pose topic, or a link of TF."""

    name: str  # the topic, or tf:PARENT:CHILD; ROBOT/tf:PARENT:CHILD on a robot's own topic
    type: str
    frame: str
    count: int = 0
    flawed: int = 0  # of those, messages that hold no pose
    first: Rigid | None = None
    last: Rigid | None = None


def list_sources(bag: Bag) -> list[Listed]:
    """Raises `PpdError`, with the reason, if there is none."""
    posing = set(topics_of(bag, TOPIC_TYPES))
    found: dict[str, Listed] = {}

    def note(name: str, kind: str, sensed: StampedPose) -> None:
        source = found.get(name) or found.setdefault(name, Listed(name, kind, sensed.frame))
        source.count += 1
        if sensed.pose.flaw():
            source.flawed += 1
        else:
            source.first, source.last = source.first or sensed.pose, sensed.pose

    for topic, _, data in bag.raw({*posing, *topics_of(bag, TF_TYPES)}):
        if topic in posing:
            note(topic, bag.topics[topic].type.rpartition("/")[2], decode_pose(bag, topic, data))
            continue
        kind = "static transform" if topic.endswith("_static") else "transform"
        for link in read_transforms(bag.decode(topic, data)):
            note(f"{topic.removesuffix('_static')[1:]}:{link.frame}:{link.child}", kind, link)
    if not any(source.first for source in found.values()):
        raise no_poses(bag)
    return sorted(found.values(), key=lambda source: source.name)


def read_source(bag: Bag, name: str) -> Iterator[tuple[int, Rigid | None]]:
    """The log time [ns] and pose of each message of a source; None if it holds no pose."""
    if ":" in name:
        yield from _read_frames(bag, name)
        return
    topic, valid = "/" + name.lstrip("/"), topics_of(bag, TOPIC_TYPES)
    if topic not in valid:
        sources = [source.name for source in list_sources(bag)]
        known = bag.topics.get(topic)
        problem = f"holds {known.count:,} of {known.type}" if known else "is not in it"
        raise PpdError(f"{bag.path}: {quoted(name)} {problem}; {alternatives(topic, sources)}")
    for _, time, data in bag.raw({topic}):
        pose = decode_pose(bag, topic, data).pose
        yield time, None if pose.flaw() else pose


def topics_of(bag: Bag, types: tuple[str, ...]) -> list[str]:
    """The topics of any of `types` that have messages."""
    return [topic.name for topic in bag.topics.values() if topic.count and topic.type in types]


def no_poses(bag: Bag) -> PpdError:
    """Says what the bag holds instead."""
    topics = bag.topics.values()
    if not (total := sum(topic.count for topic in topics)):
        return PpdError(f"{bag.path}: holds no poses, as it holds no messages at all")
    posing = [topic for topic in topics if topic.type in (*TOPIC_TYPES, *TF_TYPES)]
    if not posing:
        kinds = ", ".join(kind.rpartition("/")[2] for kind in POSE_TYPES.values())
        why = f"no topic has a pose type ({kinds} or TFMessage)"
    elif any(topic.count for topic in posing):
        why = f"{listed([topic.name for topic in posing])} hold only zeros, NaN or nothing"
    else:
        why = f"no message was recorded on {listed([topic.name for topic in posing])}"
    held = listed([f"{topic.name} ({topic.count:,})" for topic in topics if topic.count])
    return PpdError(f"{bag.path}: holds no poses: {why}. Its {total:,} messages are on {held}")


def _read_frames(bag: Bag, name: str) -> Iterator[tuple[int, Rigid | None]]:
    """The frames may be any number of links apart. Each move of the child gives a pose."""
    if name.count(":") != 2:
        raise PpdError(f"{quoted(name)} is not a source; give a topic, or tf:PARENT:CHILD")
    own, parent, child = (frame_name(part) for part in name.split(":"))
    topics = {f"/{own}", f"/{own}_static"} & set(topics_of(bag, TF_TYPES))
    tree, last, joined_at = FrameTree(), None, None
    for topic, time, message in bag.messages(topics):
        for link in read_transforms(message):
            tree.add(link, static=topic.endswith("_static"))
        try:
            moving = tree.moving_link(parent, child)
        except FrameError:
            continue
        joined_at = time if joined_at is None else joined_at
        if moving is not last:
            last = moving
            yield time, _lookup(tree, parent, child)
    if joined_at is None or not {parent, child} <= set(tree.frames()):
        sources = [source.name for source in list_sources(bag)]
        raise PpdError(
            f"{bag.path}: no transforms on /{own} join {quoted(parent)} and {quoted(child)}; "
            f"{alternatives(name, sources)}"
        )
    if last is None:  # joined by static links alone
        yield joined_at, _lookup(tree, parent, child)


def _lookup(tree: FrameTree, parent: str, child: str) -> Rigid | None:
    try:
        return tree.lookup(parent, child)
    except FrameError:
        return None
