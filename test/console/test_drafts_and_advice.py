import ast
import itertools
from pathlib import Path

import numpy as np
import pytest

import ppd_ros
from ppd_ros.console.advice import ADVICE, explain
from ppd_ros.console.drafts import touching
from ppd_ros.scene.overlap import find_overlap
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.scene.tables import read_layouts


@pytest.mark.parametrize("room", ["dining", "kitchen"])  # the kitchen's stools go under its table
def test_what_is_marked_is_what_a_layouts_file_would_refuse(rooms, room):
    scene, rng = read_scene(rooms / room / "scene.yaml"), np.random.default_rng(0)
    tidy = read_layouts(rooms / room / "layouts.csv", scene).poses[0]
    for spread in (0.0, 0.1, 0.3, 0.5, 1.0, 3.0):
        poses, expected = tidy + rng.normal(0, spread, tidy.shape), np.zeros(len(tidy), bool)
        poses[-1] = np.nan

        def alone(*indices, poses=poses):
            return np.where(np.isin(range(len(poses)), indices)[:, None], poses, np.nan)

        for k in range(len(tidy) - 1):
            expected[k] = bool(find_overlap(scene, alone(k)))
        for pair in itertools.combinations(range(len(tidy) - 1), 2):
            walled = [find_overlap(scene, alone(k)) for k in pair]
            if not any(walled) and find_overlap(scene, alone(*pair)):
                expected[list(pair)] = True
        found = touching(scene, poses)
        assert (found >= expected).all() and found.any() == expected.any()
        assert not find_overlap(scene, np.where(found[:, None], np.nan, poses))


def test_each_piece_of_advice_answers_something_that_the_node_says():
    said = [
        node.value
        for path in Path(ppd_ros.__file__).parent.rglob("*.py")
        if path.name != "advice.py"
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.Constant) and isinstance(node.value, str)
    ]
    assert [words for words, *_ in ADVICE if not any(words in text for text in said)] == []


def test_advice_names_the_object_that_it_is_about():
    told = explain("sofa: its colour is wrong; chair_1: its poses have stopped")
    assert told["what"] == "chair_1 is out of sight."


def test_a_reason_without_advice_is_passed_on():
    assert explain("the moon is full")["what"] == "The moon is full."
