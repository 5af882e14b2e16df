"""Every format gives the same poses, and a bag with none says why."""

import subprocess
import sys

import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore
from staging import TYPES, pose_message, record, serialised, text_message, tf_message

from ppd_ros.bags.playback import timed
from ppd_ros.bags.reader import open_bag
from ppd_ros.bags.recorder import Recorder
from ppd_ros.errors import PpdError

POSE = "geometry_msgs/msg/PoseStamped"
ROWS = np.array([[100.0 + k, 1.0 + k, -2.0, 0.1 * k] for k in range(12)])


def table(printed):
    head, *lines = printed.splitlines()
    assert head == "time,x,y,yaw"
    return np.array([line.split(",") for line in lines], float)


def write(folder, storage="MCAP", compression="NONE", rows=ROWS):
    writer = rosbag2.Writer(folder, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
    writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        connection = writer.add_connection("a/pose", POSE, typestore=TYPES)
        for time, *pose in rows:
            writer.write(connection, int(time * 1e9), serialised(pose_message(time, pose)))
    return folder


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
@pytest.mark.parametrize("compression", ["NONE", "FILE", "MESSAGE"])
def test_every_storage_and_compression_gives_the_poses(ppd, tmp_path, storage, compression):
    bag = write(tmp_path / "bag", storage, compression)
    np.testing.assert_allclose(table(ppd("poses", bag, "/a/pose")), ROWS, atol=1e-6)
    if compression != "MESSAGE":
        (bare,) = bag.glob("bag*")
        np.testing.assert_allclose(table(ppd("poses", bare, "a/pose")), ROWS, atol=1e-6)


@pytest.mark.parametrize("name", ["run_{0}.mcap", "{0}_run_2026_05_01-12_{0:02}_00.mcap"])
def test_split_files_without_metadata_are_read_in_counting_order(ppd, tmp_path, name):
    (folder := tmp_path / "split").mkdir()
    for k in range(len(ROWS)):
        part = write(tmp_path / "part" / str(k), rows=ROWS[k : k + 1]) / f"{k}.mcap"
        part.rename(folder / name.format(k))
    np.testing.assert_allclose(table(ppd("poses", folder, "/a/pose")), ROWS, atol=1e-6)
    (folder / name.format(0)).rename(folder / "other.mcap")
    assert "more than one bag" in ppd("poses", folder, refused=True)


def test_a_ros1_bag_gives_the_poses(ppd, tmp_path):
    with rosbag1.Writer(tmp_path / "old.bag") as writer:
        connection = writer.add_connection(
            "/a/pose", POSE, typestore=get_typestore(Stores.ROS1_NOETIC)
        )
        for time, *pose in ROWS:
            data = TYPES.cdr_to_ros1(serialised(pose_message(time, pose)), POSE)
            writer.write(connection, int(time * 1e9), data)
    np.testing.assert_allclose(table(ppd("poses", tmp_path, "/a/pose")), ROWS, atol=1e-6)


def test_a_closed_recording_is_a_standard_bag(tmp_path):
    recorder = Recorder(tmp_path)
    recorder.write("/state", "std_msgs/msg/String", 7, serialised(text_message("a")), latched=True)
    recorder.close()
    recorder.close()
    with rosbag2.Reader(tmp_path) as reader:
        ((connection, time, data),) = reader.messages()
    assert (time, TYPES.deserialize_cdr(data, connection.msgtype).data) == (7, "a")
    assert connection.ext.offered_qos_profiles[0].durability.name == "TRANSIENT_LOCAL"
    with pytest.raises(PpdError, match="exists already"):
        Recorder(tmp_path)


def test_what_a_killed_process_recorded_can_be_read(ppd, tmp_path):
    data = serialised(pose_message(1.0, [1.0, 2.0, 0.5]))
    script = f"""
import os, sys, time
from ppd_ros.bags.recorder import FLUSH_PERIOD, Recorder
recorder = Recorder(sys.argv[1])
for k in range(5):
    time.sleep(FLUSH_PERIOD * 1.1 * (k == 4))
    recorder.write("/a/pose", "{POSE}", k, {data!r})
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script, tmp_path / "bag"]).returncode == -9
    assert len(table(ppd("poses", tmp_path / "bag", "/a/pose"))) == 5


def test_a_file_cut_anywhere_gives_its_whole_chunks_or_a_message(tmp_path):
    recorder, ends = Recorder(tmp_path / "bag"), []
    file = tmp_path / "bag" / "bag.mcap"
    for time, *pose in ROWS:
        recorder.write("/a/pose", POSE, int(time * 1e9), serialised(pose_message(time, pose)))
        recorder.flush()
        ends.append(file.stat().st_size)
    recorder.close()
    whole, cut = file.read_bytes(), tmp_path / "cut.mcap"
    for size in range(ends[0], len(whole), 37):
        cut.write_bytes(whole[:size])
        with open_bag(cut) as bag:
            count = len(list(bag.raw(bag.topics)))
        assert 0 <= count - sum(end <= size for end in ends) <= 1
    for size in (0, 5, 12):
        cut.write_bytes(whole[:size])
        with pytest.raises(PpdError, match="cannot be read as a bag"), open_bag(cut):
            pass


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_damage_gives_poses_or_a_message_but_never_a_traceback(tmp_path, storage):
    (file,) = write(tmp_path / "bag", storage).glob("bag*")
    whole, rng, refused = np.frombuffer(file.read_bytes(), np.uint8), np.random.default_rng(0), 0
    for _ in range(25):
        damaged = whole.copy()
        damaged[rng.choice(np.flatnonzero(whole), 8)] = rng.integers(256, size=8)
        file.write_bytes(damaged.tobytes())
        try:
            with open_bag(file) as bag:
                list(bag.messages(bag.topics))
        except PpdError as error:
            refused += str(file) in str(error)
    assert refused


def test_transforms_are_chained_and_each_robot_keeps_its_own_tree(ppd, tmp_path):
    record(
        tmp_path,
        [
            (1, "/tf_static", tf_message(0, [1, 0, 0], "base", "nose")),
            (2, "/tf", tf_message(2, [10, 0, np.pi / 2], "map", "odom")),
            (3, "/tf", tf_message(3, [2, 0, 0], "odom", "base")),
            (4, "/other/tf", tf_message(4, [7, 7, 0], "odom", "base")),
            (5, "/tf", tf_message(5, [3, 0, 0], "odom", "base")),
        ],
    )
    expected = [[3, 10, 3, np.pi / 2], [5, 10, 4, np.pi / 2]]
    np.testing.assert_allclose(table(ppd("poses", tmp_path, "tf:map:nose")), expected, atol=1e-6)
    assert table(ppd("poses", tmp_path, "tf:base:nose")).tolist() == [[1, 1, 0, 0]]
    assert "other/tf:odom:base" in ppd("poses", tmp_path)
    assert table(ppd("poses", tmp_path, "other/tf:odom:base")).tolist() == [[4, 7, 7, 0]]
    assert "tf:odom:base" in ppd("poses", tmp_path, "tf:odom:bass", refused=True)
    assert "tf:PARENT:CHILD" in ppd("poses", tmp_path, "tf:base", refused=True)


def test_poses_that_are_nan_are_counted_and_left_out(ppd, tmp_path):
    good, bad = pose_message(1, [1, 2, 0]), pose_message(1, [1, 2, np.nan])
    record(tmp_path, [(1, "/a", good), (2, "/a", bad), (3, "/b", bad), (4, "/c", text_message(""))])
    assert len(table(ppd("poses", tmp_path, "/a"))) == 1
    assert "zeros or NaN" in ppd("poses", tmp_path, "/b", refused=True)
    assert "std_msgs/msg/String" in ppd("poses", tmp_path, "/c", refused=True)


def test_time_goes_on_evenly_where_the_clock_was_set(tmp_path):
    record(tmp_path, [(t, "/a", text_message("")) for t in (0, 1, 1.7e9, 1.7e9 + 2, 50, 51)])
    with open_bag(tmp_path) as bag:
        assert [row[1] for row in timed(bag, {"/a"})] == pytest.approx([0, 1, 1, 3, 3, 4])


def test_what_is_no_bag_is_refused(ppd, tmp_path):
    assert "no such bag" in ppd("poses", tmp_path / "none", refused=True)
    assert "not a bag" in ppd("poses", tmp_path, refused=True)
    bag = write(tmp_path / "bag")
    (bag / "bag.mcap").unlink()
    assert "bag.mcap, which is missing" in ppd("poses", bag, refused=True)
    (bag / "metadata.yaml").write_text("[")
    assert "not the metadata" in ppd("poses", bag, refused=True)
