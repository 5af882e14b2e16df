"""Whole runs in simulation, judged by Shapely and by where the objects end."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from small_rooms import kind, model_of, scene_of

from ppd_ros.control.controller import Controller, Options
from ppd_ros.control.sensed import Sensed
from ppd_ros.errors import PpdError
from ppd_ros.model.file import load_model
from ppd_ros.physics.drives import Drives
from ppd_ros.scene.overlap import least_gap
from ppd_ros.scene.poses import wrap
from ppd_ros.scene.scene import Response
from ppd_ros.scene.tables import read_layouts
from ppd_ros.simulation.messes import messes
from ppd_ros.simulation.runs import simulate

CHAIR, TABLE = kind("chair", (0.45, 0.45)), kind("table", (1.4, 0.8), symmetry=2)
SEATED = [[2.5, 2, 0], [2.5, 2.8, -np.pi / 2], [2.5, 1.2, np.pi / 2]]
PARKED = np.array([[9.2, 0.65 * k, np.pi] for k in range(1, 9)])


def run(model, start, options=None, **asked):
    (outcome,) = simulate(model, np.array([start], float), options or Options(), **asked)
    assert least_gap(model.scene, outcome.run.poses) > 0
    return outcome


def assert_at(poses, places):
    assert np.linalg.norm((poses - places)[:, :2], axis=1).max() < 0.05
    assert np.abs(wrap((poses - places)[:, 2])).max() < np.radians(5)


@pytest.mark.parametrize(
    "room", ["dining", "fleet", "classroom", "doorway", "hall", "kitchen", "pitlane"]
)
def test_each_shipped_model_tidies_new_messes_without_contact(room, models, rooms):
    model = load_model(models / f"{room}.safetensors")
    examples = read_layouts(rooms / room / "layouts.csv", model.scene).poses
    starts = messes(model.scene, examples[: 1 if room == "hall" else 3], seed=11)
    assert not any(model.judge(start).tidy for start in starts)
    for outcome in simulate(model, starts, Options()):
        assert outcome.tidy, outcome.reason
        assert least_gap(model.scene, outcome.run.poses[::2]) > 0.02
        np.testing.assert_array_equal(outcome.run.poses[-1], outcome.run.poses[-2])


def test_M_takes_a_chair_and_a_table_round_each_other_without_recovery():
    model = model_of(scene_of(TABLE, CHAIR), [SEATED[:2]])
    outcome = run(model, [[2.5, 2.7, 0], [2.5, 1.8, 0]], Options(recovery=False, patient=False))
    assert_at(outcome.run.poses[-1], SEATED[:2])
    assert outcome.effort.shielded < 0.15 * outcome.effort.commands


def test_two_carts_that_each_wait_for_room_to_park_get_in_without_recovery(models):
    model = model_of(load_model(models / "doorway.safetensors").scene, [PARKED])
    start = PARKED.copy()
    start[1:3] += [[-0.72, 0.07, 0.34], [-1.13, 0.02, -0.05]]
    outcome = run(model, start, Options(recovery=False, patient=False))
    assert outcome.tidy, outcome.reason


def test_a_tidy_room_is_left_alone_and_a_nearly_tidy_one_is_completed():
    model = model_of(scene_of(TABLE, CHAIR, CHAIR), [SEATED])
    tidy = np.add(SEATED, [[0.02, 0, 0.03], [0, 0.02, 0], [0, 0, 0]])
    assert np.ptp(run(model, tidy).run.poses, axis=0).max() < 1e-9
    outcome = run(model, [*SEATED[:2], [4.2, 0.6, 0]])
    assert outcome.tidy
    assert np.ptp(outcome.run.poses[:, :2], axis=0).max() < 0.05


@pytest.mark.parametrize("size", [0.2, (0.5, 0.3)])
def test_a_timetable_swaps_two_robots_in_a_corridor_by_way_of_an_alcove(size):
    floor = shapely.box(0, 0, 5, 0.7).union(shapely.box(2, 0, 2.9, 1.6))
    scene = scene_of(kind("a", size, "diff"), kind("b", size, "diff"), floor=floor)
    places = [[4.4, 0.35, 0], [3.6, 0.35, 0]]
    outcome = run(model_of(scene, [places]), [[0.5, 0.35, 0], [1.3, 0.35, 0]])
    assert_at(outcome.run.poses[-1], places)
    assert 0 < outcome.effort.following_steps < outcome.effort.steps


@pytest.mark.parametrize(
    ("recovery", "cause", "seconds"),
    [(True, "no order of moves", (0, 23)), (False, "no progress for 30 s", (30, 40))],
)
def test_with_no_way_past_a_run_ends_blocked_and_names_who_is_in_the_way(recovery, cause, seconds):
    scene = scene_of(kind("a", 0.2), kind("b", 0.2), floor=shapely.box(0, 0, 3, 0.6))
    model = model_of(scene, [[[2.5, 0.3, 0], [1.7, 0.3, 0]]])
    outcome = run(model, [[0.4, 0.3, 0], [1.2, 0.3, 0]], Options(recovery=recovery))
    assert cause in outcome.reason
    assert "a_0" in outcome.reason and "b_1" in outcome.reason
    assert seconds[0] < outcome.run.times[-1] < seconds[1]


def test_a_base_that_cannot_reverse_never_does():
    cart = kind("cart", (0.6, 0.4), "diff", reverse=0.0)
    places = [[4.4, 1.7, 0], [4.4, 2.25, 0]]
    outcome = run(model_of(scene_of(cart, cart), [places]), [[3.5, 0.8, 2], [1, 3, 3]])
    assert outcome.tidy
    steps, headings = np.diff(outcome.run.poses, axis=0), outcome.run.poses[1:, :, 2]
    assert (steps[..., 0] * np.cos(headings) + steps[..., 1] * np.sin(headings)).min() > -1e-4


def test_the_rest_tidy_around_absent_and_pinned_objects():
    model = model_of(scene_of(TABLE, CHAIR, CHAIR), [SEATED])
    start = [[1.2, 2, 1], [4, 1, 0], [4.2, 3.2, 0]]
    pinned = run(model, start, pinned=["chair_1"])
    assert np.ptp(pinned.run.poses[:, 1], axis=0).max() < 1e-9
    assert_at(pinned.run.poses[-1, 2:], SEATED[1:2])
    absent = run(model, start, absent=["chair_2"])
    assert absent.tidy and np.isnan(absent.run.poses[:, 2]).all()
    with pytest.raises(PpdError, match="no object 'stool'"):
        run(model, start, absent=["stool"])


def test_a_pinned_object_in_a_door_or_on_a_place_leaves_a_place_empty_and_is_named():
    walls = shapely.box(2.4, 0, 2.6, 4).difference(shapely.box(2, 1.5, 3, 2.5))
    scene = scene_of(kind("cart", (0.6, 0.5)), CHAIR, floor=shapely.box(0, 0, 5, 4) - walls)
    model = model_of(scene, [[[4, 3, 0], [4, 1, 0]]])
    for spot in ([2.5, 2, 0], [4.1, 3, 0]):
        outcome = run(model, [[1, 1, 0], spot], pinned=["chair_1"])
        assert "cart_0" in outcome.reason and "chair_1 (pinned)" in outcome.reason
        assert "place for a cart at (4.0, 3.0) is empty" in outcome.reason
        assert outcome.run.times[-1] < 20


def test_a_room_far_from_the_origin_is_tidied_as_well():
    far = np.array([5e5, -4e6, 0])
    scene = scene_of(TABLE, CHAIR, CHAIR, floor=shapely.box(*far[:2], *(far[:2] + [5, 4])))
    outcome = run(model_of(scene, [SEATED + far]), [[1.2, 2, 1], [4, 3.2, 0], [4.2, 1, 0]] + far)
    assert_at(outcome.run.poses[-1, 1:], (SEATED + far)[1:])


def test_an_object_keeps_its_distance_from_a_person_and_gets_past():
    scene = scene_of(CHAIR)
    controller, drives = (
        Controller(model_of(scene, [[[4.5, 2, 0]]]), Options()),
        Drives(scene.types, scene.responses),
    )
    pose, velocity, person = (
        np.array([[0.5, 2.1, 0]]),
        np.zeros((1, 3)),
        np.array([2.5, 2, 0, 0, 0.3]),
    )
    controller.start(pose[None])
    gaps = []
    while controller.status[0].phase == "tidying":
        command = controller.step(Sensed(pose[None], velocity[None], people=person[None, None]))
        pose, velocity = drives.advance(pose, velocity, command[0], 0.05)
        gaps.append(CHAIR.footprint.outline(pose[0]).distance(shapely.Point(person[:2])) - 0.3)
    assert controller.status[0].phase == "tidy"
    assert min(gaps) >= 0.5


def test_an_object_that_has_arrived_does_not_dither_in_the_dead_band():
    model = model_of(scene_of(CHAIR, kind("stool", 0.2)), [[[1, 1, 0], [4, 3, 0]]])
    controller = Controller(model, Options(least_speed=0.03, least_turn_rate=0.05))
    poses = np.array([[[1.008, 1, 0.015], [3.92, 3, 0]]])
    controller.start(poses)
    for _ in range(20):
        commands = controller.step(Sensed(poses, 0 * poses))[0]
        assert not commands[0].any()
        assert commands[1, 0] >= 0.0299


def test_a_tidy_room_with_tight_gaps_and_a_pinned_object_is_left_alone():
    row, apart = [[2, 2, 0], [2.48, 2, 0]], [[1, 1, 0], [4, 3, 0]]
    model = model_of(scene_of(CHAIR, CHAIR), [row, apart], ["row", "apart"])
    outcome = run(model, [[2.035, 2, 0], [2.51, 2, 0]], pinned=["chair_0"])
    assert (outcome.tidy, outcome.label) == (True, "row")
    assert np.ptp(outcome.run.poses, axis=0).max() < 1e-9


def test_an_object_pinned_on_its_own_place_does_not_block_a_close_neighbour():
    scene = replace(scene_of(CHAIR, kind("stool", 0.2)), clearance=0.1)
    model = model_of(scene, [[[2, 2, 0], [2.445, 2, 0]]])
    assert run(model, [[2, 2, 0], [4, 2, 0]], pinned=["chair_0"]).tidy


def test_a_cart_that_starts_side_on_to_a_wall_and_too_close_gets_away():
    model = model_of(scene_of(kind("cart", (0.6, 0.4), "diff")), [[[4, 3, 0]]])
    assert run(model, [[1, 0.22, 0]]).tidy


def test_a_door_that_does_not_leave_the_clearance_is_known_at_once_to_cut_the_way():
    walls = shapely.box(2.4, 0, 2.6, 4).difference(shapely.box(2, 1.5, 3, 1.99))
    model = model_of(scene_of(CHAIR, floor=shapely.box(0, 0, 5, 4) - walls), [[[4, 3, 0]]])
    outcome = run(model, [[1, 1, 0]])
    assert "a wall or an obstacle of the scene cuts the way" in outcome.reason
    assert outcome.run.poses[..., 0].max() < 2 and "progress" not in outcome.reason


def test_simulated_bases_are_ideal_whatever_the_calibration_and_may_take_their_time():
    slow = replace(kind("cart", 0.2, "diff", reverse=0.02), max_speed=0.02)
    model = model_of(scene_of(slow, response=Response((1.2, 1.2, 1.2))), [[[3.6, 1, 0]]])
    outcome = run(model, [[1, 1, 0]], Options(period=0.1))
    assert outcome.tidy and outcome.run.times[-1] > 125
    assert np.abs(np.diff(outcome.run.poses[..., 0], axis=0)).max() < 0.02 * 0.1 * 1.01


@pytest.mark.parametrize(("size", "ahead"), [(0.17, 0.0), ((0.7, 0.5), 1.0)])
def test_a_differential_drive_off_to_one_side_of_its_place_parks_without_sticking(size, ahead):
    cart = kind("cart", size, "diff")
    places = np.array([[4.4, 1.35, 0], [4.4, 2, 0], [4.4, 2.65, 0]])
    starts = np.array([places] * 8)
    starts[:, 1] += np.column_stack([[-ahead] * 8, np.linspace(0.06, 0.22, 8), [0.3, -0.3] * 4])
    model = model_of(scene_of(cart, cart, cart), [places])
    for outcome in simulate(model, starts, Options(recovery=False)):
        assert outcome.tidy and outcome.run.times[-1] < 10
