"""The node, and the commands that listen to a room, as real processes over DDS."""

from __future__ import annotations

import argparse
import json
import time
from collections.abc import Iterator

from benchmarks.product.live import Room, open_bench
from benchmarks.product.node import start_once
from benchmarks.product.processes import python
from benchmarks.product.shipped_rooms import first_example
from benchmarks.speed import Row
from benchmarks.speed.commands import referee_of, scratch_folder


def start(args: argparse.Namespace) -> Iterator[Row]:
    room, trials = ("dining", 1) if args.quick else ("hall", 3)
    ready, first = zip(*(start_once(room, args.seed + k) for k in range(trials)), strict=True)
    which = f"{room}, the worst of {trials}"
    yield f"The node ready, with a warm cache; {which}", "5 s", f"{max(ready):.1f} s"
    yield f"`tidy/start` to the first command; {which}", "0.2 s", f"{max(first):.2f} s"


def doctor_and_init(args: argparse.Namespace) -> Iterator[Row]:
    for room in ("dining",) if args.quick else ("dining", "hall"):
        with open_bench(f"/{room}") as bench, scratch_folder() as folder:
            Room(bench, *first_example(room))
            for command, listens, *options in (
                ("doctor", 4, "--model", room),
                ("init", 3, "--out", folder / "scene.yaml"),
            ):
                where, began = ("--namespace", bench.namespace), time.monotonic()
                status, _ = bench.finish(bench.ppd(command, "--seconds", listens, *where, *options))
                figure = f"{time.monotonic() - began:.1f} s" + f" (status {status})" * bool(status)
                yield f"`ppd {command}` on {room}, which listens for {listens} s", "", figure


def live(args: argparse.Namespace) -> Iterator[Row]:
    room, count = ("dining", 1) if args.quick else ("hall", 5)
    referee = referee_of(args, room)
    with open_bench("/") as bench, scratch_folder() as folder:
        starts = referee.draw(folder / "starts.csv", count, args.seed)
        bench.start_node("tidy_node", model=room)
        bench.wait_for("waiting")
        summary = json.loads(python(*referee.command("live", starts)).output)
    passed = f"{round(summary['success'] * count)} of {count}"
    figure = f"{passed}; least gap {100 * summary['least_clearance']:.1f} cm"
    yield f"`referee.py live` on {room}", f"{count} of {count}", figure
