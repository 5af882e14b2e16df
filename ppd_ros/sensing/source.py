"""One object's poses to readings: its base, in the scene's frame, or why not."""

from __future__ import annotations

import math
from typing import NamedTuple

from ppd_ros.sensing.frames import FrameError, FrameTree
from ppd_ros.sensing.messages import StampedPose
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


class Source:
    """Turns one object's poses into readings."""

    def __init__(self, settings: SourceSettings, frame: str, tree: FrameTree) -> None:
        self.settings, self.tree, self._frame = settings, tree, frame
        self._to_base = Rigid.from_planar(*settings.marker_offset).inverse()
        self._odometry = FixedOdometry(tree)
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
        self._odometry.correct(sensed)
        return None

    def read_odometry(self, sensed: StampedPose, now: float) -> Reading:
        if flaw := sensed.pose.flaw():
            return Reading(sensed.stamp, problem=f"its odometry {flaw}")
        carried = self._odometry.carry(sensed, now - LINK_TIMEOUT)
        if carried is not None:
            return self._place(carried, now, localised=True)
        problem = f"it needs a pose on {self.settings.topic}"
        if fix := self._odometry.fix:
            problem += (
                f", since the last is from another time than its odometry, or else the transform "
                f"from '{fix.frame}' to '{sensed.frame}' on {self.settings.tf_topic}"
            )
        return Reading(sensed.stamp, problem=problem)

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
