"""The shield's guarantee, with random and hostile commands in place of M. Shapely is the judge."""

from collections import deque
from dataclasses import replace

import numpy as np
import pytest
import shapely
import torch
from small_rooms import car, kind, scene_of

from ppd_ros.physics.drives import Drives
from ppd_ros.physics.world import World
from ppd_ros.safety.clearances import LEAST
from ppd_ros.safety.shield import Allowance, Shield
from ppd_ros.scene.footprint import Footprint, Part, convex_pieces
from ppd_ros.scene.overlap import least_gap
from ppd_ros.scene.poses import transform
from ppd_ros.scene.scene import Response

PERIOD, RUNS, STEPS = 0.05, 6, 200
ELL = np.array([[-0.4, -0.3], [0.5, -0.3], [0.5, 0], [-0.1, 0], [-0.1, 0.4], [-0.4, 0.4]])
KINDS = (
    kind("disc", 0.2, "diff", reverse=0.0),
    kind("cart", (0.7, 0.4), "diff"),
    kind("table", (1.2, 0.5)),
    kind("chair", (0.4, 0.4)),
    replace(kind("sofa", 1), footprint=Footprint(tuple(map(Part, convex_pieces(ELL))))),
)
FLOOR = shapely.box(0, 0, 3.6, 3).difference(shapely.Point(1.8, 2.8).buffer(0.3, quad_segs=2))
START = [[0.4, 0.4, 0], [1.7, 0.5, 0], [2.7, 1.7, 1], [0.5, 2.4, 0], [1.2, 1.5, 0]]


def wander(rng, poses, previous):
    changes = rng.random((*poses.shape[:2], 1)) < 0.05
    return np.where(changes, rng.normal(0, 1, poses.shape), previous)


def ram(rng, poses, previous):
    """Everything charges at one object, spinning or steering, while that one makes for a wall."""
    toward = transform(poses * [0, 0, -1], poses[:, 3:4, :2] - poses[..., :2])
    toward[:, 3] = [1, 0]
    turn = np.arctan2(toward[..., 1], toward[..., 0]) * 5 + [0, 0, 9, 0.3, -9]
    return np.concatenate([9 * toward, turn[..., None]], axis=-1)


def drive(
    policy,
    seed,
    *,
    shielded=True,
    gain_error=0.0,
    delay=0,
    noise=0.0,
    lag=0.0,
    stops=False,
    kinds=KINDS,
):
    """Returns the least gap and the mean travel. Commands act `delay` steps late."""
    rng, scene = (
        np.random.default_rng(seed),
        scene_of(*kinds, floor=FLOOR, response=Response(lag=lag)),
    )
    world = World([scene] * RUNS)
    gains = 1 + gain_error * rng.choice([-1, 1], (world.size, 3))
    real = Drives(world.types, [Response(tuple(gain), lag=lag) for gain in gains])
    shield = Shield(world, Allowance(PERIOD, gain_error, delay * PERIOD))
    poses, velocities = np.array(START * RUNS, float), np.zeros((world.size, 3))
    wanted, path = np.zeros((RUNS, 5, 3)), []
    on_the_way = deque([0 * velocities] * delay)
    unsure, clearances = noise * (1.42 + world.reach), torch.full((world.size,), 0.03)
    for _ in range(STEPS):
        wanted = policy(rng, poses.reshape(RUNS, 5, 3), wanted)
        commands = wanted.reshape(-1, 3)
        if shielded:
            sensed = world.local(poses + rng.uniform(-noise, noise, poses.shape))
            inputs = world.tensor(velocities), world.tensor(commands), unsure, clearances
            commands = shield(sensed, *inputs).numpy()
        on_the_way.append(commands)
        poses, velocities = real.advance(poses, velocities, on_the_way.popleft(), PERIOD)
        velocities[stops & (rng.random(world.size) < 0.02)] = 0.0
        path.append(poses.reshape(RUNS, 5, 3))
    travel = np.linalg.norm(np.diff(path, axis=0)[..., :2], axis=-1).sum(axis=0).mean()
    return least_gap(scene, np.concatenate(path)), travel


@pytest.mark.parametrize("policy", [wander, ram])
def test_without_the_shield_these_commands_crash(policy):
    assert drive(policy, 0, shielded=False)[0] <= 0


@pytest.mark.parametrize("policy", [wander, ram])
@pytest.mark.parametrize("seed", range(2))
def test_ideal_bases_keep_their_clearance_even_if_others_stop_dead(policy, seed):
    gap, travel = drive(policy, seed, stops=True)
    assert gap > 0.025
    assert travel > 0.5


@pytest.mark.parametrize("policy", [wander, ram])
@pytest.mark.parametrize("seed", range(3))
def test_nothing_touches_with_delay_lag_noise_and_gain_error(policy, seed):
    gap, travel = drive(policy, seed, gain_error=0.12, delay=2, noise=0.004, lag=0.08, stops=True)
    assert gap > 0.01
    assert travel > 0.4


@pytest.mark.parametrize("policy", [wander, ram])
def test_cars_touch_nothing_either(policy):
    kinds = (car(), car(0.3), car(reverse=0.0), KINDS[3], car(1.5))
    assert drive(policy, 0, shielded=False, kinds=kinds)[0] <= 0
    errors = {"gain_error": 0.12, "delay": 2, "noise": 0.004, "lag": 0.08}
    gap, travel = drive(policy, 0, stops=True, kinds=kinds, **errors)
    assert gap > 0.01
    assert travel > 0.4


@pytest.mark.parametrize(
    ("speeds", "clearance"), [((1.5, 3.0, 0.5, 1.0), 0.03), ((0.5, 1.2, 1.0, 3.0), LEAST)]
)
def test_corners_that_swing_far_while_braking_touch_nothing(speeds, clearance):
    limits = dict(
        zip(["max_speed", "max_turn_rate", "max_accel", "max_turn_accel"], speeds, strict=True)
    )
    table = replace(kind("table", (1.6, 0.6)), max_reverse_speed=speeds[0], **limits)
    scene, rng = scene_of(table, table, floor=shapely.box(0, 0, 7, 6)), np.random.default_rng(0)
    world = World([scene] * 40)
    shield, drives = Shield(world, Allowance(PERIOD)), Drives(world.types, scene.responses * 40)
    poses, zero = np.array([[2.0, 2, 0], [5, 4, 1]] * 40), torch.zeros(80)
    velocities, wanted, path = 0 * poses, rng.normal(0, 3, (40, 2, 3)), []
    for _ in range(400):
        wanted = np.where(rng.random((40, 2, 1)) < 0.01, rng.normal(0, 3, wanted.shape), wanted)
        inputs = world.local(poses), world.tensor(velocities), world.tensor(wanted.reshape(-1, 3))
        commands = shield(*inputs, zero, zero + clearance).numpy()
        poses, velocities = drives.advance(poses, velocities, commands, PERIOD)
        path.append(poses.reshape(40, 2, 3))
    assert 0.5 * clearance < least_gap(scene, np.concatenate(path)) < clearance + 0.02


def shield_once(poses, commands):
    world = World([scene_of(kind("chair", (0.4, 0.4)), kind("chair", (0.4, 0.4)))])
    shield, zero = Shield(world, Allowance(PERIOD)), torch.zeros(2)
    state = world.local(np.array(poses, float)), torch.zeros(2, 3)
    return shield(*state, torch.tensor(commands), zero, zero + 0.03).numpy()


def test_a_safe_command_passes_unchanged_and_nonsense_becomes_a_stop():
    safe = shield_once([[1, 1, 0], [3, 3, 0]], [[0.3, -0.1, 0.5], [np.nan, np.inf, np.nan]])
    np.testing.assert_allclose(safe, [[0.3, -0.1, 0.5], [0, 0, 0]])


def test_wheels_on_a_track_are_slowed_on_their_arc():
    world = World([scene_of(kind("table", (1.6, 0.8), "diff"))])
    shield, zero = Shield(world, Allowance(PERIOD, 0.12, 0.1)), torch.zeros(1)
    wanted = torch.tensor([[0.4, 0, 0.6]])  # its tail swings toward the wall
    state = world.local(np.array([[2.0, 0.45, 0]])), torch.zeros(1, 3), wanted, zero, zero + 0.03
    free, tracked = (shield(*state, torch.tensor([each]))[0] for each in (False, True))
    assert 0 < tracked[0] < 0.4 and tracked[2] / tracked[0] == pytest.approx(1.5)
    assert free[2] / free[0] < 1.2


def test_objects_that_start_too_close_may_part_but_not_close_in():
    safe = shield_once([[1, 1, 0], [1.41, 1, 0]], [[0.3, 0, 0], [0.3, 0, 0]])
    assert safe[0, 0] <= 0
    assert safe[1, 0] == pytest.approx(0.3)
