"""The shield on the referee's bases, and by its measure of gaps. Neither shares code with ours."""

from dataclasses import replace
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import torch

from ppd_ros.physics.world import World
from ppd_ros.safety.shield import Allowance, Shield
from ppd_ros.scene.poses import rotated
from ppd_ros.scene.scene import Response
from ppd_ros.scene.scene_file import read_scene

BENCHMARKS = Path(__file__).parents[2] / "benchmarks"
PERIOD, TICKS, STEPS = 0.05, 3, 300  # s; of the plant in each; in a run


def charge(name, shielded):
    """Every object makes for the first at top speed. Gives the least gap and the mean travel."""
    rooms, plants, rng = import_module("rooms"), import_module("plant"), np.random.default_rng(0)
    room = rooms.Room(BENCHMARKS / "scenes" / name)
    start = room.scattered(rng, room.layout(rng)[1], len(room.names))
    plant, scene = (
        plants.Plant(room, start, rng, latching=True),
        read_scene(BENCHMARKS / "scenes" / name / "scene.yaml"),
    )
    world = World([replace(scene, responses=(Response(lag=plants.MOTOR_LAG),) * len(start))])
    late = plants.COMMAND_DELAY + PERIOD / TICKS
    shield = Shield(world, Allowance(PERIOD, plants.GAIN_ERROR, late))
    certain, path = torch.zeros(len(start)), []
    for step in range(STEPS):
        toward = rotated(plant.poses[0, :2] - plant.poses[:, :2], -plant.poses[:, 2])
        toward[0] = [1, 0]
        commands = 5 * np.column_stack([toward, np.arctan2(toward[:, 1], toward[:, 0])])
        if shielded:
            inputs = world.local(plant.poses), world.tensor(plant.velocity), world.tensor(commands)
            commands = shield(*inputs, certain, certain + scene.clearance).numpy()
        for index, command in enumerate(commands):
            plant.send(step * PERIOD, index, command)
        for tick in range(1, TICKS + 1):
            plant.advance((step + tick / TICKS) * PERIOD, PERIOD / TICKS)
            path.append(plant.poses.copy())
    travel = np.linalg.norm(np.diff(path, axis=0)[..., :2], axis=-1).sum(axis=0).mean()
    return room.clearance(np.array(path)), travel


@pytest.mark.parametrize("name", ["dining", "doorway"])
def test_late_sluggish_and_miscalibrated_bases_touch_only_without_the_shield(name, monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS / "referee")
    gap, travel = charge(name, shielded=True)
    assert 0.02 < gap < 0.06 and travel > 0.5
    assert charge(name, shielded=False)[0] <= 0
