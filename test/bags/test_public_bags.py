"""Other people's bags give the counts and poses that their catalogue states."""

import numpy as np
import pytest

from ppd_ros.bags.reader import open_bag
from ppd_ros.scene.scene_file import read_scene

WALKER = [-2.0, -0.5, 0.0], [1.9742, -1.0877, -1.9547]
TURTLE_1 = [5.5444, 5.5444, 0.0], [0.9977, 0.7498, 2.08]
TURTLE_2 = [4.0, 9.0889, 0.0], [1.0488, 1.0194, -1.758]
WITH_POSES = {"turtlebot3_walker": 9432, "plotjuggler_pose": 4695, "lichtblick_ros1_bz2": 8647}
WITHOUT = {
    "neato_fleet": (11241, "no message was recorded on /robot1/odom"),
    "rosbag2_zstd_split": (775, "/topic (383)"),
    "rosbag2_zstd_empty": (0, "no messages at all"),
    "rosbag2_empty": (0, "no messages at all"),
    "rosbag2_split_mcap": (6074, "/AAA (804)"),
    "rosbag2_service_events": (10, "/test_service1/_service_event (4)"),
    "rosbag2_metadata_v1": (7, "/array_topic (4), /test_topic (3)"),
}


@pytest.fixture
def bags(shared):
    return shared / "data" / "bags"


@pytest.mark.parametrize(
    ("name", "source", "count", "ends"),
    [
        ("turtlebot3_walker", "/odom", 826, WALKER),
        ("turtlebot3_walker", "tf:odom:base_footprint", 828, WALKER),
        ("plotjuggler_pose", "/pose", 1565, ([0.1749, 2, 1.5475], [-0.0959, 2, 1.5475])),
        ("lichtblick_ros1_bz2", "tf:world:turtle1", 1344, TURTLE_1),
        ("lichtblick_ros1_bz2", "tf:world:turtle2", 1344, TURTLE_2),
        ("lichtblick_ros1_bz2", "/turtle1/pose", 1344, TURTLE_1),
        ("lichtblick_ros1_bz2", "/turtle2/pose", 1344, TURTLE_2),
        ("lichtblick_ros1_bz2", "tf:turtle1:carrot", 1, ([1, 0, 0], [1, 0, 0])),
    ],
)
def test_a_source_has_its_count_and_its_first_and_last_pose(ppd, bags, name, source, count, ends):
    lines = ppd("poses", bags / name, source).splitlines()[1:]
    poses = np.array([line.split(",")[1:] for line in lines], float)
    assert len(poses) == count
    np.testing.assert_allclose(poses[[0, -1]], ends, atol=6e-5)


def test_every_message_of_every_bag_is_read(bags):
    counts = WITH_POSES | {name: count for name, (count, _) in WITHOUT.items()}
    for name, count in counts.items():
        with open_bag(bags / name) as bag:
            assert sum(topic.count for topic in bag.topics.values()) == count
            assert len(list(bag.raw(bag.topics))) == count


@pytest.mark.parametrize("name", WITHOUT)
def test_every_command_says_why_a_bag_holds_no_poses(ppd, bags, rooms, tmp_path, name):
    for command, *options in [
        ["poses"],
        ["layouts"],
        ["init", "--out", tmp_path / "scene.yaml"],
        ["evaluate", "--model", "dining"],
        ["replay", "--model", "dining"],
        ["calibrate", rooms / "dining" / "scene.yaml", "--dry-run"],
    ]:
        assert WITHOUT[name][1] in ppd(command, bags / name, *options, refused=True)


@pytest.mark.parametrize(
    ("name", "frame", "objects"),
    [
        ("turtlebot3_walker", "odom", ("robot",)),
        ("lichtblick_ros1_bz2", "world", ("turtle1", "turtle2")),
    ],
)
def test_a_scene_is_started_from_other_peoples_robots(ppd, bags, tmp_path, name, frame, objects):
    ppd("init", bags / name, "--out", tmp_path / "scene.yaml")
    scene = read_scene(tmp_path / "scene.yaml")
    assert (scene.frame, scene.names) == (frame, objects)


def test_poses_in_no_frame_start_no_scene(ppd, bags, tmp_path):
    message = ppd("init", bags / "plotjuggler_pose", "--out", tmp_path / "s.yaml", refused=True)
    assert "frame_id is empty" in message
