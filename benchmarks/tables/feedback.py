"""Table 1, continued: one model on faulty bases, with sensed poses and run open loop."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks import additions
from benchmarks.arena import Room, add_rooms, open_rooms, run_count
from benchmarks.figures import markdown, mean
from benchmarks.playing import Attempt
from benchmarks.scores import Scores, score
from ppd_ros.control.controller import Options
from ppd_ros.scene.scene import Scene
from ppd_ros.simulation.runs import SimulatedBases

GAIN_ERROR = 0.1  # at most, on each axis of each base
HELD = (2.0, 5.0)  # s into the run from which, and until which, one base cannot move


class Held(SimulatedBases):
    """The fastest base of each run stops dead. The controller is not told."""

    def __init__(self, scene: Scene, runs: int, rng: np.random.Generator) -> None:
        super().__init__(scene, runs)
        self._time, self._held = 0.0, np.zeros((runs, len(scene.names), 1), bool)

    def advance(
        self, poses: np.ndarray, velocities: np.ndarray, commands: np.ndarray, dt: float
    ) -> tuple[np.ndarray, np.ndarray]:
        self._time += dt
        if HELD[0] < self._time <= HELD[1]:
            if not self._held.any():
                fastest = np.linalg.norm(velocities[..., :2], axis=-1).argmax(axis=1)
                self._held[np.arange(len(poses)), fastest] = True
            velocities, commands = velocities * ~self._held, commands * ~self._held
        return super().advance(poses, velocities, commands, dt)


def miscalibrated(scene: Scene, runs: int, rng: np.random.Generator) -> SimulatedBases:
    return SimulatedBases(
        scene, runs, 1 + rng.uniform(-GAIN_ERROR, GAIN_ERROR, (runs, len(scene.names), 3))
    )


Fault = Callable[..., SimulatedBases]
FAULTS: dict[str, tuple[str, Fault, float]] = {  # and the gain error that the shield allows for
    "held": ("A base held for 3 s", Held, 0.0),
    "gain": ("Gains off by up to 10%", miscalibrated, GAIN_ERROR),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_rooms(parser)


def run(args: argparse.Namespace) -> None:
    rooms, count, rows = open_rooms(args), run_count(args), []
    for fault, (title, _, _) in FAULTS.items():
        for loop in ("sensed", "open loop"):
            name, measure = f"{fault}-{loop}-{count}", partial(_measure, count, fault, loop)
            cells = [room.store.get(name, partial(measure, room))[0] for room in rooms]
            rows.append([f"{title}, {loop}", *map(_shown, cells)])
    print(markdown(["Success; contacts; motion [s]", *(room.name for room in rooms)], rows))


def _measure(count: int, fault: str, loop: str, room: Room) -> Scores:
    _, faulty, gain_error = FAULTS[fault]
    starts, bases = (
        room.starts(count, room.seed),
        partial(faulty, rng=np.random.default_rng(room.seed)),
    )
    options = Options(gain_error=gain_error, seed=room.seed)
    runs = additions.drive(room.model, options, starts, bases, sensing=loop == "sensed")
    return score(room, starts, [Attempt(run, np.nan) for run in runs], disturbed=True)


def _shown(scores: Scores) -> str:
    return f"{scores.success}; {scores.contacts}; {mean(scores.time)}"
