"""A localiser's rare fixes, carried forward by wheel odometry."""

from __future__ import annotations

from collections import deque

from ppd_ros.sensing.messages import StampedPose
from ppd_ros.sensing.rigid import Rigid

REMEMBERED = 500  # odometry messages; seconds' worth at any usual rate, and a fix is less late
LARGEST_STEP = 0.5  # m between two odometry messages; more means that its origin was reset


class FixedOdometry:
    """Does what the `map` to `odom` transform does, from the two topics alone."""

    def __init__(self) -> None:
        self._trail: deque[StampedPose] = deque(maxlen=REMEMBERED)
        self._fix: StampedPose | None = None
        self._origin: Rigid | None = None  # of the odometry, in the fix's frame

    def fix(self, pose: StampedPose) -> None:
        self._fix, self._origin = pose, None

    def carry(self, odometry: StampedPose) -> StampedPose | None:
        """The pose in the fix's frame, or None while there is no fix that applies."""
        if self._trail:
            last = self._trail[-1]
            step = abs(odometry.pose.x - last.pose.x) + abs(odometry.pose.y - last.pose.y)
            if step > LARGEST_STEP:
                self._trail.clear()
                self._fix = None
        self._trail.append(odometry)
        fix = self._fix
        if fix is None:
            return None
        if self._origin is None:
            then = min(reversed(self._trail), key=lambda past: abs(past.stamp - fix.stamp))
            self._origin = fix.pose.compose(then.pose.inverse())
        return fix._replace(stamp=odometry.stamp, pose=self._origin.compose(odometry.pose))
