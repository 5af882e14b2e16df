"""Changes of layout in hard rooms, by the referee, and against the rivals.

A folder holds rooms, and a jobs.csv with the columns scene, from (a label, or `mess`) and to. A
room with no shipped model is trained with the defaults.
"""

from __future__ import annotations

import argparse
import copy
import csv
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np
from torch import nn

from benchmarks import additions
from benchmarks.arena import QUICK_RUNS, Room, names
from benchmarks.figures import NOTHING, mean
from benchmarks.playing import Attempt
from benchmarks.product.sheets import print_rows
from benchmarks.scores import score
from benchmarks.store import Store
from ppd_ros.control.controller import Options
from ppd_ros.model.file import load_model, write_tensors
from ppd_ros.model.model import Model
from ppd_ros.model.steering import FollowingNetwork
from ppd_ros.shipped import shipped
from ppd_ros.simulation.runs import Outcome, simulate, simulate_realistically

HEADER = ("Job", "Row", "Success", "Contacts", "Time [s]", "Timetable", "Wait [s]", "Shielded")


@dataclass(frozen=True)
class Job(Room):
    before: str = "mess"
    after: str = ""

    @property
    def title(self) -> str:
        return f"`{self.name}`, {self.before} to {self.after}"

    @cached_property
    def model(self) -> Model:
        path = shipped(f"models/{self.name}.safetensors")
        return load_model(path) if path.exists() else additions.taught(self)[0]

    @cached_property
    def referee(self) -> Any:
        return self._referees("rooms").Room(self.folder, self.after)

    def starts(self, count: int, seed: int) -> np.ndarray:
        """Those that `referee.py starts` gives for `seed`."""
        mess, rng = self.before == "mess", np.random.default_rng(seed)
        room = self._referees("rooms").Room(self.folder, None if mess else self.before)
        moved = len(self.scene.names) * mess
        return np.array([room.scattered(rng, room.layout(rng)[1], moved) for _ in range(count)])


def ours(play: Callable[..., Iterator[Outcome]], job: Job, starts: np.ndarray) -> list[object]:
    outcomes = list(play(job.model, starts, Options(seed=job.seed), job.after))
    attempts = [Attempt(each.run, 0.0) for each in outcomes]
    scores = score(job, starts, attempts, disturbed=play is simulate_realistically)
    timetables, waits, shielded, commands = (
        np.array([getattr(each.effort, name) for each in outcomes])
        for name in ("timetables", "planning_steps", "shielded", "commands")
    )
    return [
        *(scores.success, scores.contacts, mean(scores.time)),
        f"{(timetables > 0).mean():.0%}",
        f"{waits.mean() * Options.period:.1f}",
        f"{shielded.sum() / max(1, commands.sum()):.1%}",
    ]


def zeroed(model: Model, starts: np.ndarray, options: Options, label: str) -> Iterator[Outcome]:
    """With the output of both networks at zero, which leaves the guide."""
    steering = copy.deepcopy(model.steering)
    for name, weights in steering.named_parameters():
        if "output" in name:
            nn.init.zeros_(weights)
    with tempfile.TemporaryDirectory() as folder:
        options = replace(options, following=Path(folder, "untrained.safetensors"))
        write_tensors(options.following, FollowingNetwork().state_dict(), {})
        yield from simulate(replace(model, steering=steering), starts, options, label)


def rival(mover: str, job: Job, starts: np.ndarray) -> list[object]:
    """It is given the layout."""
    tidy = import_module(f"benchmarks.rivals.{mover}").tidy
    scores = score(job, starts, tidy(job.scene, starts, job.true_layouts(len(starts), job.seed)))
    times, wait = mean(scores.time + scores.wait), f"{scores.wait.mean():.1f}"
    return [scores.success, scores.contacts, times, NOTHING, wait, NOTHING]


ROWS: dict[str, tuple[int, Callable[[Job, np.ndarray], list[object]]]] = {  # runs, and their cells
    "ours": (50, partial(ours, simulate)),
    "realistic": (10, partial(ours, simulate_realistically)),
    "zeroed": (10, partial(ours, zeroed)),
    "planner": (10, partial(rival, "planner")),
    "orca": (10, partial(rival, "orca")),
}


def add_jobs(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", type=Path, nargs="?", default=Path(__file__).parents[1] / "scenes"
    )
    parser.add_argument("--rooms", type=names, help="only the jobs of these")


def open_jobs(args: argparse.Namespace) -> list[Job]:
    with open(args.folder / "jobs.csv", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["scene"] in (args.rooms or row.values())]
    return [
        Job(
            args.folder / row["scene"],
            args.referee,
            Store(args.work / f"jobs-seed{args.seed}" / row["scene"]),
            args.seed,
            0.0 if args.quick else np.inf,
            row["from"],
            row["to"],
        )
        for row in rows[: 1 if args.quick else None]
    ]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_jobs(parser)
    parser.add_argument("--rows", type=names, default=list(ROWS), help=f"of {','.join(ROWS)}")
    parser.add_argument("--count", type=int, help="runs in each row, in place of the usual")


def run(args: argparse.Namespace) -> None:
    def row(job: Job, name: str) -> list[object]:
        usual, measure = ROWS[name]
        count = args.count or (QUICK_RUNS if args.quick else usual)
        return [job.title, name, *measure(job, job.starts(count, job.seed))]

    print_rows(HEADER, (row(job, name) for job in open_jobs(args) for name in args.rows))
