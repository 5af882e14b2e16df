"""The three table-and-chair tasks, and their oracles."""

import numpy as np
import pytest

from benchmarks.tables.layouts_rules import COMPARED, TASKS
from ppd_ros.scene.overlap import least_gap
from ppd_ros.scene.poses import compose, relative
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.scene.tables import read_layouts


def exact(name):
    return COMPARED[name].layout(np.random.default_rng(0), noise=0.0)


@pytest.mark.parametrize("name", TASKS)
def test_examples_are_right_and_a_mess_or_one_chair_off_is_not(name, tmp_path):
    task = TASKS[name]
    scene = read_scene(task.write(tmp_path, seed=1, examples=6) / "scene.yaml")
    examples = read_layouts(tmp_path / "layouts.csv", scene).poses
    assert all(0.03 < task.fit(each).excess < 0.6 for each in examples)
    mess = task.mess(np.random.default_rng(1))
    assert task.fit(mess).excess > 3
    assert task.clearance(mess[None]) == pytest.approx(least_gap(scene, mess[None]))
    assert task.clearance(np.stack([mess, mess[[0, 1, 3, 2, *range(4, len(mess))]]])) <= 0
    for change in ([0.09, 0, 0], [0, 0.09, 0], [0, 0, 0.12]):
        poses = exact(name)
        poses[4] = compose(poses[4], np.array(change))
        assert task.fit(poses).excess > 1


def test_tables_that_are_not_parallel_are_wrong():
    poses, own = exact("symmetry"), [0, 2, 3, 4, 8, 9, 10]
    poses[own] = compose(poses[0] + [0, 0, 0.15], relative(poses[0], poses[own]))
    assert TASKS["symmetry"].fit(poses).excess > 1


def test_a_side_with_two_shapes_is_wrong():
    poses = exact("grouping")
    poses[[2, 8]] = poses[[8, 2]]
    assert TASKS["symmetry"].fit(poses).excess < 1e-6 < 1 < TASKS["grouping"].fit(poses).excess
