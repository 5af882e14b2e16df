"""Table 2, continued: every number of seats, and moved layouts, driven in the hard rooms.

Each request starts from a mess or from another label. The referee is given the layout that the
model showed beforehand as the only tidy one, and judges all else as usual.
"""

from __future__ import annotations

import argparse
import copy
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks.arena import names
from benchmarks.figures import mean, share
from benchmarks.product.jobs import Job, open_jobs
from benchmarks.product.sheets import print_rows
from ppd_ros.control.controller import Options
from ppd_ros.errors import PpdError
from ppd_ros.scene.adaptation import Adaptation
from ppd_ros.simulation.runs import simulate

SCENES = Path(__file__).parents[1] / "scenes"
STORE, MOVES = "stored", 10  # the spare label, and the moves of a room
HEADER = ("Room", "Request", "Runs", "Success", "Contacts", "Time [s]", "Failed")

Request = tuple[str, Adaptation]  # with its label


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rooms", type=names, default=["venue", "gala"])
    parser.add_argument("--every", type=int, default=1, help="drives only one in so many counts")
    parser.set_defaults(folder=SCENES, seed=9200)


def run(args: argparse.Namespace) -> None:
    def rows(room: Job) -> Iterator[list[object]]:
        most = 1 if args.quick else None
        yield _row(room, "`--use`", list(islice(counts(room), 0, most, args.every)))
        yield _row(room, "`--move`", list(islice(moves(room), most or MOVES)))

    rooms = {job.name: job for job in open_jobs(args)}.values()
    print_rows(HEADER, (row for room in rooms for row in rows(room)))


def counts(room: Job) -> Iterator[Request]:
    """Of the commonest type. Every third count has no spare label, so that the rest park."""
    ((kind, most),) = Counter(room.scene.kinds).most_common(1)
    for label in sorted({*room.model.labels} - {STORE}):
        for count in range(1, most + 1):
            yield label, Adaptation(((kind, count),), STORE if count % 3 else "")


def moves(room: Job) -> Iterator[Request]:
    """Random ones that are not refused."""
    rng, labels = np.random.default_rng(room.seed), sorted({*room.model.labels} - {STORE})
    while True:
        label = labels[0]
        move = [*rng.uniform(-3, 3, 2).round(1), round(rng.integers(-3, 5) * np.pi / 4, 3)]
        asked = Adaptation(spare=STORE, move=tuple(map(float, move)))
        with suppress(PpdError):
            room.model.adapted(asked).sample(room.model.example, rng, label)
            labels = [*labels[1:], label]
            yield label, asked


def _row(room: Job, title: str, requests: list[Request]) -> list[object]:
    verdicts, failed = [], []
    for seed, (label, asked) in enumerate(requests, room.seed):
        befores = sorted({"mess", *room.model.labels} - {label})
        before = befores[np.random.default_rng(seed).integers(len(befores))]
        (start,), model = replace(room, before=before).starts(1, seed), room.model.adapted(asked)
        shown = model.sample(start, np.random.default_rng(seed), label).places
        (outcome,) = simulate(model, start[None], Options(seed=seed), label)
        judge = copy.copy(room)
        vars(judge)["referee"] = referee = copy.copy(room.referee)
        referee.patterns = [replace(referee.patterns[0], poses=shown, shift=np.zeros((2, 2)))]
        verdicts += judge.score(start[None], [outcome.run])
        if faults := verdicts[-1].faults:
            failed.append(f"{before} to {label} {asked.move or asked.use[0][1]}: {faults[0]}")
    times = [each.time for each in verdicts if not each.faults]
    contacts = sum("contact" in each.faults for each in verdicts)
    figures = [len(verdicts), share(len(times), len(verdicts)), contacts, mean(times)]
    return [f"`{room.name}`", title, *figures, "; ".join(failed)]
