"""Where one object's pose comes from."""

from __future__ import annotations

import dataclasses
import math
from dataclasses import dataclass

from ppd_ros.errors import PpdError
from ppd_ros.sensing.messages import POSE_TYPES
from ppd_ros.sensing.settings import check_settings, setting

LOCALISER_ACCURACY = 0.10  # m; what a laser localiser's corrections commonly amount to
USUAL_TOPICS = {"odometry": "{object}/odom", "amcl": "{object}/amcl_pose", "named_poses": "poses"}


@dataclass(frozen=True)
class SourceSettings:
    """`{object}` in a topic or frame stands for the object's name, so one pattern serves all."""

    kind: str = setting(
        "pose",
        "The type of the pose topic; or tf; or amcl, which carries amcl_pose forward with odom; "
        "or named_poses, for one message that lists many objects.",
        choices=(*POSE_TYPES, "tf", "amcl", "named_poses"),
    )
    topic: str = setting(
        "",
        "The pose topic. Empty means {object}/pose, or {object}/odom for kind odometry, or "
        "{object}/amcl_pose for kind amcl, or poses for kind named_poses.",
    )
    type: str = setting(
        "motion_capture_tracking_interfaces/msg/NamedPoseArray",
        "The message type, for kind named_poses.",
    )
    odom_topic: str = setting("{object}/odom", "The Odometry topic, for kind amcl.")
    tf_topic: str = setting("/tf", "Where transforms come from, such as {object}/tf.")
    tf_static_topic: str = setting("/tf_static", "Where static transforms come from.")
    child_frame: str = setting(
        "{object}", "The object's frame, for kind tf, or its name among named_poses."
    )
    assumed_frame: str = setting(
        "", "The frame of poses whose frame_id is empty. Without it they are refused."
    )
    marker_offset: tuple[float, float, float] = setting(
        (0.0, 0.0, 0.0), "Where the marker is on the base: forward [m], left [m], heading [rad]."
    )
    y_up: bool = setting(False, "The source has y up, as motion capture often does.")
    quiet_at_rest: bool = setting(
        False, "The source falls silent, or repeats itself, while the object stands."
    )
    accuracy: float = setting(
        0.0,
        "How far [m] poses may be off beyond their noise; added to the clearance. "
        f"0 means {LOCALISER_ACCURACY} for a localiser (kind amcl, or TF through a frame that "
        "drifts), and none otherwise.",
        (0.0, 1.0),
    )
    use_covariance: bool = setting(
        True, "Take a pose to be off by at least the standard deviation that it claims."
    )

    def __post_init__(self) -> None:
        check_settings(self)
        if len(self.marker_offset) != 3 or not all(map(math.isfinite, self.marker_offset)):
            raise PpdError(
                f"marker_offset is {list(self.marker_offset)}; it must be three numbers: "
                "forward, left and heading"
            )

    def for_object(self, name: str) -> SourceSettings:
        """These settings with the topic and every `{object}` filled in."""
        patterns = {
            "topic": self.topic or USUAL_TOPICS.get(self.kind, "{object}/pose"),
            "odom_topic": self.odom_topic,
            "tf_topic": self.tf_topic,
            "tf_static_topic": self.tf_static_topic,
            "child_frame": self.child_frame,
            "assumed_frame": self.assumed_frame,
        }
        filled: dict = {key: text.replace("{object}", name) for key, text in patterns.items()}
        return dataclasses.replace(self, **filled)
