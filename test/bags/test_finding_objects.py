"""One rule finds the objects, however their poses are published."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from staging import make, pose_message, record, tf_message

from ppd_ros.scene.scene_file import read_scene
from ppd_ros.sensing.messages import read_named_poses

# In each, three robots stand, drive 1.5 m to the places in layouts.csv, and stand.
CASES = Path(__file__).parent / "cases"
BAGS = ["nested-topics", "twin-frames", "tag-frames", "sparse-pose-topic", "named-pose-array"]
ROBOTS = ("robot_1", "robot_2", "robot_3")


def options(name):
    return ["--params-file", CASES / "tag-frames.yaml"] * (name == "tag-frames")


def params(folder, values):
    (folder / "room.yaml").write_text(json.dumps({"/**": {"ros__parameters": values}}))
    return "--params-file", folder / "room.yaml"


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    from ppd_ros.cli.main import main

    path = tmp_path_factory.mktemp("model") / "room.safetensors"
    files = CASES / "scene.yaml", CASES / "layouts.csv"
    assert main(["train", *map(str, files), "--out", str(path), "--minutes", "0.01"]) == 0
    return path


@pytest.fixture
def init(ppd, tmp_path):
    def run(bag, *more):
        if not isinstance(bag, Path):
            bag = record(tmp_path / "bag", [(1, topic, message) for topic, message in bag])
        ppd("init", bag, "--out", tmp_path / "scene.yaml", *more)
        return read_scene(tmp_path / "scene.yaml")

    return run


@pytest.mark.parametrize("name", BAGS)
def test_init_finds_the_three_robots_in_the_map(init, name):
    scene = init(CASES / name, *options(name))
    assert (scene.frame, scene.names) == ("map", ROBOTS)
    np.testing.assert_allclose(scene.bounds, [[0.5, 0.2], [4.0, 3.8]], atol=0.11)


@pytest.mark.parametrize("name", BAGS)
def test_evaluate_finds_the_one_tidy_run(ppd, model, name):
    printed = ppd("evaluate", CASES / name, "--model", model, "--json", *options(name))
    (run,) = json.loads(printed)["runs"]
    assert run["success"]
    assert (run["travel"], run["least_clearance"]) == pytest.approx((1.5, 0.46), abs=0.005)


@pytest.mark.parametrize("name", BAGS)
def test_every_source_that_is_listed_can_be_printed(ppd, name):
    sources = [line.split()[0] for line in ppd("poses", CASES / name).splitlines()[1:]]
    assert len(sources) >= 3
    for source in sources[-3:]:
        assert ppd("poses", CASES / name, source).startswith("time,x,y,yaw\n175")


def test_tags_that_nothing_names_are_objects_of_their_own_names(init):
    scene = init(CASES / "tag-frames")
    assert (scene.frame, scene.names) == ("map", ("tag36h11_0", "tag36h11_1", "tag36h11_2"))


@pytest.mark.parametrize(
    ("topics", "names"),
    [
        ("/a/toio/pose /b/toio/pose", "a b"),
        ("/robot_1/toio/pose", "robot_1"),
        ("/floor_2/table/pose /floor_2/chair/pose", "chair table"),
        ("/vicon/sofa/sofa /vicon/desk/desk", "desk sofa"),
        ("/mocap/chair_1 /mocap/table", "chair_1 table"),
        ("/robot_1/pose /robot_1/pose_filtered /robot_2/pose", "robot_1 robot_2"),
        ("/pose", "robot"),
    ],
)
def test_an_object_is_named_by_what_tells_its_topic_from_the_others(init, topics, names):
    scene = init([(topic, pose_message(1, [1, 2, 0])) for topic in topics.split()])
    assert scene.names == tuple(names.split())


@pytest.mark.parametrize(
    ("values", "x"),
    [
        ({}, 1),
        ({"source.topic": "/mocap/{object}/pose"}, 5),
        ({"source.kind": "tf"}, 9),
        ({"source.kind": "tf", "source.child_frame": "{object}_tag"}, 13),
        (
            {
                "source.kind": "tf",
                "source.child_frame": "base_link",
                "source.tf_topic": "{object}/tf",
            },
            17,
        ),
    ],
)
def test_the_parameters_come_first(init, tmp_path, values, x):
    messages = [
        ("/a/pose", pose_message(1, [1, 2, 0])),
        ("/mocap/a/pose", pose_message(1, [5, 2, 0])),
        ("/tf", tf_message(1, [9, 2, 0], "map", "a")),
        ("/a/tf", tf_message(1, [17, 2, 0], "map", "base_link")),
        *[("/tf", tf_message(1, [13, 2, 0], "map", "a_tag"))] * (x == 13),
    ]
    scene = init(messages, *params(tmp_path, values))
    assert (scene.names, scene.floor.centroid.x) == (("a",), pytest.approx(x))


def test_whatever_is_left_out_is_named(tmp_path, capsys):
    from ppd_ros.cli.main import main

    poses = [("a", "map"), ("b", "odom"), ("x/c", "map")]
    bag = record(
        tmp_path / "bag", [(1, f"/{n}/pose", pose_message(1, [1, 2, 0], f)) for n, f in poses]
    )
    given = params(tmp_path, {"source.topic": "{object}/pose"})
    assert main(list(map(str, ["init", bag, "--out", tmp_path / "scene.yaml", *given]))) == 0
    assert read_scene(tmp_path / "scene.yaml").names == ("a",)
    remarks = capsys.readouterr().err
    assert "left out b: /b/pose is in frame 'odom', not in 'map'" in remarks
    assert "left out c: the parameters do not lead to /x/c/pose" in remarks


def test_two_sources_that_are_as_good_are_not_chosen_between(ppd, tmp_path):
    bag = record(
        tmp_path / "bag",
        [(1, f"/{s}/a_{k}/pose", pose_message(1, [k, 2, 0])) for s in "xy" for k in (1, 2)],
    )
    message = ppd("init", bag, "--out", tmp_path / "scene.yaml", refused=True)
    assert "a_1 could be those on any of /x/a_1/pose, /y/a_1/pose" in message


def test_a_localised_robot_gets_a_tolerance_that_its_poses_can_show(init):
    assert init(CASES / "twin-frames").types[0].position_tolerance == 0.25


def test_names_and_poses_are_read_from_either_shape_of_list():
    stamped = pose_message(7, [1, 2, 0], "/world")
    body = SimpleNamespace(rigid_body_name="a", markers=[], pose=stamped.pose)
    bodies = SimpleNamespace(header=stamped.header, frame_number=3, rigidbodies=[body])
    twist = make("geometry_msgs/Vector3", 0.0, 0.0, 0.0)
    states = SimpleNamespace(name=["a"], pose=[stamped.pose], twist=[twist])
    found = [*read_named_poses(bodies), *read_named_poses(states)]
    assert [(p.child, p.stamp, p.frame, p.pose[:2]) for p in found] == [
        ("a", 7, "world", (1, 2)),
        ("a", 0, "", (1, 2)),
    ]
