"""The README's table. A room with no shipped model is first trained with the defaults."""

from __future__ import annotations

import argparse

import numpy as np

from benchmarks.arena import QUICK_RUNS, ROOMS, RUNS, names
from benchmarks.playing import Attempt
from benchmarks.product.jobs import Job
from benchmarks.product.sheets import print_rows
from benchmarks.scores import score
from benchmarks.store import Store
from ppd_ros.control.controller import Options
from ppd_ros.simulation.runs import simulate

HEADER = ("Room", "Job", "Objects", "Tidy", "Contacts", "With a timetable", "Mean time")
HARD_RUNS = 50
JOBS = [  # the room, the start, the label, and how many runs
    *((room, "mess", None, RUNS) for room in ROOMS),
    ("venue", "stored", "banquet", HARD_RUNS),
    ("venue", "banquet", "stored", HARD_RUNS),
    ("exchange", "morning", "evening", HARD_RUNS),
    ("corridor", "day", "night", HARD_RUNS),
    ("packed", "rows", "reversed", HARD_RUNS),
    ("gala", "stored", "banquet", HARD_RUNS),
    ("pitlane", "bays", "kerb", RUNS),
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rooms", type=names, help="only the rows of these")
    parser.add_argument("--count", type=int, help="runs in each row, in place of the usual")
    parser.set_defaults(seed=9001)


def run(args: argparse.Namespace) -> None:
    chosen = [job for job in JOBS if job[0] in (args.rooms or job)][: 1 if args.quick else None]
    print_rows(HEADER, (_row(args, *job) for job in chosen))


def _row(
    args: argparse.Namespace, room: str, before: str, after: str | None, usual: int
) -> list[object]:
    store = Store(args.work / f"jobs-seed{args.seed}" / room)
    job = Job(
        args.referee.parent / "scenes" / room,
        args.referee,
        store,
        args.seed,
        before=before,
        after=after,
    )
    starts = job.starts(args.count or (QUICK_RUNS if args.quick else usual), args.seed)
    outcomes = list(simulate(job.model, starts, Options(seed=args.seed), after))
    scores = score(job, starts, [Attempt(each.run, 0.0) for each in outcomes])
    times = scores.time[np.isfinite(scores.time)]
    return [
        f"`{room}`",
        f"{before} to {after or 'any layout'}",
        len(job.scene.names),
        f"{len(times)} of {len(starts)}",
        scores.contacts,
        sum(each.effort.timetables > 0 for each in outcomes),
        f"{times.mean():.1f} s" if len(times) else "–",
    ]
