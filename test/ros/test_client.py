"""The Python client, against one node and the simulated room as processes."""

import json
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import numpy as np
import pytest
import shapely
import yaml

pytest.importorskip("rclpy")

from bench import PATIENCE, Room
from std_msgs.msg import Bool, String

from ppd_ros.errors import NotReady, PpdError
from ppd_ros.ros.client import Client
from ppd_ros.ros.session import LATCHED
from ppd_ros.scene.tables import read_layouts


@pytest.fixture(scope="module")
def shared_bench(new_bench, dining, rooms):
    """The node begins with a scene alone, and is given its model by the client."""
    with ExitStack() as stack:
        bench = new_bench(stack)
        bench.start_node("tidy_node", scene=rooms / "dining" / "scene.yaml")
        bench.room = Room(bench, *dining)
        bench.room.watch_view()
        bench.client = stack.enter_context(Client(bench.namespace, PATIENCE))
        bench.button = bench.node.create_publisher(Bool, "tidy/emergency_stop", 1)
        bench.results = bench.collect(String, "tidy/result", LATCHED)
        with pytest.raises(PpdError, match="only captures"):
            bench.client.start()
        bench.client.load("dining")
        done = threading.Event()
        spinner = threading.Thread(target=bench.session.spin, args=(np.inf, done.is_set))
        spinner.start()
        stack.callback(spinner.join)
        stack.callback(done.set)
        yield bench


@pytest.fixture
def bench(shared_bench, dining):
    shared_bench.client.stop()
    until(lambda: not shared_bench.room.moving())
    shared_bench.room.place(dining[1])
    until(shared_bench.room.is_seen)
    return shared_bench


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def patiently(ask):
    deadline = time.monotonic() + PATIENCE
    while True:
        try:
            return ask()
        except NotReady:
            assert time.monotonic() < deadline
            time.sleep(0.1)


def test_a_run_goes_where_its_preview_said_and_its_result_outlasts_a_stop(bench):
    client, room = bench.client, bench.room
    preview = patiently(lambda: client.preview("sides"))
    assert preview.seconds > 0 and not room.moving()
    run = client.start("sides", wait=PATIENCE)
    until(room.moving)
    run.pause()
    until(lambda: run.status.held and not room.moving())
    time.sleep(0.5)
    assert run.status.state == "paused" and not room.moving()
    run.resume()
    *under_way, result = run.follow()
    assert (result.state, result.label, result.placed, result.total) == ("tidy", "sides", 7, 7)
    assert (result.progress, result.empty) == (1, [])
    shares = [status.progress for status in under_way]
    assert shares == sorted(shares) and len(set(shares)) > 2
    apart = room.simulated.poses[:, None, :2] - np.array(preview.places)[:, :2]
    assert np.linalg.norm(apart, axis=-1).min(axis=0).max() < 0.1
    client.stop()
    until(lambda: client.status.state == "stopped")
    until(lambda: bench.results and run.name in bench.results[-1].data)
    last = json.loads(bench.results[-1].data)
    assert (last["run"], last["state"]) == (run.name, "tidy")


def test_two_callers_cannot_mix_their_requests(bench):
    requests = [{"label": "around", "pinned": ["table_1"]}, {"label": "sides", "use": "chair=5"}]
    with Client(bench.namespace, PATIENCE) as other, ThreadPoolExecutor() as pool:
        calls = [
            pool.submit(client.start, wait=PATIENCE, **request)
            for client, request in zip([bench.client, other], requests, strict=True)
        ]
        (refused,) = (call.exception() for call in calls if call.exception())
        assert "under way" in str(refused)
        (winner,) = (k for k, call in enumerate(calls) if not call.exception())
        result = calls[winner].result().cancel()
    assert result.state == "stopped" and requests[winner].items() <= result.request.items()
    assert result.empty and all("stopped" in each.cause for each in result.empty)
    assert bench.client.room["request"]["label"] == ""


def test_a_run_with_a_lease_stands_from_when_its_caller_falls_silent_until_it_is_resumed(bench):
    run = bench.client.start("sides", wait=PATIENCE, lease=2.0)
    until(lambda: run.attend() or bench.room.moving())
    until(lambda: bench.client.attend("another run") or run.status.held)
    for _ in range(25):
        run.attend()
        time.sleep(0.02)
    assert "lost contact" in run.status.reason and not bench.room.moving()
    run.resume()
    until(lambda: run.attend() or bench.room.moving())


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"label": "banquet"}, "has no label 'banquet'"),
        ({"pined": ["chair_1"]}, "the nearest are pinned"),
        ({"absent": "chair_1"}, "must be a list"),
        ({"absent": ["sofa"]}, "no object 'sofa'"),
        ({"absent": {"chair": 1}}, "must be text or a list"),
        ({"use": {"chair": 7}}, "the scene has 6"),
        ({"move": (0, 0, 90)}, "looks like degrees"),
        ({"lease": -1}, "from 0 to 60"),
    ],
)
def test_a_bad_request_is_refused_at_once(shared_bench, asked, message):
    shared_bench.client.stop()
    with pytest.raises(PpdError, match=message) as refusal:
        shared_bench.client.start(wait=PATIENCE, **asked)
    assert not isinstance(refusal.value, NotReady)


def test_capturing_under_a_label_leaves_the_nodes_own(bench, tmp_path, dining):
    def captured():
        try:
            return bench.client.capture("askew", tmp_path / "layouts.csv")
        except PpdError:
            return False

    until(captured)
    layouts = read_layouts(tmp_path / "layouts.csv", dining[0])
    assert layouts.labels == ("askew",) and bench.client.room["request"]["label"] == ""


def test_zones_are_set_and_lifted_one_by_one_and_outlast_a_new_model(bench):
    client, view = bench.client, {}
    client.watch(view.update)

    def outlines():
        areas = view["floor"]["keep_out"] if view else []
        return sorted(shapely.Polygon(rings[0]).bounds for rings in areas)

    first, door = client.keep_out([1.03, 0.51, 0.52, 0.2]), client.keep_out([5, 4, 9, 9], "door")
    until(lambda: len(outlines()) == 2)
    assert shapely.box(*outlines()[0]).buffer(1e-3).covers(shapely.box(0.52, 0.2, 1.03, 0.51))
    assert np.array(outlines()) == pytest.approx(
        np.array([(0.52, 0.2, 1.03, 0.51), (5, 4, 6, 5)]), abs=0.06
    )
    for corners, why in [
        ([7, 7, 8, 8], "no part"),
        ([1, 1, np.nan, 2], "two corners"),
        ([], "two"),
    ]:
        with pytest.raises(PpdError, match=why):
            client.keep_out(corners)
    client.lift(first)
    client.load("dining")
    time.sleep(0.3)
    until(lambda: len(outlines()) == 1 and outlines()[0][0] > 4.9)
    client.lift(door)
    until(lambda: not outlines())


def test_a_new_scene_applies_and_an_emergency_stop_stays_in_force(bench, rooms, tmp_path):
    client, scene = bench.client, yaml.safe_load((rooms / "dining" / "scene.yaml").read_text())
    until(lambda: bench.button.publish(Bool(data=True)) or "emergency" in client.status.reason)
    with pytest.raises(PpdError, match="no such model"):
        client.load("ballroom")
    client.load("fleet", scene="")
    until(lambda: len(client.room["scene"]["objects"]) == 16)
    scene["types"]["chair"]["max_speed"] = 0.1
    (tmp_path / "slow.yaml").write_text(yaml.safe_dump(scene))
    client.load("dining", tmp_path / "slow.yaml")
    with pytest.raises(PpdError, match="emergency"):
        client.start(wait=PATIENCE)
    until(lambda: bench.button.publish(Bool(data=False)) or "released" in client.status.reason)
    client.start("around", wait=PATIENCE)
    with pytest.raises(PpdError, match="under way"):
        client.load("dining")

    def fastest():
        return max(
            np.hypot(*each[:2]) for own in bench.room.commands[1:] for each in [(0, 0), *own]
        )

    until(lambda: fastest() > 0.09)
    time.sleep(1.0)
    assert fastest() < 0.101
