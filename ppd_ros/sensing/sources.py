"""Messages in, readings out: each object's base, in the scene's frame, or why not."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

from ppd_ros.errors import PpdError
from ppd_ros.scene.scene import Scene
from ppd_ros.sensing.frames import FrameError, FrameTree
from ppd_ros.sensing.messages import POSE_TYPES, TF_TYPE, StampedPose, read_pose, read_transforms
from ppd_ros.sensing.odometry import FixedOdometry
from ppd_ros.sensing.rigid import Rigid
from ppd_ros.sensing.source_settings import LOCALISER_ACCURACY, SourceSettings

LINK_TIMEOUT = 3.0  # s; localisers republish at every scan, and slow broadcasters at 1 Hz
LARGEST_TILT = math.radians(50)  # beyond any marker's mounting error; a flipped tag is near 180°
LARGEST_SPREAD = 0.6  # m; a filter that claims more is guessing. AMCL starts at 0.5
NEAR_ORIGIN = 0.1  # m; an object can arrive exactly at the origin only from this near


class Reading(NamedTuple):
    """One sensed pose of a base, in the scene's frame."""

    stamp: float  # s on the publisher's clock; 0 if it gave none
    x: float = math.nan
    y: float = math.nan
    yaw: float = math.nan
    accuracy: float = 0.0  # m that it may be off, beyond its noise
    problem: str = ""  # if there is one, there is no pose


class Subscription(NamedTuple):
    topic: str
    type_name: str  # such as geometry_msgs/msg/PoseStamped
    latched: bool = False  # published once, so ask for transient-local durability
    required: bool = True  # transforms are not, until a pose comes in another frame


class Source:
    """Turns one object's poses into readings."""

    def __init__(self, settings: SourceSettings, frame: str, tree: FrameTree) -> None:
        self.settings, self.tree, self._frame = settings, tree, frame
        self._to_base = Rigid.from_planar(*settings.marker_offset).inverse()
        self._odometry = FixedOdometry()
        self._last = Rigid()
        self._last_link: StampedPose | None = None

    def read(self, sensed: StampedPose, now: float) -> Reading:
        """From a pose topic."""
        if problem := self._flaw(sensed.pose, may_be_zero=self.settings.kind == "odometry"):
            return Reading(sensed.stamp, problem=problem)
        return self._place(sensed, now, localised=False)

    def read_fix(self, sensed: StampedPose, now: float) -> Reading | None:
        """From a localiser. Its pose counts from the next odometry on."""
        if flaw := sensed.pose.flaw():
            return Reading(sensed.stamp, problem=f"its localiser's pose {flaw}")
        self._odometry.fix(sensed)
        return None

    def read_odometry(self, sensed: StampedPose, now: float) -> Reading:
        if flaw := sensed.pose.flaw():
            return Reading(sensed.stamp, problem=f"its odometry {flaw}")
        carried = self._odometry.carry(sensed)
        if carried is None:
            return Reading(sensed.stamp, problem=f"it needs a pose on {self.settings.topic}")
        return self._place(carried, now, localised=True)

    def read_tree(self, now: float) -> Reading | None:
        """From TF, if the link that moves the object is new."""
        child = self.settings.child_frame
        try:
            link = self.tree.moving_link(self._frame, child)
            if link is None:
                return Reading(0.0, problem=f"only static transforms lead to frame '{child}'")
            if link is self._last_link:
                return None
            self._last_link = link
            # A second moving link above the first is a localiser's correction of odometry.
            localised = self.tree.moving_link(self._frame, link.frame) not in (None, link)
            if problem := self._flaw(link.pose, may_be_zero=localised):
                return Reading(link.stamp, problem=problem)
            pose = self.tree.lookup(self._frame, child, now - LINK_TIMEOUT)
        except FrameError as error:
            return Reading(0.0, problem=str(error))
        return self._place(StampedPose(link.stamp, self._frame, pose), now, localised)

    def _flaw(self, pose: Rigid, may_be_zero: bool) -> str:
        """Trackers that lose a body report the origin, some with a valid quaternion."""
        if flaw := pose.flaw():
            return f"its pose {flaw}"
        at_origin = not (pose.x or pose.y or pose.z)
        if at_origin and not may_be_zero and math.hypot(*self._last[:2]) > NEAR_ORIGIN:
            return "its position is all zeros"
        self._last = pose
        return ""

    def _place(self, sensed: StampedPose, now: float, localised: bool) -> Reading:
        settings = self.settings
        pose = sensed.pose.from_y_up() if settings.y_up else sensed.pose
        frame = sensed.frame or settings.assumed_frame
        if not frame:
            return Reading(sensed.stamp, problem="its frame_id is empty: set assumed_frame")
        if frame != self._frame:
            try:
                pose = self.tree.lookup(self._frame, frame, now - LINK_TIMEOUT).compose(pose)
            except FrameError as error:
                return Reading(sensed.stamp, problem=f"its pose is in frame '{frame}', but {error}")
            localised |= settings.kind == "odometry" and bool(
                self.tree.moving_link(self._frame, frame)
            )
        if pose.tilt() > LARGEST_TILT:
            tilt = f"{math.degrees(pose.tilt()):.0f}°"
            return Reading(sensed.stamp, problem=f"its pose is tilted by {tilt}: check y_up")
        spread = sensed.spread if settings.use_covariance else 0.0
        if not spread <= LARGEST_SPREAD:
            return Reading(sensed.stamp, problem=f"its pose claims to be off by {spread:.2g} m")
        if any(settings.marker_offset):
            pose = Rigid.from_planar(*pose.planar()).compose(self._to_base)
        accuracy = settings.accuracy or (LOCALISER_ACCURACY if localised else 0.0)
        return Reading(sensed.stamp, *pose.planar(), max(accuracy, spread))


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

    def _on_transforms(self, topic: str, static: bool, message: Any, now: float) -> None:
        transforms = read_transforms(message)
        for tree in self._trees_fed[topic]:
            for transform in transforms:
                self._trees[tree].add(transform, now, static=static)
            for index in self._tf_objects[tree]:
                if reading := self.each[index].read_tree(now):
                    self._deliver(index, reading, now)
