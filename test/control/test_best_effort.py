"""Six chairs round a table, of whose places some cannot be had."""

from pathlib import Path

import numpy as np
import pytest
import shapely
from small_rooms import model_of

from ppd_ros.control.controller import Options
from ppd_ros.scene.overlap import least_gap
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.scene.tables import read_layouts, read_starts
from ppd_ros.simulation.runs import simulate

CASE = Path(__file__).parent / "seated"
SCENE = read_scene(CASE / "scene.yaml")
EXAMPLES = read_layouts(CASE / "layouts.csv", SCENE).poses
STARTS = np.array([*read_starts(CASE / "starts.csv", SCENE).values()])
CHAIR = SCENE.types[0].footprint.parts[0]


@pytest.fixture(scope="module")
def model():
    return model_of(SCENE, EXAMPLES)


def filled(outcome):
    final = outcome.run.poses[-1]
    return (
        np.linalg.norm(final[:, None, :2] - EXAMPLES[0, :, :2], axis=-1).min(axis=0) < 0.12
    )  # examples vary


def test_every_place_that_a_pinned_chair_leaves_free_is_filled(model):
    outcomes = list(simulate(model, STARTS, Options(), pinned=["chair_2"]))
    for start, outcome in zip(STARTS, outcomes, strict=True):
        free = shapely.distance(CHAIR.core(EXAMPLES[0]), CHAIR.core(start[1])) > 0
        assert filled(outcome)[free].sum() == min(free.sum(), 5), outcome.reason
        assert outcome.tidy == (free.sum() >= 5) and least_gap(SCENE, outcome.run.poses) > 0
        assert outcome.tidy or outcome.reason.count("chair_2 (pinned) covers it") == 2
        for name in outcome.reason.partition("left over: ")[2].split():
            parked = outcome.run.poses[-1, SCENE.names.index(name), :2]
            assert np.linalg.norm(EXAMPLES[0, :, :2] - parked, axis=1).min() > 0.5
    assert not all(outcome.tidy for outcome in outcomes)


def test_an_obstacle_that_is_added_to_the_scene_leaves_only_its_place_empty(model):
    scene = read_scene(CASE / "bag-on-a-place.yaml")
    (outcome,) = simulate(model.with_scene(scene), STARTS[:1], Options())
    assert not outcome.tidy and "chair at (2.7, 1.6) is empty" in outcome.reason
    assert filled(outcome).sum() == 5 and least_gap(scene, outcome.run.poses) > 0
