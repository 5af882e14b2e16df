from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import shapely
import small_rooms
import torch
from scipy.spatial import KDTree

from ppd_ros.physics.contacts import FEW
from ppd_ros.physics.drives import Drives
from ppd_ros.physics.simulator import SIGHT, Simulator
from ppd_ros.physics.world import ABSENT, STILL, World
from ppd_ros.scene.footprint import Footprint, Part, box, convex_pieces
from ppd_ros.scene.poses import transform
from ppd_ros.scene.scene import Response

ELL = np.array([[-0.5, -0.4], [0.6, -0.4], [0.6, -0.1], [-0.2, -0.1], [-0.2, 0.5], [-0.5, 0.5]])
SHAPES = {
    "disc": (Part(np.zeros((1, 2)), 0.25),),
    "box": (Part(box(0.7, 0.4)),),
    "ell": tuple(Part(piece) for piece in convex_pieces(ELL)),
}
FLOOR = shapely.box(0, 0, 4, 4).difference(shapely.Polygon([(3, 3), (3.6, 3.1), (3.2, 3.7)]))


def kind(parts, drive="omni", reverse=0.5):
    thing = small_rooms.kind("thing", 1.0, drive, reverse)
    radius = 0.6 * (drive == "car")
    return replace(thing, footprint=Footprint(parts), max_turn_rate=1.0, min_turning_radius=radius)


scene_of = partial(small_rooms.scene_of, floor=FLOOR)


def true_gap(shape, pose, other, radius=0.0):
    return min(part.core(pose).distance(other) - part.radius - radius for part in shape)


@pytest.mark.parametrize("first", SHAPES)
@pytest.mark.parametrize("second", SHAPES)
def test_gaps_agree_with_shapely(first, second):
    a, b = SHAPES[first], SHAPES[second]
    world = World([scene_of(kind(a), kind(b))] * 150)
    poses = np.random.default_rng(0).uniform([0.3, 0.3, -4], [2.9, 2.9, 4], (150, 2, 3))
    gaps = Simulator(world, 0.1).observe(world.local(poses)).gaps.amin(dim=1)[::2]
    overlaps = 0
    for gap, (own, other) in zip(gaps.tolist(), poses, strict=True):
        others = [true_gap(a, own, part.core(other), part.radius) for part in b]
        expected = min(SIGHT, true_gap(a, own, FLOOR.boundary), *others)
        overlaps += expected <= 0
        assert gap == pytest.approx(expected, abs=1e-5) if expected > 0 else gap < 0
    assert 0 < overlaps < 150


@pytest.mark.parametrize("apart", [0.0, 1e-5, 0.03, 0.6])
def test_gaps_between_parallel_faces_agree_with_shapely(apart):
    """Rounding decides which of their corners is the nearer, and which piece of a split face."""
    long = (Part(np.array([[-0.6, -0.1], [0.6, -0.1], [0.6, 0.1], [0.1, 0.1], [-0.6, 0.1]])),)
    short = (Part(box(0.3, 0.2)),)
    rng, floor = np.random.default_rng(0), shapely.box(-9, -9, 9, 9)
    yaws, slides = rng.uniform(-4, 4, 300), rng.uniform(-0.9, 0.9, 300)
    own = np.column_stack([rng.uniform(-3, 3, (300, 2)), yaws])
    offsets = np.column_stack([slides, np.full(300, 0.2 + apart)])
    other = np.column_stack([transform(own, offsets), yaws + np.pi * rng.integers(2, size=300)])
    world = World([scene_of(kind(long), kind(short), floor=floor)] * 300)
    gaps = Simulator(world, 0.1).observe(world.local(np.stack([own, other], axis=1))).gaps
    expected = shapely.distance(long[0].core(own), short[0].core(other))
    np.testing.assert_allclose(gaps.amin(dim=1), expected.repeat(2), atol=1e-5)


def test_neighbours_are_found_in_a_large_room_and_in_a_small_one_beside_it():
    floor, counts = shapely.box(-30, -30, 30, 30), (FEW + 1, 40)
    scenes = [scene_of(*[kind(SHAPES["disc"])] * count, floor=floor) for count in counts]
    world, rng = World(scenes), np.random.default_rng(0)
    simulator = Simulator(world, 0.1)
    poses = np.zeros((world.size, 3))
    for moves in (9.0, 1.5, 9.0):  # m; after the small moves, the tree is only refitted
        poses += rng.uniform(-moves, moves, poses.shape)
        gaps = simulator.observe(world.local(poses)).gaps.amin(dim=1)
        for run in map(world.span, range(2)):
            apart = KDTree(poses[run, :2]).query(poses[run, :2], 2)[0][:, 1]
            np.testing.assert_allclose(gaps[run], np.minimum(apart - 0.5, SIGHT), atol=1e-5)


def test_an_overlap_is_as_deep_as_the_shortest_way_out():
    world = World([scene_of(kind(SHAPES["box"]), kind(SHAPES["box"]))])
    state = Simulator(world, 0.1).observe(world.local(np.array([[2, 2, 0], [2.6, 2.05, 0]])))
    assert state.gaps.min().item() == pytest.approx(-0.1, abs=1e-5)


def test_parts_at_different_heights_and_absent_bodies_do_not_meet():
    top, seat = Part(box(1, 1), heights=(0.7, 0.75)), Part(box(0.4, 0.4), heights=(0, 0.45))
    world = World([scene_of(kind((top,)), kind((seat,)), kind(SHAPES["box"]))])
    world.roles[2] = ABSENT
    state = Simulator(world, 0.1).observe(world.local(np.array([[1.6, 1.6, 0]] * 3)))
    assert state.gaps.min() == SIGHT


def test_a_distant_origin_costs_no_accuracy():
    floor = shapely.box(5e5, 4e6, 5e5 + 4, 4e6 + 4)
    world = World([scene_of(kind(SHAPES["disc"]), floor=floor)])
    state = Simulator(world, 0.1).observe(world.local(np.array([5e5 + 0.3, 4e6 + 2, 0])))
    assert state.gaps.min().item() == pytest.approx(0.05, abs=1e-5)


@pytest.mark.parametrize("drive", ["omni", "diff", "car"])
@pytest.mark.parametrize("seed", range(4))
def test_every_gradient_agrees_with_finite_differences(drive, seed):
    """Bodies overlap and commands saturate, so that every branch of D carries a gradient."""
    rng = np.random.default_rng(seed)
    kinds = [kind(shape, drive, reverse=0.2) for shape in SHAPES.values()]
    world = World([scene_of(*kinds, response=Response((1.1, 0.9, 1.05), lag=0.1))])
    simulator = Simulator(world, 0.2)
    start = [[0.27, 1.5, 0.3], [0.8, 1.62, 0.4], [1.6, 1.7, 0.1]] + rng.normal(0, 0.02, (3, 3))
    inputs = torch.stack([world.local(start), *world.tensor(rng.normal(0, 0.35, (2, 3, 3)))])
    weights = world.tensor(rng.normal(size=(2, 3, 3)))

    def loss(values):
        state = simulator.observe(values[0].detach())
        state = simulator(replace(state, poses=values[0], velocities=values[1]), values[2])
        motion = (torch.stack([state.poses, state.velocities]).double() * weights).sum()
        return motion + (0.3 - state.gaps).relu().square().sum(), state

    value, state = loss(inputs.requires_grad_())
    assert state.gaps.min() < 0
    (gradient,) = torch.autograd.grad(value, inputs)
    with torch.no_grad():
        nudges = 3e-4 * torch.eye(inputs.numel()).reshape(-1, *inputs.shape)
        expected = [(loss(inputs + h)[0] - loss(inputs - h)[0]) / 6e-4 for h in nudges]
    np.testing.assert_allclose(gradient.flatten(), expected, atol=6e-3, rtol=0.01)


@pytest.mark.parametrize("speed", [0.4, -0.15, 0.0])
def test_a_car_at_full_lock_keeps_to_its_least_circle(speed):
    world = World([scene_of(kind(SHAPES["disc"], "car", reverse=0.2))])
    simulator, command = Simulator(world, 0.05), torch.tensor([[speed, 0.3, np.copysign(5, speed)]])
    state = simulator.observe(torch.zeros(1, 3))
    for _ in range(60):
        state = simulator(state, command.float())
    x, y, yaw = state.poses[0].tolist()
    assert np.hypot(x, y - 0.6) == pytest.approx(0.6, abs=1e-3)
    assert yaw == pytest.approx(3 * speed / 0.6, rel=0.1)


def test_gradients_are_finite_at_rest():
    world = World([scene_of(kind(SHAPES["disc"]), kind(SHAPES["disc"]))])
    simulator, commands = Simulator(world, 0.1), torch.zeros(2, 3, requires_grad=True)
    state = simulator(simulator.observe(world.local(np.full((2, 3), 2.0))), commands)
    (state.poses.sum() + state.gaps.sum()).backward()
    assert commands.grad.isfinite().all()


@pytest.mark.parametrize("shape", SHAPES)
def test_bodies_pass_neither_through_each_other_nor_through_walls(shape):
    world = World([scene_of(*[kind(SHAPES[shape])] * 3)])
    world.roles[1] = STILL
    start = np.array([[0.7, 1, 0], [2.5, 1, 0], [2, 2.3, np.pi]])
    simulator = Simulator(world, 0.05)
    state = simulator.observe(world.local(start))
    for _ in range(200):
        state = simulator(state, torch.tensor([[0.5, 0, 0], [0, 0, 0], [0.5, 0, 0]]))
    end = world.in_frame(state.poses)
    assert 0.7 < end[0, 0] < 2.05
    np.testing.assert_allclose(end[1], start[1], atol=1e-6)
    assert simulator.observe(state.poses).gaps.min() > -1e-3
    assert 0.2 < end[2, 0] < 0.7


def test_a_differential_drive_follows_a_circle_and_never_slides():
    drives = Drives([kind(SHAPES["disc"], "diff")], [Response()])
    pose, velocity = np.array([[1e6, 0.0, 0.0]]), np.array([[0.4, 0.0, 0.8]])
    for _ in range(100):
        pose, velocity = drives.advance(pose, velocity, np.array([[0.4, 0.3, 0.8]]), 0.02)
    np.testing.assert_allclose(
        pose[0] - [1e6, 0, 0], [0.5 * np.sin(1.6), 0.5 * (1 - np.cos(1.6)), 1.6], atol=1e-4
    )


def test_speed_acceleration_and_reverse_limits_hold():
    drives = Drives([kind(SHAPES["disc"]), kind(SHAPES["disc"], "diff", 0.0)], [Response()] * 2)
    wild = np.array([[3.0, 4.0, -9.0], [-3.0, 0.0, 9.0]])
    np.testing.assert_allclose(drives.limit(wild), [[0.3, 0.4, -1], [0, 0, 1]], atol=1e-6)
    _, velocity = drives.advance(np.zeros((2, 3)), np.zeros((2, 3)), wild, 0.1)
    np.testing.assert_allclose(velocity, [[0.06, 0.08, -0.3], [0, 0, 0.3]], atol=1e-6)
