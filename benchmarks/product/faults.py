"""The supervisor under faults, delays and people, and on drifting odometry.

Contact is judged by Shapely on the true poses, not by the geometry that the shield uses.
"""

from __future__ import annotations

import argparse
import dataclasses
import math
import re
import sys
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely

from benchmarks.figures import NOTHING, markdown
from benchmarks.product.shipped_rooms import draw_mess
from ppd_ros.model.file import load_model
from ppd_ros.model.model import Model
from ppd_ros.scene.overlap import least_gap
from ppd_ros.scene.scene import Scene
from ppd_ros.sensing.source_settings import LOCALISER_ACCURACY, SourceSettings
from ppd_ros.shipped import find_model
from ppd_ros.simulation.faults import FAULT_KINDS, Fault
from ppd_ros.simulation.room import SimulatedRoom
from ppd_ros.simulation.room_settings import RoomSettings
from ppd_ros.simulation.trials import Stall, Trial, play
from ppd_ros.simulation.walkers import RADIUS, SEEN_FROM, Walker
from ppd_ros.supervisor.settings import SupervisorSettings
from ppd_ros.supervisor.supervisor import Supervisor

ROOMS = ("dining",) * 22 + ("fleet",) * 2 + ("classroom",)  # in turn
LONGEST_DELAY = 0.15  # s, of commands and of poses alike
LATEST_POSES = 0.6  # s
ONSETS = (2.5, 7.0)  # s; the run is under way by then
# Each kind, and whether it is so before the start: crossed names, and a marker that is turned.
LASTING = (("shifted", False), ("swapped", False), ("swapped", True), ("flip", True))


class Played(NamedTuple):
    seed: int
    model: Model
    trial: Trial
    lasting: list[Fault]

    @property
    def names_the_fault(self) -> bool:
        """Whether the run's last word names an object whose poses were false for good."""
        words, names = re.findall(r"\w+", self.trial.state.reason), self.model.scene.names
        return any(
            names[fault.index] in words or (fault.kind == "swapped" and names[fault.other] in words)
            for fault in self.lasting
        )


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--runs", type=int, help="30 by default; their seeds count up from --seed")
    parser.add_argument("--odometry", action="store_true", help="drift, in place of faults")
    parser.add_argument(
        "--accuracy", type=float, default=LOCALISER_ACCURACY, help="stated for the odometry [m]"
    )
    parser.set_defaults(seed=0)


def draw_settings(rng: np.random.Generator, seed: int) -> RoomSettings:
    """Bases that never time out, and poses that may be late, wrongly stamped, bunched or exact."""
    late, skewed, restamped, bunched, exact = rng.random(5) < [0.25, 0.15, 0.15, 0.2, 0.2]
    delay = rng.uniform(0, LATEST_POSES if late else LONGEST_DELAY)
    return RoomSettings(
        command_delay=rng.uniform(0, LONGEST_DELAY),
        command_timeout=0.0,
        pose_delay=delay,
        stamp_error=delay if restamped else skewed * rng.uniform(-2, 2),
        burst_period=bunched * rng.uniform(0.1, 0.25),
        seed=seed,
        **({"position_noise": 0.0, "yaw_noise": 0.0} if exact else {}),
    )


def draw_faults(rng: np.random.Generator, scene: Scene) -> list[Fault]:
    """Up to three that pass, and in one run of three another that lasts, on other objects."""
    alike = max(scene.groups.values(), key=len)
    victim, other = rng.choice(alike, 2, replace=False).tolist()
    faults = []
    if rng.random() < 1 / 3:
        kind, from_the_first = LASTING[rng.integers(len(LASTING))]
        start = 0.0 if from_the_first else rng.uniform(*ONSETS)
        faults.append(Fault(kind, victim, start, other=other))
    rest = np.setdiff1d(range(len(scene.names)), [victim, other] * len(faults))
    for kind in rng.choice(list(FAULT_KINDS), rng.integers(4)).tolist():
        victim, other = rng.choice(rest, 2, replace=False).tolist()
        faults.append(Fault(kind, victim, rng.uniform(*ONSETS), rng.uniform(0.03, 3.0), other))
    return faults


def draw_walkers(rng: np.random.Generator, scene: Scene) -> list[Walker]:
    low, high = scene.bounds
    walkers = []
    for _ in range(rng.integers(3)):
        through, angle = rng.uniform(low, high), rng.uniform(-math.pi, math.pi)
        way = np.array([math.cos(angle), math.sin(angle)]) * np.linalg.norm(high - low) * 2
        line = shapely.LineString([through - way, through + way])
        ends = shapely.get_coordinates(line.intersection(scene.floor.envelope.buffer(SEEN_FROM)))
        speed, start = rng.uniform(0.5, 1.5), rng.uniform(0.0, 6.0)
        walkers.append(Walker(tuple(ends[0]), tuple(ends[-1]), speed, start))
    return walkers


def with_faults(seeds: range) -> Iterator[Played]:
    models = {name: load_model(find_model(name)) for name in set(ROOMS)}
    for seed in seeds:
        name, rng = ROOMS[seed % len(ROOMS)], np.random.default_rng(seed)
        model, (scene, mess) = models[name], draw_mess(name, seed)
        settings, faults = draw_settings(rng, seed), draw_faults(rng, scene)
        room = SimulatedRoom(scene, mess, settings, faults, draw_walkers(rng, scene))
        stalls = [Stall(rng.uniform(*ONSETS), rng.uniform(0.1, 0.6))] * (rng.random() < 0.5)
        supervisor = Supervisor(model.scene, model, SupervisorSettings(seed=seed))
        lasting = [fault for fault in faults if fault.duration == math.inf]
        yield Played(seed, model, play(supervisor, room, stalls=stalls), lasting)


def on_odometry(seeds: range, accuracy: float) -> Iterator[Played]:
    """Ten of the fleet's robots, with a tolerance of 15 cm and 15°."""
    model = load_model(find_model("fleet"))
    scene = model.scene
    loose = dataclasses.replace(
        scene.types[0], position_tolerance=0.15, yaw_tolerance=math.radians(15)
    )
    model = model.with_scene(dataclasses.replace(scene, types=(loose,) * len(scene.names)))
    sources = [SourceSettings(accuracy=accuracy)] * len(scene.names)
    for seed in seeds:
        supervisor = Supervisor(model.scene, model, SupervisorSettings(seed=seed), sources)
        supervisor.ask(absent=scene.names[10:])
        _, start = draw_mess("fleet", seed)
        start[10:] = np.nan
        room = SimulatedRoom(scene, start, RoomSettings(drift=0.15, seed=seed))
        yield Played(seed, model, play(supervisor, room), [])


def gap_to_people(scene: Scene, trial: Trial) -> float:
    least = math.inf
    for walk in trial.people.transpose(1, 0, 2):
        about = np.isfinite(walk[:, 0])
        points = shapely.points(walk[about])
        for index, kind in enumerate(scene.types):
            for part in kind.footprint.parts:
                gaps = shapely.distance(part.core(trial.run.poses[about, index]), points)
                least = min(least, gaps.min(initial=math.inf) - part.radius - RADIUS)
    return least


def run(args: argparse.Namespace) -> None:
    seeds = range(args.seed, args.seed + (args.runs or (1 if args.quick else 30)))
    played = on_odometry(seeds, args.accuracy) if args.odometry else with_faults(seeds)
    states: Counter[str] = Counter()
    gaps, people_gaps, durations, untrue = [], [], [], 0
    for each in played:
        seed, model, trial, _ = each
        gaps.append(least_gap(model.scene, trial.run.poses))
        people_gaps.append(gap_to_people(model.scene, trial))
        durations.append(trial.run.times[-1])
        said_tidy = trial.state.word == "tidy"
        excused = each.names_the_fault and not said_tidy
        states[trial.state.word + " by the lasting fault" * excused] += 1
        false = not excused and model.judge(trial.run.poses[-1]).tidy != said_tidy
        untrue += false
        if false or not (said_tidy or excused) or min(gaps[-1], people_gaps[-1]) <= 0:
            found = f"gaps {gaps[-1]:.3f} and {people_gaps[-1]:.3f} m, untrue: {false}"
            print(f"run {seed}: {durations[-1]:.0f} s, {found}: {trial.state}", file=sys.stderr)
    closest = min(people_gaps)
    summary = {
        "States": ", ".join(f"{word} {count}" for word, count in states.items()),
        "Untrue states": untrue,
        "Runs with contact": sum(gap <= 0 for gap in gaps),
        "Least gap": f"{min(gaps):.4f} m",
        "Runs with a person within 1 m": sum(bool(gap < 1) for gap in people_gaps),
        "Runs with a person touched": sum(bool(gap <= 0) for gap in people_gaps),
        "Least gap to a person": f"{closest:.4f} m" if closest < math.inf else NOTHING,
        "Median duration": f"{np.median(durations):.1f} s",
    }
    print(markdown(["Measure", f"{len(seeds)} runs"], summary.items()))
