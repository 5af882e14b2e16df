"""Table 2: the layouts that we go to, beside a DDPM's and true ones.

It also gives the training time to a precision of 5 cm, and tidies the rooms that have rules.
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable
from functools import partial

import numpy as np

from benchmarks.arena import ROOMS, Room, add_rooms, names, open_rooms
from benchmarks.figures import NOTHING, markdown, mean
from benchmarks.likeness import SHORTEST, held_out, shortest_training
from benchmarks.rivals import ddpm
from benchmarks.store import timed
from benchmarks.tables import layouts_oracles, layouts_room
from benchmarks.tables.layouts_measures import HEADER, Measures, measure
from benchmarks.tables.layouts_oracles import OracleRoom, with_oracle
from ppd_ros.model.model import Model
from ppd_ros.scene.scene import Scene
from ppd_ros.shipped import shipped
from ppd_ros.training.teaching import Teaching

PARTS = ["quality", "training", "tidying"]
SAMPLES, QUICK_SAMPLES = 300, 6
REPEATS, QUICK_REPEATS = 5, 1  # of each timed training

Source = Callable[[int], tuple[np.ndarray, float]]  # so many layouts, and the training time [s]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_rooms(parser)
    parser.add_argument("--parts", type=names, default=PARTS, help=f"of {','.join(PARTS)}")
    parser.epilog = f"More rooms: {', '.join(layouts_oracles.NAMES)}. {SAMPLES} samples in a cell."


def run(args: argparse.Namespace) -> None:
    some = slice(1 if args.quick else None)
    args.rooms = args.rooms or [*ROOMS[some], *layouts_oracles.NAMES[some]]
    rooms = [with_oracle(room, args.quick) for room in open_rooms(args)]
    count = args.count or (QUICK_SAMPLES if args.quick else SAMPLES)
    for room in rooms if "quality" in args.parts else ():
        print(_quality(room, count), end="\n\n", flush=True)
    if "training" in args.parts:
        # Where there are rules the DDPM needs all of its budget, as the table of quality shows.
        fixed = [room for room in rooms if not isinstance(room, OracleRoom)]
        rows = [_training(room, count, QUICK_REPEATS if args.quick else REPEATS) for room in fixed]
        print(markdown(["Training to 5 cm [s]", "ppd_ros", "DDPM", "Ratio"], rows), end="\n\n")
    if "tidying" in args.parts:
        ruled = [room for room in rooms if isinstance(room, OracleRoom)]
        driven = [row for room in ruled for row in layouts_oracles.tidying(room, 2 * count // 3)]
        print(markdown(layouts_oracles.HEADER, driven))


def in_groups(_: Scene, examples: np.ndarray) -> np.ndarray:
    """A help that we do not get: which chair goes with which table, in every equivalent order."""
    return np.concatenate([layouts_room.every_order(each) for each in examples])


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
        if isinstance(room, OracleRoom):
            model, training = room.taught()
            return _goals(room, model.with_scene(room.scene), count), training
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
    if room.name == layouts_room.NAME:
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


def _teach(room: Room, seed: int, seconds: float = np.inf) -> Model:
    teaching = Teaching(room.scene, room.layouts, seed, until=time.monotonic() + seconds)
    return teaching.destination_only(shipped("models/steering.safetensors"))


def _goals(room: Room, model: Model, count: int) -> np.ndarray:
    """Where `model` would go from each of `count` messes."""
    messes, _ = room.store.get(f"starts-{count}", partial(room.starts, count, room.seed))
    rng = np.random.default_rng(room.seed)
    return np.array([model.sample(mess, rng).places for mess in messes])
