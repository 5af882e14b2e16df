"""Any policy on the product's bases, many runs at once, each cut short once it has failed."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ppd_ros.physics.contacts import Collider
from ppd_ros.physics.world import ABSENT, World
from ppd_ros.scene.scene import Scene
from ppd_ros.scene.tables import Run
from ppd_ros.simulation.runs import SAMPLE_GAP, SimulatedBases, closed_loop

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


def play(
    scene: Scene,
    starts: np.ndarray,
    policy: Policy,
    period: float = SAMPLE_GAP,
    done: Done | None = None,
    bases: SimulatedBases | None = None,
) -> list[Run]:
    """A run is cut at its first contact. It brakes once it is `done`, stuck or late.

    `period` [s] must divide SAMPLE_GAP.
    """
    world, bases = World([scene] * len(starts)), bases or SimulatedBases(scene, len(starts))
    collider, roles = Collider(world, -CONTACT), world.roles.view(len(starts), -1)
    going, window = np.ones(len(starts), bool), round(PATIENCE / SAMPLE_GAP)

    def command(poses: np.ndarray, velocities: np.ndarray) -> np.ndarray:
        commands, runs = np.zeros_like(poses), np.flatnonzero(going)
        if len(runs):
            commands[runs] = policy(poses[runs], velocities[runs], runs)
        return commands

    def ended(samples: list[np.ndarray], resting: np.ndarray) -> np.ndarray:
        if done and going.any():
            going[going] = ~np.asarray(done(samples[-1][going], np.flatnonzero(going)))
        if len(samples) % window == 0:
            going[np.ptp(samples[-window:], axis=0).max(axis=(1, 2)) <= HEADWAY] = False
        _, contacts = collider(world.local(samples[-1]))
        touching = contacts.counts.view_as(roles).any(dim=1).numpy()
        going[touching | (len(samples) * SAMPLE_GAP >= DEADLINE)] = False
        over = touching | ~going & resting
        roles[over] = ABSENT
        return over

    return closed_loop(bases, starts, command, period, ended)
