"""Runs with boxes that come and go, and walkers whom only the lidars see.

Shapely judges contact and places on the true poses and boxes.
"""

from __future__ import annotations

import argparse
import gc
import math
import sys
import time
from collections import Counter
from unittest.mock import patch

import numpy as np
import shapely

from benchmarks.figures import markdown
from benchmarks.product.faults import draw_walkers, gap_to_people
from benchmarks.product.shipped_rooms import draw_mess
from ppd_ros.model.file import load_model
from ppd_ros.model.model import Model
from ppd_ros.scene.overlap import least_gap
from ppd_ros.scene.scene import Scene
from ppd_ros.shipped import find_model
from ppd_ros.simulation.lidars import SCAN_RATE, Box, draw_box, scatter, swept
from ppd_ros.simulation.room import SimulatedRoom
from ppd_ros.simulation.room_settings import RoomSettings
from ppd_ros.simulation.trials import Trial, play
from ppd_ros.simulation.walkers import BERTH
from ppd_ros.supervisor.settings import SupervisorSettings
from ppd_ros.supervisor.supervisor import Commands, Supervisor

ROOMS = ("dining",) * 20 + ("fleet",) * 3 + ("classroom", "doorway")  # in turn
IN_TIME = 0.8  # s at an object's present speed that a box is put down ahead of it, at least
FREE = 0.15  # m from every box, for a place to count as free


class Littered(SimulatedRoom):
    """Somebody puts boxes down anywhere, places too, at `moments`: each a start and an end [s]."""

    def __init__(self, scene: Scene, poses: np.ndarray, seed: int) -> None:
        self._scene, self._chance = scene, np.random.default_rng(seed)
        rng, settings = (
            self._chance,
            RoomSettings(scan_rate=SCAN_RATE, command_timeout=0.0, seed=seed),
        )
        starts = np.sort(rng.uniform(-3.0, 7.0, rng.integers(1, 4)).clip(min=0.0))
        self.moments = [(t, t + rng.choice([rng.uniform(2, 8), math.inf])) for t in starts]
        super().__init__(scene, poses, settings, walkers=draw_walkers(rng, scene))

    def advance(self, until: float) -> list:
        while self.moments and self.moments[0][0] <= self.time:
            ahead = IN_TIME * np.linalg.norm(self.velocities[:, :2], axis=1).max()
            taken = swept(self._scene, self.poses).buffer(ahead)
            if shape := draw_box(self._scene, taken, self._chance):
                self.boxes.append(Box(shape, self.time, self.moments[0][1]))
            del self.moments[0]
        return super().advance(until)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--runs", type=int, help="32 by default; their seeds count up from --seed")
    parser.add_argument("--timing", action="store_true", help="time steps with 24 lidars instead")
    parser.set_defaults(seed=0)


def gap_to_boxes(scene: Scene, poses: np.ndarray, times: np.ndarray, boxes: list[Box]) -> float:
    least = math.inf
    for box in boxes:
        during = poses[(times >= box.start) & (times < box.end)]
        for kind, members in scene.groups.items():
            for part in kind.footprint.parts:
                gaps = shapely.distance(part.core(during[:, members]), box.shape) - part.radius
                least = min(least, gaps.min(initial=math.inf))
    return least


def free_places_filled(model: Model, trial: Trial, boxes: list[shapely.Polygon]) -> bool:
    """Whether the nearest layout has an object on each place that no box is near."""
    scene, poses = model.scene, trial.run.poses[-1]
    parked = np.array(
        [f"{name}," in f"{trial.state.reason.partition('left over: ')[2]}," for name in scene.names]
    )
    verdict = model.judge(poses, ignored=parked)
    if not (verdict.tidy and boxes):
        return verdict.tidy and not parked.any()
    outlines = [k.footprint.outline(p) for k, p in zip(scene.types, verdict.places, strict=True)]
    return bool(shapely.dwithin(shapely.union_all(boxes), outlines, FREE)[parked].all())


def step_times(seed: int, rate: float, boxes: int) -> list[float]:
    """The CPU time [s] of each step that drives the classroom, in the thread that takes it."""
    model, (scene, mess) = load_model(find_model("classroom")), draw_mess("classroom", seed)
    lying = scatter(scene, mess, boxes, np.random.default_rng(seed))
    room = SimulatedRoom(scene, mess, RoomSettings(scan_rate=rate, scan_rays=360), boxes=lying)
    supervisor, times = Supervisor(model.scene, model, background=True), []
    step = supervisor.step

    def timed(now: float) -> Commands:
        began, commands = time.thread_time(), step(now)
        times.extend([time.thread_time() - began] * any(map(any, commands.values())))
        return commands

    gc.freeze()  # as the node does
    with patch.object(supervisor, "step", timed):
        play(supervisor, room)
    return times


def timing(seeds: range) -> None:
    rows = []
    for what, rate, boxes in (("No scans", 0, 0), ("Scans", SCAN_RATE, 0), ("Boxes", SCAN_RATE, 4)):
        times = np.concatenate([step_times(seed, rate, boxes) for seed in seeds])
        rows.append([what, *(f"{1000 * t:.1f} ms" for t in np.percentile(times, [50, 99, 100]))])
    print(markdown(["Step", "Median", "99th percentile", "Worst"], rows))


def run(args: argparse.Namespace) -> None:
    if args.timing:
        return timing(range(args.seed, args.seed + (args.runs or 3)))
    seeds = range(args.seed, args.seed + (args.runs or (1 if args.quick else 32)))
    models = {name: load_model(find_model(name)) for name in set(ROOMS)}
    states: Counter[str] = Counter()
    gaps, filled, untrue = [], 0, 0
    for seed in seeds:
        model, (scene, mess) = models[name := ROOMS[seed % len(ROOMS)]], draw_mess(name, seed)
        room = Littered(scene, mess, seed)
        trial = play(Supervisor(model.scene, model, SupervisorSettings(seed=seed)), room)
        poses, times = trial.run.poses, trial.run.times + room.time - trial.run.times[-2]
        own = gap_to_boxes(scene, poses, times, room.boxes), gap_to_people(scene, trial)
        gaps.append((*own, least_gap(scene, poses)))
        lying = [box.shape for box in room.boxes if box.end > room.time - 2.0]
        good = free_places_filled(model, trial, lying)
        states[trial.state.word] += 1
        filled += good
        untrue += trial.state.word == "tidy" and not model.judge(poses[-1]).tidy
        if not good or min(gaps[-1]) <= 0 or own[1] < BERTH / 2:
            found = f"{times[-1]:.0f} s, gaps {np.round(gaps[-1], 3)}"
            print(f"run {seed} in {name}: {found}: {trial.state}", file=sys.stderr, flush=True)
    summary = {
        "States": ", ".join(f"{word} {count}" for word, count in states.items()),
        "Every free place filled": filled,
        "Untrue states": untrue,
    }
    for what, own_gaps in zip(
        ("a box", "a person", "anything else"), np.transpose(gaps), strict=True
    ):
        summary[f"Runs that touch {what}, and the least gap"] = (
            f"{(own_gaps <= 0).sum()}, {own_gaps.min():.3f} m"
        )
    print(markdown(["Measure", f"{len(seeds)} runs"], summary.items()))
