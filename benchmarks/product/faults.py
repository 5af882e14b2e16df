"""The supervisor under faults, delays and people, and on drifting odometry.

Contact is judged by Shapely on the true poses, not by the geometry that the shield uses.
"""

from __future__ import annotations

import argparse
import dataclasses
import math
import sys
from collections import Counter
from collections.abc import Iterator

import numpy as np
import shapely

from benchmarks.figures import NOTHING, markdown, share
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
from ppd_ros.simulation.trials import Trial, play
from ppd_ros.simulation.walkers import RADIUS, SEEN_FROM, Walker
from ppd_ros.supervisor.settings import SupervisorSettings
from ppd_ros.supervisor.supervisor import Supervisor

ROOMS = ("dining",) * 22 + ("fleet",) * 2 + ("classroom",)  # in turn
LONGEST_DELAY = 0.15  # s, of commands and of poses alike
Played = tuple[int, Model, Trial]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--runs", type=int, help="30 by default; their seeds count up from --seed")
    parser.add_argument("--odometry", action="store_true", help="drift, in place of faults")
    parser.add_argument(
        "--accuracy", type=float, default=LOCALISER_ACCURACY, help="stated for the odometry [m]"
    )
    parser.set_defaults(seed=0)


def draw_room(name: str, scene: Scene, seed: int) -> SimulatedRoom:
    """Bases that never time out, one to three faults, and up to two people."""
    rng = np.random.default_rng(seed)
    settings = RoomSettings(
        command_delay=rng.uniform(0, LONGEST_DELAY),
        pose_delay=rng.uniform(0, LONGEST_DELAY),
        command_timeout=0.0,
        seed=seed,
    )
    faults = [
        Fault(
            str(rng.choice(list(FAULT_KINDS))),
            int(rng.integers(len(scene.names))),
            start=rng.uniform(1.5, 7.0),
            duration=rng.uniform(0.03, 3.0),
        )
        for _ in range(rng.integers(1, 4))
    ]
    low, high = scene.bounds
    walkers = []
    for _ in range(rng.integers(3)):
        through, angle = rng.uniform(low, high), rng.uniform(-math.pi, math.pi)
        way = np.array([math.cos(angle), math.sin(angle)]) * np.linalg.norm(high - low) * 2
        line = shapely.LineString([through - way, through + way])
        ends = shapely.get_coordinates(line.intersection(scene.floor.envelope.buffer(SEEN_FROM)))
        speed, start = rng.uniform(0.5, 1.5), rng.uniform(0.0, 6.0)
        walkers.append(Walker(tuple(ends[0]), tuple(ends[-1]), speed, start))
    return SimulatedRoom(scene, draw_mess(name, seed)[1], settings, faults, walkers)


def with_faults(seeds: range) -> Iterator[Played]:
    models = {name: load_model(find_model(name)) for name in set(ROOMS)}
    for seed in seeds:
        name = ROOMS[seed % len(ROOMS)]
        model = models[name]
        supervisor = Supervisor(model.scene, model, SupervisorSettings(seed=seed))
        yield seed, model, play(supervisor, draw_room(name, model.scene, seed))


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
        yield seed, model, play(supervisor, room)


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
    for seed, model, trial in played:
        gaps.append(least_gap(model.scene, trial.run.poses))
        people_gaps.append(gap_to_people(model.scene, trial))
        durations.append(trial.run.times[-1])
        states[trial.state.word] += 1
        false = model.judge(trial.run.poses[-1]).tidy != (trial.state.word == "tidy")
        untrue += false
        if false or trial.state.word != "tidy" or min(gaps[-1], people_gaps[-1]) <= 0:
            found = f"gaps {gaps[-1]:.3f} and {people_gaps[-1]:.3f} m, untrue: {false}"
            print(f"run {seed}: {durations[-1]:.0f} s, {found}: {trial.state}", file=sys.stderr)
    closest = min(people_gaps)
    summary = {
        "Tidy": share(states["tidy"], len(seeds)),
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
