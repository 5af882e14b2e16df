"""Cars, from the planner to the commands."""

from dataclasses import replace

import numpy as np
import pytest
from shapely import box
from small_rooms import car, kind, model_of, scene_of

from ppd_ros.cli.main import main
from ppd_ros.control.controller import Controller, Options
from ppd_ros.navigation.biarcs import on_biarcs
from ppd_ros.navigation.parkable import unreachable
from ppd_ros.scene.overlap import least_gap
from ppd_ros.scene.poses import difference, rotated
from ppd_ros.simulation.messes import messes
from ppd_ros.simulation.runs import simulate, simulate_realistically

UP = np.pi / 2
TUG = replace(kind("tug", 0.25, "car", symmetry=0), min_turning_radius=0.3)


def kerb(length):
    """A room with a parking space of this length in one wall."""
    return box(0, 0, 5, 3) - box(0, 0, 2, 0.42) - box(2 + length, 0, 5, 0.42)


def forward_steps(path):
    steps = difference(path[1:], path[:-1])
    return rotated(steps[..., :2], -path[:-1, ..., 2] - steps[..., 2] / 2)[..., 0]


@pytest.fixture
def tidy(monkeypatch):
    """Runs to one layout, checks every command, and returns the path."""
    sent, step = [], Controller.step

    def recorded(controller, sensed):
        sent.append(step(controller, sensed))
        return sent[-1]

    def run(scene, start, layout, simulator=simulate, **options):
        model = model_of(scene, [layout])
        (outcome,) = simulator(model, np.array([start], float), Options(**options))
        assert outcome.tidy, outcome.reason
        assert least_gap(scene, outcome.run.poses) > 0.02
        forward, left, turn = np.concatenate(sent)[:, scene.cars].T
        radii = scene.each("min_turning_radius")[scene.cars, None]
        assert turn.any() and not left.any()
        assert (np.abs(turn) * radii <= np.abs(forward) + 1e-6).all()
        return outcome.run.poses

    monkeypatch.setattr(Controller, "step", recorded)
    return run


@pytest.mark.parametrize("gear", [1, -1])
def test_a_biarc_joins_two_poses_with_no_jump_and_no_slip(gear):
    rng, shares = np.random.default_rng(0), np.linspace(0, 1, 41)
    for _ in range(30):
        pose, turn = rng.uniform(-3, 3, 3), rng.uniform(-1.5, 1.5)
        bearing = pose[2] + turn / 2 + rng.uniform(-0.5, 0.5)
        motion = np.array([gear * np.cos(bearing), gear * np.sin(bearing), turn])
        path = on_biarcs(np.tile(pose, (41, 1)), np.tile(motion, (41, 1)), shares).astype(float)
        np.testing.assert_allclose(path[[0, -1]], [pose, pose + motion], atol=1e-5)
        lengths = np.linalg.norm(np.diff(path[:, :2], axis=0), axis=1)
        np.testing.assert_allclose(gear * forward_steps(path), lengths, atol=1e-5)
        assert lengths.max() < 1.3 / 40


def test_cars_share_a_room_with_other_drives_even_with_recovery_off(tidy):
    others = kind("chair", (0.45, 0.45)), kind("cart", (0.6, 0.4), "diff")
    scene = scene_of(*[car()] * 2, TUG, *others, floor=box(0, 0, 6, 5))
    layout = np.array([[1, 0.3, UP], [1.5, 0.3, UP], [5, 1, 0], [3, 2.5, 0], [5, 4, 0]])
    tidy(scene, messes(scene, layout[None], seed=0)[0], layout, recovery=False)


@pytest.mark.parametrize("simulator", [simulate, simulate_realistically])
def test_a_car_parks_in_a_space_that_takes_several_moves(tidy, simulator):
    path = tidy(scene_of(car(), floor=kerb(0.95)), [[1, 2, 1]], [[2.3, 0.26, 0]], simulator)
    steps = forward_steps(path)
    assert steps.min() < -0.005 and steps.max() > 0.005


@pytest.mark.parametrize("width", [1.3, 0.9])
def test_a_car_turns_round_in_a_corridor_that_is_narrower_than_its_circle(tidy, width):
    tidy(scene_of(car(), floor=box(0, 0, 5, width)), [[1, 0.45, 0]], [[2.5, 0.45, np.pi]])


@pytest.mark.parametrize("start", [[2, 2.08, 0], [2, 2, 0.15], [2, 2, 3.14]])
def test_a_car_that_is_nearly_in_place_goes_out_and_comes_back_to_stay(tidy, start):
    tidy(scene_of(car(), floor=box(0, 0, 5, 4)), [start], [[2, 2, 0]])


def test_a_car_that_cannot_reverse_drives_round_to_a_place_behind_it(tidy):
    path = tidy(scene_of(car(reverse=0.0), floor=box(0, 0, 7, 6)), [[4, 2, 0]], [[3, 2, 0]])
    assert forward_steps(path).min() > -1e-6


@pytest.mark.parametrize(("length", "cars"), [(1.6, []), (0.85, []), (0.63, [0])])
def test_only_a_space_that_is_too_short_is_out_of_reach(length, cars):
    place = [2 + length / 2 - 0.155, 0.24, 0]
    assert unreachable(scene_of(car(), floor=kerb(length)), np.array([place])) == cars


def test_a_run_to_such_a_space_ends_blocked_before_the_car_moves():
    model = model_of(scene_of(car(), floor=kerb(0.63)), [[[2.16, 0.21, 0]]])
    (outcome,) = simulate(model, np.array([[[1.0, 2, 0]]]), Options())
    assert "no way to a place was found for car_0" in outcome.reason
    assert not np.ptp(outcome.run.poses, axis=0).any()


def test_training_names_such_a_space(rooms, tmp_path, capsys):
    scene = (rooms / "pitlane" / "scene.yaml").read_text().partition("objects:")[0]
    walls = [[[1, 0], [2, 0], [2, 0.42], [1, 0.42]], [[2.63, 0], [4, 0], [4, 0.42], [2.63, 0.42]]]
    scene = scene.replace("obstacles:", "obstacles:" + "".join(f"\n- polygon: {w}" for w in walls))
    (tmp_path / "scene.yaml").write_text(scene + "objects: {red: racer}")
    (tmp_path / "layouts.csv").write_text("layout,label,object,x,y,yaw\n7,,red,2.16,0.21,0")
    files = [tmp_path / name for name in ("scene.yaml", "layouts.csv", "out.safetensors")]
    main(["train", str(files[0]), str(files[1]), "--out", str(files[2]), "--minutes", "0.07"])
    output = capsys.readouterr().out
    assert "No way was found for red into its place at (2.16, 0.21) in layout 7" in output
