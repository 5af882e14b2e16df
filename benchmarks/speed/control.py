"""One step of all that the node decides: tracking, M, the timetable's signals, the shield."""

from __future__ import annotations

import argparse
import gc
import re
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import shapely
from shapely import affinity

from benchmarks.product.processes import apart
from benchmarks.speed import Row
from ppd_ros.cli.arguments import open_device
from ppd_ros.layouts.families import find_arrangements
from ppd_ros.model.file import load_model
from ppd_ros.model.model import Model
from ppd_ros.scene.scene import Layouts
from ppd_ros.shipped import find_model
from ppd_ros.simulation.messes import messes
from ppd_ros.simulation.room import SimulatedRoom
from ppd_ros.simulation.trials import play
from ppd_ros.supervisor.supervisor import Commands, Supervisor

LONGEST = 12.0  # s of each run that are timed


@dataclass(frozen=True)
class Cost:
    objects: int
    start: float  # ms, the worst
    median: float  # ms for a step
    worst: float  # ms; the 99th percentile
    memory: float  # MB by which the peak exceeds that of a room of seven

    def __str__(self) -> str:
        return f"{self.worst:.1f} ms (median {self.median:.1f})"


class TimedSupervisor(Supervisor):
    """Counts this thread's CPU time, since routes are mapped in another, as in the node."""

    def __init__(self, model: Model) -> None:
        super().__init__(model.scene, model, background=True)
        self.starts: list[float] = []
        self.steps: list[float] = []

    def start(self, now: float) -> str:
        began = time.thread_time()
        answer = super().start(now)
        self.starts.append(time.thread_time() - began)
        return answer

    def step(self, now: float, sent: np.ndarray | None = None) -> Commands:
        began = time.thread_time()
        commands = super().step(now, sent)
        took = time.thread_time() - began
        self.steps += [took] * any(map(any, commands.values()))
        return commands


def step(args: argparse.Namespace) -> Iterator[Row]:
    if args.quick:
        costs = [measure(*room, 1, 0.5, args.seed) for room in [("dining", 1), ("dining", 2)]]
        small, middle, large = costs[0], *costs
    else:
        rooms = ("classroom", 1, 8), ("hall", 1, 8), ("hall", 10, 2)
        small, middle, large = (apart(measure, *room, LONGEST, args.seed) for room in rooms)
    for cost in (small, middle):
        yield f"One control step, 99th percentile; {cost.objects} objects", str(cost)
    against = f"{large.objects:,} objects, against {middle.objects}"
    ratios = f"{large.worst / middle.worst:.1f}× ({large.median / middle.median:.1f}×)"
    yield f"That step at {against}", f"{ratios}: {large}"
    memory = f"{large.memory:.0f} against {middle.memory:.0f} MB above a room of seven"
    ratio = f"{large.memory / middle.memory:.1f}×: " if middle.memory else ""
    yield f"Memory at {against}", ratio + memory
    yield f"Starting a run of {against}", f"{large.start:.0f} against {middle.start:.0f} ms"


def measure(name: str, copies: int, runs: int, seconds: float, seed: int) -> Cost:
    open_device("cpu")
    _drive(load_model(find_model("dining")), 1, 0.5, seed)  # loads the kernels
    before, model = _peak_memory(), load_model(find_model(name))
    model = tiled(model, copies) if copies > 1 else model
    timed = _drive(model, runs, seconds, seed)
    times = 1e3 * np.array([max(timed.starts), *np.percentile(timed.steps, [50, 99])])
    return Cost(len(model.scene.names), *times, _peak_memory() - before)


def tiled(model: Model, copies: int) -> Model:
    """Copies of a room in two rows, as one open floor with the same density of objects."""
    scene = model.scene
    size = np.ptp(scene.bounds, axis=0)
    shifts = np.array([(k % 2, k // 2) for k in range(copies)]) * size
    floor = shapely.union_all([affinity.translate(scene.floor, *shift) for shift in shifts])
    names = tuple(f"{name}_{k}" for k in range(copies) for name in scene.names)
    bases = {field: getattr(scene, field) * copies for field in ("types", "responses")}
    scene = replace(scene, floor=floor, names=names, **bases)
    layout = np.concatenate([model.example + [*shift, 0] for shift in shifts])
    found = tuple(find_arrangements(scene, Layouts(("0",), ("",), layout[None])))
    return replace(model, scene=scene, arrangements=found)


def _drive(model: Model, runs: int, seconds: float, seed: int) -> TimedSupervisor:
    supervisor = TimedSupervisor(model)
    gc.freeze()  # as the node does
    for start in messes(model.scene, np.array([model.example] * runs), seed):
        play(supervisor, SimulatedRoom(model.scene, start), seconds)
    gc.unfreeze()
    return supervisor


def _peak_memory() -> float:
    """In MB. `getrusage` would count the parent's too."""
    (kilobytes,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    return int(kilobytes) * 1024 / 1e6
