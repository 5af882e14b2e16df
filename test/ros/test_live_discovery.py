"""`ppd init`, `ppd doctor` and the node find live poses by the rule that serves bags."""

import numpy as np
import pytest

pytest.importorskip("rclpy")

from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped, Twist
from nav_msgs.msg import Odometry
from rosbags.typesys import Stores, get_typestore
from visualization_msgs.msg import InteractiveMarkerPose, InteractiveMarkerUpdate

from ppd_ros.bags.reader import open_bag
from ppd_ros.ros.recording import LiveRecording
from ppd_ros.ros.session import LATCHED
from ppd_ros.ros.survey import find_sources
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.scene.starter import Seen, starter_scene
from ppd_ros.sensing import messages

PLACES = {"robot_1": 1.0, "robot_2": 3.0}
# The one installed type that lists poses with names, as motion capture drivers' own types do.
NAMED = "visualization_msgs/msg/InteractiveMarkerUpdate"


def filled(node, message, x, frame="map"):
    message.header.stamp, message.header.frame_id = node.get_clock().now().to_msg(), frame
    pose = getattr(message.pose, "pose", message.pose)
    pose.position.x, pose.position.y = x, 2.0
    return message


def keep_publishing(bench, kind, topic, make):
    publisher = bench.node.create_publisher(kind, topic, 5)
    bench.node.create_timer(0.05, lambda: publisher.publish(make()))


def named(node):
    poses = [filled(node, InteractiveMarkerPose(name=name), x) for name, x in PLACES.items()]
    return InteractiveMarkerUpdate(poses=poses)


def init(bench, path):
    options = "--namespace", bench.namespace, "--out", path, "--seconds", 1
    status, output = bench.finish(bench.ppd("init", *options))
    assert status == 0, output
    return read_scene(path), output


@pytest.fixture
def scene_file(tmp_path):
    seen = Seen("map", {name: (x, 2.0, 0.0) for name, x in PLACES.items()})
    (tmp_path / "scene.yaml").write_text(starter_scene(seen))
    return tmp_path / "scene.yaml"


def test_nested_topics_serve_init_doctor_and_the_node_with_no_parameter(bench, tmp_path):
    for name, x in PLACES.items():
        keep_publishing(
            bench,
            PoseStamped,
            f"{name}/toio/pose",
            lambda x=x: filled(bench.node, PoseStamped(), x),
        )
        bench.collect(Twist, f"{name}/cmd_vel")
    keep_publishing(
        bench, Odometry, "cart/odom", lambda: filled(bench.node, Odometry(), 1.0, "odom")
    )
    scene, output = init(bench, path := tmp_path / "scene.yaml")
    assert (scene.frame, scene.names) == ("map", tuple(PLACES))
    assert "left out cart" in output
    options = "--scene", path, "--namespace", bench.namespace, "--seconds", 1
    assert "robot_2/toio/pose from bench" in bench.finish(bench.ppd("doctor", *options))[1]
    bench.start_node("tidy_node", scene=path, layouts_file=tmp_path / "layouts.csv")
    bench.insist("capture")
    captured = np.loadtxt(tmp_path / "layouts.csv", delimiter=",", skiprows=1, usecols=(3, 4))
    np.testing.assert_allclose(captured, [[1, 2], [3, 2]], atol=1e-3)


def test_robots_on_amcl_get_a_tolerance_that_a_localiser_can_meet(bench, tmp_path):
    for name, x in PLACES.items():
        fixes = bench.node.create_publisher(PoseWithCovarianceStamped, f"{name}/amcl_pose", LATCHED)
        fixes.publish(filled(bench.node, PoseWithCovarianceStamped(), x))
        keep_publishing(
            bench, Odometry, f"{name}/odom", lambda: filled(bench.node, Odometry(), 0.0, "odom")
        )
    scene, _ = init(bench, tmp_path / "scene.yaml")
    assert (scene.frame, scene.names) == ("map", tuple(PLACES))
    assert scene.bounds.tolist() == [[0, 1], [4, 3]]
    assert scene.types[0].position_tolerance == 0.25
    options = "--scene", tmp_path / "scene.yaml", "--namespace", bench.namespace, "--seconds", 1
    output = bench.finish(bench.ppd("doctor", *options))[1]
    assert "robot_1/amcl_pose from bench" in output
    assert "tolerance" not in output


def test_poses_that_cannot_be_used_give_their_reason_and_no_example(bench, tmp_path):
    keep_publishing(
        bench, PoseStamped, "a/pose", lambda: filled(bench.node, PoseStamped(), 1.0, "")
    )
    options = "--namespace", bench.namespace, "--out", tmp_path / "scene.yaml", "--seconds", 1
    status, output = bench.finish(bench.ppd("init", *options))
    assert status == 2 and "a: its frame_id is empty" in output
    assert not (tmp_path / "scene.yaml").exists()


def test_one_message_of_named_poses_is_found_and_recorded(bench, scene_file, tmp_path, monkeypatch):
    monkeypatch.setattr(messages, "STANDARD", ())
    publisher = bench.node.create_publisher(InteractiveMarkerUpdate, "bodies", LATCHED)
    publisher.publish(named(bench.node))
    found = find_sources(bench.node, read_scene(scene_file), {}, patience=5.0)
    own = {key.rpartition(".")[2]: value for key, value in found.items() if "robot_2" in key}
    topic = f"{bench.namespace}/bodies"
    assert own == {"kind": "named_poses", "topic": topic, "type": NAMED, "child_frame": "robot_2"}

    recording = LiveRecording(bench.node)
    recording.open(str(tmp_path / "bag"))
    recording._recorder._types = get_typestore(Stores.EMPTY)  # so that it is a driver's own type
    recording.write(topic, named(bench.node))
    recording.close()
    with open_bag(tmp_path / "bag") as bag:
        bag._types = get_typestore(Stores.EMPTY)
        ((_, _, message),) = bag.messages(bag.named_pose_topics)
    assert {each.child: each.pose.x for each in messages.read_named_poses(message)} == PLACES


def test_the_node_takes_named_poses(bench, scene_file, tmp_path):
    keep_publishing(bench, InteractiveMarkerUpdate, "poses", lambda: named(bench.node))
    source = {"source.kind": "named_poses", "source.type": NAMED}
    bench.start_node("tidy_node", scene=scene_file, layouts_file=tmp_path / "layouts.csv", **source)
    bench.insist("capture")
    captured = np.loadtxt(tmp_path / "layouts.csv", delimiter=",", skiprows=1, usecols=(3, 4))
    np.testing.assert_allclose(captured, [[1, 2], [3, 2]], atol=1e-3)
