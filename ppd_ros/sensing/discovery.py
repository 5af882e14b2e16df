"""The one rule by which `init`, `doctor`, the bag commands and the node find objects' poses.

What the parameters say comes first. The rest goes by the names of topics and frames.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from ppd_ros.errors import PpdError
from ppd_ros.scene.text import listed
from ppd_ros.sensing.source_settings import SourceSettings
from ppd_ros.sensing.survey import Offer, Survey

# Best first. TF holds a localiser's present correction, and bare odometry drifts.
PREFERENCE = ("pose", "transform", "named_poses", "tf", "amcl", "pose_with_covariance", "odometry")
WIRING = ("kind", "topic", "type", "odom_topic", "tf_topic", "tf_static_topic", "child_frame")
UNNAMED = "robot"  # the one whose topics have no namespace
WHAT_NOT_WHO = re.compile(r"pos|odom|transform|tf")  # in the last part of a topic


@dataclass(frozen=True)
class Found:
    frame: str
    names: list[str]
    left_out: list[str]  # a sentence on each other thing that has poses


def full_topic(namespace: str, topic: str) -> str:
    """As the node in `namespace`, which is "" or such as /hall, would resolve it."""
    if topic.startswith("~"):  # the node's own
        topic = f"tidy{topic[1:]}"
    return topic if topic.startswith("/") else f"{namespace}/{topic}"


def is_wired(values: Mapping[str, Any], name: str) -> bool:
    """Whether the parameters say all that there is to say of where an object's poses are."""
    given = _given(values, name)
    needed = {"tf": "child_frame", "named_poses": "type"}.get(given.get("kind", ""), "topic")
    return needed in given


class Discovery:
    """`values` are the parameters of a node in `namespace`, whose topics go before others."""

    def __init__(self, survey: Survey, values: Mapping[str, Any], namespace: str) -> None:
        self._values, self._namespace = values, namespace
        self._wiring = cache(self._spelled)  # asked for each object and each offer
        self._guesses = _guess_names(list(survey.offers()), namespace)

    def objects(self) -> Found:
        """The room's frame and objects, where there is no scene to name them."""
        named = list(
            dict.fromkeys(k.split(".")[1] for k in self._values if k.startswith("objects."))
        )
        offers = [each for each in self._guesses if self._is_inside(each)] or list(self._guesses)
        owners: dict[str, list[Offer]] = defaultdict(list)
        others: dict[str, str] = {}
        for offer in offers:
            guess = self._guesses[offer]
            names = [*named, *self._in_patterns(offer)]
            names += [guess] if offer.whole or "child_frame" in self._wiring(guess) else []
            if name := next((n for n in names if self._serves(offer, n, names)), None):
                owners[name].append(offer)
            elif offer.whole:
                others[guess] = f"the parameters do not lead to {offer.origin}"
        frame = self._frame(owners)
        for name, own in list(owners.items()):
            if name not in named and not any(self._reaches(each, frame) for each in own):
                del owners[name]
                others[name] = f"{own[0].origin} is in frame '{own[0].root}', not in '{frame}'"
        names = list(dict.fromkeys([*named, *owners]))
        return Found(frame, names, [f"left out {n}: {others[n]}" for n in others if n not in names])

    def sources(
        self, names: Collection[str], wanted: Sequence[str], frame: str
    ) -> dict[str, Offer]:
        """The best source of each of `wanted` that has one, in a room of objects with `names`."""
        best, names = {}, set(names)
        for name in wanted:
            offers = [each for each in self._guesses if self._serves(each, name, names)]
            ranks = [self._rank(each, name, frame) for each in offers]
            first = [each for each, rank in zip(offers, ranks, strict=True) if rank == min(ranks)]
            if len(first) > 1:
                raise PpdError(
                    f"the poses of {name} could be those on any of "
                    f"{listed([each.origin for each in first])}; choose with --namespace, or with "
                    "source.topic or source.child_frame in --params-file"
                )
            if first:
                best[name] = first[0]
        return best

    def parameters(self, sources: Mapping[str, Offer], frame: str) -> dict[str, str]:
        """Those that a node needs, besides the given ones, to use `sources`."""
        values: dict[str, str] = {}
        for name, offer in sources.items():
            if (
                offer.origin == f"{self._namespace}/{name}/pose"
                and offer.settings["kind"] == "pose"
            ):
                keys = {"tf_topic", "tf_static_topic"}
            else:
                keys = set(WIRING)
            if offer.latest.frame == frame and offer.settings["kind"] not in ("tf", "amcl"):
                keys -= {"tf_topic", "tf_static_topic"}
            keys -= _given(self._values, name).keys()
            values |= {
                f"objects.{name}.source.{k}": v for k, v in offer.settings.items() if k in keys
            }
        return values

    def _spelled(self, name: str) -> dict[str, str]:
        """What is given for `name`, spelled as an offer would be."""
        filled = {k: v.replace("{object}", name) for k, v in _given(self._values, name).items()}
        return {k: full_topic(self._namespace, v) if "topic" in k else v for k, v in filled.items()}

    def _serves(self, offer: Offer, name: str, names: Collection[str]) -> bool:
        given, own = self._wiring(name), offer.settings
        kind = given.get("kind", own["kind"])
        if kind != own["kind"] and {kind, own["kind"]} != {"amcl", "pose_with_covariance"}:
            return False
        if "topic" in given and "topic" not in own:
            return False
        keys = ("tf_topic" if kind == "tf" else "topic", "child_frame")
        if any(given[key] != own[key] for key in keys if key in given and key in own):
            return False
        # A pattern with no name in it, such as base_link, leaves it open whose that is.
        patterns = _given(self._values, name) if given else {}
        if any(
            "{object}" in patterns[key] or f"objects.{name}.source.{key}" in self._values
            for key in (keys if "child_frame" in given or "child_frame" not in own else ())
            if key in patterns and key in own
        ):
            return True
        if own.get("child_frame") == name:
            return True
        whole = offer.whole or ("child_frame" in given and "child_frame" in own)
        return whole and (owner_of(offer.parts, names) or self._guesses[offer]) == name

    def _in_patterns(self, offer: Offer) -> list[str]:
        """The names that {object} would stand for."""
        matches = (
            re.fullmatch(re.escape(pattern).replace(re.escape("{object}"), r"(\w+)"), text)
            for key, pattern in self._wiring("{object}").items()
            if "{object}" in pattern and (text := offer.settings.get(key))
        )
        return [match[1] for match in matches if match]

    def _frame(self, owners: Mapping[str, list[Offer]]) -> str:
        """Nav2's if it is there, and else the one that most objects can be brought into."""
        offers = [(name, each) for name, own in owners.items() for each in own]
        offers.sort(key=lambda pair: PREFERENCE.index(pair[1].settings["kind"]))
        if any("map" in each.joined for _, each in offers):
            return "map"
        assumed = str(self._values.get("source.assumed_frame", ""))
        roots = dict.fromkeys((name, each.root or assumed) for name, each in offers)
        counts = Counter(root for _, root in roots if root)
        return max(counts, key=counts.__getitem__, default="")

    def _reaches(self, offer: Offer, frame: str) -> bool:
        """Poses in no frame pass, so that their source can say what they lack."""
        return frame in offer.joined or not offer.root

    def _is_inside(self, offer: Offer) -> bool:
        return offer.topic.startswith(f"{self._namespace}/")

    def _rank(self, offer: Offer, name: str, frame: str) -> tuple[int, ...]:
        child = offer.settings.get("child_frame", "")
        return (
            not self._is_inside(offer),
            frame not in offer.joined,
            not offer.steady,
            PREFERENCE.index(offer.settings["kind"]),
            offer.topic != f"{self._namespace}/{name}/pose" and child != name,
            # A Create 3 hangs both base frames from odom. This one is on the floor (REP 120).
            not child.endswith("base_footprint"),
            not child.endswith("base_link"),
        )


def owner_of(parts: Sequence[str], names: Collection[str]) -> str | None:
    """The last of a topic's `parts` that is one of `names`."""
    return next((name for name in map(_as_name, parts[::-1]) if name in names), None)


def _given(values: Mapping[str, Any], name: str) -> dict[str, str]:
    """A default says nothing: a running node, and its recording, list them all."""
    own = {
        key: values.get(f"objects.{name}.source.{key}", values.get(f"source.{key}"))
        for key in WIRING
    }
    return {k: str(v) for k, v in own.items() if v not in (None, getattr(SourceSettings, k))}


def _guess_names(offers: list[Offer], namespace: str) -> dict[Offer, str]:
    """The part that tells a topic from its like, as robot_1 does in /robot_1/toio/pose.

    Failing that, one with a number, and failing that, the last namespace.
    """

    def gap(offer: Offer, at: int) -> tuple:
        return offer.settings["kind"], offer.parts[:at], offer.parts[at + 1 :]

    fillings = defaultdict(set)
    for offer in offers:
        for at, part in enumerate(offer.parts if offer.whole else ()):
            fillings[gap(offer, at)].add(part)
    guesses = {}
    for offer in offers:
        first = namespace.count("/") if offer.topic.startswith(f"{namespace}/") else 0
        first = 0 if offer.settings["kind"] == "named_poses" else first
        *scores, leaf = [
            (len(fillings[gap(offer, at)]) > 1, part[-1].isdigit(), at)
            for at, part in enumerate(offer.parts)
        ]
        scores = scores[first:] or scores[-1:]
        # The last part says what the topic holds, unless it is the name, as in /mocap/chair_1.
        numbered = any(digit for _, digit, _ in scores)
        if scores and not WHAT_NOT_WHO.search(offer.parts[-1]) and (leaf[1] or not numbered):
            scores += [leaf] * any(leaf[:2])
        guesses[offer] = _as_name(offer.parts[max(scores)[2]]) if scores else UNNAMED
    return guesses


@cache
def _as_name(part: str) -> str:
    return re.sub(r"[^A-Za-z0-9]+", "_", part).strip("_")
