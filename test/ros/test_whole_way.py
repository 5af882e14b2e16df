"""From an empty folder to an evaluated run, as a user would go."""

import json

import numpy as np
import pytest

pytest.importorskip("rclpy")

from bench import PATIENCE, Room

from ppd_ros.bags.reader import open_bag
from ppd_ros.scene.scene_file import read_scene

SCENE = """
format: 1
frame: map
room: [[0, 0], [3, 0], [3, 3], [0, 3]]
types:
  stool:
    footprint: {box: [0.4, 0.3]}
    drive: omni
    max_speed: 0.5
    max_turn_rate: 1.0
    max_accel: 1.0
    max_turn_accel: 3.0
objects: {left: stool, right: stool}
"""
PAIR = np.array([[1.0, 1.5, 0.0], [2.0, 1.5, np.pi]])
MESS = np.array([[0.6, 0.6, 1.0], [2.3, 2.4, 2.0]])


def test_capture_train_tidy_record_and_evaluate(bench, tmp_path):
    scene, layouts = tmp_path / "scene.yaml", tmp_path / "layouts.csv"
    model, bag = tmp_path / "model.safetensors", tmp_path / "bag"
    scene.write_text(SCENE)
    room = Room(bench, read_scene(scene), PAIR)

    node = bench.start_node("tidy_node", scene=scene, layouts_file=layouts, label="facing")
    for shift in (-0.02, 0.0, 0.02):
        room.place(PAIR + [0.0, shift, 0.0])
        bench.session.spin(0.5)
        bench.insist("capture")
    node.terminate()
    assert bench.finish(node)[0] == 0

    status, output = bench.finish(
        bench.ppd("train", scene, layouts, "--out", model, "--minutes", 0.3)
    )
    assert status == 0, output

    room.place(MESS)
    node = bench.start_node("tidy_node", model=model, record=bag)
    request, moved = ("facing", "--use", "stool=2", "--move", "-0.2,0.3,0"), PAIR + [-0.2, 0.3, 0]
    client = bench.ppd("tidy", *request, "--namespace", bench.namespace, "--wait", PATIENCE)
    status, output = bench.finish(client)
    assert status == 0, output
    assert room.simulated.poses[:, :2] == pytest.approx(moved[:, :2], abs=0.07)
    node.terminate()
    assert bench.finish(node)[0] == 0

    with open_bag(bag) as opened:
        played = set(opened.topics)
    obeyed = {f"{bench.namespace}/{name}/cmd_vel" for name in room.scene.names}
    assert not played & obeyed, "playing the bag must move nothing"

    status, output = bench.finish(bench.ppd("evaluate", bag, "--model", model, "--json"))
    assert status == 0, output
    (run,) = json.loads(output)["runs"]
    assert run["success"] and run["label"] == "facing"
    straight = np.linalg.norm(MESS[:, :2] - moved[:, :2], axis=1).mean()
    assert run["travel"] == pytest.approx(straight, rel=0.2)
