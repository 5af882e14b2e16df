"""Rules that the set network learns: a table stands anywhere, with a chair on both sides."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch
from small_rooms import kind, layouts_of, scene_of

from ppd_ros.control.controller import Options
from ppd_ros.layouts.relations import Relations
from ppd_ros.model.file import load_model, save_model
from ppd_ros.scene.adaptation import read_adaptation
from ppd_ros.scene.overlap import least_gap
from ppd_ros.scene.poses import compose
from ppd_ros.shipped import shipped
from ppd_ros.simulation.messes import messes
from ppd_ros.simulation.runs import simulate
from ppd_ros.training.teaching import Teaching

TABLE, CHAIR = kind("table", (1.0, 0.6), symmetry=2), kind("chair", (0.4, 0.4))
SCENE = scene_of(TABLE, CHAIR, CHAIR, floor=shapely.box(100, 50, 106, 55))
GROUP = np.array([[0, 0, 0], [0, 0.62, -np.pi / 2], [0, -0.62, np.pi / 2]])
UPDATES = 1000


def laid(rng):
    table = rng.uniform([101.2, 51.2, -np.pi], [104.8, 53.8, np.pi])
    return rng.normal(compose(table, GROUP), 0.004)


def seating_error(poses, seats=2):
    """How far [m] the worst of so many seats is from a chair."""
    apart = np.linalg.norm(compose(poses[0], GROUP)[1:, None, :2] - poses[1:, :2], axis=-1)
    return np.sort(np.nanmin(apart, axis=1))[seats - 1]


EXAMPLES = np.array([laid(np.random.default_rng(seed)) for seed in range(100)])


def is_new(poses):
    return np.linalg.norm(EXAMPLES[:, 0, :2] - poses[0, :2], axis=1).min() > 1e-3


def taught(updates):
    torch.set_num_threads(1)
    teaching = Teaching(SCENE, layouts_of(EXAMPLES), rule_updates=updates)
    return teaching.destination_only(shipped("models/steering.safetensors"))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    save_model(taught(UPDATES), path := tmp_path_factory.mktemp("rules") / "model.safetensors")
    return load_model(path)


def samples(model, count):
    rng = np.random.default_rng(1)
    return np.array([model.sample(m, rng).places for m in messes(SCENE, EXAMPLES[:count], seed=1)])


def test_samples_are_seated_spread_and_no_copies_of_examples(model):
    found = samples(model, 20)
    assert max(map(seating_error, found)) < 0.02
    assert (np.ptp(found[:, 0, :2], axis=0) > [2.0, 1.5]).all()
    assert all(map(is_new, found))


def test_without_training_only_examples_are_given():
    model = taught(0)
    assert not any(map(is_new, samples(model, 3)))
    assert not model.judge(laid(np.random.default_rng(1000))).tidy


def test_examples_and_most_new_layouts_are_tidy_and_one_stray_is_not(model):
    rng = np.random.default_rng(1000)
    assert all(model.judge(example).tidy for example in EXAMPLES[:20])
    assert sum(model.judge(laid(rng)).tidy for _ in range(20)) > 16
    for k in range(6):
        stray = np.arange(3) == k % 3
        moved = laid(rng) + stray[:, None] * [0.1, 0.12, 0]
        assert not model.judge(moved).tidy
        assert k % 3 == 0 or model.judge(moved, ignored=stray).tidy


def test_a_group_that_is_nearer_to_a_wall_than_any_example_is_not_tidy(model):
    assert model.judge(compose(np.array([103, 52.5, 0]), GROUP)).tidy
    assert not model.judge(compose(np.array([100.6, 52.5, 0]), GROUP)).tidy


def test_a_stray_chair_goes_back_and_nothing_else_moves(model):
    rng = np.random.default_rng(1001)
    for layout in [laid(rng) for _ in range(5)]:
        goal = model.sample(np.vstack([layout[:2], [100.4, 50.4, 1.0]]), rng)
        np.testing.assert_allclose(goal.places[:, :2], layout[:, :2], atol=0.03)
        assert goal.settled.tolist() == [True, True, False]


def test_a_new_obstacle_is_kept_clear_of(model):
    pillar = shapely.box(102.7, 52.2, 103.3, 52.8)
    model = model.with_scene(replace(SCENE, floor=SCENE.floor.difference(pillar)))
    found = samples(model, 8)
    assert least_gap(model.scene, found) > 0 and all(map(is_new, found))


@pytest.mark.parametrize(
    ("options", "use", "seats"),
    [
        ({}, "", 2),
        ({"absent": ["chair_2"]}, "", 1),
        ({"pinned": ["table_0"]}, "", 2),
        ({"pinned": ["chair_2"]}, "", 1),
        ({}, "chair=1", 1),
    ],
)
def test_messes_are_tidied_to_new_layouts_whatever_is_left_out(model, options, use, seats):
    start = np.array([[[103.1, 52.6, 0.3], [104.9, 53.9, 2.0], [100.3, 50.3, 0.0]]])
    model = model.adapted(read_adaptation(SCENE, use))
    (outcome,) = simulate(model, start, Options(period=0.1), **options)
    assert outcome.tidy, outcome.reason
    assert least_gap(SCENE, outcome.run.poses) > 0
    end = outcome.run.poses[-1]
    assert seating_error(end, seats) < 0.05 and (seats == 2 or not seating_error(end) < 0.5)
    assert np.linalg.norm(EXAMPLES[:, 0, :2] - end[0, :2], axis=1).min() > 0.01


def test_a_chair_of_another_table_may_not_stand_as_near_as_a_tables_own_do():
    scene, pair = scene_of(*[CHAIR] * 4), np.array([[0, 0, 0], [0.6, 0, 0]])
    relations = Relations(("chair",), torch.tensor(1.0), examples=1)
    relations.add(scene, np.vstack([pair + [1, 1, 0], pair + [3, 3, 0]]))
    assert relations.strange(scene, np.vstack([pair + [1, 1, 0], pair + [3, 1, 0]]), 1) == 0
    assert relations.strange(scene, np.vstack([pair + [1, 1, 0], pair + [2.2, 1, 0]]), 1) == 4
