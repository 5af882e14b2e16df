"""Whole `ppd` commands, from the start of Python to its end."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.arena import QUICK_RUNS, ROOMS, RUNS
from benchmarks.product.evaluate import write_bag
from benchmarks.product.processes import Usage, ppd
from benchmarks.product.refereeing import Referee, success
from benchmarks.product.shipped_rooms import first_example
from benchmarks.speed import Row
from ppd_ros.cli.main import BAD_INPUT
from ppd_ros.shipped import shipped

BAGS = (("dining", 0.3), ("classroom", 10.0))  # the room, and minutes


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield Path(folder)


def referee_of(args: argparse.Namespace, room: str) -> Referee:
    return Referee(args.referee, args.referee.parent / "scenes" / room)


def train(args: argparse.Namespace) -> Iterator[Row]:
    rooms, cap = (ROOMS[:1], ["--minutes", 0.01]) if args.quick else (ROOMS, [])
    with scratch_folder() as folder:

        def teach(room: str) -> Usage:
            files = (referee_of(args, room).room / name for name in ("scene.yaml", "layouts.csv"))
            return ppd("train", *files, "--out", folder / f"{room}.safetensors", *cap)

        def score(room: str) -> str:
            referee, paths = referee_of(args, room), folder / f"{room}.csv"
            count = QUICK_RUNS if args.quick else RUNS
            starts = referee.draw(folder / f"{room}_starts.csv", count, args.seed)
            ppd("simulate", folder / f"{room}.safetensors", "--starts", starts, "--out", paths)
            return f"{success(referee.score(starts, paths))} of {count} messes"

        usages = [teach(room) for room in rooms]  # one at a time, so that each has the machine
        with ThreadPoolExecutor(2) as pool:
            for room, usage, passed in zip(rooms, usages, pool.map(score, rooms), strict=True):
                objects = len(first_example(room)[0].names)
                target = f"{120 if objects <= 24 else 300} s, 3 GB; 99%"
                yield f"`ppd train`: {room}, {objects} objects", target, f"{usage}; {passed}"


def simulate(args: argparse.Namespace) -> Iterator[Row]:
    count = QUICK_RUNS if args.quick else 300
    with scratch_folder() as folder:
        starts = referee_of(args, "classroom").draw(folder / "starts.csv", count, args.seed)
        usage = ppd("simulate", "classroom", "--starts", starts, "--out", folder / "paths.csv")
    yield f"`ppd simulate`, {count} classroom runs", "60 s", str(usage)


def help_and_refusal(args: argparse.Namespace) -> Iterator[Row]:
    """The file's fault is in its last line, so that all of it has to be read."""
    room = shipped("config/rooms/hall")
    yield "`ppd --help`", "0.3 s", str(ppd("--help"))
    with scratch_folder() as folder:
        layouts, out = folder / "layouts.csv", folder / "hall.safetensors"
        layouts.write_text((room / "layouts.csv").read_text().rstrip() + "x\n")
        usage = ppd("train", room / "scene.yaml", layouts, "--out", out, status=BAD_INPUT)
    yield "`ppd train` refuses a bad file", "1 s", str(usage)


def evaluate_and_init(args: argparse.Namespace) -> Iterator[Row]:
    for room, minutes in BAGS[: 1 if args.quick else None]:
        with scratch_folder() as folder:
            bag, size = folder / "bag", f"a bag of {60 * minutes:g} s of {room}"
            write_bag(bag, room, minutes, args.seed)
            yield f"`ppd evaluate`, {size}", "", str(ppd("evaluate", bag, "--model", room))
            yield f"`ppd init`, {size}", "", str(ppd("init", bag, "--out", folder / "scene.yaml"))


def show(args: argparse.Namespace) -> Iterator[Row]:
    for room in ("dining",) if args.quick else ("dining", "hall"):
        files = [shipped(f"config/rooms/{room}/{name}") for name in ("scene.yaml", "layouts.csv")]
        with scratch_folder() as folder:
            for shown, given in (("examples", files), ("a model's samples", [room])):
                usage = ppd("show", *given, "--out", folder / "show.png")
                yield f"`ppd show`, {shown} of {room}", "", str(usage)
