"""Table 2: the layouts that we go to, beside a DDPM's and true ones.

It also gives the training time to a precision of 5 cm, and tidies the room of free groups.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from types import ModuleType

import numpy as np

from benchmarks import additions
from benchmarks.arena import ROOMS, Room, add_rooms, names, open_rooms
from benchmarks.figures import NOTHING, markdown, mean, share
from benchmarks.likeness import SHORTEST, held_out, shortest_training
from benchmarks.playing import DEADLINE
from benchmarks.rivals import ddpm
from benchmarks.store import timed
from benchmarks.tables import layouts_room
from benchmarks.tables.layouts_measures import HEADER, Measures, measure
from ppd_ros.model.model import Model
from ppd_ros.scene.scene import Scene
from ppd_ros.shipped import shipped
from ppd_ros.training.teaching import Teaching

PARTS = ["quality", "training", "tidying"]
SAMPLES, QUICK_SAMPLES = 300, 6
REPEATS, QUICK_REPEATS = 5, 1  # of each timed training
QUICK_EXAMPLES = 12  # of free groups

Source = Callable[[int], tuple[np.ndarray, float]]  # so many layouts, and the training time [s]


@dataclass(frozen=True)
class FreeGroups(Room):
    """The room that has its own oracle in place of the referee."""

    @property
    def referee(self) -> ModuleType:
        return layouts_room

    def starts(self, count: int, seed: int) -> np.ndarray:
        rng = np.random.default_rng([seed, 2])
        return np.array([layouts_room.mess(rng) for _ in range(count)])

    def true_layouts(self, count: int, seed: int) -> np.ndarray:
        rng = np.random.default_rng([seed, 1])
        return np.array([layouts_room.layout(rng, noise=0.0) for _ in range(count)])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_rooms(parser)
    parser.add_argument("--parts", type=names, default=PARTS, help=f"of {','.join(PARTS)}")
    parser.epilog = f"There is a sixth room, {layouts_room.NAME}, and {SAMPLES} samples in a cell."


def run(args: argparse.Namespace) -> None:
    args.rooms = args.rooms or [*ROOMS[: 1 if args.quick else None], layouts_room.NAME]
    rooms = [_with_oracle(room, args.quick) for room in open_rooms(args)]
    count = args.count or (QUICK_SAMPLES if args.quick else SAMPLES)
    for room in rooms if "quality" in args.parts else ():
        print(_quality(room, count), end="\n\n", flush=True)
    if "training" in args.parts:
        # With free groups the DDPM needs all of its budget, as the table of quality shows.
        fixed = [room for room in rooms if not isinstance(room, FreeGroups)]
        rows = [_training(room, count, QUICK_REPEATS if args.quick else REPEATS) for room in fixed]
        print(markdown(["Training to 5 cm [s]", "ppd_ros", "DDPM", "Ratio"], rows), end="\n\n")
    for room in rooms if "tidying" in args.parts else ():
        if isinstance(room, FreeGroups):
            print(_tidying(room, -(-count // 3)))


def in_groups(_: Scene, examples: np.ndarray) -> np.ndarray:
    """A help that we do not get: which chair goes with which table, in every equivalent order."""
    return np.concatenate([layouts_room.every_order(each) for each in examples])


def _with_oracle(room: Room, quick: bool) -> Room:
    if room.name != layouts_room.NAME:
        return room
    examples = QUICK_EXAMPLES if quick else layouts_room.EXAMPLES
    folder = layouts_room.write(room.store.folder, room.seed, examples)
    return FreeGroups(folder, room.referee_folder, room.store, room.seed, room.seconds)


def _quality(room: Room, count: int) -> str:
    def measured(source: Source) -> tuple[Measures, float]:
        samples, training = source(count)
        return measure(room, samples, held_out(room, count, room.seed)), training

    labels, rows = sorted(set(room.layouts.labels)), []
    for key, (title, source) in _sources(room).items():
        (cell, training), _ = room.store.get(f"layouts-{key}-{count}", partial(measured, source))
        rows.append([title, *cell.shown(labels), f"{training:.1f}" if training else NOTHING])
    return markdown([room.name, *HEADER, "Training [s]"], rows)


def _sources(room: Room) -> dict[str, tuple[str, Source]]:
    def ours(count: int) -> tuple[np.ndarray, float]:
        _teach(room, 0, SHORTEST)  # loads the kernels
        model, training = timed(partial(_teach, room, room.seed))
        return _goals(room, model, count), training

    def rival(order: ddpm.Order, redrawn: bool, count: int) -> tuple[np.ndarray, float]:
        sampler, training = ddpm.trained(room, order)
        return (sampler.usable if redrawn else sampler.sample)(count, room.seed), training

    others = room.seed + 1  # than those that are held out
    sources: dict[str, tuple[str, Source]] = {
        "ours": ("**ppd_ros**", ours),
        "ddpm": ("DDPM", partial(rival, ddpm.matched, False)),
        "redrawn": ("DDPM, overlaps redrawn", partial(rival, ddpm.matched, True)),
    }
    if isinstance(room, FreeGroups):
        sources["told"] = "DDPM, told the groups", partial(rival, in_groups, False)
        sources["told-redrawn"] = "The same, overlaps redrawn", partial(rival, in_groups, True)
    return sources | {
        "true": ("True, with hand noise", lambda count: (held_out(room, count, others), 0.0)),
        "exact": ("True, without it", lambda count: (room.true_layouts(count, others), 0.0)),
    }


def _training(room: Room, count: int, repeats: int) -> list[str]:
    """Both sides count everything from the examples as read to a model that samples."""

    def ours() -> list[float]:
        _teach(room, 0, SHORTEST)  # loads the kernels
        sample = partial(_goals, room, count=count)
        return [shortest_training(room, partial(_teach, room, seed), sample) for seed in seeds]

    def rival() -> list[float]:
        return [ddpm.seconds_to_precision(room, seed) for seed in seeds]

    def shown(seconds: list[float]) -> str:
        missed = np.isnan(seconds).sum()
        return mean(seconds, 3) + f" (missed in {missed} of {repeats})" * bool(missed)

    seeds = range(room.seed, room.seed + repeats)
    we, _ = room.store.get(f"layouts-ours-seconds-{count}", ours)
    they, _ = room.store.get("layouts-ddpm-seconds", rival)
    return [room.name, shown(we), shown(they), mean([np.mean(we) / np.mean(they)], 2)]


def _tidying(room: FreeGroups, count: int) -> str:
    def judged() -> tuple[np.ndarray, float]:
        entrant = additions.shipped(room)
        runs = [attempt.run for attempt in entrant.tidy(room.starts(count, room.seed))]
        verdicts = [
            (
                room.referee.fit(run.poses[-1]).excess,
                room.referee.clearance(run.poses),
                run.times[-1],
            )
            for run in runs
        ]
        return np.array(verdicts), entrant.training

    (verdicts, training), _ = room.store.get(f"layouts-ours-tidying-{count}", judged)
    excess, gaps, seconds = verdicts.T
    good = (excess <= 1) & (gaps > 0) & (seconds <= DEADLINE)
    header = [room.name, "Success", "Contacts", "Least gap [cm]", "A run [s]", "Training [s]"]
    row = [share(good.sum(), count), (gaps <= 0).sum(), f"{100 * gaps.min():.1f}"]
    return markdown(header, [["**ppd_ros**", *row, mean(seconds[good]), f"{training:.0f}"]])


def _teach(room: Room, seed: int, seconds: float = np.inf) -> Model:
    teaching = Teaching(room.scene, room.layouts, seed, until=time.monotonic() + seconds)
    return teaching.destination_only(shipped("models/steering.safetensors"))


def _goals(room: Room, model: Model, count: int) -> np.ndarray:
    """Where `model` would go from each of `count` messes."""
    messes, _ = room.store.get(f"starts-{count}", partial(room.starts, count, room.seed))
    rng = np.random.default_rng(room.seed)
    return np.array([model.sample(mess, rng).places for mess in messes])
