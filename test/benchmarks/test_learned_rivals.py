"""The DDPM, cold diffusion and the diffusion policy."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from small_rooms import kind, scene_of

from benchmarks.__main__ import main
from benchmarks.playing import play
from benchmarks.rivals import cold, ddpm, learning
from benchmarks.rivals.cold_following import follow, timetable
from benchmarks.rivals.examples import Coding, Families
from benchmarks.rivals.policy_demonstrations import chunks
from benchmarks.rivals.policy_sight import Sight, turned
from ppd_ros.layouts.arrangements import errors
from ppd_ros.scene.overlap import find_overlap
from ppd_ros.scene.poses import difference

CHAIR, TABLE = kind("chair", (0.4, 0.4)), kind("table", (1.0, 0.5), symmetry=2)
SCENE = scene_of(TABLE, CHAIR, CHAIR)
MIXED = scene_of(CHAIR, kind("cart", 0.2, "diff"), kind("sled", 0.2, "diff", reverse=0.0))
SHAPES = np.array(
    [[[2, 2, 0], [2, 2.7, -1.6], [2, 1.3, 1.6]], [[2, 2, 0], [1, 2, 0], [3, 2, np.pi]]]
)
START = np.array([[1, 0.7, 2.0], [1, 2, 3.0], [1, 3.2, 2.5]])
END = np.array([[4, 1, -1.0], [3, 2, 2.8], [2.5, 3.4, -1.0]])


@pytest.fixture
def examples():
    """Both shapes in turn, shifted by up to 40 cm, with the chairs in any order."""
    rng = np.random.default_rng(0)
    poses = SHAPES[np.arange(60) % 2] + rng.uniform(-0.4, 0.4, (60, 1, 3)) * [1, 1, 0]
    poses[:, 0, 2] += np.pi * rng.integers(2, size=60)
    return np.array([each[[0, *rng.permutation([1, 2])]] for each in poses])


@pytest.fixture
def fixed_updates(monkeypatch):
    """A training that is as long on every machine."""
    monkeypatch.setattr(learning, "for_seconds", lambda _: np.linspace(0, 1, 600))
    torch.manual_seed(0)


def test_examples_fall_into_their_families_and_survive_the_coding(examples):
    families = Families.of(SCENE, examples)
    assert families.of_example.tolist() == [0, 1] * 30
    assert np.ptp(families.offsets, axis=1).max() < 1e-9  # nothing is left but a shift
    coding = Coding.of(SCENE, examples)
    assert np.abs(errors(SCENE, coding.decode(coding.encode(examples)), examples)).max() < 1e-4


def test_the_ddpm_learns_both_shapes_and_redraws_what_overlaps(examples, fixed_updates):
    sampler = ddpm.train(SCENE, ddpm.matched(SCENE, examples), seconds=1.0)
    samples = sampler.sample(200, seed=0)
    apart = np.linalg.norm(samples[:, 1:, :2] - samples[:, :1, :2], axis=2)
    near, far = ((np.abs(apart - gap) < 0.05).all(axis=1).mean() for gap in (0.7, 1.0))
    assert min(near, far) > 0.3 and near + far > 0.9
    assert samples[:, 0, :2].std(axis=0) == pytest.approx(0.8 / np.sqrt(12), rel=0.3)

    narrower = replace(SCENE, floor=SCENE.floor.buffer(-0.8))
    sampler = replace(sampler, coding=replace(sampler.coding, scene=narrower))
    assert any(find_overlap(narrower, each) for each in sampler.sample(20, seed=0))
    assert not any(find_overlap(narrower, each) for each in sampler.usable(20, seed=0))


def test_improved_sampling_ends_on_the_mean_of_what_was_restored():
    mess = torch.tensor([3.0, -2.0])
    states = cold.improved_sampling(lambda _, severity: torch.full((2,), severity), mess)
    assert states[0].tolist() == mess.tolist()
    assert states[-1].tolist() == pytest.approx([(1 + 1 / cold.STEPS) / 2] * 2, abs=1e-5)


def test_cold_diffusion_leads_each_chair_to_the_nearer_seat(examples, fixed_updates, monkeypatch):
    monkeypatch.setattr(cold, "TUNING", learning.Tuning(32, 1, 64, 0.01, heavy=False))
    restorer = cold.train(SCENE, examples, seconds=1.0, seed=0)
    for side in (1, -1):
        mess = np.array([[2, 3, 1], [2 + 1.5 * side, 1, 0], [2 - 1.5 * side, 1, 2]])
        waypoints = restorer.waypoints(mess, family=1)
        assert waypoints[0] == pytest.approx(mess)
        seats = waypoints[-1, 1:, :2] - waypoints[-1, 0, :2]
        assert seats == pytest.approx(np.array([[side, 0], [-side, 0]]), abs=0.05)


def test_every_drive_follows_its_waypoints_to_their_end():
    (run,) = follow(MIXED, [timetable(MIXED, np.linspace(START, END, 21))])
    assert np.abs(difference(run.poses[-1], END)).max() < 0.01
    assert run.times[-1] < 13  # 6 s for the longest way, and two turns of under 3 s


def test_the_actions_cut_from_a_demonstration_drive_it_again():
    (shown,) = follow(MIXED, [timetable(MIXED, np.linspace(START, END, 21))])
    actions = chunks(MIXED, [shown.poses])[1].numpy().reshape(len(shown.poses), 3, -1, 3)
    frames = Sight(MIXED, shown.poses[[-1] * len(shown.poses)])(
        shown.poses, np.zeros_like(shown.poses), np.arange(len(shown.poses))
    )[1]
    steps = iter(zip(actions[:, :, 0] * MIXED.top_speeds, frames, strict=True))

    def replay(poses, *_):
        action, frame = next(steps, (np.zeros((3, 3)), 0.0))
        return turned(MIXED, action[None], frame - poses[..., 2])

    (again,) = play(MIXED, START[None], replay)
    assert np.abs(difference(again.poses[-1], END)).max() < 0.03


def test_table_2_finds_true_layouts_valid_and_new(tmp_path, capsys):
    main(["layouts", "--quick", "--work", str(tmp_path)])
    rows = [line.split(" | ") for line in capsys.readouterr().out.splitlines()]
    exact = [row for row in rows if row[0] == "| True, without it"]
    assert [(row[1], row[3][:4]) for row in exact] == [("0.00 ± 0.00", "100%")] * 2
    assert float(exact[1][7].split()[0]) > 50  # cm from the nearest example of free groups
    assert rows[-1][0] == "| free_groups" and rows[-1][3] == "0"  # contacts
