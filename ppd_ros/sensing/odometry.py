"""A localiser's rare fixes, carried forward by wheel odometry."""

from __future__ import annotations

import math
from collections import deque

from ppd_ros.sensing.frames import FrameError, FrameTree
from ppd_ros.sensing.messages import StampedPose
from ppd_ros.sensing.rigid import Rigid

REMEMBERED = 500  # odometry messages; seconds' worth at any usual rate, and a fix is less late
LARGEST_STEP = 0.5  # m between two odometry messages; more means that its origin was reset
SAME_MOMENT = 0.15  # s between a fix and the odometry that it is paired with
# m. AMCL gives a new fix after 0.25 m along either axis, so the robot is this near its last one.
FURTHEST_FROM_FIX = 0.5


class FixedOdometry:
    """Does what the `map` to `odom` transform does, from the two topics alone where it can."""

    def __init__(self, tree: FrameTree) -> None:
        self._tree = tree
        self._trail: deque[StampedPose] = deque(maxlen=REMEMBERED)
        self.fix: StampedPose | None = None
        self._origin: Rigid | None = None  # of the odometry, in the fix's frame

    def correct(self, fix: StampedPose) -> None:
        if fix != self.fix:  # a latched one comes again with each subscription
            self.fix, self._origin = fix, None

    def carry(self, odometry: StampedPose, heard_since: float) -> StampedPose | None:
        """The pose in the fix's frame, or None while there is no fix that applies."""
        if self._trail and _apart(odometry.pose, self._trail[-1].pose) > LARGEST_STEP:
            self._trail.clear()
            self.fix = None
        self._trail.append(odometry)
        fix = self.fix
        if fix is None:
            return None
        if self._origin is None and self._trail[0].stamp < fix.stamp + SAME_MOMENT:
            then = min(reversed(self._trail), key=lambda past: abs(past.stamp - fix.stamp))
            if abs(then.stamp - fix.stamp) < SAME_MOMENT:
                self._origin = fix.pose.compose(then.pose.inverse())
        if self._origin is not None:
            return fix._replace(stamp=odometry.stamp, pose=self._origin.compose(odometry.pose))
        # The fix was latched before we listened, and the robot may have driven on since.
        try:
            pose = self._tree.lookup(fix.frame, odometry.frame, heard_since).compose(odometry.pose)
        except FrameError:
            return None
        # Robots of a fleet use the same frame names, so the transform could be another's.
        own = _apart(pose, fix.pose) < FURTHEST_FROM_FIX
        return fix._replace(stamp=odometry.stamp, pose=pose) if own else None


def _apart(one: Rigid, other: Rigid) -> float:
    return math.hypot(one.x - other.x, one.y - other.y)
