"""The types of message that a bag's poses and commands come in."""

from __future__ import annotations

from ppd_ros.bags.reader import Bag
from ppd_ros.sensing.messages import StampedPose, read_pose
from ppd_ros.sensing.rigid import Rigid

TWIST, TWIST_STAMPED = "geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped"
PLANAR_TYPES = ("geometry_msgs/msg/Pose2D", "turtlesim/msg/Pose", "turtlesim_msgs/msg/Pose")


def decode_pose(bag: Bag, topic: str, data: bytes) -> StampedPose:
    """A message of any pose type, those with no header too."""
    message = bag.decode(topic, data)
    if bag.topics[topic].type in PLANAR_TYPES:
        return StampedPose(0.0, "", Rigid.from_planar(message.x, message.y, message.theta))
    return read_pose(message)
