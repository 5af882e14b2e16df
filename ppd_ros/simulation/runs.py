"""Algorithm 2 in simulation: many runs at once, with ideal bases and no contact response."""

from __future__ import annotations

import math
import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from ppd_ros.control.controller import Controller, Options
from ppd_ros.control.progress import Effort
from ppd_ros.control.sensed import Sensed
from ppd_ros.model.model import Model
from ppd_ros.physics.drives import Drives
from ppd_ros.scene.scene import Response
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


def simulate(
    model: Model,
    starts: np.ndarray,
    options: Options,
    label: str | None = None,
    absent: Collection[str] = (),
    pinned: Collection[str] = (),
    until: float = np.inf,
) -> Iterator[Outcome]:
    """Tidies from each of `starts` (runs, objects, 3). It stops when `time.monotonic()`
    passes `until`."""
    scene = replace(model.scene, responses=(Response(),) * len(model.scene.names))
    model = replace(model, scene=scene)
    batches = math.ceil(len(starts) / max(1, BATCH // len(scene.names)))
    if not batches:
        return
    size = math.ceil(len(starts) / batches)
    controller = Controller(model, options, size)
    drives = Drives(scene.types * size, scene.responses * size)
    left_out = scene.mask(pinned)
    for first in range(0, len(starts), size):
        batch = starts[np.arange(first, first + size) % len(starts)]
        controller.start(batch, label, absent, pinned)
        batch = np.where(scene.mask(absent)[:, None], np.nan, batch)
        runs = _play(controller, drives, batch, options.period, until)
        if runs is None:
            return
        results = zip(
            runs[: len(starts) - first], controller.status, controller.effort, strict=False
        )
        for run, status, effort in results:
            verdict = model.judge(run.poses[-1], label, left_out)
            reason = status.reason or f"not tidy after {run.times[-1]:.0f} s"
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


def _play(
    controller: Controller, drives: Drives, poses: np.ndarray, period: float, until: float
) -> list[Run] | None:
    stride = max(1, int(SAMPLE_GAP / period + 1e-9))
    velocities, samples, ends = np.zeros_like(poses), [poses], np.zeros(len(poses), int)
    while not ends.all():
        if time.monotonic() > until:
            return None
        late = len(samples) * stride * period > LONGEST_RUN
        for _ in range(stride):
            commands = np.zeros_like(poses) if late else controller.step(Sensed(poses, velocities))
            x, v, u = (values.reshape(-1, 3) for values in (poses, velocities, commands))
            poses, velocities = (a.reshape(poses.shape) for a in drives.advance(x, v, u, period))
        samples.append(poses)
        over = np.array([late or status.phase != "tidying" for status in controller.status])
        resting = ~(np.abs(velocities) > AT_REST).any(axis=(1, 2))
        ends = np.where((ends == 0) & over & resting, len(samples), ends)
    paths = np.array(samples)
    return [
        Run(np.arange(end + 1) * stride * period, paths[[*range(end), end - 1], k])
        for k, end in enumerate(ends)
    ]
