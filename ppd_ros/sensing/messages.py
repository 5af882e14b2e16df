"""ROS messages to plain values. Fields are read by name, so rclpy's and a bag's serve alike."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

from ppd_ros.sensing.rigid import Rigid

POSE_TYPES = {
    "pose": "geometry_msgs/msg/PoseStamped",
    "pose_with_covariance": "geometry_msgs/msg/PoseWithCovarianceStamped",
    "odometry": "nav_msgs/msg/Odometry",
    "transform": "geometry_msgs/msg/TransformStamped",
}
KINDS = {type_name: kind for kind, type_name in POSE_TYPES.items()}
TF_TYPE = "tf2_msgs/msg/TFMessage"
TF_TYPES = (TF_TYPE, "tf/msg/tfMessage")
# No standard type lists named poses that are sensed; those of visualization_msgs are drawn.
STANDARD = ("geometry_msgs/", "nav_msgs/", "sensor_msgs/", "visualization_msgs/")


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


def may_name_poses(type_name: str) -> bool:
    return not type_name.startswith(STANDARD)


def read_named_poses(message: Any) -> list[StampedPose]:
    """The poses in a message of any type that lists them with names, each name as the `child`.

    Either each item of a list has a `pose` and a field such as `name` or `rigid_body_name`, or a
    list of names lies beside a list of poses, as in Gazebo's `ModelStates`.
    """
    lists = {f: v for f in _fields(message) if isinstance(v := getattr(message, f), list) and v}
    for items in lists.values():
        first = items[0]
        if hasattr(getattr(first, "pose", None), "orientation"):
            key = next((field for field in _fields(first) if field.endswith("name")), None)
            if key and isinstance(getattr(first, key), str):
                return [_named(getattr(i, key), i.pose, i, message) for i in items]
        names = lists.get("name") or lists.get("names") or ()
        if hasattr(first, "orientation") and len(names) == len(items):
            return [_named(name, pose, message) for name, pose in zip(names, items, strict=True)]
    return []


def read_points(message: Any) -> list[Rigid]:
    """The positions in a `PoseArray`. Detectors often leave the orientations unset."""
    return [Rigid(pose.position.x, pose.position.y, pose.position.z) for pose in message.poses]


def read_twist(message: Any) -> tuple[float, float, float]:
    """Forward [m/s], left [m/s] and turn [rad/s], from a `Twist` or a `TwistStamped`."""
    twist = getattr(message, "twist", message)
    return twist.linear.x, twist.linear.y, twist.angular.z


def _fields(message: Any) -> Iterable[str]:
    if hasattr(message, "get_fields_and_field_types"):  # rclpy's
        return list(message.get_fields_and_field_types())
    return vars(message)


def _named(name: str, pose: Any, *holders: Any) -> StampedPose:
    rigid = _rigid(pose.position, pose.orientation)
    for holder in holders:
        if hasattr(holder, "header"):
            return StampedPose(read_stamp(holder), frame_name(holder.header.frame_id), rigid, name)
    return StampedPose(0.0, "", rigid, name)


def _rigid(position: Any, turn: Any) -> Rigid:
    return Rigid(position.x, position.y, position.z, turn.x, turn.y, turn.z, turn.w)
