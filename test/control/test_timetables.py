"""Runs that go by a timetable: when they get one, and how they bear delays and people."""

import time

import numpy as np
import pytest
import shapely
from small_rooms import kind, model_of, scene_of

from ppd_ros.control import reasons
from ppd_ros.control.controller import Controller, Options
from ppd_ros.control.sensed import Sensed
from ppd_ros.model.file import load_model, write_tensors
from ppd_ros.model.steering import FollowingNetwork
from ppd_ros.physics.drives import Drives
from ppd_ros.physics.world import DRIVEN
from ppd_ros.scene.overlap import least_gap
from ppd_ros.simulation.messes import messes
from ppd_ros.simulation.runs import simulate, simulate_realistically
from ppd_ros.training.checks import check_changes

DOOR = shapely.box(0, 0, 7, 3) - (shapely.box(3.4, 0, 3.6, 3) - shapely.box(0, 1.1, 7, 1.9))
A, B = (kind(name, (0.6, 0.45), "diff") for name in "ab")
STARTS = np.array([[0.6, 0.5, 0], [0.6, 2.5, 0], [6.4, 0.5, 0], [6.4, 2.5, 0]])


def crossing():
    return model_of(scene_of(A, A, B, B, floor=DOOR), [STARTS[::-1]])


def drive(model, starts, options, sense=lambda step: {}):
    """The poses at each step. `sense` adds to what the controller is told."""
    controller, scene = Controller(model, options), model.scene
    drives, poses, velocities = Drives(scene.types, scene.responses), [starts], 0 * starts
    controller.start(starts[None])
    while (status := controller.status[0]).phase == "tidying":
        sensed = Sensed(poses[-1][None], velocities[None], **sense(len(poses)))
        after, velocities = drives.advance(poses[-1], velocities, controller.step(sensed)[0], 0.05)
        poses.append(after)
        time.sleep(0.01 * (options.background and status.mode == "planning"))
    assert status.phase == "tidy", status.reason
    assert least_gap(scene, np.array(poses[::2])) > 0.02
    return np.array(poses), controller.effort[0]


@pytest.mark.parametrize("room", ["dining", "fleet", "classroom", "doorway", "hall"])
def test_open_rooms_and_one_way_doors_are_left_to_M(room, models):
    model = load_model(models / f"{room}.safetensors")
    layouts = model.examples.layouts.poses[:1].repeat(6, axis=0)
    controller = Controller(model, Options(), len(layouts))
    controller.start(messes(model.scene, layouts, 5))
    assert {status.mode for status in controller.status} == {"steering"}


def test_a_door_that_is_crossed_both_ways_gets_a_timetable_and_waits_for_it_in_simulation():
    (outcome,) = simulate(crossing(), STARTS[None], Options())
    assert outcome.tidy and outcome.effort.timetables == 1 and outcome.run.times[-1] < 32
    assert outcome.effort.planning_steps + outcome.effort.following_steps == outcome.effort.steps
    assert outcome.effort.planning_steps > 0
    (alone,) = simulate(crossing(), STARTS[None], Options(recovery=False, patient=False))
    assert not alone.tidy and alone.effort.planning_steps == 0


def test_carts_that_are_packed_in_at_their_places_stay_still_while_another_is_tidied():
    block = [[0.4 + 0.7 * x, 0.33 + 0.55 * y, 0] for x in range(3) for y in range(3)]
    places = np.array([*block, [4, 3, 0]])
    start = places + np.random.default_rng(0).uniform(-0.02, 0.02, places.shape)
    start[-1] = 3.5, 1, 1
    (outcome,) = simulate(model_of(scene_of(*[A] * 10), [places]), start[None], Options())
    assert outcome.tidy and outcome.effort.timetables == 1
    assert np.ptp(outcome.run.poses[:, :9], axis=0).max() < 0.01


def test_the_planner_works_in_another_process_while_control_steps_go_on():
    assert drive(crossing(), STARTS, Options(background=True))[1].planning_steps > 1


def test_late_and_sluggish_bases_keep_to_one_timetable():
    (outcome,) = simulate_realistically(crossing(), STARTS[None], Options())
    assert outcome.tidy and outcome.effort.timetables == 1


def test_a_held_base_delays_only_those_that_depend_on_it():
    lone = kind("stool", 0.2)
    starts, places = (np.vstack([STARTS[::way], [2.4 + way * 0.3, 0.3, 0]]) for way in (1, -1))
    model = model_of(scene_of(A, A, B, B, lone, floor=DOOR), [places])
    held = np.array([[True, False, False, False, False]])
    poses, effort = drive(model, starts, Options(), lambda step: {"held": held * (30 < step < 400)})
    assert np.ptp(poses[60:400, 0], axis=0).max() < 1e-3
    assert np.abs(poses[399, 4] - places[4]).max() < 0.05
    assert effort.timetables == 1


def test_a_person_in_the_door_is_waited_for():
    def person(step):
        return {"people": np.array([[[3.5, 1.5, 0, 0, 0.3]]])} if step < 240 else {}

    poses, _ = drive(crossing(), STARTS, Options(), person)
    assert np.linalg.norm(poses[:240, :, :2] - [3.5, 1.5], axis=2).min() > 0.8 + 0.2


def test_a_hall_is_set_out_from_its_store_sooner_for_what_the_network_learned(models, tmp_path):
    model, rng = load_model(models / "venue.safetensors"), np.random.default_rng(0)
    start = model.sample(model.examples.layouts.poses[0], rng, "stored").places
    write_tensors(tmp_path / "untrained", FollowingNetwork().state_dict(), {})
    learned, guided = (
        next(simulate(model, start[None], Options(following=weights), "theatre"))
        for weights in (None, tmp_path / "untrained")
    )
    assert learned.tidy and least_gap(model.scene, learned.run.poses[::3]) > 0.02
    assert learned.run.times[-1] < min(75, guided.run.times[-1])


def test_each_change_of_label_is_checked_and_a_failure_is_explained():
    scene = scene_of(kind("a", 0.2), kind("b", 0.2), floor=shapely.box(0, 0, 3, 0.5))
    layouts = {"left": [0.4, 1.0], "right": [2.0, 2.6], "turned": [2.6, 2.0]}
    layouts = {name: np.array([[x, 0.25, 0] for x in xs]) for name, xs in layouts.items()}
    model, quick = model_of(scene, [*layouts.values()], [*layouts]), Options(patient=False)
    found = check_changes(model, layouts, quick, np.inf)
    assert [pair for pair, verdict in found.items() if not verdict] == [
        ("right", "left"),
        ("left", "right"),
    ]
    assert found["left", "turned"].startswith("failed: ")
    assert set(check_changes(model, layouts, quick, 0).values()) == {
        "not checked: the time ran out"
    }


def test_a_reason_gives_the_heading_if_that_is_off_and_blames_no_one_who_is_far():
    scene = scene_of(A, B, B)
    poses = np.array([[0, 0, 0.5], [0, 0.55, 0], [2, 1, 0]])
    places, routes = poses * [1, 1, 0], list(poses[:, None, :2])
    off = np.array([[0, 0.5 / A.yaw_tolerance], [0, 0], [0, 0]])
    now = reasons.Snapshot(scene, poses, places, np.full(3, DRIVEN), off, routes)
    assert reasons.worst(now) == "a_0 is at its place, but turned by 29°; in its way: b_1"


def test_a_body_that_sweeps_through_its_place_is_not_taken_to_be_in_it():
    place = np.array([[[2.0, 2, 0]]])
    controller = Controller(model_of(scene_of(A), place), Options())
    controller.start(place + [0, 0, 1])
    controller.step(Sensed(place + 1e-3, np.array([[[0, 0, -1.2]]])))
    assert controller.status[0].phase == "tidying"
    controller.step(Sensed(place + 1e-3, 0 * place))
    assert controller.status[0].phase == "tidy"
