"""The planner and ORCA, which are given the layout."""

from importlib import import_module
from itertools import combinations

import numpy as np
import pytest
import shapely
from shapely import affinity
from small_rooms import kind, scene_of

pytest.importorskip("pyrvo", reason="needs the benchmarks extra")

from benchmarks.playing import play
from benchmarks.rivals.orca_braking import hold_back
from ppd_ros.physics.world import World
from ppd_ros.scene.poses import difference

CHAIR, TABLE = kind("chair", (0.45, 0.45)), kind("table", (0.9, 0.5))
CART = kind("cart", (0.7, 0.5), "diff")
ROOM = shapely.box(0, 0, 5, 4)


@pytest.fixture(params=["planner", "orca"])
def tidy(request):
    return import_module(f"benchmarks.rivals.{request.param}").tidy


def least_gap(scene, run):
    """At the samples and halfway between them."""
    gaps, halfway = [], run.poses[:-1] + difference(run.poses[1:], run.poses[:-1]) / 2
    outlines = [shapely.Polygon(each.footprint.parts[0].vertices) for each in scene.types]
    for poses in [*run.poses, *halfway]:
        shapes = [
            affinity.translate(affinity.rotate(outline, yaw, (0, 0), use_radians=True), x, y)
            for outline, (x, y, yaw) in zip(outlines, poses, strict=True)
        ]
        gaps += [a.distance(b) for a, b in combinations([scene.floor.boundary, *shapes], 2)]
    return min(gaps)


def assert_tidied(tidy, scene, start, layout):
    (attempt,) = tidy(scene, start[None], layout[None])
    assert np.abs(difference(attempt.run.poses[0], start)).max() < 1e-4
    for members in scene.groups.values():
        off = difference(attempt.run.poses[-1, members, None], layout[members])
        assert np.abs(off).max(axis=2).min(axis=0).max() < 0.03
    assert least_gap(scene, attempt.run) > 0


@pytest.mark.parametrize("other", [TABLE, CART], ids=["omni", "diff"])
def test_unlike_objects_swap_places_head_on_without_contact(tidy, other):
    start = np.array([[1.2, 2, 0], [3.8, 2, np.pi]])
    assert_tidied(tidy, scene_of(CHAIR, other), start, start[::-1].copy())


def test_carts_go_round_a_wall_and_park_too_close_to_turn(tidy):
    scene = scene_of(CART, CART, floor=ROOM - shapely.box(1.7, 0, 1.9, 2.2))
    start = np.array([[0.8, 0.8, 1.0], [0.8, 2.0, -2.0]])
    assert_tidied(tidy, scene, start, np.array([[4.5, 1.5, np.pi], [4.5, 2.15, np.pi]]))


@pytest.mark.parametrize("seed", range(3))
def test_orcas_last_check_keeps_reckless_objects_apart(seed):
    scene, rng = scene_of(CHAIR, TABLE, CART), np.random.default_rng(seed)
    world, start = World([scene]), np.array([[1.5, 2, 0], [2.5, 2.5, 1], [3, 1.3, 2]])
    turns, steps = rng.uniform(-1.2, 1.2, (10, 3)).repeat(10, axis=0), []

    def charge(poses, velocities, _):
        x, y, yaw = (poses[0] - [*poses[0, :, :2].mean(axis=0), 0]).T
        bearings = np.arctan2(-y, -x) - yaw
        commands = world.tensor(np.c_[np.cos(bearings), np.sin(bearings), turns[len(steps)]])
        gaps = world.empty().fill_(0.02)
        hold_back(world, world.local(poses), world.tensor(velocities[0]), gaps, commands)
        steps.append(commands)
        return commands.numpy()[None]

    (run,) = play(scene, start[None], charge, done=lambda *_: [len(steps) == len(turns)])
    assert 0.01 < least_gap(scene, run) < 0.05
