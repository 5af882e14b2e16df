"""Whole `ppd` commands, from the start of Python to its end."""

from __future__ import annotations

import argparse
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.arena import QUICK_RUNS, ROOMS
from benchmarks.product.evaluate import write_bag
from benchmarks.product.processes import ppd
from benchmarks.product.refereeing import Referee
from benchmarks.speed import Row
from ppd_ros.cli.main import BAD_INPUT
from ppd_ros.shipped import shipped

BAGS = (("dining", 0.3), ("classroom", 10.0))  # the room, and minutes


@contextmanager
def scratch_folder() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        yield Path(folder)


def referee_of(args: argparse.Namespace, room: str) -> Referee:
    """`room` is a name, or a folder if it has a slash."""
    return Referee(
        args.referee, Path(room) if "/" in room else args.referee.parent / "scenes" / room
    )


def train(args: argparse.Namespace) -> Iterator[Row]:
    """The figure ends with what the command's own check in simulation found."""
    cap = ["--minutes", 0.01] if args.quick else []
    for room in args.teach or (*ROOMS, "venue")[: 1 if args.quick else None]:
        source = referee_of(args, room).room
        with scratch_folder() as folder:
            files = source / "scene.yaml", source / "layouts.csv"
            usage = ppd("train", *files, "--out", folder / "model.safetensors", *cap)
        checks = re.findall(r"\d+ of \d+(?: new messes| passed)", usage.output)
        found = [each.replace("passed", "changes of label") for each in checks]
        yield f"`ppd train`, {source.name}", "; ".join([str(usage), *found])


def simulate(args: argparse.Namespace) -> Iterator[Row]:
    count = QUICK_RUNS if args.quick else 300
    with scratch_folder() as folder:
        starts = referee_of(args, "classroom").draw(folder / "starts.csv", count, args.seed)
        usage = ppd("simulate", "classroom", "--starts", starts, "--out", folder / "paths.csv")
    yield f"`ppd simulate`, {count} classroom runs", str(usage)


def put_away(args: argparse.Namespace) -> Iterator[Row]:
    count = 1 if args.quick else 10
    with scratch_folder() as folder:
        job = "--from", "banquet", "--label", "stored", "--runs", count, "--seed", args.seed
        usage = ppd("simulate", "venue", *job, "--out", folder / "paths.csv")
    tidy = usage.output.count("tidy in")
    yield f"`ppd simulate`, {count} runs of venue, banquet to stored", f"{usage}; {tidy} tidy"


def help_and_refusal(args: argparse.Namespace) -> Iterator[Row]:
    """The file's fault is in its last line, so that all of it has to be read."""
    room = shipped("config/rooms/hall")
    yield "`ppd --help`", str(ppd("--help"))
    with scratch_folder() as folder:
        layouts, out = folder / "layouts.csv", folder / "hall.safetensors"
        layouts.write_text((room / "layouts.csv").read_text().rstrip() + "x\n")
        usage = ppd("train", room / "scene.yaml", layouts, "--out", out, status=BAD_INPUT)
    yield "`ppd train` refuses a bad file", str(usage)


def read_bags(args: argparse.Namespace) -> Iterator[Row]:
    for room, minutes in BAGS[: 1 if args.quick else None]:
        with scratch_folder() as folder:
            bag, size = folder / "bag", f"a bag of {60 * minutes:g} s of {room}"
            write_bag(bag, room, minutes, args.seed)
            yield f"`ppd evaluate`, {size}", str(ppd("evaluate", bag, "--model", room))
            yield f"`ppd init`, {size}", str(ppd("init", bag, "--out", folder / "scene.yaml"))


def show(args: argparse.Namespace) -> Iterator[Row]:
    for room in ("dining",) if args.quick else ("dining", "hall"):
        files = [shipped(f"config/rooms/{room}/{name}") for name in ("scene.yaml", "layouts.csv")]
        with scratch_folder() as folder:
            for shown, given in (("examples", files), ("a model's samples", [room])):
                usage = ppd("show", *given, "--out", folder / "show.png")
                yield f"`ppd show`, {shown} of {room}", str(usage)
