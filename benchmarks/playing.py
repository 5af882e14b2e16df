"""The closed loop in which any policy drives the product's bases, many runs at once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ppd_ros.physics.contacts import Collider
from ppd_ros.physics.drives import Drives
from ppd_ros.physics.world import ABSENT, World
from ppd_ros.scene.scene import Response, Scene
from ppd_ros.scene.tables import Run
from ppd_ros.simulation.trials import AT_REST

SAMPLE_GAP = 0.1  # s, the most that the referee allows
DEADLINE = 120.0  # s, the referee's
CONTACT = 1e-3  # m of overlap, beyond which the referee is sure to find it too
HEADWAY, PATIENCE = 0.05, 10.0  # m or rad that some object must move, in so many s

# Poses, velocities and commands are (len(runs), objects, 3), for the `runs` that are still going.
Policy = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
Done = Callable[[np.ndarray, np.ndarray], np.ndarray]  # from poses and runs, a flag for each run


@dataclass(frozen=True)
class Attempt:
    run: Run
    wait: float  # s of CPU time from the start to the first command, for this run alone


@dataclass(frozen=True)
class Entrant:
    tidy: Callable[[np.ndarray], list[Attempt]]  # from starts (runs, objects, 3)
    training: float = 0.0  # s of CPU time


class Bases:
    """The bases of a batch of runs. They are ideal, but for their `gains` (runs, objects, 3)."""

    def __init__(self, scene: Scene, runs: int, gains: np.ndarray | None = None) -> None:
        gains = np.ones((runs, len(scene.names), 3)) if gains is None else gains
        responses = [Response(tuple(gain)) for gain in gains.reshape(-1, 3)]
        self._drives = Drives(scene.types * runs, responses)

    def advance(
        self, poses: np.ndarray, velocities: np.ndarray, commands: np.ndarray, dt: float
    ) -> tuple[np.ndarray, np.ndarray]:
        x, v, u = (values.reshape(-1, 3) for values in (poses, velocities, commands))
        after, speeds = self._drives.advance(x, v, u, dt)
        return after.reshape(poses.shape), speeds.reshape(poses.shape)


def play(
    scene: Scene,
    starts: np.ndarray,
    policy: Policy,
    period: float = SAMPLE_GAP,
    done: Done | None = None,
    bases: Bases | None = None,
) -> list[Run]:
    """A run is cut at its first contact. It brakes once it is `done`, stuck or late.

    `period` [s] must divide SAMPLE_GAP.
    """
    world, bases = World([scene] * len(starts)), bases or Bases(scene, len(starts))
    collider, roles = Collider(world, -CONTACT), world.roles.view(len(starts), -1)
    poses, velocities, samples = starts, np.zeros_like(starts), [starts]
    going, ends = np.ones(len(starts), bool), np.zeros(len(starts), int)
    window = round(PATIENCE / SAMPLE_GAP)
    while not ends.all():
        runs = np.flatnonzero(going)
        for _ in range(round(SAMPLE_GAP / period)):
            commands = np.zeros_like(poses)
            if len(runs):
                commands[runs] = policy(poses[runs], velocities[runs], runs)
            poses, velocities = bases.advance(poses, velocities, commands, period)
        samples.append(poses)
        if done and len(runs):
            going[runs] = ~np.asarray(done(poses[runs], runs))
        if len(samples) % window == 0:
            going &= np.ptp(samples[-window:], axis=0).max(axis=(1, 2)) > HEADWAY
        _, contacts = collider(world.local(poses))
        touching = contacts.counts.view_as(roles).any(dim=1).numpy()
        going &= ~touching & (len(samples) * SAMPLE_GAP < DEADLINE)
        resting = np.abs(velocities).max(axis=(1, 2)) < AT_REST
        ends[(ends == 0) & (touching | ~going & resting)] = len(samples)
        roles[ends > 0] = ABSENT
    paths = np.array(samples)
    return [
        Run(np.arange(end + 1) * SAMPLE_GAP, paths[[*range(end), end - 1], k])
        for k, end in enumerate(ends)
    ]
