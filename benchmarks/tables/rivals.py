"""Table 1: the rivals, and the poster's recipe with each of our additions, on the same messes."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module

import numpy as np

from benchmarks import additions
from benchmarks.arena import Room, add_rooms, names, open_rooms, run_count
from benchmarks.figures import NOTHING, markdown, mean
from benchmarks.playing import Attempt, Entrant
from benchmarks.scores import Scores, score
from benchmarks.store import timed

HEADER = [
    "Success",
    "Contacts",
    "Motion [s]",
    "With the wait [s]",
    "Detour",
    "First motion [ms]",
    "Training [s]",
]


def given_layout(mover: str, room: Room) -> Entrant:
    tidy = import_module(f"benchmarks.rivals.{mover}").tidy
    return Entrant(
        lambda starts: tidy(room.scene, starts, room.true_layouts(len(starts), room.seed))
    )


def after_ddpm(mover: str, room: Room) -> Entrant:
    move = import_module(f"benchmarks.rivals.{mover}").tidy
    sampler, training = import_module("benchmarks.rivals.ddpm").trained(room)

    def tidy(starts: np.ndarray) -> list[Attempt]:
        sampler.usable(1, 0)  # warms it up
        drawn = [timed(partial(sampler.usable, 1, room.seed + k)) for k in range(len(starts))]
        attempts = move(room.scene, starts, np.concatenate([layout for layout, _ in drawn]))
        waits = [each.wait + drawing for each, (_, drawing) in zip(attempts, drawn, strict=True)]
        return [replace(each, wait=wait) for each, wait in zip(attempts, waits, strict=True)]

    return Entrant(tidy, training)


def learned(rival: str, room: Room) -> Entrant:
    return import_module(f"benchmarks.rivals.{rival}").enter(room)


ROWS: dict[str, tuple[str, Callable[[Room], Entrant]]] = {
    "ours": ("**ppd_ros**", additions.shipped),
    "planner": ("Layout given, planner", partial(given_layout, "planner")),
    "orca": ("Layout given, ORCA", partial(given_layout, "orca")),
    "ddpm-planner": ("DDPM, planner", partial(after_ddpm, "planner")),
    "ddpm-orca": ("DDPM, ORCA", partial(after_ddpm, "orca")),
    "policy": ("Diffusion Policy", partial(learned, "policy")),
    "cold": ("Cold diffusion", partial(learned, "cold")),
    "poster": ("The poster's recipe", additions.poster),
    "matching": ("+ matching", partial(additions.steered, "matching")),
    "untidying": ("+ reversed untidying", partial(additions.steered, "untidying")),
    "steps": ("+ several steps through D", partial(additions.steered, "steps")),
    "shield": ("+ the shield", partial(additions.steered, "steps", shield=True)),
    "recovery": ("+ timetable", partial(additions.steered, "steps", shield=True, recovery=True)),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_rooms(parser)
    parser.add_argument("--rows", type=names, default=list(ROWS), help=f"of {','.join(ROWS)}")


def run(args: argparse.Namespace) -> None:
    count = run_count(args)
    for room in open_rooms(args):
        starts, _ = room.store.get(f"starts-{count}", partial(room.starts, count, room.seed))
        rows = []
        for row in args.rows:
            title, enter = ROWS[row]
            cell, _ = room.store.get(f"row-{row}-{count}", partial(_measure, room, enter, starts))
            rows.append([title, *_shown(*cell)])
        print(markdown([room.name, *HEADER], rows), end="\n\n", flush=True)


def _measure(
    room: Room, enter: Callable[[Room], Entrant], starts: np.ndarray
) -> tuple[Scores, float]:
    entrant = enter(room)
    return score(room, starts, entrant.tidy(starts)), entrant.training


def _shown(scores: Scores, training: float) -> list[object]:
    return [
        scores.success,
        scores.contacts,
        mean(scores.time),
        mean(scores.time + scores.wait),
        mean(scores.detour, 2),
        mean(1e3 * scores.wait, 0),
        f"{training:.0f}" if training else NOTHING,
    ]
