"""ORCA (the RVO2 library), with preferred velocities along the shortest ways round the walls.

In each step, objects are given places (`orca_places.py`) and prefer a velocity (`orca_bodies.py`),
which is perturbed if they are held up (`orca_deadlocks.py`). ORCA chooses the nearest safe one
(`orca_solver.py`), and a last check allows for turning and inertia (`orca_braking.py`).
"""

from __future__ import annotations

from functools import partial

import numpy as np

from benchmarks.playing import Attempt, play
from benchmarks.rivals.errands import margins_at
from benchmarks.rivals.orca_bodies import obey, prefer, surround
from benchmarks.rivals.orca_braking import hold_back
from benchmarks.rivals.orca_deadlocks import Deadlocks
from benchmarks.rivals.orca_places import Assignment
from benchmarks.rivals.orca_solver import SIGHT, Solver
from benchmarks.store import timed
from ppd_ros.navigation.roadmap import Roadmap
from ppd_ros.physics.launch import launch
from ppd_ros.physics.world import World
from ppd_ros.scene.poses import rotated
from ppd_ros.scene.scene import Scene

MARGIN = 0.07  # m between objects; with more, they take longer to squeeze past each other
NEAR_PLACE = 0.5  # m from its place, within which an object's margin narrows to the layout's
LAST_GAP = 0.02  # m that braking must leave, which covers the motion between two looks at it


class Crowd:
    """The policy for one run."""

    def __init__(self, roadmap: Roadmap, layout: np.ndarray) -> None:
        self._world, self._graph = roadmap.world, roadmap.graph
        scene = self._world.scenes[0]
        self._assignment = Assignment(roadmap, layout)
        self._deadlocks, self._solver = Deadlocks(scene), Solver(scene)
        self._room_in_place = margins_at(self._world, self._world.local(layout), MARGIN).numpy()

    def commands(self, poses: np.ndarray, velocities: np.ndarray, _: np.ndarray) -> np.ndarray:
        world, assignment, g = self._world, self._assignment, self._world.geometry
        (poses,), (velocities,) = poses, velocities
        here, speeds, points = world.local(poses), world.tensor(velocities), poses[:, :2]
        targets, to_go = assignment.targets(poses, self._deadlocks.stuck)
        away, tightest = assignment.offsets(poses)[:, 0], self._room_in_place[assignment.chosen]

        wanted, commands = world.empty(2), world.empty(3)
        launch(prefer, world.size, g, self._graph, here, speeds, targets, to_go, wanted, commands)
        gaps, walls = world.empty(world.size, 3), world.empty()
        launch(surround, gaps.shape[:2], g, here, SIGHT, gaps, walls)
        preferred = self._deadlocks.perturbed(points, wanted.numpy(), gaps.numpy(), away)
        self._deadlocks.watch(velocities, wanted.numpy(), preferred)

        margins = tightest + (MARGIN - tightest) * (away / NEAR_PLACE).clip(max=1)
        moving = rotated(velocities, poses[:, 2])
        chosen = self._solver.solve(points, moving, preferred, gaps.numpy(), walls.numpy(), margins)
        # A lane leaves no room to dodge, so there the last check alone keeps objects apart.
        chosen[assignment.docking] = wanted.numpy()[assignment.docking]
        launch(obey, world.size, g, here, speeds, wanted, world.tensor(chosen), commands)
        hold_back(world, here, speeds, world.tensor(tightest.clip(max=LAST_GAP)), commands)
        return commands.numpy()[None]

    def done(self, poses: np.ndarray, _: np.ndarray) -> np.ndarray:
        return np.array([self._assignment.arrived(poses[0])])


def tidy(scene: Scene, starts: np.ndarray, layouts: np.ndarray) -> list[Attempt]:
    """Plays each run. What depends on the room alone is done first, and is not in the wait."""
    roadmap, attempts = Roadmap(World([scene])), []

    def first_command(start: np.ndarray, layout: np.ndarray) -> None:
        Crowd(roadmap, layout).commands(start, 0 * start, np.zeros(1, int))

    first_command(starts[:1], layouts[0])  # loads the kernels
    for start, layout in zip(starts[:, None], layouts, strict=True):
        _, wait = timed(partial(first_command, start, layout))
        crowd = Crowd(roadmap, layout)
        attempts.append(Attempt(play(scene, start, crowd.commands, done=crowd.done)[0], wait))
    return attempts
