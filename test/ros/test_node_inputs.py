"""What the node listens to: each kind of pose topic, the clock and the dead man."""

import time

import numpy as np
import pytest

pytest.importorskip("rclpy")

from bench import PATIENCE, Room, fill_header, fill_pose
from geometry_msgs.msg import PoseStamped, PoseWithCovarianceStamped, TransformStamped
from nav_msgs.msg import Odometry
from rclpy.duration import Duration
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.time import Time
from rosgraph_msgs.msg import Clock
from std_msgs.msg import Bool
from visualization_msgs.msg import MarkerArray

from ppd_ros.ros.session import LATCHED
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.scene.tables import read_layouts
from ppd_ros.sensing.rigid import Rigid

HURRIED = QoSProfile(
    depth=1, reliability=ReliabilityPolicy.BEST_EFFORT, deadline=Duration(seconds=0.1)
)


def pose_message(kind, pose, frame="map"):
    message = kind()
    fill_header(message, time.time(), frame)
    if kind is TransformStamped:
        at, turn = message.transform.translation, message.transform.rotation
    else:
        inner = getattr(message.pose, "pose", message.pose)
        at, turn = inner.position, inner.orientation
    fill_pose(at, turn, Rigid.from_planar(*pose))
    return message


def test_every_kind_of_pose_topic_is_heard_whatever_its_qos(bench, rooms, dining, tmp_path):
    scene, poses = dining
    kinds = [PoseStamped, PoseWithCovarianceStamped, Odometry, TransformStamped] + [PoseStamped] * 2
    topics = [f"seen/{name}" for name in scene.names]
    feeds = [
        (bench.node.create_publisher(kind, topic, qos), kind, pose)
        for kind, topic, qos, pose in zip(
            kinds, topics, [HURRIED, 1, LATCHED] * 2, poses, strict=False
        )
    ]
    # A localiser that spoke once, before the node was there.
    feeds.append((bench.node.create_publisher(Odometry, "chair_6/odom", 1), Odometry, (9, 9, 1)))
    fix = pose_message(PoseWithCovarianceStamped, poses[6])
    localiser = bench.node.create_publisher(PoseWithCovarianceStamped, topics[6], LATCHED)
    localiser.publish(fix)

    def publish():
        for publisher, kind, pose in feeds:
            publisher.publish(pose_message(kind, pose, "odom" if pose[0] == 9 else "map"))

    bench.node.create_timer(0.03, publish)
    own = {1: "pose_with_covariance", 2: "odometry", 3: "transform", 6: "amcl"}
    parameters = {f"objects.chair_{number}.source.kind": kind for number, kind in own.items()}
    parameters |= {"source.topic": "seen/{object}", "layouts_file": tmp_path / "layouts.csv"}
    bench.start_node("tidy_node", scene=rooms / "dining" / "scene.yaml", **parameters)
    bench.wait_for("waiting", saying="the last is from another time than its odometry")
    localiser.publish(pose_message(PoseWithCovarianceStamped, poses[6]))
    bench.insist("capture")
    assert read_layouts(tmp_path / "layouts.csv", scene).poses[0, :, :2] == pytest.approx(
        poses[:, :2], abs=1e-3
    )
    assert "only captures" in bench.remote.trigger("start").message


def test_a_dry_run_shows_the_way_and_has_no_command_publishers(bench, dining):
    bench.start_node("tidy_node", model="dining", dry_run=True)
    room, drawings = Room(bench, *dining), bench.collect(MarkerArray, "tidy/markers")
    assert "dry run" in bench.start_run()
    bench.wait(
        lambda: drawings and {"destination", "paths"} <= {m.ns for m in drawings[-1].markers}
    )
    assert not any(bench.node.count_publishers(f"{name}/cmd_vel") for name in room.scene.names)


def test_a_run_pauses_for_the_dead_man_and_for_a_clock_that_stops(bench, dining):
    parameters = {"model": "dining", "use_sim_time": True, "dead_man_topic": "grip"}
    arguments = [*bench.ros_arguments(parameters), "-r", "/clock:=clock"]
    bench.spawn("-m", "ppd_ros.ros.tidy_node", *arguments)
    room = Room(bench, *dining)
    bench.remote.find(PATIENCE)
    bench.wait_for("waiting", saying="/clock")
    assert "/clock" in bench.remote.trigger("start").message

    clock, grip = (
        bench.node.create_publisher(Clock, "clock", 1),
        bench.node.create_publisher(Bool, "grip", 1),
    )
    began = [time.monotonic() - 100.0]
    ticking = bench.node.create_timer(
        0.01, lambda: clock.publish(Clock(clock=Time(seconds=time.monotonic() - began[0]).to_msg()))
    )
    bench.start_run()
    bench.wait_for("paused", saying="dead man")
    assert not np.any([command for commands in room.commands for command in commands])
    bench.node.create_timer(0.05, lambda: grip.publish(Bool(data=True)))
    bench.wait(room.moving)

    ticking.cancel()
    bench.wait_for("paused", saying="/clock")
    bench.wait(lambda: not room.moving())
    began[0] = time.monotonic()  # time goes on from zero, as when a bag loops
    ticking.reset()
    bench.wait_for("tidy")


def test_init_writes_a_scene_of_the_objects_that_it_hears(bench, dining, tmp_path):
    room = Room(bench, *dining)
    odometry = bench.node.create_publisher(Odometry, "chair_1/odom", LATCHED)
    odometry.publish(pose_message(Odometry, (50, 50, 0), "odom"))
    late = bench.node.create_publisher(PoseStamped, "lamp/pose", 1)
    arguments = ("--out", tmp_path / "scene.yaml", "--namespace", bench.namespace)
    init = bench.ppd("init", *arguments, "--seconds", 2)
    bench.wait(late.get_subscription_count)
    bench.session.spin(2.5)  # a topic that is listed is waited for, beyond --seconds
    bench.node.create_timer(0.1, lambda: late.publish(pose_message(PoseStamped, (1, 1, 0))))
    status, output = bench.finish(init)
    assert status == 0, output
    scene = read_scene(tmp_path / "scene.yaml")
    assert set(scene.names) == {*room.scene.names, "lamp"} and scene.frame == "map"
    assert scene.floor.bounds[2] < 10
