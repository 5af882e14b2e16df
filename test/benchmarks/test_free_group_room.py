"""The room of freely placed groups, and its oracle."""

import numpy as np
import pytest

from benchmarks.tables import layouts_room as room
from ppd_ros.scene.overlap import least_gap
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.scene.tables import read_layouts

TABLES = np.array([[1.5, 2.0, 0.0], [4.5, 2.0, 0.0], [7.0, 4.5, 1.0]])


def test_the_package_reads_its_examples_and_the_oracle_finds_only_hand_noise(tmp_path):
    room.write(tmp_path, seed=1, examples=8)
    scene = read_scene(tmp_path / "scene.yaml")
    examples = read_layouts(tmp_path / "layouts.csv", scene).poses
    assert all(0.003 < room.fit(each).distance < 0.025 for each in examples)
    assert all(room.fit(each).excess < 0.5 for each in examples)
    mess = room.mess(np.random.default_rng(1))
    assert room.fit(mess).excess > 5
    for poses in (examples[0], mess):
        assert room.clearance(poses[None]) == pytest.approx(least_gap(scene, poses[None]))


def test_a_table_turned_half_round_and_swapped_chairs_are_no_error():
    poses = room.seated(TABLES)
    poses[0, 2] += np.pi
    poses[[3, 14]] = poses[[14, 3]]
    assert room.fit(poses).excess == pytest.approx(0, abs=1e-9)


@pytest.mark.parametrize("change", [[0.08, 0, 0], [0, 0, 0.12], [0, 0, np.pi]])
def test_one_chair_out_of_place_is_untidy(change):
    poses = room.seated(TABLES)
    poses[5] += change
    assert room.fit(poses).excess > 1


@pytest.mark.parametrize(("table", "x"), [(1, 1.5 + 1.4 + 0.3), (0, 0.7 + 0.2)])
def test_a_group_10_cm_too_near_to_another_or_to_a_wall_is_untidy(table, x):
    tables = TABLES.copy()
    tables[table, 0] = x
    fit = room.fit(room.seated(tables))
    assert (fit.crowding, fit.excess) == pytest.approx((0.1, 2.0))


def test_contact_between_two_samples_is_seen():
    path = np.stack([room.seated(TABLES)] * 2)
    path[1, 3, 1] = 0.5  # a chair jumps over its table
    assert room.clearance(path[1:]) > 0
    assert room.clearance(path) == 0
