"""One tidy node and its watchdog, as processes, through many runs."""

import os
import signal
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("rclpy")

from bench import PATIENCE, Room
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Pose, PoseArray
from std_msgs.msg import Bool
from visualization_msgs.msg import MarkerArray

from ppd_ros.errors import PpdError
from ppd_ros.ros.session import LATCHED
from ppd_ros.scene.overlap import least_gap


@pytest.fixture(scope="module")
def running_node(new_bench, dining):
    with ExitStack() as stack:
        bench = new_bench(stack)
        bench.tidy_node = bench.start_node("tidy_node", model="dining", people_timeout=3600)
        bench.room = Room(bench, *dining)
        bench.room.watch_view()
        bench.remote.find(PATIENCE)
        yield bench


@pytest.fixture
def bench(running_node, dining):
    """The node at rest, with its default request, before a fresh mess."""
    bench = running_node
    bench.remote.trigger("stop")
    for name, value in {"label": "", "absent": [], "pinned": []}.items():
        bench.remote.set(name, value)
    bench.wait_for_silence(bench.room)
    bench.room.place(dining[1])
    bench.wait(bench.room.is_seen)
    return bench


def test_it_tidies_mixed_bases_and_commands_only_during_the_run(bench):
    room = bench.room
    bench.session.spin(1.0)
    assert room.command_count() == 0
    client = bench.ppd("tidy", "sides", "--namespace", bench.namespace, "--wait", PATIENCE)
    status, output = bench.finish(client)
    assert status == 0 and "tidy as sides" in output
    table, chairs = room.simulated.poses[0], room.simulated.poses[1:]
    across = (chairs[:, :2] - table[:2]) @ [-np.sin(table[2]), np.cos(table[2])]
    assert np.sort(across) == pytest.approx([-0.8] * 3 + [0.8] * 3, abs=0.08)
    assert least_gap(room.scene, np.array(room.path)) > 0
    bench.wait_for_silence(room)
    assert all(commands[-1] == (0, 0, 0) for commands in room.commands)


def test_ctrl_c_in_ppd_tidy_stops_the_room(bench):
    client = bench.ppd("tidy", "--namespace", bench.namespace, "--wait", PATIENCE)
    bench.wait(bench.room.moving)
    client.send_signal(signal.SIGINT)
    assert bench.finish(client)[0] == 130
    bench.wait_for("stopped")
    bench.wait(lambda: not bench.room.moving())


def test_the_emergency_stop_latches(bench):
    button = bench.node.create_publisher(Bool, "tidy/emergency_stop", LATCHED)
    bench.start_run()
    bench.wait(bench.room.moving)
    button.publish(Bool(data=True))
    bench.wait_for("stopped", saying="emergency")
    bench.wait_for_silence(bench.room)
    assert not bench.room.moving()
    assert "emergency stop" in bench.remote.trigger("start").message
    button.publish(Bool(data=False))
    bench.wait_for("stopped", saying="released")
    bench.session.spin(0.5)
    assert not bench.room.moving()


def test_the_watchdog_stops_the_bases_while_the_node_hangs(bench):
    bench.start_run()
    bench.wait(bench.room.moving)
    bench.tidy_node.send_signal(signal.SIGSTOP)
    try:
        bench.session.spin(0.1)
        bench.wait(lambda: not bench.room.moving())
    finally:
        bench.tidy_node.send_signal(signal.SIGCONT)


def test_a_run_waits_for_a_new_watchdog_when_its_own_is_killed(bench):
    pid = bench.tidy_node.pid
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    (watchdog,) = (
        each for each in children if "guard" in Path(f"/proc/{each}/cmdline").read_text()
    )
    bench.start_run()
    os.kill(int(watchdog), signal.SIGKILL)
    bench.wait_for("paused", saying="watchdog")
    bench.wait_for("tidying")


def test_absent_and_pinned_objects_are_never_told_to_move(bench, dining):
    mess = dining[1].copy()
    mess[1], mess[2] = np.nan, (5.5, 0.5, 0.0)
    bench.room.place(mess)
    bench.wait(bench.room.is_seen)
    bench.session.spin(1.0)  # longer than any timeout
    assert "chair_1: its poses" in bench.remote.trigger("start").message
    bench.remote.set("absent", ["chair_1"])
    bench.remote.set("pinned", ["chair_2"])
    bench.start_run()
    bench.wait_for("tidy", saying="chair_2: pinned")
    assert not np.any(bench.room.commands[1] + bench.room.commands[2])


def test_a_second_node_in_the_namespace_forbids_a_start(bench):
    heart = bench.node.create_publisher(Bool, "tidy/heartbeat", 1)
    timer = bench.node.create_timer(0.05, lambda: heart.publish(Bool(data=False)))

    def refused():
        bench.session.spin(0.5)
        bench.remote.trigger("stop")  # a start may pass until the rival has been discovered
        return "another tidy node" in bench.remote.trigger("start").message

    assert any(refused() for _ in range(100))
    timer.cancel()
    bench.start_run()


def test_parameters_are_checked_and_change_only_between_runs(bench):
    with pytest.raises(PpdError, match="around.*sides|sides.*around"):
        bench.remote.set("label", "banquet")
    with pytest.raises(PpdError, match="read-only"):
        bench.remote.set("dry_run", True)
    bench.start_run()
    with pytest.raises(PpdError, match="under way"):
        bench.remote.set("label", "around")
    assert bench.remote.parameters()["label"] == ""


def test_markers_and_diagnostics_show_the_run(bench):
    drawings = bench.collect(MarkerArray, "tidy/markers")
    reports = bench.collect(DiagnosticArray, "/diagnostics")
    people = bench.node.create_publisher(PoseArray, "tidy/people", LATCHED)
    crowd = PoseArray(poses=[Pose()])
    crowd.header.frame_id = "map"
    crowd.poses[0].position.x = crowd.poses[0].position.y = 0.5
    timer = bench.node.create_timer(0.1, lambda: people.publish(crowd))
    bench.wait(lambda: drawings and any(m.ns == "people" for m in drawings[-1].markers))
    bench.start_run()
    groups = {"room", "objects", "names", "destination", "paths", "people"}
    bench.wait(lambda: drawings and groups <= {marker.ns for marker in drawings[-1].markers})
    crowd.poses = []
    bench.session.spin(0.3)
    timer.cancel()

    def statuses():
        own = f"{bench.namespace[1:]}/tidy: "
        every = [status for report in reports for status in report.status]
        return {each.name.removeprefix(own): each for each in every if each.name.startswith(own)}

    bench.wait(statuses)
    assert set(statuses()) == {"state", *bench.room.scene.names}
    assert {each.key: each.value for each in statuses()["chair_1"].values}["commands"] == "Twist"
