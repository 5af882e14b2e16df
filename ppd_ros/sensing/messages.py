"""ROS messages to plain values. Fields are read by name, so rclpy's and a bag's serve alike."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ppd_ros.sensing.rigid import Rigid

POSE_TYPES = {
    "pose": "geometry_msgs/msg/PoseStamped",
    "pose_with_covariance": "geometry_msgs/msg/PoseWithCovarianceStamped",
    "odometry": "nav_msgs/msg/Odometry",
    "transform": "geometry_msgs/msg/TransformStamped",
}
TF_TYPE = "tf2_msgs/msg/TFMessage"


class StampedPose(NamedTuple):
    """The pose of `child` in `frame`, as a message gave it: check `pose.flaw()` before use."""

    stamp: float  # s on the publisher's clock; 0 if it gave none
    frame: str
    pose: Rigid
    child: str = ""
    spread: float = 0.0  # m; the standard deviation of position that the publisher claims


def read_stamp(message: Any) -> float:
    """The header's time [s]."""
    stamp = message.header.stamp
    return float(stamp.sec + stamp.nanosec * 1e-9)


def frame_name(frame_id: str) -> str:
    """tf2 ignores the leading slash that ROS 1 publishers wrote."""
    return frame_id.removeprefix("/")


def read_pose(message: Any) -> StampedPose:
    """A message of any of `POSE_TYPES`."""
    spread = 0.0
    if hasattr(message, "transform"):
        pose = _rigid(message.transform.translation, message.transform.rotation)
    else:
        inner = message.pose
        if hasattr(inner, "covariance"):
            # Row-major 6 x 6. Some drivers write -1 for "unknown".
            spread = math.sqrt(max(inner.covariance[0], inner.covariance[7], 0.0))
            inner = inner.pose
        pose = _rigid(inner.position, inner.orientation)
    child = frame_name(getattr(message, "child_frame_id", ""))
    return StampedPose(
        read_stamp(message), frame_name(message.header.frame_id), pose, child, spread
    )


def read_transforms(message: Any) -> list[StampedPose]:
    """The links in a `TFMessage`."""
    return [read_pose(transform) for transform in message.transforms]


def read_points(message: Any) -> list[Rigid]:
    """The positions in a `PoseArray`. Detectors often leave the orientations unset."""
    return [Rigid(pose.position.x, pose.position.y, pose.position.z) for pose in message.poses]


def read_twist(message: Any) -> tuple[float, float, float]:
    """Forward [m/s], left [m/s] and turn [rad/s], from a `Twist` or a `TwistStamped`."""
    twist = getattr(message, "twist", message)
    return twist.linear.x, twist.linear.y, twist.angular.z


def _rigid(position: Any, turn: Any) -> Rigid:
    return Rigid(position.x, position.y, position.z, turn.x, turn.y, turn.z, turn.w)
