"""`ppd replay` against a run that the same model drove in the simulated room."""

import json

import numpy as np
import pytest
from staging import EPOCH, header, make, pose_message, record, text_message, twist_message

from ppd_ros.model.file import load_model
from ppd_ros.sensing.messages import read_pose
from ppd_ros.simulation.room import SimulatedRoom
from ppd_ros.supervisor.supervisor import Supervisor


@pytest.fixture(scope="module")
def messages(models, examples):
    model = load_model(models / "dining.safetensors")
    start, names, found = examples.poses[0].copy(), model.scene.names, []
    start[1:3, :2] += 0.7 * (start[1:3, :2] - start[0, :2])
    supervisor, room = Supervisor(model.scene, model), SimulatedRoom(model.scene, start)
    for step in range(1, 200):
        for stamp, poses, *_ in room.advance(step * 0.05):
            for index, pose in poses.items():
                message, heard = pose_message(EPOCH + stamp, pose.planar()), EPOCH + stamp + 0.03
                supervisor.sources.accept(index, read_pose(message), heard)
                found.append((heard, f"/{names[index]}/pose", message))
        now = EPOCH + room.time
        if step == 30:
            supervisor.start(now)
        commands = supervisor.step(now)
        found.append((now, "/tidy/state", text_message(str(supervisor.state))))
        for index, command in commands.items():
            room.send(index, command)
            found.append((now, f"/{names[index]}/cmd_vel", twist_message(command)))
    assert supervisor.state.word == "tidy"
    return found


def replayed(ppd, folder, messages, *options):
    printed = ppd("replay", record(folder, messages), "--model", "dining", "--json", *options)
    (run,) = json.loads(printed)["runs"]
    return run


def test_the_model_that_drove_a_run_agrees_with_it(ppd, messages, tmp_path):
    run = replayed(ppd, tmp_path, messages)
    assert run["speed_difference"] < 0.1 * run["speed"]
    assert run["same_way"] > 0.95
    assert run["destination_difference"] < 0.05


def test_another_destination_shows_as_other_commands(ppd, messages, examples, tmp_path):
    other = next(label for label in examples.labels if label != examples.labels[0])
    run = replayed(ppd, tmp_path, messages, "--label", other)
    assert run["speed_difference"] > 0.5 * run["speed"]
    assert run["destination_difference"] > 0.2
    assert "open loop" in ppd("replay", tmp_path, "--model", "dining")


def test_a_recorded_keep_out_zone_changes_the_destination(ppd, messages, examples, tmp_path):
    corner = pose_message(EPOCH, [*examples.poses[0, 0, :2] - 0.5, 0.0])
    info = make("nav_msgs/MapMetaData", corner.header.stamp, 1.0, 1, 1, corner.pose)
    zone = make("nav_msgs/OccupancyGrid", header(EPOCH, "map"), info, np.array([100], np.int8))
    run = replayed(ppd, tmp_path, [(EPOCH, "/tidy/keep_out", zone), *messages])
    assert run["destination_difference"] > 0.5


def test_a_bag_without_commands_has_nothing_to_compare(ppd, messages, tmp_path):
    bag = record(tmp_path, [row for row in messages if "cmd_vel" not in row[1]])
    assert "no commands" in ppd("replay", bag, "--model", "dining", refused=True)
