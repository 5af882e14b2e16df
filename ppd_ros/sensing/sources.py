"""Which topics a room's sources need, and which source each message is for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from ppd_ros.errors import PpdError
from ppd_ros.scene.scene import Scene
from ppd_ros.sensing.frames import FrameError, FrameTree
from ppd_ros.sensing.messages import (
    POSE_TYPES,
    TF_TYPE,
    StampedPose,
    read_named_poses,
    read_pose,
    read_transforms,
)
from ppd_ros.sensing.rigid import Rigid
from ppd_ros.sensing.source import LINK_TIMEOUT, Reading, Source
from ppd_ros.sensing.source_settings import SourceSettings


class Subscription(NamedTuple):
    topic: str
    type_name: str  # such as geometry_msgs/msg/PoseStamped
    latched: bool = False  # published once, so ask for transient-local durability
    required: bool = True  # transforms are not, until a pose comes in another frame


class Sources:
    """Every object's source. Subscribe to `subscriptions`, and pass each message to `receive`."""

    def __init__(
        self,
        scene: Scene,
        settings: Sequence[SourceSettings],
        deliver: Callable[[int, Reading, float], None],
    ) -> None:
        """`deliver` gets an object's index, its reading and the time."""
        self._frame, self._deliver = scene.frame, deliver
        self._subscriptions: dict[str, Subscription] = {}
        self._handlers: dict[str, Callable[[Any, float], None]] = {}
        # Robots of a fleet use the same frame names, so each tf topic has a tree of its own.
        self._trees: dict[str, FrameTree] = defaultdict(FrameTree)
        self._trees_fed: dict[str, set[str]] = defaultdict(set)
        self._tf_objects: dict[str, list[int]] = defaultdict(list)
        self._named: dict[str, dict[str, int]] = defaultdict(dict)  # by topic and name
        self._owners: dict[tuple[str, ...], str] = {}
        self.each: list[Source] = []
        for name, pattern in zip(scene.names, settings, strict=True):
            own = pattern.for_object(name)
            self.each.append(Source(own, scene.frame, self._trees[own.tf_topic]))
            self._connect(len(self.each) - 1, name)

    @property
    def subscriptions(self) -> list[Subscription]:
        return list(self._subscriptions.values())

    def receive(self, topic: str, message: Any, now: float) -> None:
        """`topic` is spelled as in `subscriptions`."""
        self._handlers[topic](message, now)

    def accept(self, index: int, sensed: StampedPose, now: float) -> None:
        """A pose that is already out of its message."""
        self._deliver(index, self.each[index].read(sensed, now), now)

    def locate(self, frame: str, points: list[Rigid], now: float) -> list[Rigid]:
        """`points` in the scene's frame. Raises `FrameError`."""
        if frame == self._frame or not points:
            return points
        # With a tree for each robot, a frame such as `laser` could be any robot's.
        if len(self._trees) > 1:
            raise FrameError(f"they are in frame '{frame}', and must be in '{self._frame}'")
        origin = self.each[0].tree.lookup(self._frame, frame, now - LINK_TIMEOUT)
        return [origin.compose(point) for point in points]

    def _connect(self, index: int, name: str) -> None:
        source = self.each[index]
        own = source.settings
        for topic, static in ((own.tf_topic, False), (own.tf_static_topic, True)):
            wanted = Subscription(topic, TF_TYPE, static, required=own.kind == "tf")
            self._subscribe(wanted, partial(self._on_transforms, topic, static))
            self._trees_fed[topic].add(own.tf_topic)
        if own.kind == "tf":
            self._claim(name, own.tf_topic, own.child_frame)
            self._tf_objects[own.tf_topic].append(index)
            return
        if own.kind == "named_poses":
            self._claim(name, own.topic, own.child_frame)
            self._named[own.topic][own.child_frame] = index
            self._subscribe(Subscription(own.topic, own.type), partial(self._on_named, own.topic))
            return
        topics: list[tuple[Subscription, Callable[[StampedPose, float], Reading | None]]]
        if own.kind == "amcl":
            fixes = Subscription(own.topic, POSE_TYPES["pose_with_covariance"], latched=True)
            odometry = Subscription(own.odom_topic, POSE_TYPES["odometry"])
            topics = [(fixes, source.read_fix), (odometry, source.read_odometry)]
        else:
            topics = [(Subscription(own.topic, POSE_TYPES[own.kind]), source.read)]
        for subscription, read in topics:
            self._claim(name, subscription.topic)
            self._subscribe(subscription, partial(self._on_pose, index, read))

    def _claim(self, name: str, *origin: str) -> None:
        if origin in self._owners:
            raise PpdError(
                f"{self._owners[origin]} and {name} both take their pose from {' '.join(origin)}; "
                "each needs its own, which {object} in the name gives"
            )
        self._owners[origin] = name

    def _subscribe(self, wanted: Subscription, handler: Callable[[Any, float], None]) -> None:
        known = self._subscriptions.get(wanted.topic, wanted)
        if (known.type_name, known.latched) != (wanted.type_name, wanted.latched):
            raise PpdError(f"topic {wanted.topic} is set for two purposes; it can serve only one")
        self._subscriptions[wanted.topic] = known if known.required else wanted
        self._handlers[wanted.topic] = handler

    def _on_pose(
        self,
        index: int,
        read: Callable[[StampedPose, float], Reading | None],
        message: Any,
        now: float,
    ) -> None:
        if reading := read(read_pose(message), now):
            self._deliver(index, reading, now)

    def _on_named(self, topic: str, message: Any, now: float) -> None:
        for sensed in read_named_poses(message):
            if (index := self._named[topic].get(sensed.child)) is not None:
                self.accept(index, sensed, now)

    def _on_transforms(self, topic: str, static: bool, message: Any, now: float) -> None:
        transforms = read_transforms(message)
        for tree in self._trees_fed[topic]:
            for transform in transforms:
                self._trees[tree].add(transform, now, static=static)
            for index in self._tf_objects[tree]:
                if reading := self.each[index].read_tree(now):
                    self._deliver(index, reading, now)
