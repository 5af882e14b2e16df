"""The messages here are built from the ROS definitions that `rosbags` ships."""

import dataclasses
import math

import numpy as np
import pytest
from rosbags.typesys import Stores, get_typestore

from ppd_ros.errors import PpdError
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.sensing.rigid import Rigid
from ppd_ros.sensing.source_settings import SourceSettings
from ppd_ros.sensing.sources import Sources

TYPES = {name.split("/")[-1]: kind for name, kind in get_typestore(Stores.ROS2_JAZZY).types.items()}
planar = Rigid.from_planar


def make(name, *fields):
    return TYPES[name](*fields)


def message(kind, pose, frame="map", stamp=5.0, child="base_link", variance=0.0):
    header = make("Header", make("Time", int(stamp), round(stamp % 1 * 1e9)), frame)
    turn, still = make("Quaternion", *pose[3:]), make("Vector3", 0.0, 0.0, 0.0)
    plain = make("Pose", make("Point", *pose[:3]), turn)
    unsure = make("PoseWithCovariance", plain, variance * np.eye(6).ravel())
    twist = make("TwistWithCovariance", make("Twist", still, still), np.zeros(36))
    moved = make("Transform", make("Vector3", *pose[:3]), turn)
    return {
        "pose": make("PoseStamped", header, plain),
        "pose_with_covariance": make("PoseWithCovarianceStamped", header, unsure),
        "odometry": make("Odometry", header, child, unsure, twist),
        "transform": make("TransformStamped", header, child, moved),
    }[kind]


def tf(*links, stamp=5.0):
    return make("TFMessage", [message("transform", p, a, stamp, b) for a, b, p in links])


class Pair:
    """The sources of two robots, `a` and `b`, and the readings that they gave."""

    def __init__(self, scene, **settings):
        self.readings = [[], []]
        self.sources = Sources(
            scene,
            [SourceSettings(**settings)] * 2,
            lambda index, reading, _: self.readings[index].append(reading),
        )

    def send(self, topic, sent, now=5.0):
        self.sources.receive(topic, sent, now)
        return self.readings[0][-1] if self.readings[0] else None


@pytest.fixture(scope="module")
def scene(rooms):
    fleet = read_scene(rooms / "fleet" / "scene.yaml")
    return dataclasses.replace(
        fleet, names=("a", "b"), types=fleet.types[:2], responses=fleet.responses[:2]
    )


@pytest.mark.parametrize("kind", ["pose", "pose_with_covariance", "odometry", "transform"])
def test_every_message_type_gives_the_same_reading(scene, kind):
    pair = Pair(scene, kind=kind, topic="mocap/{object}")
    sent = message(kind, planar(1, 2, 3), "/map", stamp=5.25)
    assert pair.send("mocap/a", sent)[:4] == pytest.approx((5.25, 1, 2, 3))
    required = {s.topic: s.type_name for s in pair.sources.subscriptions if s.required}
    assert required == {"mocap/a": sent.__msgtype__, "mocap/b": sent.__msgtype__}


def test_a_quaternion_and_its_negative_are_one_heading(scene):
    pair, pose = Pair(scene), planar(1, 2, 2.5)
    negated = pose._replace(qz=-pose.qz, qw=-pose.qw)
    assert pair.send("a/pose", message("pose", pose)) == pair.send(
        "a/pose", message("pose", negated)
    )


def test_a_marker_off_the_centre_gives_the_base(scene):
    # The base is at (1, 2), facing +y. Its marker is 0.3 m ahead and 0.1 m left, facing back.
    pair = Pair(scene, marker_offset=(0.3, 0.1, math.pi))
    reading = pair.send("a/pose", message("pose", planar(0.9, 2.3, -math.pi / 2)))
    assert reading[1:4] == pytest.approx((1, 2, math.pi / 2))


def test_y_up_is_converted_when_set_and_refused_when_it_shows(scene):
    turned_about_y = message("pose", Rigid(1.0, 0.8, -2.0, 0.0, math.sin(0.6), 0.0, math.cos(0.6)))
    assert Pair(scene, y_up=True).send("a/pose", turned_about_y)[1:4] == pytest.approx((1, 2, 1.2))
    assert "y_up" in Pair(scene).send("a/pose", turned_about_y).problem


def test_a_pose_in_another_frame_is_refused_until_a_transform_places_it(scene):
    pair, sent = Pair(scene), message("pose", planar(1, 0, 0), "camera")
    assert "frame 'camera'" in pair.send("a/pose", sent).problem
    pair.send("/tf_static", tf(("map", "camera", planar(10, 10, math.pi / 2))))
    assert pair.send("a/pose", sent, now=999.0)[1:4] == pytest.approx((10, 11, math.pi / 2))


def test_an_empty_frame_is_refused_unless_one_is_assumed(scene):
    sent = message("pose", planar(1, 2, 0), "")
    assert "assumed_frame" in Pair(scene).send("a/pose", sent).problem
    assert Pair(scene, assumed_frame="map").send("a/pose", sent).x == 1


@pytest.mark.parametrize("lost", [Rigid(qw=0.0), Rigid(), Rigid(1, 2, qw=math.nan), Rigid(1e200)])
def test_what_trackers_publish_for_a_lost_body_is_no_pose(scene, lost):
    pair = Pair(scene)
    pair.send("a/pose", message("pose", planar(1, 2, 0)))
    for _ in range(2):
        assert pair.send("a/pose", message("pose", lost)).problem
    assert not pair.send("a/pose", message("pose", planar(1, 2, 0))).problem


def test_an_object_may_stand_at_the_origin(scene):
    assert not Pair(scene).send("a/pose", message("pose", Rigid())).problem


def test_a_claimed_error_is_kept_and_a_huge_one_is_a_lost_object(scene):
    kind = "pose_with_covariance"
    fair, huge = (message(kind, planar(1, 2, 0), variance=v) for v in (0.0004, 4.0))
    assert Pair(scene, kind=kind).send("a/pose", fair).accuracy == pytest.approx(0.02)
    assert "off by 2 m" in Pair(scene, kind=kind).send("a/pose", huge).problem
    assert Pair(scene, kind=kind, use_covariance=False).send("a/pose", huge).accuracy == 0


def test_shared_tf_gives_a_reading_only_to_the_object_that_moved(scene):
    pair = Pair(scene, kind="tf")
    pair.send("/tf_static", tf(("marker_a", "a", planar(0.5, 0, 0))))
    pair.send("/tf", tf(("map", "marker_a", planar(1, 2, 0)), ("map", "b", planar(3, 3, 0))))
    count = len(pair.readings[0])
    reading = pair.send("/tf", tf(("map", "b", planar(4, 3, 0)), stamp=6.0))
    assert reading[:5] == pytest.approx((5.0, 1.5, 2, 0, 0))
    assert len(pair.readings[0]) == count
    assert pair.readings[1][-1][:2] == (6.0, 4)


def test_robots_with_their_own_tf_topics_may_share_frame_names(scene):
    topics = {"tf_topic": "{object}/tf", "tf_static_topic": "{object}/tf_static"}
    pair = Pair(scene, kind="tf", child_frame="base_link", **topics)
    for name, x in (("a", 10), ("b", 20)):
        pair.send(f"{name}/tf", tf(("map", "odom", planar(x, 0, 0)), stamp=6.0))  # stamped ahead
        pair.send(f"{name}/tf", tf(("odom", "base_link", Rigid()), stamp=5.0))
    assert [readings[-1][:2] for readings in pair.readings] == [(5.0, 10), (5.0, 20)]
    assert pair.readings[0][-1].accuracy == 0.1
    odometry_alone = tf(("odom", "base_link", planar(1, 0, 0)), stamp=15.0)
    assert "'map' to 'odom' has stopped" in pair.send("a/tf", odometry_alone, now=15.0).problem


def test_a_late_localiser_fix_is_carried_forward_by_odometry(scene):
    pair = Pair(scene, kind="amcl")

    def odometry(stamp, x):
        return pair.send("a/odom", message("odometry", planar(x, 0, 0), "odom", stamp))

    assert "a/amcl_pose" in odometry(1.0, 7.0).problem
    odometry(2.0, 7.1)
    odometry(3.0, 7.2)
    pair.send("a/amcl_pose", message("pose_with_covariance", planar(1, 1, math.pi / 2), stamp=2.0))
    assert odometry(4.0, 7.4)[:4] == pytest.approx((4.0, 1, 1.3, math.pi / 2))
    assert odometry(5.0, 0.0).problem, "a base that restarts needs a new fix"


def test_a_fix_from_before_the_odometry_needs_the_robots_own_transform(scene):
    pair = Pair(scene, kind="amcl", tf_topic="{object}/tf")
    pair.send("a/amcl_pose", message("pose_with_covariance", planar(1, 1, 0), stamp=2.0))
    odometry = message("odometry", planar(7, 0, 0), "odom", stamp=60.0)
    assert "from 'map' to 'odom' on a/tf" in pair.send("a/odom", odometry).problem
    pair.send("a/tf", tf(("map", "odom", planar(-3, 1, 0)), stamp=61.0))
    assert pair.send("a/odom", odometry).problem, "it is too far off to be this robot's"
    pair.send("a/tf", tf(("map", "odom", planar(-5.76, 1.2, 0)), stamp=61.0))
    assert pair.send("a/odom", odometry)[:4] == pytest.approx((60.0, 1.24, 1.2, 0))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"kind": "gps"}, "kind is 'gps'; it must be one of: pose"),
        ({"accuracy": math.nan}, "accuracy is nan"),
        ({"marker_offset": (1.0, 2.0)}, "three numbers"),
        ({"topic": "pose"}, "a and b both take their pose from pose"),
        ({"kind": "tf", "child_frame": "base_link"}, "a and b both"),
        ({"tf_topic": "a/pose"}, "two purposes"),
    ],
)
def test_bad_settings_are_refused(scene, settings, words):
    with pytest.raises(PpdError, match=words):
        Pair(scene, **settings)
