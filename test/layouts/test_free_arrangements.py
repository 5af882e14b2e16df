"""Rooms whose tables stand anywhere, each with its chairs."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import shapely
from small_rooms import kind, layouts_of, scene_of

from ppd_ros.control.controller import Options
from ppd_ros.layouts.arrangements import find_arrangements
from ppd_ros.layouts.judge import judge
from ppd_ros.model.file import load_model, save_model
from ppd_ros.scene.overlap import least_gap
from ppd_ros.shipped import shipped
from ppd_ros.simulation.messes import messes
from ppd_ros.simulation.runs import simulate
from ppd_ros.training.clustering import find_clusters
from ppd_ros.training.freeing import free_where_possible
from ppd_ros.training.teaching import Teaching

TABLE, CHAIR = kind("table", (1.0, 0.6), symmetry=2), kind("chair", (0.4, 0.4))
FAR = 100 + 50j  # the room's corner; points are complex numbers here
FLOOR = shapely.box(100, 50, 108, 56)
SCENE = scene_of(TABLE, TABLE, *[CHAIR] * 4, floor=FLOOR)
SEAT = 0.62  # m from a table's centre
APART = 2.2  # m between tables' centres


def anywhere(rng, count=2):
    while True:
        centres = FAR + rng.uniform(1.2, 6.8, count) + 1j * rng.uniform(1.2, 4.8, count)
        if all(abs(a - b) > APART for a, b in itertools.combinations(centres, 2)):
            return centres, rng.uniform(-np.pi, np.pi, count)


def laid(rng, centres, headings):
    """Tables, then a chair on both sides of each, in any order and a little off."""
    facing = np.concatenate([headings + np.pi / 2, headings - np.pi / 2])
    points = np.concatenate([centres, np.tile(centres, 2) - SEAT * np.exp(1j * facing)])
    poses = np.column_stack([points.real, points.imag, np.concatenate([headings, facing])])
    count = len(centres)
    order = [*rng.permutation(count), *(count + rng.permutation(2 * count))]
    return rng.normal(poses, 0.004)[order]


def seating_error(poses):
    """How far [m] the worst seat is from a chair."""
    tables, chairs = poses[:2], poses[2:, 0] + 1j * poses[2:, 1]
    sides = SEAT * np.exp(1j * tables[:, 2]) * np.array([[1j], [-1j]])
    seats = (tables[:, 0] + 1j * tables[:, 1] + sides).ravel()
    return np.abs(seats[:, None] - chairs).min(axis=1).max()


def families(rule, scene=SCENE, count=60):
    rng = np.random.default_rng(0)
    examples = [laid(rng, *rule(rng)) for _ in range(count)]
    return free_where_possible(scene, find_arrangements(scene, layouts_of(examples)))


@pytest.fixture(scope="module")
def examples():
    rng = np.random.default_rng(0)
    return np.array([laid(rng, *anywhere(rng)) for _ in range(200)])


@pytest.fixture(scope="module")
def model(examples, tmp_path_factory):
    path = tmp_path_factory.mktemp("free") / "model.safetensors"
    teaching = Teaching(SCENE, layouts_of(examples))
    save_model(teaching.destination_only(shipped("models/steering.safetensors")), path)
    return load_model(path)


def test_samples_are_seated_spaced_spread_and_no_copies_of_examples(model, examples):
    rng = np.random.default_rng(1)
    samples = np.array([model.sample(m, rng).places for m in messes(SCENE, examples[:60], seed=1)])
    assert max(map(seating_error, samples)) < 0.01
    assert least_gap(SCENE, samples) > 0.1
    assert (np.ptp(samples[:, :2, :2], axis=(0, 1)) > [5.0, 3.0]).all()

    def nearest_example(layout):
        both = np.concatenate([examples[:, [0, 1], :2], examples[:, [1, 0], :2]])
        return np.linalg.norm(both - layout[:2, :2], axis=-1).max(axis=1).min()

    new = [laid(rng, *anywhere(rng)) for _ in range(60)]
    ours, theirs = (np.median([nearest_example(each) for each in some]) for some in (samples, new))
    assert ours > 0.7 * theirs


def test_examples_and_most_new_layouts_are_tidy_and_one_stray_is_not(model, examples):
    rng = np.random.default_rng(2)
    assert all(model.judge(example).tidy for example in examples[:40])
    assert sum(model.judge(laid(rng, *anywhere(rng))).tidy for _ in range(40)) > 28
    for k, example in enumerate(examples[:12]):
        stray = np.arange(6) == k % 6
        moved = example + stray[:, None] * [0.1, 0.12, 0]
        assert not model.judge(moved).tidy
        assert model.judge(moved, ignored=stray).tidy


def test_tables_too_close_or_beyond_the_examples_are_not_tidy(model):
    rng, headings = np.random.default_rng(3), np.zeros(2)
    assert model.judge(laid(rng, FAR + np.array([2 + 3j, 5 + 3j]), headings)).tidy
    assert not model.judge(laid(rng, FAR + np.array([3 + 3j, 4.15 + 3j]), headings)).tidy
    assert not model.judge(laid(rng, FAR + np.array([0.7 + 3j, 5 + 3j]), headings)).tidy


def test_a_stray_chair_goes_back_and_nothing_else_moves(model, examples):
    for example in examples[:10]:
        used = np.vstack([example[:5], [100.4, 50.4, 1.0]])
        goal = model.sample(used, np.random.default_rng(0))
        np.testing.assert_allclose(goal.places[:, :2], example[:, :2], atol=0.03)


@pytest.mark.parametrize("left_out", [{}, {"absent": ["table_0"]}, {"pinned": ["table_0"]}])
def test_messes_are_tidied_also_without_a_table_or_round_a_pinned_one(model, examples, left_out):
    starts = messes(SCENE, examples[:3], seed=4)
    if "pinned" in left_out:
        starts = examples[:3].copy()
        starts[:, 2:] = [[100.4 + 0.7 * k, 50.26, 0] for k in range(4)]
    for outcome in simulate(model, starts, Options(period=0.1), **left_out):
        assert outcome.tidy, outcome.reason
        assert least_gap(SCENE, outcome.run.poses) > 0
        assert "absent" in left_out or seating_error(outcome.run.poses[-1]) < 0.05


def parallel(rng):
    centres, headings = anywhere(rng)
    return centres, np.repeat(headings[0], 2)


def abreast(rng):
    centres = FAR + rng.uniform([1.2, 5.2], [2.8, 6.8]) + 1j * rng.uniform(1.2, 4.8)
    return centres, anywhere(rng)[1]


def opposite(rng):
    offset = rng.uniform(1.2, 2.8) + 1j * rng.uniform(-1.8, 1.8)
    return FAR + 4 + 3j + np.array([offset, -offset]), anywhere(rng)[1]


@pytest.mark.parametrize("rule", [parallel, abreast, opposite])
def test_tables_that_are_placed_with_regard_to_each_other_are_not_recombined(rule):
    kept, free = families(rule)
    assert (len(kept), free) == (60, ())


def test_a_table_that_always_stands_on_one_spot_has_to_stand_there():
    def one_fixed(rng):
        free = rng.uniform(3.6, 6.8) + 1j * rng.uniform(1.2, 4.8)
        return FAR + np.array([1.2 + 3j, free]), np.array([0, rng.uniform(-0.3, 0.3)])

    kept, free = families(one_fixed, count=100)
    rng, headings = np.random.default_rng(1), np.zeros(2)
    assert (kept, len(free)) == ((), 1)
    assert judge(SCENE, free, laid(rng, FAR + np.array([1.2 + 3j, 5 + 3j]), headings)).tidy
    assert not judge(SCENE, free, laid(rng, FAR + np.array([4 + 2j, 6.4 + 4j]), headings)).tidy


def test_tables_that_are_always_square_to_the_walls_may_not_be_askew():
    _, free = families(
        lambda rng: (anywhere(rng)[0], rng.integers(4, size=2) * np.pi / 2), count=150
    )
    rng, centres = np.random.default_rng(1), FAR + np.array([2 + 3j, 6 + 3j])
    assert judge(SCENE, free, laid(rng, centres, np.array([0, np.pi / 2]))).tidy
    assert not judge(SCENE, free, laid(rng, centres, np.array([0, 0.4]))).tidy


@pytest.mark.parametrize("chair", [CHAIR, kind("stool", 0.2, symmetry=0)])
def test_round_tables_and_stools_make_clusters_too(chair):
    table = kind("table", 0.3, symmetry=0)
    scene = replace(SCENE, types=(table, table, *[chair] * 4))
    kept, (free,) = families(anywhere, scene)
    assert kept == ()
    assert np.bincount(free.clusters.cluster_of).tolist() == [3, 3]
    np.testing.assert_allclose(free.clusters.periods, np.pi)


def test_a_wide_tolerance_does_not_make_a_chair_look_the_same_from_all_sides():
    scene, rng = scene_of(replace(CHAIR, yaw_tolerance=0.3)), np.random.default_rng(0)
    clusters = find_clusters(scene, rng.uniform([1, 1, 0], [4, 3, 0], (30, 1, 3)))
    assert clusters.periods.tolist() == [2 * np.pi]
