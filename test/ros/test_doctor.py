import math

import numpy as np
import pytest

pytest.importorskip("rclpy")

from bench import Room
from geometry_msgs.msg import Pose, PoseArray, Twist
from nav_msgs.msg import Odometry
from std_msgs.msg import Bool

from ppd_ros.ros.findings import nudge_findings, sensing_findings
from ppd_ros.ros.session import LATCHED
from ppd_ros.scene.poses import transform
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.sensing.source import Reading
from ppd_ros.supervisor.supervisor import Supervisor

SCENE = """
format: 1
frame: map
room: [[0, 0], [5, 0], [5, 3], [0, 3]]
types:
  cart:
    footprint: {circle: 0.2}
    drive: diff
    max_speed: 0.5
    max_turn_rate: 1.0
    max_accel: 1.0
    max_turn_accel: 3.0
objects: {a: cart, b: cart%s}
"""
POSES = np.array([[1.0, 1.0, 0.5], [2.0, 2.0, 2.0]])


@pytest.fixture
def room(bench, tmp_path):
    (tmp_path / "scene.yaml").write_text(SCENE % "")
    return Room(bench, read_scene(tmp_path / "scene.yaml"), POSES)


def doctor(bench, scene, setting=""):
    """A loaded machine may well deliver a pose late, which is not what these tests are about."""
    settings = scene.with_name("params.yaml")
    settings.write_text(f"tidy:\n ros__parameters: {{pose_timeout: 1.0, {setting}}}")
    where = ("--scene", scene, "--params-file", settings, "--namespace", bench.namespace)
    return bench.ppd("doctor", *where, "--seconds", 2, "--nudge")


def test_each_fault_gets_its_fix_and_nothing_is_nudged_past_one(bench, room, tmp_path):
    (tmp_path / "more.yaml").write_text(SCENE % ", c: cart, d: cart")
    bench.node.create_publisher(Odometry, "c/pose", 1)
    bench.node.create_publisher(Odometry, "d/odom", 1)
    bench.node.create_publisher(Twist, "b/cmd_vel", 1)
    status, output = bench.finish(doctor(bench, tmp_path / "more.yaml"))
    assert status == 1
    assert "a/pose from bench (PoseStamped, best effort, volatile), in frame 'map'" in output
    assert "b/cmd_vel to bench (Twist, reliable, volatile)" in output
    assert "b/cmd_vel is also published by bench" in output
    assert "set source.kind to odometry" in output
    assert f"set source.topic to {bench.namespace}/d/odom" in output
    assert f"nothing subscribes to {bench.namespace}/d/cmd_vel" in output
    assert room.command_count() == 0


def test_a_nudge_finds_crossed_wires_and_leaves_the_bases_stopped(bench, room, tmp_path):
    room.wiring = lambda index, command: (1, (command[0], 0.0, -command[2]))
    status, output = bench.finish(doctor(bench, tmp_path / "scene.yaml"))
    assert status == 1
    assert "nudging a\n  error: its commands move b" in output
    assert "nudging b\n  error: it turns clockwise" in output
    assert not room.moving()


def test_a_nudge_steers_a_car_while_it_rolls_and_finds_steering_that_is_dead(bench, tmp_path):
    cars = (SCENE % "").replace("drive: diff", "drive: car\n    min_turning_radius: 0.5")
    (tmp_path / "scene.yaml").write_text(cars)
    room = Room(bench, read_scene(tmp_path / "scene.yaml"), POSES)
    room.wiring = lambda index, command: (index, (command[0], 0.0, command[2] * (index == 0)))
    status, output = bench.finish(doctor(bench, tmp_path / "scene.yaml"))
    assert status == 1
    assert "nudging a\n  error" not in output
    assert "nudging b\n  error: it does not move when told to turn" in output


def test_a_latched_emergency_stop_forbids_a_nudge(bench, room, tmp_path):
    bench.node.create_publisher(Bool, "tidy/emergency_stop", LATCHED).publish(Bool(data=True))
    status, output = bench.finish(doctor(bench, tmp_path / "scene.yaml"))
    assert status == 2 and "the emergency stop is engaged" in output
    assert room.command_count() == 0


@pytest.mark.parametrize(
    ("person", "words"), [(True, "within people_distance of a"), (False, "no list has come")]
)
def test_a_nudge_looks_for_people(bench, room, tmp_path, person, words):
    crowd = PoseArray(poses=[Pose()])
    crowd.header.frame_id = "map"
    crowd.poses[0].position.x, crowd.poses[0].position.y = 1.0, 0.4
    people = bench.node.create_publisher(PoseArray, "tidy/people", 1)
    bench.node.create_timer(0.1, lambda: person and people.publish(crowd))
    status, output = bench.finish(doctor(bench, tmp_path / "scene.yaml", "require_people: true"))
    assert status == 2 and words in output
    assert room.command_count() == 0


def test_a_nudge_that_is_killed_leaves_the_base_stopped(bench, room, tmp_path):
    nudge = doctor(bench, tmp_path / "scene.yaml")
    bench.wait(room.moving)
    nudge.kill()
    bench.finish(nudge)
    bench.wait(lambda: not room.moving())


def test_late_poses_are_reported_as_late(dining):
    scene, poses = dining
    supervisor = Supervisor(scene)
    for now in 100 + np.arange(30) * 0.05:
        supervisor.observe(0, Reading(now - 0.4, *poses[0]), now)
        supervisor.step(now)
    (finding,) = sensing_findings(supervisor.health()[0], supervisor.tracker.feeds[0])
    assert "0.40 s late" in finding.problem


def test_a_clock_that_is_off_is_reported_once_and_with_its_fix(dining):
    scene, poses = dining
    supervisor = Supervisor(scene)
    for now in 100 + np.arange(30) * 0.05:
        supervisor.observe(0, Reading(now - 3.0, *poses[0]), now)
        supervisor.step(now)
    (finding,) = sensing_findings(supervisor.health()[0], supervisor.tracker.feeds[0])
    assert "3.0 s behind" in finding.problem and "chrony" in finding.fix


def sensed_moves(marker=0.0, signs=(1, 1, 1)):
    """What a marker turned by `marker` shows of a base whose axes have these signs."""
    moves = 0.04 * np.diag(signs)
    moves[:, :2] = transform(np.array([0.0, 0.0, -marker]), moves[:, :2])
    return dict(zip(("forward", "left", "turn"), moves, strict=True))


@pytest.mark.parametrize(
    ("moves", "expected"),
    [
        (sensed_moves(marker=0.05), []),
        (sensed_moves(marker=math.pi / 2), ["marker_offset to 1.57"]),
        (sensed_moves(marker=3.0), ["marker_offset to 3.00"]),
        (sensed_moves(signs=(-1, 1, 1)), ["linear.x is reversed"]),
        (sensed_moves(signs=(1, -1, -1)), ["turns clockwise", "linear.y is reversed"]),
        (sensed_moves() | {"left": np.full(3, np.nan)}, ["does not move when told to go left"]),
    ],
)
def test_a_wrong_marker_heading_is_told_from_a_reversed_axis(moves, expected):
    findings = [f"{each.problem} {each.fix}" for each in nudge_findings("a", moves, None, 0.0)]
    assert len(findings) == len(expected)
    assert all(words in finding for words, finding in zip(expected, findings, strict=True))
