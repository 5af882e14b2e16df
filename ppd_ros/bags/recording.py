"""What a bag says happened in a room: each object's poses and commands, and the node's state."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import shapely

from ppd_ros.bags.listing import list_sources, topics_of
from ppd_ros.bags.logs import Log, PoseLog, Track
from ppd_ros.bags.losses import Loss
from ppd_ros.bags.playback import has_simulated_time, pose_handlers, timed
from ppd_ros.bags.reader import Bag
from ppd_ros.bags.wiring import PARAMETERS, STATE, TEXT, Wiring, decode_parameters
from ppd_ros.errors import PpdError
from ppd_ros.obstacles.settings import DRAWN, SOLID
from ppd_ros.scene.scene import Scene
from ppd_ros.scene.text import listed
from ppd_ros.sensing.messages import read_twist
from ppd_ros.sensing.source import Reading
from ppd_ros.sensing.sources import Sources
from ppd_ros.supervisor.parameters import NodeSettings, read_settings

MARKERS = ("visualization_msgs/msg/MarkerArray",)
MAX_MESSAGES = 100_000_000  # of poses and commands: a day of 24 objects, in 3.2 GB
MAX_OBJECT_HOURS = 600  # a day of 24 objects, however seldom they were seen


@dataclass(frozen=True, eq=False)
class Recording:
    path: Path
    scene: Scene
    wiring: Wiring
    topics: tuple[str, ...]  # those that were read
    duration: float  # s
    poses: list[Track]  # the sound ones, of the base in the scene's frame, timed as taken
    problems: list[str]  # the commonest reason for which an object's poses were refused, or ""
    accuracy: list[float]  # m that each object's last pose may be off, beyond its noise
    commands: list[Track]  # forward, left and turn
    states: list[tuple[float, str]]  # from tidy/state
    requests: list[tuple[float, NodeSettings]]  # each change of the label, absent or pinned
    losses: list[Loss]  # to damage
    lost: list[tuple[float, float]]  # s: from and until when, for those that messages follow
    obstacles: list[tuple[float, shapely.Geometry]]  # each change of those that the node sensed

    def request_at(self, time: float) -> NodeSettings:
        earlier = [request for since, request in self.requests if since <= time]
        return earlier[-1] if earlier else self.wiring.parameters.node


def read_recording(bag: Bag, scene: Scene, wiring: Wiring) -> Recording:
    """Reads the bag once. Poses pass through the node's own checks, frames and offsets."""
    reader = _Reader(bag, scene, wiring)
    if (count := sum(bag.topics[topic].count for topic in reader.handlers)) > MAX_MESSAGES:
        raise _too_long(bag, f"{count:,} poses and commands", f"{MAX_MESSAGES:,}")
    reader.read()
    if (hours := reader.elapsed / 3600 * len(scene.names)) > MAX_OBJECT_HOURS:
        raise _too_long(bag, f"{hours:,.0f} hours times objects", f"{MAX_OBJECT_HOURS}")
    recording = Recording(
        path=bag.path,
        scene=scene,
        wiring=wiring,
        topics=tuple(reader.handlers),
        duration=reader.elapsed,
        poses=[log.track() for log in reader.poses],
        problems=[
            max(log.problems, key=log.problems.__getitem__, default="") for log in reader.poses
        ],
        accuracy=[log.accuracy for log in reader.poses],
        commands=[log.track() for log in reader.commands],
        states=reader.states,
        requests=reader.requests,
        losses=bag.losses,
        lost=reader.lost,
        obstacles=reader.obstacles,
    )
    _refuse_unseen(bag, recording)
    return recording


class _Reader:
    """Gives each topic's messages to its handler."""

    def __init__(self, bag: Bag, scene: Scene, wiring: Wiring) -> None:
        self._bag, self._wiring = bag, wiring
        self.poses = [PoseLog(has_simulated_time(bag)) for _ in scene.names]
        self.commands = [Log() for _ in scene.names]
        self.states: list[tuple[float, str]] = []
        self.requests: list[tuple[float, NodeSettings]] = []
        self.lost: list[tuple[float, float]] = []
        self.obstacles: list[tuple[float, shapely.Geometry]] = []
        self.elapsed = 0.0
        self.handlers = pose_handlers(bag, Sources(scene, wiring.sources, self._reading))
        for own, name in zip(self.commands, wiring.commands, strict=True):
            if name:
                self.handlers[name] = partial(self._twist, name, own)
        for end, handler in ((STATE, self._state), (PARAMETERS, self._parameters)):
            if (topic := wiring.namespace + end) in topics_of(bag, TEXT):
                self.handlers[topic] = partial(handler, topic)
        if (topic := wiring.full_name(DRAWN)) in topics_of(bag, MARKERS):
            self.handlers[topic] = partial(self._obstacles, topic)

    def read(self) -> None:
        ahead = [loss.before for loss in self._bag.losses if loss.before is not None]
        for topic, elapsed, now, data, logged in timed(self._bag, self.handlers):
            while ahead and logged >= ahead[0]:
                self.lost.append((self.elapsed, elapsed))
                del ahead[0]
            self.elapsed = elapsed
            self.handlers[topic](data, now)

    def _reading(self, index: int, reading: Reading, now: float) -> None:
        self.poses[index].add_reading(reading, self.elapsed, now)

    def _twist(self, topic: str, log: Log, data: bytes, _: float) -> None:
        log.add(self.elapsed, read_twist(self._bag.decode(topic, data)))

    def _state(self, topic: str, data: bytes, _: float) -> None:
        self.states.append((self.elapsed, self._bag.decode(topic, data).data))

    def _obstacles(self, topic: str, data: bytes, _: float) -> None:
        markers = self._bag.decode(topic, data).markers
        ends = [(at.x, at.y) for each in markers if each.ns == SOLID for at in each.points]
        edges = shapely.multilinestrings(np.reshape(ends, (-1, 2, 2)))
        self.obstacles.append((self.elapsed, edges))

    def _parameters(self, topic: str, data: bytes, _: float) -> None:
        values = decode_parameters(self._bag, topic, data) | dict(self._wiring.overrides)
        self.requests.append((self.elapsed, read_settings(NodeSettings(), values)))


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
