"""Where in a bag the node's inputs and outputs are."""

from __future__ import annotations

import dataclasses
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from shapely import Polygon

from ppd_ros.bags.decoding import TWIST, TWIST_STAMPED
from ppd_ros.bags.listing import list_sources, topics_of
from ppd_ros.bags.reader import Bag
from ppd_ros.errors import PpdError
from ppd_ros.scene.scene import Scene
from ppd_ros.scene.starter import in_counting_order
from ppd_ros.scene.text import listed
from ppd_ros.sensing.discovery import UNNAMED, Discovery, full_topic, is_wired, owner_of
from ppd_ros.sensing.messages import POSE_TYPES, TF_TYPES
from ppd_ros.sensing.source_settings import SourceSettings
from ppd_ros.sensing.survey import Survey, is_steady
from ppd_ros.supervisor.parameters import Parameters, for_objects, inert_topic, read_parameters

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
        return full_topic(self.namespace, topic)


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
    bag: Bag,
    names: Sequence[str],
    frame: str,
    namespace: str,
    overrides: Mapping[str, Any],
    survey: Survey | None = None,
) -> Wiring:
    """Follows the recorded parameters and `overrides`, and else looks for the objects' names."""
    recorded = for_objects(_recorded_parameters(bag, namespace), names)
    values = recorded | dict(overrides)
    parameters = read_parameters(values, names)
    missing = [
        name
        for name, source in zip(names, parameters.sources, strict=True)
        if name not in parameters.node.absent
        and not is_wired(overrides, name)
        and not _is_recorded(bag, _with_full_names(namespace, source), by_node=bool(recorded))
    ]
    if missing:
        discovery = Discovery(survey or survey_bag(bag), overrides, namespace)
        with _naming(bag):
            found = discovery.parameters(discovery.sources(names, missing, frame), frame)
        parameters = read_parameters(values | found, names)
    sources = [_with_full_names(namespace, source) for source in parameters.sources]
    twists = topics_of(bag, (TWIST, TWIST_STAMPED))
    usual = [
        (owner_of(topic.split("/"), names) or (UNNAMED if topic == "/cmd_vel" else None), topic)
        for topic in twists
        if topic.endswith("/cmd_vel") and topic.startswith(f"{namespace}/")
    ]
    commands: list[str | None] = []
    for name, base in zip(names, parameters.bases, strict=True):
        topic, own = full_topic(namespace, base.topic), [each for who, each in usual if who == name]
        if (recorded_as := inert_topic(namespace, topic)) in twists:
            topic = recorded_as
        commands.append(topic if topic in twists else own[0] if len(own) == 1 else None)
    return Wiring(namespace, overrides, parameters, sources, commands)


def guess_room(
    bag: Bag, namespace: str, overrides: Mapping[str, Any]
) -> tuple[Scene, Wiring, list[str]]:
    """The bag's objects as a scene with no floor and no types, and what was left out of it."""
    survey = survey_bag(bag)
    values = _recorded_parameters(bag, namespace) | dict(overrides)
    found = Discovery(survey, values, namespace).objects()
    if not found.names:
        sources = listed([source.name for source in list_sources(bag)])
        why = "the parameters lead to" if found.left_out else "an object seems to have"
        raise PpdError(f"{bag.path}: {why} none of its sources: {sources}")
    names = tuple(sorted(found.names, key=in_counting_order))
    wiring = find_wiring(bag, names, found.frame, namespace, overrides, survey)
    return Scene(found.frame, Polygon(), names, (), ()), wiring, found.left_out


def survey_bag(bag: Bag) -> Survey:
    """A pose topic's first message tells all. Transforms and named poses may come and go."""
    survey, waiting = Survey(), set(topics_of(bag, tuple(POSE_TYPES.values())))
    survey.duration, whole = bag.duration, {*topics_of(bag, TF_TYPES), *bag.named_pose_topics}
    for topic, _, data in bag.raw(waiting | whole):
        if topic in waiting or topic in whole:
            own = bag.topics[topic]
            survey.hear(
                topic, own.type, bag.decode(topic, data), 1 if topic in whole else own.count
            )
            waiting.discard(topic)
        if not (waiting or whole):
            break
    return survey


@contextmanager
def _naming(bag: Bag) -> Iterator[None]:
    try:
        yield
    except PpdError as error:
        raise PpdError(f"{bag.path}: {error}") from error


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


def _is_recorded(bag: Bag, source: SourceSettings, by_node: bool) -> bool:
    """Whether `source` needs no looking for: the node used it, or it is the usual one and sound."""
    topic = bag.topics.get(source.tf_topic if source.kind == "tf" else source.topic)
    if topic is None or not topic.count:
        return False
    return by_node or (topic.type == POSE_TYPES["pose"] and is_steady(topic.count, bag.duration))


def _with_full_names(namespace: str, source: SourceSettings) -> SourceSettings:
    keys = ("topic", "odom_topic", "tf_topic", "tf_static_topic")
    full: dict[str, Any] = {key: full_topic(namespace, getattr(source, key)) for key in keys}
    return dataclasses.replace(source, **full)
