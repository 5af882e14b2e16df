"""Damage costs only the messages that it touches, and is never passed over in silence."""

import json

import numpy as np
import pytest
from rosbags import rosbag2
from staging import TYPES, Stage, pose_message, serialised

from ppd_ros.bags.reader import open_bag
from ppd_ros.bags.recorder import Recorder
from ppd_ros.cli.main import main

POSE = "geometry_msgs/msg/PoseStamped"
COUNT, CHUNK = 2000, 100  # messages, 0.1 s apart


def write(folder, form):
    """The file, and each message's bytes by its log time."""
    rng = np.random.default_rng(0)
    written = {k * 10**8: serialised(pose_message(k, rng.normal(size=3))) for k in range(COUNT)}
    if form in ("recorded", "killed"):
        recorder = Recorder(folder)
        for index, (time, data) in enumerate(written.items(), 1):
            recorder.write("/a/pose", POSE, time, data)
            if index % CHUNK == 0:
                recorder.flush()
        unclosed = (file := next(folder.glob("*.mcap"))).read_bytes()
        recorder.close()
        if form == "killed":
            file.write_bytes(unclosed)
        return file, written
    with rosbag2.Writer(folder, version=8, storage_plugin=rosbag2.StoragePlugin[form]) as writer:
        connection = writer.add_connection("/a/pose", POSE, typestore=TYPES)
        for time, data in written.items():
            writer.write(connection, time, data)
    return next(folder.glob("bag*")), written


@pytest.mark.parametrize("filling", ["zeros", "noise"])
@pytest.mark.parametrize("form", ["recorded", "killed", "MCAP", "SQLITE3"])
def test_all_that_is_read_is_true_and_all_that_is_lost_is_told(tmp_path, form, filling):
    file, written = write(tmp_path / "bag", form)
    whole, rng, losing = file.read_bytes(), np.random.default_rng(1), 0
    first = 8 * 4096 if form == "SQLITE3" else 4096 * 2  # before that lie the definitions
    for at in rng.integers(first, len(whole) - 4096, 12):
        at -= at % 4096 * (form == "SQLITE3")  # it has no checksum, and a disk loses whole pages
        block = bytes(4096) if filling == "zeros" else rng.bytes(4096)
        file.write_bytes(whole[:at] + block + whole[at + 4096 :])
        with open_bag(file) as bag:
            read = {time: bytes(data) for _, time, data in bag.raw(bag.topics)}
        assert read.items() <= written.items()
        assert len(read) >= COUNT - 2 * CHUNK
        told = [(loss.after or -1, loss.before or np.inf) for loss in bag.losses]
        for time in written.keys() - read.keys():
            assert any(after < time < before for after, before in told)
        losing += len(read) < COUNT
    assert losing >= 3


def test_a_file_whose_beginning_is_lost_takes_its_topics_from_its_end(tmp_path):
    file, _ = write(tmp_path / "bag", "recorded")
    file.write_bytes(bytes(1000) + file.read_bytes()[1000:])
    with open_bag(file) as bag:
        assert bag.topics["/a/pose"].count == COUNT - CHUNK
    assert list(map(str, bag.losses)) == [f"{file} is damaged: its first messages are lost"]


def test_the_runs_after_damage_are_judged_and_the_one_in_it_is_not_believed(
    dining, examples, tmp_path, capsys
):
    stage = Stage(dining.names)
    tidy = examples.poses[np.linalg.norm(examples.poses[:, 0, :2] - [3.2, 2.5], axis=1).argmin()]
    for _ in range(3):
        stage.run(tidy, [1])
    recorder = Recorder(tmp_path / "bag")
    for index, (time, topic, message) in enumerate(stage.messages(), 1):
        recorder.write(topic, message.__msgtype__, round(time * 1e9), serialised(message))
        if index % 200 == 0:
            recorder.flush()
    recorder.flush()  # and never closed, as after a kill
    whole = (file := tmp_path / "bag" / "bag.mcap").read_bytes()
    file.write_bytes(whole[: len(whole) // 2] + bytes(4096) + whole[len(whole) // 2 + 4096 :])
    assert main(["evaluate", str(file), "--model", "dining", "--json"]) == 0
    printed = capsys.readouterr()
    result = json.loads(printed.out)
    assert [list(run["faults"]) for run in result["runs"]] == [[], ["damaged"], []]
    assert result["damage"] == printed.err.splitlines()
    assert "is damaged: the messages from 1" in printed.err
