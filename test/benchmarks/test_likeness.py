"""Distances between layouts, and precision and recall."""

import itertools
from types import SimpleNamespace

import numpy as np
import pytest

from benchmarks.likeness import LEVER, Distances, are_precise, covered
from benchmarks.tables import layouts_room
from ppd_ros.scene.scene_file import read_scene

LAYOUT = layouts_room.seated(np.array([[1.5, 2.0, 0.0], [4.5, 2.0, 0.0], [7.0, 4.5, 1.0]]))


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = layouts_room.write(tmp_path_factory.mktemp("room"), examples=1)
    return read_scene(folder / "scene.yaml")


def shifted(count, width, seed):
    return LAYOUT + np.random.default_rng(seed).uniform(0, width, (count, 1, 3)) * [1, 1, 0]


def test_distance_ignores_order_and_symmetry_but_not_a_shift_or_a_turn(scene):
    alike, turned = LAYOUT[[1, 0, 2, *range(14, 2, -1)]], LAYOUT.copy()
    alike[0, 2] += np.pi
    turned[5, 2] += np.pi
    others = np.array([alike, alike + [0.03, 0.04, 0], turned])
    expected = [0, 0.05, 2 * LEVER / np.sqrt(len(LAYOUT))]
    assert Distances(scene, others, LAYOUT[None]).nearest() == pytest.approx(expected, abs=1e-9)


def test_the_lower_bound_rules_out_no_neighbour(scene):
    rng = np.random.default_rng(0)
    rows, columns = np.array([layouts_room.layout(rng) for _ in range(24)]).reshape(2, 12, -1, 3)
    distances = Distances(scene, rows, columns)
    pairs = itertools.product(range(12), repeat=2)
    table = np.reshape([distances.between(*pair) for pair in pairs], (12, 12))
    assert distances.nearest(3) == pytest.approx(np.sort(table)[:, 2])
    radii = np.sort(table, axis=0)[0]
    assert 0 < distances.within(radii).sum() < 12
    assert (distances.within(radii) == (table <= radii).any(axis=1)).all()


def test_samples_from_a_quarter_of_the_truth_are_precise_but_recall_a_quarter(scene):
    truth, samples = shifted(200, 0.4, seed=1), shifted(200, 0.2, seed=2)
    assert covered(scene, samples, truth).mean() > 0.9
    assert covered(scene, truth, samples).mean() == pytest.approx(0.25, abs=0.1)


def test_one_layout_again_and_again_is_not_precise_nor_is_a_loose_chair():
    examples = shifted(50, 0.4, seed=1)
    room = SimpleNamespace(referee=layouts_room, layouts=SimpleNamespace(poses=examples))
    samples = shifted(50, 0.4, seed=2)
    assert are_precise(room, samples)
    assert not are_precise(room, samples[[0] * 50])
    samples[:10, 5, 0] += 0.1
    assert not are_precise(room, samples)
