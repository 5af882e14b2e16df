"""What a bag says happened in a room: each object's poses and commands, and the node's state."""

from __future__ import annotations

from array import array
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ppd_ros.bags.decoding import twist_decoder
from ppd_ros.bags.listing import list_sources, topics_of
from ppd_ros.bags.playback import Handler, pose_handlers, timed
from ppd_ros.bags.reader import Bag
from ppd_ros.bags.wiring import PARAMETERS, STATE, TEXT, Wiring, decode_parameters
from ppd_ros.control.parameters import NodeSettings, read_settings
from ppd_ros.errors import PpdError
from ppd_ros.scene.scene import Scene
from ppd_ros.scene.text import listed
from ppd_ros.sensing.clocks import SourceClock
from ppd_ros.sensing.sources import Reading, Sources

MAX_MESSAGES = 100_000_000  # of poses and commands: a day of 24 objects, in 3.2 GB
MAX_OBJECT_HOURS = 600  # a day of 24 objects, however seldom they were seen


@dataclass(frozen=True, eq=False)
class Track:
    """One object's poses or commands."""

    times: np.ndarray  # (samples,) [s] since the first message, in order
    values: np.ndarray  # (samples, 3)

    def __getitem__(self, chosen: slice | np.ndarray) -> Track:
        return Track(self.times[chosen], self.values[chosen])


@dataclass(frozen=True, eq=False)
class Recording:
    path: Path
    scene: Scene
    wiring: Wiring
    topics: tuple[str, ...]  # those that were read
    duration: float  # s
    poses: list[Track]  # the sound ones, of the base in the scene's frame, timed as taken
    problems: list[str]  # the commonest reason for which an object's poses were refused, or ""
    commands: list[Track]  # forward, left and turn
    states: list[tuple[float, str]]  # from tidy/state
    requests: list[tuple[float, NodeSettings]]  # each change of the label, absent or pinned

    def request_at(self, time: float) -> NodeSettings:
        earlier = [request for since, request in self.requests if since <= time]
        return earlier[-1] if earlier else self.wiring.parameters.node


def read_recording(bag: Bag, scene: Scene, wiring: Wiring) -> Recording:
    """Reads the bag once. Poses pass through the node's own checks, frames and offsets."""
    poses, commands = ([array("d") for _ in scene.names] for _ in range(2))
    clocks = [SourceClock() for _ in scene.names]
    problems: list[Counter[str]] = [Counter() for _ in scene.names]
    states: list[tuple[float, str]] = []
    requests: list[tuple[float, NodeSettings]] = []
    state_topic, parameters_topic = wiring.namespace + STATE, wiring.namespace + PARAMETERS
    elapsed = 0.0

    def keep(index: int, reading: Reading, now: float) -> None:
        stamp, x, y, yaw, _, problem = reading
        if problem:
            problems[index][problem] += 1
        elif (taken := clocks[index].taken(stamp, now)) is not None:
            poses[index].fromlist([elapsed + (taken - now), x, y, yaw])

    def command(rows: array, decode: Callable[[bytes], tuple[float, ...]]) -> Handler:
        return lambda data, _: rows.fromlist([elapsed, *decode(data)])

    def state(data: bytes, _: float) -> None:
        states.append((elapsed, bag.decode(state_topic, data).data))

    def request(data: bytes, _: float) -> None:
        values = decode_parameters(bag, parameters_topic, data) | dict(wiring.overrides)
        requests.append((elapsed, read_settings(NodeSettings(), values)))

    handlers = pose_handlers(bag, Sources(scene, wiring.sources, keep))
    for rows, topic in zip(commands, wiring.commands, strict=True):
        if topic:
            handlers[topic] = command(rows, twist_decoder(bag, topic))
    for topic, handler in ((state_topic, state), (parameters_topic, request)):
        if topic in topics_of(bag, TEXT):
            handlers[topic] = handler
    if (count := sum(bag.topics[topic].count for topic in handlers)) > MAX_MESSAGES:
        raise _too_long(bag, f"{count:,} poses and commands", f"{MAX_MESSAGES:,}")
    for topic, elapsed, now, data in timed(bag, handlers):  # noqa: B007 (the handlers read it)
        handlers[topic](data, now)
    if (hours := elapsed / 3600 * len(scene.names)) > MAX_OBJECT_HOURS:
        raise _too_long(bag, f"{hours:,.0f} hours times objects", f"{MAX_OBJECT_HOURS}")
    recording = Recording(
        path=bag.path,
        scene=scene,
        wiring=wiring,
        topics=tuple(handlers),
        duration=elapsed,
        poses=[_track(rows) for rows in poses],
        problems=[counts.most_common(1)[0][0] if counts else "" for counts in problems],
        commands=[_track(rows) for rows in commands],
        states=states,
        requests=requests,
    )
    _refuse_unseen(bag, recording)
    return recording


def _track(rows: array) -> Track:
    table = np.frombuffer(rows).reshape(-1, 4)
    if not (np.diff(table[:, 0]) > 0).all():
        table = table[::-1]  # of two at one moment, the later counts
        table = table[np.unique(table[:, 0], return_index=True)[1]]
    return Track(table[:, 0], np.nan_to_num(table[:, 1:], copy=False, posinf=0.0, neginf=0.0))


def _refuse_unseen(bag: Bag, recording: Recording) -> None:
    requests = [recording.wiring.parameters.node, *(request for _, request in recording.requests)]
    absent = {name for request in requests for name in request.absent}
    names = recording.scene.names
    unseen = [
        i for i, n in enumerate(names) if not len(recording.poses[i].times) and n not in absent
    ]
    if not unseen:
        return
    for index in unseen:
        if problem := recording.problems[index]:
            raise PpdError(
                f"{bag.path}: holds no usable pose of {names[index]}: {problem}. "
                "--params-file takes the node's parameters for its source"
            )
    found = listed([source.name for source in list_sources(bag)])
    source = recording.wiring.sources[unseen[0]]
    place = f"frame {source.child_frame}" if source.kind == "tf" else source.topic
    raise PpdError(
        f"{bag.path}: holds no pose of {listed([names[index] for index in unseen])} (expected: "
        f"{place}). Its sources are {found}. Say which is whose with --params-file, or what was "
        "not in the room with --absent"
    )


def _too_long(bag: Bag, amount: str, limit: str) -> PpdError:
    return PpdError(f"{bag.path}: holds {amount}; the limit is {limit}. Split it into shorter bags")
