"""`ppd evaluate` against runs whose true motion is known."""

import json
import os
from copy import deepcopy
from html.parser import HTMLParser

import numpy as np
import pytest
from staging import (
    EPOCH,
    TICK,
    Stage,
    make,
    parameters,
    pose_message,
    record,
    text_message,
    time_message,
    twist_message,
)

CHAIRS = [1, 2, 3, 4, 5, 6]


@pytest.fixture
def evaluate(ppd, tmp_path):
    def run(messages, *options):
        bag = record(tmp_path / f"bag{len(list(tmp_path.iterdir()))}", messages)
        return json.loads(ppd("evaluate", bag, "--model", "dining", "--json", *options))

    return run


@pytest.fixture
def stage(dining):
    return Stage(dining.names)


@pytest.fixture(scope="module")
def tidy(examples):
    """The example nearest the middle of the room, which leaves its chairs space to back away."""
    return examples.poses[np.linalg.norm(examples.poses[:, 0, :2] - [3.2, 2.5], axis=1).argmin()]


def travel(path):
    return np.linalg.norm(np.diff(path[..., :2], axis=0), axis=-1).sum(axis=0).mean()


def duration(path):
    return np.flatnonzero((np.abs(np.diff(path, axis=0)) > 0.03 * TICK).any(axis=(1, 2)))[-1] * TICK


def test_runs_between_teleports_are_measured_as_they_were(evaluate, stage, tidy):
    paths = [stage.run(tidy, CHAIRS), stage.run(tidy, [1, 4])]
    result = evaluate(stage.messages())
    assert result["summary"]["success"] == 1
    for run, path in zip(result["runs"], paths, strict=True):
        assert run["time"] == pytest.approx(duration(path), rel=0.04)
        assert run["travel"] == pytest.approx(travel(path), rel=0.02)
        straight = np.linalg.norm((path[-1] - path[0])[:, :2], axis=1).mean()
        assert run["detour"] == pytest.approx(travel(path) / straight, rel=0.02)
        assert run["dropouts"] == 0
    assert result["runs"][1]["objects"]["table_1"]["travel"] < 0.01
    assert result["bases"]["table_1"] == {"gain": [None] * 3, "delay": None, "lag": None}
    for index in CHAIRS:
        base = result["bases"][stage.names[index]]
        np.testing.assert_allclose(base["gain"], stage.gains[index], rtol=0.03)
        assert base["delay"] + base["lag"] == pytest.approx(stage.delay + stage.lag, abs=0.015)


def test_a_bag_of_poses_alone_gives_the_same_runs(evaluate, stage, tidy):
    paths = [stage.run(tidy, CHAIRS), stage.run(tidy, [2]), stage.run(tidy, [3], stop_after=2.0)]
    runs = evaluate(stage.messages(only_poses=True))["runs"]
    assert [run["success"] for run in runs] == [True, True, False]
    assert [run["travel"] for run in runs] == pytest.approx(list(map(travel, paths)), abs=0.008)
    assert runs[0]["time"] == pytest.approx(duration(paths[0]), rel=0.05)
    assert runs[0]["prediction"] is None


def test_a_run_that_was_stopped_early_is_a_failure(evaluate, stage, tidy):
    stage.run(tidy, CHAIRS, stop_after=2.0, word="stopped on request")
    (run,) = evaluate(stage.messages())["runs"]
    assert set(run["faults"]) == {"cut short", "untidy"}
    assert run["position_error"] > 0.2


@pytest.mark.parametrize("only_poses", [False, True])
def test_a_bag_that_ends_before_its_run_does_is_a_failure(evaluate, stage, tidy, only_poses):
    stage.run(tidy, CHAIRS)
    messages = [row for row in stage.messages(only_poses=only_poses) if row[0] < EPOCH + 5.45]
    (run,) = evaluate(messages)["runs"]
    assert run["tidy"], "it is within tolerance, so only its motion shows that it is unfinished"
    assert set(run["faults"]) == {"still moving"} | (set() if only_poses else {"cut short"})


def test_the_nodes_word_does_not_make_a_room_tidy(evaluate, stage, tidy):
    end = tidy.copy()
    end[3, 2] += 0.2
    stage.run(end, CHAIRS)
    (run,) = evaluate(stage.messages())["runs"]
    assert list(run["faults"]) == ["untidy"]
    assert run["objects"]["chair_3"]["yaw_error"] == pytest.approx(0.2, abs=0.03)


def test_a_touch_on_the_way_is_a_failure(evaluate, stage, tidy):
    stage.run(tidy, [1])
    ticks, toward = np.arange(len(stage.path)), tidy[0] - tidy[2]
    bump = np.exp(-(((ticks * TICK - 3.5) / 0.5) ** 2))[:, None] * toward * [0.4, 0.4, 0]
    path = np.array(stage.path)
    path[:, 2] += bump
    stage.path = list(path)
    (run,) = evaluate(stage.messages())["runs"]
    assert list(run["faults"]) == ["contact"]
    assert "chair_2" in run["faults"]["contact"]


@pytest.mark.parametrize("fault", ["silence", "zeros", "nan", "frozen", "flip", "jump"])
def test_a_tracking_fault_is_a_dropout_and_adds_no_travel(evaluate, stage, tidy, fault):
    path, last = stage.run(tidy, CHAIRS), []

    def garble(time, index, pose):
        if index != 2 or not 3.0 < time < 4.0:
            last.extend([pose] * (index == 2))
            return pose
        wrong = {"zeros": -pose, "nan": [0, 0, np.nan], "flip": [0, 0, np.pi], "jump": [1, 0, 0]}
        return pose + wrong[fault] if fault in wrong else {"frozen": last[-1]}.get(fault)

    (run,) = evaluate(stage.messages(garble=garble))["runs"]
    assert run["success"]
    assert run["dropouts"] == 1
    assert run["objects"]["chair_2"]["dropouts"] == pytest.approx([1.0], abs=0.1)
    assert run["travel"] == pytest.approx(travel(path), rel=0.02)


def test_single_wild_poses_are_neither_travel_nor_contact(evaluate, stage, tidy):
    path = stage.run(tidy, CHAIRS)
    garbled = stage.messages(garble=lambda t, _, pose: pose + 0.15 * (round(t * 30) % 20 == 7))
    (run,) = evaluate(garbled)["runs"]
    assert run["success"]
    assert run["travel"] == pytest.approx(travel(path), rel=0.02)


def test_an_object_lost_for_good_leaves_the_run_unproven(evaluate, stage, tidy):
    stage.run(tidy, CHAIRS)
    messages = stage.messages(garble=lambda t, index, pose: None if index == 5 and t > 3 else pose)
    (run,) = evaluate(messages)["runs"]
    assert "chair_5" in run["faults"]["unseen"]
    assert not run["tidy"]


@pytest.mark.parametrize(
    ("topic", "namespace"),
    [("/{}/pose", "/floor_2/hall"), ("/vrpn_mocap/{}/pose", ""), ("/tf", "")],
)
def test_topics_are_found_by_the_objects_names(evaluate, stage, tidy, topic, namespace):
    stage.run(tidy, [1])
    result = evaluate(stage.messages(topic, namespace))
    assert result["summary"]["success"] == 1
    assert result["bases"]["chair_1"]["gain"][0] == pytest.approx(stage.gains[1, 0], rel=0.03)


def test_of_two_rooms_in_one_bag_the_user_chooses(ppd, dining, tidy, tmp_path):
    good, bad = Stage(dining.names), Stage(dining.names)
    good.run(tidy, [1])
    bad.run(tidy, [1], stop_after=1.0)
    both = sorted(good.messages(namespace="/a") + bad.messages(namespace="/b"), key=lambda m: m[0])
    command = "evaluate", record(tmp_path, both), "--model", "dining"
    assert "--namespace: /a, /b" in ppd(*command, refused=True)
    assert "valid: /a, /b" in ppd(*command, "--namespace", "c", refused=True)
    assert "1 of 1 runs" in ppd(*command, "--namespace", "a")
    assert "0 of 1 runs" in ppd(*command, "--namespace", "/b/")


def test_the_nodes_parameters_give_topics_and_marker_offsets(evaluate, stage, tidy, tmp_path):
    stage.run(tidy, [1])
    values = {"source.topic": "/x/{object}", "source.marker_offset": [0.0, 0.0, 1.0]}
    messages = stage.messages("/x/{}", garble=lambda _, __, pose: pose + [0, 0, 1])
    assert evaluate(messages)["summary"]["success"] == 0
    assert evaluate([parameters(values), *messages])["summary"]["success"] == 1
    (file := tmp_path / "p.yaml").write_text(json.dumps({"/**": {"ros__parameters": values}}))
    assert evaluate(messages, "--params-file", file)["summary"]["success"] == 1


def test_each_run_is_held_to_the_label_asked_at_the_time(evaluate, stage, examples, tidy):
    stage.run(tidy, [1])
    second = stage.now
    stage.run(tidy, [2])
    own = examples.labels[np.flatnonzero((examples.poses == tidy).all(axis=(1, 2)))[0]]
    other = next(label for label in examples.labels if label != own)
    asked = [parameters({"label": own}), parameters({"label": other}, second)]
    runs = evaluate(sorted(asked + stage.messages(), key=lambda row: row[0]))["runs"]
    assert [(run["success"], run["label"]) for run in runs] == [(True, own), (False, other)]


def test_an_object_with_no_poses_must_be_said_to_be_absent(ppd, stage, tidy, tmp_path):
    stage.run(tidy, [1])
    bag = record(tmp_path, stage.messages(garble=lambda _, i, pose: None if i == 6 else pose))
    command = "evaluate", bag, "--model", "dining"
    assert "no pose of chair_6" in ppd(*command, refused=True)
    assert "did you mean chair_6" in ppd(*command, "--absent", "chair6", refused=True)
    assert "1 of 1 runs" in ppd(*command, "--absent", "chair_6")


def test_poses_in_another_frame_are_refused(ppd, dining, tidy, tmp_path):
    poses = [
        (f"/{n}/pose", pose_message(1, p, "odom")) for n, p in zip(dining.names, tidy, strict=True)
    ]
    bag = record(tmp_path, [(1, *row) for row in poses])
    assert "in frame 'odom'" in ppd("evaluate", bag, "--model", "dining", refused=True)


def test_a_slow_simulator_is_measured_in_its_own_time(evaluate, stage, tidy):
    path = stage.run(tidy, CHAIRS)
    times = EPOCH + np.arange(0.0, stage.now, 0.1)
    clock = [(t, "/clock", make("rosgraph_msgs/Clock", time_message(t))) for t in times]
    merged = sorted(clock + stage.messages(), key=lambda row: row[0])
    result = evaluate([(5e8 + 3 * (time - EPOCH), *rest) for time, *rest in merged])
    assert result["runs"][0]["time"] == pytest.approx(duration(path), rel=0.04)
    np.testing.assert_allclose(result["bases"]["chair_1"]["gain"], stage.gains[1], rtol=0.03)


@pytest.mark.parametrize("only_poses", [False, True])
def test_a_room_that_only_stands_holds_no_run(ppd, stage, tidy, tmp_path, only_poses):
    bag = record(tmp_path, stage.stand(8.0, tidy).messages(only_poses=only_poses))
    assert "holds no run" in ppd("evaluate", bag, "--model", "dining", refused=True)


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.words = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.words += data


def test_the_report_stands_alone_and_keeps_text_as_text(ppd, stage, tidy, tmp_path):
    said = 'blocked <script>alert("&")</script>\x1b[2J'
    stage.run(tidy, CHAIRS)
    stage.run(tidy, [1], stop_after=2.0, word=said)
    bag = record(
        tmp_path / "<img src=x>", [*stage.messages(), (EPOCH + 99, "/a", text_message(""))]
    )
    printed = ppd("evaluate", bag, "--model", "dining", "--report", tmp_path / "report.html")
    page = Page((tmp_path / "report.html").read_text("utf-8"))
    assert "\x1b" not in printed
    assert said in page.words
    assert "<img src=x>" in page.words
    assert not {"img", "link"} & {tag for tag, _ in page.tags}
    scripts = [found for tag, found in page.tags if tag == "script"]
    assert scripts == [{"type": "application/json", "id": "data"}, {"type": "module"}]
    assert all(found.get("href", "#").startswith("#") for _, found in page.tags)
    runs = json.JSONDecoder().raw_decode(page.words[page.words.index('{"room"') :])[0]["runs"]
    assert [(len(run["tracks"]), sum(map(bool, run["missed"]))) for run in runs] == [(7, 0), (7, 1)]


def test_the_report_replaces_no_file_of_the_users(ppd, tmp_path):
    (notes := tmp_path / "notes.html").write_text("mine")
    assert "exists" in ppd(
        "evaluate", tmp_path, "--model", "dining", "--report", notes, refused=True
    )
    assert notes.read_text() == "mine"


def test_a_room_that_was_tidy_already_is_a_run_of_no_length(evaluate, stage, tidy):
    stage.stand(3.0, tidy).states += [(1.0, "tidying 0 of 0"), (1.1, "tidy as it stands")]
    (run,) = evaluate(stage.messages())["runs"]
    assert (run["success"], run["time"], run["detour"]) == (True, 0, None)
    assert run["travel"] < 0.005


def test_a_room_messed_up_while_nothing_is_recorded_is_no_run(evaluate, stage, tidy):
    stage.run(tidy, CHAIRS)
    stage.stand(3.0)
    gap = stage.now - 2.5, stage.now + 0.2
    stage.run(tidy, CHAIRS)
    messages = stage.messages(only_poses=True)
    runs = evaluate([row for row in messages if not gap[0] < row[0] - EPOCH < gap[1]])["runs"]
    assert [run["success"] for run in runs] == [True, True]
    assert runs[1]["travel"] == pytest.approx(runs[0]["travel"], rel=0.02)


def test_an_object_said_to_be_absent_can_still_be_hit(evaluate, stage, tidy):
    path = stage.run(tidy, [1])
    stage.path = [np.vstack([poses[:6], path[len(path) // 3, 1]]) for poses in stage.path]
    (run,) = evaluate(stage.messages(), "--absent", "chair_6")["runs"]
    assert "contact" in run["faults"]


def test_a_long_wait_adds_no_travel(evaluate, stage, tidy):
    stage.stand(40.0, tidy).states += [(1.0, "paused"), (38.0, "tidy")]
    assert evaluate(stage.messages())["runs"][0]["travel"] < 0.005


def test_a_run_before_the_first_pose_fails_as_unseen(evaluate, stage, tidy):
    stage.stand(3.0, tidy).states += [(0.1, "tidying"), (0.2, "stopped")]
    (run,) = evaluate(stage.messages(garble=lambda t, _, pose: pose if t > 2.8 else None))["runs"]
    assert "unseen" in run["faults"]


def test_a_pinned_object_may_stand_anywhere(evaluate, stage, tidy):
    end = tidy.copy()
    end[6] = [5.6, 0.4, 0.0]
    stage.run(end, [1])
    assert evaluate(stage.messages())["summary"]["success"] == 0
    (run,) = evaluate([parameters({"pinned": ["chair_6"]}), *stage.messages()])["runs"]
    assert run["success"]
    assert run["objects"]["chair_6"]["position_error"] is None


def test_a_source_that_is_quiet_at_rest_has_no_dropouts(evaluate, stage, tidy):
    path = stage.run(tidy, [1])

    def garble(time, index, pose):
        return pose if time == 0 or (index == 1 and 1.5 < time < 6.0) else None

    quiet = parameters({"source.quiet_at_rest": True})
    (run,) = evaluate([quiet, *stage.messages(garble=garble)])["runs"]
    assert (run["success"], run["dropouts"]) == (True, 0)
    assert run["travel"] == pytest.approx(travel(path), rel=0.03)


def test_a_base_that_is_held_is_named_and_keeps_its_gain(evaluate, stage, tidy):
    stage.run(tidy, [1], seconds=4.0)
    first = stage.now
    stage.stand(0.5)
    stage.states[-1] = (first + 3.2, "blocked")
    pushing = np.zeros_like(tidy)
    pushing[1, 0] = 0.3
    stage.commands += [(first + 0.5 + k * 0.05, pushing * (k < 50)) for k in range(52)]
    (run,) = evaluate(stage.stand(4.0).messages())["runs"]
    assert run["objects"]["chair_1"]["stalled"] == pytest.approx(2.5, abs=0.3)
    assert run["objects"]["chair_1"]["gain"][0] == pytest.approx(stage.gains[1, 0], rel=0.03)


def test_a_localiser_and_odometry_are_combined(evaluate, stage, tidy):
    path, messages = stage.run(tidy, [1]), []
    for time, topic, message in stage.messages():
        if not topic.endswith("/pose"):
            messages.append((time, topic, message))
            continue
        robot = topic.removesuffix("/pose")
        if time < EPOCH + 0.05:
            fix = make("geometry_msgs/PoseWithCovariance", deepcopy(message.pose), np.zeros(36))
            fix = make("geometry_msgs/PoseWithCovarianceStamped", deepcopy(message.header), fix)
            messages.append((time, f"{robot}/amcl_pose", fix))
        message.header.frame_id = "odom"
        message.pose.position.x -= 20.0
        pose = make("geometry_msgs/PoseWithCovariance", message.pose, np.zeros(36))
        twist = make("geometry_msgs/TwistWithCovariance", twist_message([0, 0, 0]), np.zeros(36))
        odometry = make("nav_msgs/Odometry", message.header, "base_link", pose, twist)
        messages.append((time, f"{robot}/odom", odometry))
    (run,) = evaluate(messages)["runs"]
    assert run["success"]
    assert run["travel"] == pytest.approx(travel(path), rel=0.05)


def test_the_report_plays_a_run_back_to_scale(browser, ppd, stage, tidy, tmp_path):
    path = stage.run(tidy, CHAIRS)
    bag, report = record(tmp_path / "bag", stage.messages()), tmp_path / "report.html"
    ppd("evaluate", bag, "--model", "dining", "--report", report)
    page = browser.new_page()
    page.goto(report.as_uri())
    bar = page.locator(".scale")
    pixels = bar.bounding_box()["width"] / float(bar.inner_text().removesuffix(" m"))
    assert page.locator(".floor").bounding_box()["width"] == pytest.approx(6 * pixels, rel=0.02)

    def chair():
        box = page.locator('.objects [data-name="chair_1"]').bounding_box()
        top = page.locator(".floor").bounding_box()["y"]
        return np.array([box["x"] + box["width"] / 2, top - box["y"] - box["height"] / 2]) / pixels

    end = chair()
    page.get_by_label("Time").fill("0")
    assert end - chair() == pytest.approx(path[-1, 1, :2] - path[0, 1, :2], abs=0.03)
    page.get_by_role("button", name="Play").click()
    page.wait_for_function("document.querySelector('input').value > 0.2", timeout=120_000)
    if folder := os.environ.get("PPD_SCREENSHOTS"):
        page.screenshot(path=f"{folder}/report.png", full_page=True)
