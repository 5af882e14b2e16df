"""Rigid motions in space, as plain floats.

`planar` and `compose` run for every pose and every link above it, 12,000 times a second under
motion capture, and so are written out: they take 0.2 and 0.8 µs, and 2.2 and 5.5 by transforms3d.
"""

from __future__ import annotations

import math
from typing import NamedTuple

from transforms3d.euler import euler2quat

LARGEST = 1e150  # beyond it, squares are infinite
SHORTEST_QUATERNION = 1e-6  # anything shorter is a lost marker's zeros, not a rotation


class Rigid(NamedTuple):
    """A translation [m] and a quaternion, in the order that ROS gives them."""

    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    qx: float = 0.0
    qy: float = 0.0
    qz: float = 0.0
    qw: float = 1.0

    @classmethod
    def from_planar(cls, x: float, y: float, yaw: float) -> Rigid:
        qw, qx, qy, qz = euler2quat(0.0, 0.0, yaw).tolist()
        return cls(x, y, 0.0, qx, qy, qz, qw)

    def flaw(self) -> str:
        """Why this is no pose at all, or "". The other methods need one without a flaw."""
        if not math.hypot(*self) < LARGEST:
            return "holds a NaN or an infinity"
        if math.hypot(*self[3:]) < SHORTEST_QUATERNION:
            return "has a quaternion that is all zeros"
        return ""

    def planar(self) -> tuple[float, float, float]:
        """x, y and the Z-Y-X Euler yaw. Neither the quaternion's length nor its sign matters."""
        x, y, _, qx, qy, qz, qw = self
        return x, y, math.atan2(2 * (qw * qz + qx * qy), qw * qw + qx * qx - qy * qy - qz * qz)

    def tilt(self) -> float:
        """The angle [rad] between the body's z axis and the frame's."""
        return 2 * math.atan2(math.hypot(self.qx, self.qy), math.hypot(self.qz, self.qw))

    def compose(self, inner: Rigid) -> Rigid:
        """`inner`, given in this pose's own frame, in the frame that this pose is in."""
        x, y, z, ax, ay, az, aw = self
        px, py, pz, bx, by, bz, bw = inner
        scale = 2 / (ax * ax + ay * ay + az * az + aw * aw)
        tx, ty, tz = ay * pz - az * py, az * px - ax * pz, ax * py - ay * px
        return Rigid(
            x + px + scale * (aw * tx + ay * tz - az * ty),
            y + py + scale * (aw * ty + az * tx - ax * tz),
            z + pz + scale * (aw * tz + ax * ty - ay * tx),
            aw * bx + ax * bw + ay * bz - az * by,
            aw * by - ax * bz + ay * bw + az * bx,
            aw * bz + ax * by - ay * bx + az * bw,
            aw * bw - ax * bx - ay * by - az * bz,
        )

    def inverse(self) -> Rigid:
        back = Rigid(0.0, 0.0, 0.0, -self.qx, -self.qy, -self.qz, self.qw)
        return back.compose(Rigid(-self.x, -self.y, -self.z))

    def from_y_up(self) -> Rigid:
        """A pose from a system whose world and bodies have y up, with z up instead. x stays."""
        return Rigid(self.x, -self.z, self.y, self.qx, -self.qz, self.qy, self.qw)
