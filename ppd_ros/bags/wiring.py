"""Where in a bag the node's inputs and outputs are."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from shapely import Polygon

from ppd_ros.bags.decoding import TF_TYPES, TWIST, TWIST_STAMPED
from ppd_ros.bags.discovery import discover, owner_of
from ppd_ros.bags.listing import list_sources, topics_of
from ppd_ros.bags.reader import Bag
from ppd_ros.errors import PpdError
from ppd_ros.scene.scene import Scene
from ppd_ros.scene.starter import in_counting_order
from ppd_ros.scene.text import listed
from ppd_ros.sensing.messages import POSE_TYPES
from ppd_ros.sensing.source_settings import SourceSettings
from ppd_ros.supervisor.parameters import Parameters, read_parameters

STATE, PARAMETERS = "/tidy/state", "/tidy/parameters"
TEXT = ("std_msgs/msg/String",)


@dataclass(frozen=True)
class Wiring:
    """Every topic here has its full name, as in the bag."""

    namespace: str  # such as /hall, or "" for none
    overrides: Mapping[str, Any]  # parameters that go before those in the bag
    parameters: Parameters
    sources: list[SourceSettings]
    commands: list[str | None]  # None where none were recorded

    def full_name(self, topic: str) -> str:
        return _full_name(self.namespace, topic)


def find_namespace(bag: Bag, given: str | None) -> str:
    """That of the one tidy node in the bag, unless it is `given`."""
    nodes = sorted(
        {
            topic.removesuffix(end)
            for topic in topics_of(bag, TEXT)
            for end in (STATE, PARAMETERS)
            if topic.endswith(end)
        }
    )
    known = listed([node or "/" for node in nodes])
    if given is None:
        if len(nodes) > 1:
            raise PpdError(f"{bag.path}: holds several nodes; choose with --namespace: {known}")
        return nodes[0] if nodes else ""
    namespace = f"/{given.strip('/')}".rstrip("/")
    if not any(topic.startswith(f"{namespace}/") for topic in bag.topics):
        valid = f"; valid: {known}" if nodes else "; `ppd poses` lists its sources"
        raise PpdError(f"{bag.path}: has no topic in the namespace {namespace or '/'}{valid}")
    return namespace


def find_wiring(
    bag: Bag, names: Sequence[str], namespace: str, overrides: Mapping[str, Any]
) -> Wiring:
    """Follows the recorded parameters and `overrides`, and else looks for the objects' names."""
    recorded = {
        key: value
        for key, value in _recorded_parameters(bag, namespace).items()
        if not key.startswith("objects.") or key.split(".")[1] in names
    }
    parameters = read_parameters(recorded | dict(overrides), names)
    sources = [_with_full_names(namespace, source) for source in parameters.sources]
    missing = [
        name
        for name, source in zip(names, sources, strict=True)
        if name not in parameters.node.absent and not _is_recorded(bag, source)
    ]
    if missing and not any(key.endswith(("source.topic", "source.kind")) for key in overrides):
        for name, candidate in discover(bag, namespace, missing).items():
            index, found = names.index(name), dict[str, Any](candidate.settings)
            sources[index] = dataclasses.replace(sources[index], **found)
    twists = topics_of(bag, (TWIST, TWIST_STAMPED))
    usual = [(owner_of(topic, set(names)), topic) for topic in twists if topic.endswith("/cmd_vel")]
    commands: list[str | None] = []
    for name, base in zip(names, parameters.bases, strict=True):
        topic = _full_name(namespace, base.topic)
        own = [each for owner, each in usual if owner == name and each.startswith(f"{namespace}/")]
        commands.append(topic if topic in twists else own[0] if len(own) == 1 else None)
    return Wiring(namespace, overrides, parameters, sources, commands)


def guess_room(bag: Bag, namespace: str, overrides: Mapping[str, Any]) -> tuple[Scene, Wiring]:
    """The objects that the bag's topics suggest, as a scene that has no floor and no types."""
    found = discover(bag, namespace)
    if not found:
        sources = listed([source.name for source in list_sources(bag)])
        raise PpdError(f"{bag.path}: none of its sources is named like an object's: {sources}")
    names = tuple(sorted(found, key=in_counting_order))
    wiring = find_wiring(bag, names, namespace, overrides)
    frames = {found[name].frame or wiring.sources[0].assumed_frame for name in names}
    if len(frames) > 1 and "map" not in frames:
        raise PpdError(
            f"{bag.path}: its objects' poses are in different frames ({listed(sorted(frames))}); "
            "a room needs one, as a localiser or motion capture gives"
        )
    return Scene("map" if "map" in frames else frames.pop(), Polygon(), names, (), ()), wiring


def _recorded_parameters(bag: Bag, namespace: str) -> dict[str, Any]:
    """Those with which the node began to record. Other recorders do not get them."""
    for topic, _, data in bag.raw({namespace + PARAMETERS} & set(topics_of(bag, TEXT))):
        return decode_parameters(bag, topic, data)
    return {}


def decode_parameters(bag: Bag, topic: str, data: bytes) -> dict[str, Any]:
    try:
        return dict(json.loads(bag.decode(topic, data).data))
    except (ValueError, TypeError) as error:
        raise PpdError(f"{bag.path}: {topic} does not hold the node's parameters") from error


def _is_recorded(bag: Bag, source: SourceSettings) -> bool:
    if source.kind == "tf":
        return source.tf_topic in topics_of(bag, TF_TYPES)
    return source.topic in topics_of(bag, tuple(POSE_TYPES.values()))


def _full_name(namespace: str, topic: str) -> str:
    if topic.startswith("~"):  # the node's own
        topic = f"tidy{topic[1:]}"
    return topic if topic.startswith("/") else f"{namespace}/{topic}"


def _with_full_names(namespace: str, source: SourceSettings) -> SourceSettings:
    keys = ("topic", "odom_topic", "tf_topic", "tf_static_topic")
    full: dict[str, Any] = {key: _full_name(namespace, getattr(source, key)) for key in keys}
    return dataclasses.replace(source, **full)
