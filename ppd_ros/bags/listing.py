"""Every source of poses in a bag, as it was published: no scene, offsets or filtering."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ppd_ros.bags.decoding import PLANAR_TYPES, decode_pose
from ppd_ros.bags.reader import Bag
from ppd_ros.errors import PpdError
from ppd_ros.scene.text import alternatives, listed, quoted
from ppd_ros.sensing.frames import FrameError, FrameTree
from ppd_ros.sensing.messages import (
    POSE_TYPES,
    TF_TYPES,
    StampedPose,
    frame_name,
    read_named_poses,
    read_transforms,
)
from ppd_ros.sensing.rigid import Rigid

TOPIC_TYPES = (*POSE_TYPES.values(), *PLANAR_TYPES)


@dataclass
class Listed:
    """A pose topic, one of many named poses on a topic, or a link of TF."""

    name: str  # TOPIC, TOPIC:NAME or tf:PARENT:CHILD; ROBOT/tf:... on a robot's own topic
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

    for topic, _, data in bag.raw({*posing, *bag.named_pose_topics, *topics_of(bag, TF_TYPES)}):
        kind = bag.topics[topic].type.rpartition("/")[2]
        if topic in posing:
            note(topic, kind, decode_pose(bag, topic, data))
        elif topic in bag.named_pose_topics:
            for sensed in read_named_poses(bag.decode(topic, data)):
                note(f"{topic}:{sensed.child}", kind, sensed)
        else:
            kind = "static transform" if topic.endswith("_static") else "transform"
            for link in read_transforms(bag.decode(topic, data)):
                note(f"{topic.removesuffix('_static')[1:]}:{link.frame}:{link.child}", kind, link)
    if not any(source.first for source in found.values()):
        raise no_poses(bag)
    return sorted(found.values(), key=lambda source: source.name)


def read_source(bag: Bag, name: str) -> Iterator[tuple[int, Rigid | None]]:
    """The log time [ns] and pose of each message of a source; None if it holds no pose."""
    topic, colon, rest = ("/" + name.lstrip("/")).partition(":")
    if topic in bag.named_pose_topics:
        yield from _read_named(bag, topic, rest)
        return
    if colon:
        yield from _read_frames(bag, topic[1:], rest)
        return
    valid = topics_of(bag, TOPIC_TYPES)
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
        why = f"no topic has a pose type ({kinds}, TFMessage or a list of named poses)"
    elif any(topic.count for topic in posing):
        why = f"{listed([topic.name for topic in posing])} hold only zeros, NaN or nothing"
    else:
        why = f"no message was recorded on {listed([topic.name for topic in posing])}"
    held = listed([f"{topic.name} ({topic.count:,})" for topic in topics if topic.count])
    return PpdError(f"{bag.path}: holds no poses: {why}. Its {total:,} messages are on {held}")


def _read_named(bag: Bag, topic: str, name: str) -> Iterator[tuple[int, Rigid | None]]:
    names = set()
    for _, time, message in bag.messages({topic}):
        for sensed in read_named_poses(message):
            names.add(sensed.child)
            if sensed.child == name:
                yield time, None if sensed.pose.flaw() else sensed.pose
    if name not in names:
        valid = alternatives(f"{topic}:{name}", [f"{topic}:{each}" for each in sorted(names)])
        raise PpdError(f"{bag.path}: {topic} holds no pose named {quoted(name)}; {valid}")


def _read_frames(bag: Bag, own: str, frames: str) -> Iterator[tuple[int, Rigid | None]]:
    """The frames may be any number of links apart. Each move of the child gives a pose."""
    name = f"{own}:{frames}"
    if ":" not in frames:
        raise PpdError(f"{quoted(name)} is not a source; give a topic, or tf:PARENT:CHILD")
    topics = {f"/{own}", f"/{own}_static"} & set(topics_of(bag, TF_TYPES))
    parent, child = _two_frames(bag, topics, frames)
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


def _two_frames(bag: Bag, topics: set[str], text: str) -> tuple[str, str]:
    """A frame's own name may hold a colon, as tag36h11:0 does."""
    cuts = (at for at, letter in enumerate(text) if letter == ":")
    pairs = [(frame_name(text[:at]), frame_name(text[at + 1 :])) for at in cuts]
    known: set[str] = set()
    for _, _, message in bag.messages(topics if len(pairs) > 1 else ()):
        known.update(*((link.frame, link.child) for link in read_transforms(message)))
        if pair := next(filter(known.issuperset, pairs), None):
            return pair
    return pairs[0]


def _lookup(tree: FrameTree, parent: str, child: str) -> Rigid | None:
    try:
        return tree.lookup(parent, child)
    except FrameError:
        return None
