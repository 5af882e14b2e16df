"""`ppd init`, `ppd layouts` and `ppd calibrate`."""

import json
import shutil

import numpy as np
import pytest
import shapely
from staging import Stage, pose_message, record

from ppd_ros.errors import PpdError
from ppd_ros.scene.bases_key import write_bases
from ppd_ros.scene.poses import difference
from ppd_ros.scene.scene import Response
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.scene.starter import Seen, starter_scene
from ppd_ros.scene.tables import read_layouts

SLOW = Response((0.9, 1.0, 1.1), 0.05, 0.125)


@pytest.fixture
def scene_file(rooms, tmp_path):
    return shutil.copy(rooms / "dining" / "scene.yaml", tmp_path / "scene.yaml")


def test_with_no_poses_the_starter_scene_is_a_valid_example(ppd, tmp_path):
    path = tmp_path / "scene.yaml"
    assert "an example" in ppd("init", "--seconds", 0, "--out", path)
    assert len(read_scene(path).names) == 3
    path.write_text("mine")
    assert "never replaced" in ppd("init", "--seconds", 0, "--out", path, refused=True)
    assert path.read_text() == "mine"


def test_a_parameter_file_is_not_passed_over_for_want_of_a_bag(ppd, tmp_path):
    options = "--params-file", "room.yaml", "--seconds", 0, "--out", tmp_path / "scene.yaml"
    assert "only to a bag" in ppd("init", *options, refused=True)


def test_a_bag_gives_the_objects_their_types_and_a_room_around_them(ppd, tmp_path):
    places = {"chair_10": [101, -50, 0], "chair_2": [103, -52, 1], "Desk-A": [105, -50, 2]}
    poses = [(1, f"/vrpn_mocap/{n}/pose", pose_message(1, p, "/world")) for n, p in places.items()]
    bag = record(tmp_path / "bag", [*poses, (1, "/goal_pose", pose_message(1, [0, 0, 0]))])
    ppd("init", bag, "--out", tmp_path / "scene.yaml")
    scene = read_scene(tmp_path / "scene.yaml")
    assert (scene.frame, scene.names) == ("world", ("Desk_A", "chair_2", "chair_10"))
    assert [kind.name for kind in scene.types] == ["Desk_A", "chair", "chair"]
    assert scene.floor.equals(shapely.box(100, -53, 106, -49))


def test_a_name_that_ros_would_not_take_is_refused():
    with pytest.raises(PpdError, match="'2nd' cannot name"):
        starter_scene(Seen("map", {"2nd": (0, 0, 0)}))


def test_each_arrangement_that_stands_becomes_one_layout(
    ppd, dining, examples, scene_file, tmp_path
):
    first, second, brief = examples.poses[:3]
    piled = first.copy()
    piled[1] = piled[0]
    stage = Stage(dining.names).stand(3, first).stand(1, brief).stand(3, first).stand(3, piled)
    stage.run(second, [1])
    bag = record(tmp_path / "bag", stage.stand(2).messages(only_poses=True))
    out = tmp_path / "layouts.csv"
    ppd("layouts", bag, "--scene", scene_file, "--out", out, "--label", "a, b")
    layouts = read_layouts(out, dining)
    assert layouts.labels == ("a, b", "a, b")
    assert np.abs(difference(layouts.poses, np.array([first, second]))).max() < 0.003
    assert "exists" in ppd("layouts", bag, "--out", out, refused=True)
    assert len(ppd("layouts", bag).splitlines()) == 1 + 3 * len(dining.names)
    assert "--seconds" in ppd("layouts", bag, "--seconds", 8, refused=True)


def test_calibration_goes_into_the_scene_and_improves_the_prediction(
    ppd, dining, examples, scene_file, tmp_path
):
    stage = Stage(dining.names, delay=0.15, lag=0.2)
    for _ in range(3):
        stage.run(examples.poses[0], [1, 2])
    bag, before = record(tmp_path / "bag", stage.messages()), scene_file.read_text()

    def error():
        printed = ppd("evaluate", bag, "--model", "dining", "--scene", scene_file, "--json")
        return json.loads(printed)["runs"][0]["prediction"]["position"]

    uncalibrated = error()
    ppd("calibrate", bag, scene_file, "--dry-run")
    assert scene_file.read_text() == before
    ppd("calibrate", bag, scene_file)
    assert scene_file.read_text().startswith(before)
    table, *chairs = read_scene(scene_file).responses[:3]
    assert table == Response()
    for chair, gain in zip(chairs, stage.gains[1:], strict=False):
        np.testing.assert_allclose(chair.gain, gain, rtol=0.02)
        assert (chair.delay, chair.lag) == pytest.approx((0.15, 0.2), abs=0.03)
    assert error() < uncalibrated / 5


def test_a_reversed_axis_or_a_bag_without_commands_calibrates_nothing(
    ppd, dining, examples, scene_file, tmp_path
):
    stage, before = Stage(dining.names), scene_file.read_text()
    stage.gains[1, 2] = -1.0
    stage.run(examples.poses[0], [1])
    backward = record(tmp_path / "a", stage.messages())
    assert "turn gain of chair_1 is -" in ppd("calibrate", backward, scene_file, refused=True)
    silent = record(tmp_path / "b", stage.messages(only_poses=True))
    assert "no command to move" in ppd("calibrate", silent, scene_file, refused=True)
    assert scene_file.read_text() == before


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "bases",
    [
        "Bases:  # one\n  # two\n  chair_1:\n    delay: 0.3  # three\n  chair_2: {} # four\n",
        "bases: {chair_1: {delay: 0.3}}  # one # two # three # four\n",
        "bases:  # one\n# two\n# three\n# four\n",
    ],
)
def test_writing_bases_keeps_every_comment_and_every_other_line(scene_file, bases, ending):
    head, objects = scene_file.read_text().split("objects:")
    head, tail = "\N{ZERO WIDTH NO-BREAK SPACE}# Küche\n" + head, "\n# Who\nobjects:" + objects
    scene_file.write_bytes((head + bases + tail).replace("\n", ending).encode())
    write_bases(scene_file, {"chair_1": SLOW})
    once = scene_file.read_bytes()
    assert once.startswith(head.replace("\n", ending).encode())
    assert once.endswith(tail.replace("\n", ending).encode())
    assert all(once.count(b"# " + word) == 1 for word in (b"one", b"two", b"three", b"four"))
    assert read_scene(scene_file).responses[1] == SLOW
    write_bases(scene_file, {"chair_1": SLOW})
    assert scene_file.read_bytes() == once
