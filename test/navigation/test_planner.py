"""Timetables, judged by Shapely: however late any body is, none touches another."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch
from small_rooms import kind, scene_of

from ppd_ros.model.steering import FollowingNetwork, Steering
from ppd_ros.navigation import planner
from ppd_ros.navigation.places import survey
from ppd_ros.navigation.planner import plan
from ppd_ros.navigation.problem import Problem
from ppd_ros.navigation.roadmap import Roadmap
from ppd_ros.navigation.signals import Signals
from ppd_ros.navigation.work import Work
from ppd_ros.physics.drives import Drives
from ppd_ros.physics.simulator import Simulator
from ppd_ros.physics.world import DRIVEN, World
from ppd_ros.scene.kd_tree import KDTree
from ppd_ros.scene.overlap import least_gap
from ppd_ros.scene.poses import wrap
from ppd_ros.simulation.messes import messes
from ppd_ros.training.rooms import generate, storeroom


def planned(scene, starts, places, seed=0):
    starts, places = np.array(starts, float), np.array(places, float)
    return plan(Problem.of(scene, starts, places, np.zeros(len(starts), bool)), seed, Work())


def in_any_order(scene, timetable, rng):
    """The poses after each step, in which some of the bodies that are cleared take a stride."""
    rows, firsts, waits = timetable.samples.rows, timetable.samples.firsts, timetable.dependencies
    at, speeds = firsts[:-1].copy(), rng.uniform(0.1, 1, len(firsts) - 1)
    frames = [at.copy()]
    while (going := at < firsts[1:] - 1).any():
        going &= ~np.isin(at, waits["sample"][at[waits["other"]] < waits["passed"]])
        assert going.any(), "a deadlock"
        at += going & (rng.random(len(at)) < speeds / speeds[going].max())
        frames.append(at.copy())
    return rows["pose"][np.array(frames)] + np.append(scene.bounds.mean(axis=0), 0)


def assert_sound(scene, starts, places, seed=0):
    timetable = planned(scene, starts, places, seed).timetable
    poses = in_any_order(scene, timetable, np.random.default_rng(seed))
    assert least_gap(scene, poses) > 0.5 * scene.clearance
    assert [scene.types[k] for k in timetable.places] == list(scene.types)
    assert sorted(timetable.places) == list(range(len(starts)))
    assert np.abs(poses[0] - starts)[:, :2].max() < 0.035
    assert np.abs(poses[-1] - np.array(places)[timetable.places])[:, :2].max() < 0.025
    steps, headings = np.diff(poses, axis=0), (poses[1:, :, 2] + poses[:-1, :, 2]) / 2
    local = (steps[..., 0] + 1j * steps[..., 1]) * np.exp(-1j * headings)
    assert np.abs(local.imag[:, scene.each("drive") == "diff"]).max(initial=0) < 0.004
    assert local.real[:, scene.each("max_reverse_speed") == 0].min(initial=0) > -1e-4
    return poses


@pytest.mark.parametrize("seed", range(6))
def test_no_delay_leads_to_contact_or_deadlock_in_generated_rooms(seed):
    rng = np.random.default_rng(seed)
    room = storeroom(rng) if seed % 2 else generate(rng, divided=True)
    assert_sound(room.scene, messes(room.scene, room.layouts[:1], seed)[0], room.layouts[0], seed)


def test_carts_change_sides_through_one_door():
    floor = shapely.box(0, 0, 7, 3) - (shapely.box(3.4, 0, 3.6, 3) - shapely.box(0, 1.1, 7, 1.9))
    a, b = (kind(name, (0.6, 0.45), "diff") for name in "ab")
    starts = [[x, y, 0] for x in (0.6, 6.4) for y in (0.5, 1.5, 2.5)]
    assert_sound(scene_of(a, a, a, b, b, b, floor=floor), starts, starts[::-1])


def test_a_dead_end_is_emptied_and_refilled_the_other_way_round():
    floor = shapely.box(0, 0, 3, 3) | shapely.box(3, 1.15, 5.4, 1.85)
    places = [[x, 1.5, 0] for x in (3.5, 4.25, 5.0)]
    carts = [kind(name, (0.6, 0.45), "diff") for name in "abc"]
    assert_sound(scene_of(*carts, floor=floor), places[::-1], places)


def test_a_room_with_two_free_cells_is_sorted_by_the_joint_search(monkeypatch):
    monkeypatch.setattr(planner, "MOST_MOVES", 0)
    cells = [[0.35 + 0.6 * x, 0.35 + 0.6 * y, 0] for y in range(3) for x in range(3)][:7]
    boxes = [kind(name, (0.5, 0.5), symmetry=4) for name in "abcdefg"]
    assert_sound(scene_of(*boxes, floor=shapely.box(0, 0, 1.9, 1.9)), cells[::-1], cells)


@pytest.mark.parametrize("size", [(0.5, 0.5), 0.25])
def test_two_colours_change_ends_of_a_full_room_sooner_by_negotiation(size, monkeypatch):
    cells = np.array([[0.35 + 0.6 * x, 0.35 + 0.6 * y, 0] for y in range(4) for x in range(4)])
    red, blue = (kind(name, size, symmetry=4) for name in ("red", "blue"))
    scene = scene_of(*[red] * 8, *[blue] * 8, floor=shapely.box(0, 0, 2.5, 3.7))
    assert_sound(scene, cells[::-1], cells)
    negotiated = planned(scene, cells[::-1], cells).timetable.length
    monkeypatch.setattr(planner, "MOST_MOVES", 0)
    assert negotiated < 0.8 * planned(scene, cells[::-1], cells).timetable.length


@pytest.mark.parametrize("gap, yaw", [(0.055, -0.02), (0.07, 0), (0.1, 0.004)])
def test_a_table_gets_out_of_a_corner_with_no_finer_graph(gap, yaw, monkeypatch):
    scene = scene_of(kind("table", (1.6, 0.8), "diff", symmetry=2), floor=shapely.box(0, 0, 7, 5))
    monkeypatch.setattr(planner, "FINENESSES", 1)
    assert_sound(scene, [[6.1, 0.4 + gap + 0.8 * abs(yaw), yaw]], [[2, 3, np.pi / 2]])


def test_a_long_bench_turns_through_a_door_that_it_passes_only_lengthwise():
    floor = shapely.box(0, 0, 6, 5) - (shapely.box(0, 3.3, 6, 3.45) - shapely.box(2.5, 0, 3.5, 5))
    scene = scene_of(kind("bench", (1.7, 0.45), "diff"), floor=floor)
    poses = assert_sound(scene, [[1, 4.3, 0]], [[4.5, 0.5, np.pi]])
    assert abs(wrap(poses[-1, 0, 2] - np.pi)) < 0.02


def test_a_base_that_cannot_reverse_makes_its_turn_although_it_has_overshot():
    scene, start = scene_of(kind("cart", (0.6, 0.45), "diff", reverse=0)), np.array([[2.0, 2, 0]])
    world, place = World([scene]), start + [0, 0, 1.5]
    roadmap, signals = Roadmap(world), Signals(world)
    signals.post(0, planned(scene, start, place).timetable)
    drives, pose, velocity = (
        Drives(scene.types, scene.responses),
        start + [0.06, 0.02, 0],
        0 * start,
    )
    steering = Steering(
        FollowingNetwork(), roadmap, survey(roadmap, world.local(place)), signals, 0.05
    )
    for _ in range(100):
        signals.update(world.local(pose))
        command = steering(Simulator(world, 0.05).observe(world.local(pose))).detach().numpy()
        pose, velocity = drives.advance(pose, velocity, command, 0.05)
    assert pose[0, 2] == pytest.approx(1.5, abs=0.05)


def test_a_body_at_its_place_stays_there_unless_it_is_in_the_way():
    scene = scene_of(kind("a", 0.2), kind("b", 0.2))
    starts, places = np.array([[[1, 2, 0], [2.5, 2, 0]], [[4, 2, 0], [2.5, 2, 0]]], float)
    timetable = plan(
        Problem.of(scene, starts, places, np.array([False, True])), 0, Work()
    ).timetable
    assert np.diff(timetable.samples.firsts)[1] == 1


@pytest.mark.parametrize("off, moves", [(0.0, False), (0.035, True)])
def test_a_body_within_its_tolerance_moves_if_it_crowds_an_empty_place(off, moves):
    table = kind("table", (1.6, 0.8), "diff", symmetry=2)
    scene = scene_of(table, table, floor=shapely.box(0, 0, 7, 5))
    places = np.array([[2.6, 0, 0], [2.6, 0.88, 0]])
    starts = np.array([[2.6, off, 0.004], [-1, 0, 1]])
    problem = Problem(scene, starts, places, np.full(2, DRIVEN), np.array([True, False]), 0.012)
    assert (np.diff(plan(problem, 0, Work()).timetable.samples.firsts)[0] > 1) == moves


def test_a_seed_gives_one_plan_and_one_count_of_its_time():
    room = storeroom(np.random.default_rng(3))
    starts = messes(room.scene, room.layouts[:1], 0)[0]
    one, other = (planned(room.scene, starts, room.layouts[0]) for _ in range(2))
    assert one.seconds == other.seconds > 0
    assert one.timetable.samples.rows.tobytes() == other.timetable.samples.rows.tobytes()


def test_a_body_that_cannot_turn_the_corner_is_named_and_one_that_can_is_not():
    floor = shapely.box(0, 0, 4, 0.7) | shapely.box(3.3, 0, 4, 4)
    stool, bench = kind("stool", 0.15), kind("bench", (1.8, 0.4), "diff")
    starts, places = [[3.65, 3.7, 0], [1.2, 0.35, 0]], [[3.65, 3.7, 0], [3.65, 2.2, np.pi / 2]]
    assert planned(scene_of(stool, bench, floor=floor), starts, places).cut_off == 1
    short = replace(bench, footprint=kind("", (0.4, 0.4)).footprint)
    assert planned(scene_of(stool, short, floor=floor), starts, places).timetable


def test_a_tree_of_many_points_at_zero_is_built_with_denormals_flushed():
    points = np.zeros((30, 2))
    points[20:, 1] = 1000
    torch.set_flush_denormal(True)
    assert len(KDTree(points).query_pairs(1)) == 20 * 19 / 2 + 10 * 9 / 2
