"""Success rates on whole rooms, as judged by the referee.

A room's folder holds scene.yaml, layouts.csv and the referee's tidy.yaml. Its model is
MODELS/NAME.safetensors, and is trained with the defaults if it is not there. A folder that has its
own starts.csv is run from those alone.
"""

from __future__ import annotations

import argparse
import contextlib
import io
import itertools
import re
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.arena import QUICK_RUNS, ROOMS, names
from benchmarks.figures import NOTHING
from benchmarks.product.refereeing import Referee, success
from benchmarks.product.sheets import print_rows
from ppd_ros.cli.main import main as command_line
from ppd_ros.model.file import load_model
from ppd_ros.shipped import shipped

HEADER = (
    *("Room", "Test", "Success", "Faults", "Time [s]", "Travel [m]", "Detour", "Least gap [m]"),
    *("Commands shielded", "Runs with a timetable", "Time planning", "Labels"),
)


@dataclass(frozen=True)
class Test:
    kind: str  # of start
    count: int
    options: tuple[str, ...] = ()  # for `ppd simulate`
    before: tuple[str, ...] = ()  # the option that names the start's label
    after: tuple[str, ...] = ()
    judging: tuple[str, ...] = ()  # options for the referee's score


TESTS = {
    "mess": Test("mess", 300),
    "no-recovery": Test("mess", 300, ("--no-recovery",)),
    "alone": Test("mess", 100, ("--no-recovery", "--no-shield")),
    "realistic": Test("mess", 30, ("--realistic",), judging=("--disturbed",)),
    "strays": Test("strays", 100),
    "tidy": Test("tidy", 100),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("rooms", metavar="FOLDER", type=Path, nargs="*", help="the five by default")
    parser.add_argument("--models", type=Path, default=shipped("models"))
    parser.add_argument("--tests", type=names, help=f"of {','.join(TESTS)},labels; all by default")
    parser.add_argument("--count", type=int, help="runs in each test, in place of the usual")
    parser.add_argument("--minutes", type=float, help="for each model that has to be trained")
    parser.set_defaults(seed=2027)


def run(args: argparse.Namespace) -> None:
    if unknown := set(args.tests or ()) - {*TESTS, "labels"}:
        raise SystemExit(f"there is no test {min(unknown)}; give {','.join(TESTS)},labels")
    usual = [args.referee.parent / "scenes" / name for name in ROOMS[: 1 if args.quick else None]]
    print_rows(HEADER, (row for room in args.rooms or usual for row in _rows(args, room)))


def _rows(args: argparse.Namespace, room: Path) -> Iterator[list[object]]:
    model = args.models / f"{room.name}.safetensors"
    if not model.exists():
        cap = ["--minutes", args.minutes] if args.minutes else []
        said = _ppd("train", room / "scene.yaml", room / "layouts.csv", "--out", model, *cap)
        print(said, file=sys.stderr)
    for name, test in _tests(args.tests or (["mess"] if args.quick else [*TESTS, "labels"]), model):
        count = args.count or (QUICK_RUNS if args.quick else test.count)
        cells = _measure(Referee(args.referee, room), model, replace(test, count=count), args.seed)
        yield [room.name, name, *cells]


def _tests(chosen: list[str], model: Path) -> Iterator[tuple[str, Test]]:
    for name in chosen:
        if name != "labels":
            yield name, TESTS[name]
            continue
        for before, after in itertools.permutations(load_model(model).labels, 2):
            change = replace(TESTS["tidy"], before=("--label", before), after=("--label", after))
            yield f"{before} to {after}", change


def _measure(referee: Referee, model: Path, test: Test, seed: int) -> list[object]:
    with tempfile.TemporaryDirectory() as scratch:
        starts, paths = referee.room / "starts.csv", Path(scratch, "paths.csv")
        if not starts.exists():
            starts = Path(scratch, "starts.csv")
            referee.draw(starts, test.count, seed, "--kind", test.kind, *test.before)
        files = "--starts", starts, "--out", paths
        said = _ppd("simulate", model, *files, *test.options, *test.after)
        summary = referee.score(starts, paths, *test.after, *test.judging)
    for reason in re.findall(r"^run .*: failed .*", said, re.MULTILINE):
        print(f"{referee.room.name}, {reason}", file=sys.stderr)
    means = [summary[key] for key in ("time", "travel", "detour", "least_clearance")]
    return [
        success(summary),
        _counted(summary["faults"]),
        *(NOTHING if value is None else value for value in means),
        *re.findall(r"[\d.]+%", said)[:3],
        _counted(summary["labels"]),
    ]


def _counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{name} {count}" for name, count in counts.items()) or NOTHING


def _ppd(*words: object) -> str:
    """In this process, so that many small rooms do not each wait for PyTorch to load."""
    with contextlib.redirect_stdout(io.StringIO()) as said:
        if status := command_line(list(map(str, words))):
            raise SystemExit(status)
    return said.getvalue()
