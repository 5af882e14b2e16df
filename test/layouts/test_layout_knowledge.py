"""What a model takes from its examples: what is tidy, and where a run goes."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import shapely
from small_rooms import kind, model_of, scene_of

from ppd_ros.errors import PpdError
from ppd_ros.layouts.arrangements import nearest_order
from ppd_ros.layouts.shifting import with_messes
from ppd_ros.simulation.messes import messes

CHAIR, TABLE = kind("chair", (0.4, 0.4)), kind("table", (1.2, 0.6), symmetry=2)
SCENE = scene_of(TABLE, CHAIR, CHAIR, CHAIR, floor=shapely.box(0, 0, 6, 5))
SHAPES = {
    "row": np.array([[3, 2.5, 0], [2.4, 3.2, -1.57], [3, 3.2, -1.57], [3.6, 3.2, -1.57]]),
    "round": np.array([[3, 2.5, 0], [2, 2.5, 0], [4, 2.5, 3.14], [3, 1.8, 1.57]]),
}


def example(rng, label, shift=None):
    shift = rng.uniform(-0.5, 0.5, 2) if shift is None else shift
    poses = SHAPES[label] + [*shift, 0] + rng.normal(0, 0.004, (4, 3))
    poses[0, 2] += np.pi * rng.integers(2)
    return poses[[0, *(1 + rng.permutation(3))]]


@pytest.fixture(scope="module")
def model():
    rng, labels = np.random.default_rng(0), ["row"] * 90 + ["round"] * 30
    examples = np.array([example(rng, label) for label in labels])
    model = model_of(SCENE, examples, labels)
    q = messes(SCENE, examples, 0)
    return replace(model, arrangements=tuple(with_messes(SCENE, a, q) for a in model.arrangements))


def test_shuffled_and_shifted_examples_become_one_arrangement_for_each_label(model):
    found = [(each.label, each.count, len(each.components)) for each in model.arrangements]
    assert found == [("row", 90, 2), ("round", 30, 2)]


@pytest.mark.parametrize("seed", range(10))
def test_a_room_is_tidy_exactly_when_every_object_is_within_its_tolerance(model, seed):
    rng = np.random.default_rng(seed)
    label = ["row", "round"][seed % 2]
    poses, which = example(rng, label, rng.uniform(-0.25, 0.25, 2)), rng.integers(4)
    assert (model.judge(poses).tidy, model.judge(poses).label) == (True, label)
    for change, tidy in (([0.03, 0, 0], True), ([0, 0.13, 0], False), ([0, 0, 0.11], False)):
        moved = poses + np.eye(4)[which, :, None] * change
        assert model.judge(moved).tidy == tidy
        assert model.judge(moved, ignored=np.arange(4) == which).tidy


def test_a_layout_shifted_beyond_the_examples_or_with_another_label_is_not_tidy(model):
    rng = np.random.default_rng(0)
    assert not model.judge(example(rng, "row", [0.6, 0])).tidy
    assert not model.judge(example(rng, "row"), "round").tidy


def test_what_lies_between_two_separate_places_is_not_tidy():
    rng = np.random.default_rng(0)
    model = model_of(SCENE, [example(rng, "row", [x, 0]) for x in [-0.2, 0.2] * 10])
    assert model.judge(example(rng, "row", [0.2, 0])).tidy
    assert not model.judge(example(rng, "row", [0, 0])).tidy


def test_samples_are_tidy_new_varied_near_the_mess_and_labelled_as_often_as_examples(model):
    rng = np.random.default_rng(1)
    starts = messes(SCENE, np.array([SHAPES["row"]] * 120), seed=1)
    goals = [model.sample(start, rng) for start in starts]
    assert 0.62 < Counter(goal.label for goal in goals)["row"] / len(goals) < 0.88
    rows = [k for k, goal in enumerate(goals) if goal.label == "row"]
    shifts = np.array([goals[k].places.mean(axis=0) - SHAPES["row"].mean(axis=0) for k in rows])[
        :, :2
    ]
    assert np.abs(shifts).max() < 0.51 and shifts.std(axis=0).min() > 0.2
    assert np.corrcoef(shifts[:, 0], starts[rows, :, 0].mean(axis=1))[0, 1] > 0.8
    row = model.arrangements[0]
    stored = row.layout(row.codes)[..., :2].mean(axis=1) - SHAPES["row"].mean(axis=0)[:2]
    assert np.median(np.linalg.norm(shifts[:, None] - stored, axis=2).min(axis=1)) > 0.01


def test_a_room_whose_chairs_were_only_pulled_out_goes_back_to_the_same_layout(model):
    used = SHAPES["round"] + [[0, 0, 0], [-0.5, 0, 0.2], [0.5, 0, 0], [0, -0.5, -0.2]]
    rng = np.random.default_rng(0)
    assert {model.sample(used, rng).label for _ in range(10)} == {"round"}


def test_labels_match_in_any_case_and_an_unknown_one_lists_the_known(model):
    assert model.sample(SHAPES["row"], np.random.default_rng(0), "ROUND").label == "round"
    with pytest.raises(PpdError, match="no label 'circle'; it knows row, round"):
        model.check_label("circle")


def test_a_new_scene_applies_or_says_to_retrain(model):
    slow = replace(TABLE, max_speed=0.1)
    assert model.with_scene(replace(SCENE, types=(slow, *SCENE.types[1:]))).scene.types[0] is slow
    filled = SCENE.floor.difference(shapely.box(2, 1.5, 4, 3.5))
    assert model.with_scene(replace(SCENE, floor=filled)).scene.floor is filled
    for change in (
        {"floor": shapely.box(0, 0, 2, 2)},
        {"frame": "odom"},
        {"types": (kind("sofa", 0.3),) * 4},
    ):
        with pytest.raises(PpdError, match="retrain"):
            model.with_scene(replace(SCENE, **change))


def test_examples_along_two_walls_do_not_make_the_middle_of_the_room_tidy():
    steps = np.arange(0.5, 3.6, 0.1)
    model = model_of(
        scene_of(CHAIR), [[[s, 0.5, 0]] for s in steps] + [[[0.5, s, 0]] for s in steps]
    )
    assert model.judge(np.array([[2.05, 0.5, 0]])).tidy
    assert not model.judge(np.array([[1.9, 1.9, 0]])).tidy


def test_every_example_is_tidy_however_rough_or_alike_they_are():
    rng = np.random.default_rng(0)
    grid = np.array([[1 + x, 1 + y, 0] for x in range(4) for y in range(3)], float)
    rough = grid + rng.normal(0, 0.03, (30, 12, 3))
    turned = grid + np.arange(9)[:, None, None] * [0, 0, 0.6]
    for examples in (rough, turned):
        model = model_of(scene_of(*[CHAIR] * 12), examples)
        assert all(model.judge(example).tidy for example in examples)


def test_twenty_thousand_examples_are_one_arrangement():
    examples = np.random.default_rng(0).normal([2, 2, 0], 0.003, (20_000, 1, 3))
    assert [each.count for each in model_of(scene_of(CHAIR), examples).arrangements] == [20_000]


def test_a_room_in_a_corner_of_the_examples_range_is_tidy(model):
    for corner in ([0.48, 0.48], [-0.48, 0.48], [0.48, -0.48], [-0.48, -0.48]):
        assert model.judge(example(np.random.default_rng(0), "row", corner)).tidy


def test_a_tidy_grid_is_not_taken_for_itself_one_row_along():
    grid = np.array([[1 + 0.55 * x, 1 + y, 0] for x in range(8) for y in range(2)])
    scene = scene_of(*[kind("robot", 0.17)] * 16, floor=shapely.box(0, 0, 7, 4))
    model = model_of(scene, [grid + [x, 0, 0] for x in (0, 0.3, 0.6, 0.7, 0.8)])
    assert model.judge(grid + [0.15, 0, 0]).tidy


def rough_rows(rng, count, shift=0.03):
    """A true layout of 20 chairs, and `count` examples that are 2 cm and 3° off it."""
    true = np.array([[1 + 0.7 * (k % 5), 0.8 + 0.8 * (k // 5), 0] for k in range(20)])
    noise = rng.normal(size=(count, 20, 3)) * [0.014, 0.014, np.radians(3)]
    return true, true + noise + rng.uniform(-shift, shift, (count, 1, 3)) * [1, 1, 0]


@pytest.mark.parametrize("seed", range(4))
def test_a_few_rough_examples_are_averaged_and_not_copied(seed):
    rng = np.random.default_rng(seed)
    _, examples = rough_rows(rng, 3)
    model = model_of(scene_of(*[kind("chair", (0.4, 0.4))] * 20), examples)
    places = model.sample(examples[0] + [0.3, 0.4, 2.0], rng).places
    mean = examples.mean(axis=0)
    error = places[nearest_order(model.scene, mean, places)] - mean
    assert np.ptp(error, axis=0).max() < 1e-6
    assert all(model.judge(example).tidy for example in examples)


def test_a_layout_shifts_to_suit_the_objects_that_stand_at_its_places():
    rng = np.random.default_rng(0)
    true, _ = rough_rows(rng, 1)
    examples = true + rng.uniform(-0.3, 0.3, (40, 1, 3)) * [1, 0, 0]
    model = model_of(scene_of(*[kind("chair", (0.4, 0.4))] * 20), examples)
    start = true + [0.1, 0.35, 2.0]
    start[:3] = true[:3] + [0.04, 0, 0]
    goal = model.sample(start, rng)
    assert goal.settled.tolist() == [True] * 3 + [False] * 17
    np.testing.assert_allclose(goal.places[:3], start[:3], atol=0.005)
