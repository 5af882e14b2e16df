"""Algorithm 2 in simulation: many runs at once, with ideal bases and no contact response."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ppd_ros.control.controller import Controller, Options
from ppd_ros.control.progress import Effort
from ppd_ros.control.sensed import Sensed
from ppd_ros.model.model import Model
from ppd_ros.physics.drives import Drives
from ppd_ros.scene.scene import Response, Scene
from ppd_ros.scene.tables import Run
from ppd_ros.simulation.lidars import SCAN_RATE, scatter
from ppd_ros.simulation.room import SimulatedRoom
from ppd_ros.simulation.room_settings import RoomSettings
from ppd_ros.simulation.trials import AT_REST, play
from ppd_ros.supervisor.settings import SupervisorSettings
from ppd_ros.supervisor.supervisor import Supervisor

BATCH = 700  # objects at once: enough to hide Python's cost, and few wait long for a slow run
LONGEST_RUN = 3600.0  # s; a run that gets nowhere ends as blocked long before
SAMPLE_GAP = 0.1  # s, at most


@dataclass(frozen=True)
class Outcome:
    run: Run
    tidy: bool
    label: str
    reason: str  # why not
    effort: Effort


class SimulatedBases:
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


def closed_loop(
    bases: SimulatedBases,
    poses: np.ndarray,
    policy: Callable[[np.ndarray, np.ndarray], np.ndarray],
    period: float,
    ended: Callable[[list[np.ndarray], np.ndarray], np.ndarray],
) -> list[Run]:
    """Drives a batch from `poses` (runs, objects, 3) by `policy(poses, velocities)`.

    `ended` gets the samples so far and the runs that are at rest, and marks those that are over.
    """
    stride = max(1, int(SAMPLE_GAP / period + 1e-9))
    velocities, samples, ends = np.zeros_like(poses), [poses], np.zeros(len(poses), int)
    while not ends.all():
        for _ in range(stride):
            poses, velocities = bases.advance(poses, velocities, policy(poses, velocities), period)
        samples.append(poses)
        resting = ~(np.abs(velocities) > AT_REST).any(axis=(1, 2))
        ends[(ends == 0) & ended(samples, resting)] = len(samples)
    paths = np.array(samples)
    return [
        Run(np.arange(end + 1) * stride * period, paths[[*range(end), end - 1], k])
        for k, end in enumerate(ends)
    ]


def simulate(
    model: Model,
    starts: np.ndarray,
    options: Options,
    label: str | None = None,
    absent: Collection[str] = (),
    pinned: Collection[str] = (),
    until: float = np.inf,
    report: Callable[[float, int], object] = lambda seconds, ended: None,
) -> Iterator[Outcome]:
    """Tidies from each of `starts` (runs, objects, 3), until `time.monotonic()` passes `until`.

    `report` hears the simulated time [s] of the present batch, and how many of its runs are over.
    """
    scene = replace(model.scene, responses=(Response(),) * len(model.scene.names))
    model = replace(model, scene=scene)
    batches = math.ceil(len(starts) / max(1, BATCH // len(scene.names)))
    if not batches:
        return
    size = math.ceil(len(starts) / batches)
    controller, bases = Controller(model, options, size), SimulatedBases(scene, size)
    left_out = scene.mask(pinned)
    for first in range(0, len(starts), size):
        batch = starts[np.arange(first, first + size) % len(starts)]
        controller.start(batch, label, absent, pinned)
        batch = np.where(scene.mask(absent)[:, None], np.nan, batch)
        runs = _drive(controller, bases, batch, options.period, until, report)
        if time.monotonic() > until:
            return
        results = zip(
            runs[: len(starts) - first], controller.status, controller.effort, strict=False
        )
        for run, status, effort in results:
            verdict = model.judge(run.poses[-1], label, left_out)
            reason = status.reason or "the room is not tidy"
            yield Outcome(run, verdict.tidy, verdict.label, "" if verdict.tidy else reason, effort)


def simulate_realistically(
    model: Model,
    starts: np.ndarray,
    options: Options,
    label: str | None = None,
    absent: Collection[str] = (),
    pinned: Collection[str] = (),
    clutter: int = 0,
) -> Iterator[Outcome]:
    """One run after another of all that the node does, in a room with delay, noise and lag.

    With `clutter`, so many boxes lie on the floor, and each object has a lidar.
    """
    settings = SupervisorSettings(recovery=options.recovery, seed=options.seed)
    supervisor = Supervisor(model.scene, model, settings)
    supervisor.ask(label, tuple(absent), tuple(pinned), model.asked)
    assert supervisor.controller
    for k, start in enumerate(starts):
        poses = np.where(model.scene.mask(absent)[:, None], np.nan, start)
        seed = (options.seed + k) % 2**31
        boxes = scatter(model.scene, poses, clutter, np.random.default_rng(seed))
        own = RoomSettings(scan_rate=SCAN_RATE * bool(clutter), seed=seed)
        room = SimulatedRoom(model.scene, poses, own, boxes=boxes)
        trial = play(supervisor, room, LONGEST_RUN)
        verdict = model.judge(trial.run.poses[-1], label, model.scene.mask(pinned))
        reason, effort = "" if verdict.tidy else str(trial.state), supervisor.controller.effort[0]
        yield Outcome(trial.run, verdict.tidy, verdict.label, reason, effort)


def _drive(
    controller: Controller,
    bases: SimulatedBases,
    starts: np.ndarray,
    period: float,
    until: float,
    report: Callable[[float, int], object],
) -> list[Run]:
    elapsed = 0.0

    def policy(poses: np.ndarray, velocities: np.ndarray) -> np.ndarray:
        nonlocal elapsed
        elapsed += period
        late = elapsed > LONGEST_RUN
        return np.zeros_like(poses) if late else controller.step(Sensed(poses, velocities))

    def ended(_: list[np.ndarray], resting: np.ndarray) -> np.ndarray:
        over = np.array([status.phase != "tidying" for status in controller.status])
        report(elapsed, int(over.sum()))
        return (over | (elapsed > LONGEST_RUN)) & resting | (time.monotonic() > until)

    return closed_loop(bases, starts, policy, period, ended)
