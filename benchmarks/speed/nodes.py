"""The node, and the commands that listen to a room, as real processes over DDS."""

from __future__ import annotations

import argparse
import json
import os
import time
from collections.abc import Iterator
from pathlib import Path

from std_msgs.msg import String

from benchmarks.product.live import Room, open_bench
from benchmarks.product.node import start_once
from benchmarks.product.processes import python
from benchmarks.product.shipped_rooms import first_example
from benchmarks.speed import Row
from benchmarks.speed.commands import referee_of, scratch_folder
from ppd_ros.cli.bag_options import note
from ppd_ros.ros.isolation import simulated_namespace

POSE_RATE = 120.0  # Hz


def start(args: argparse.Namespace) -> Iterator[Row]:
    room, trials = ("dining", 1) if args.quick else ("hall", 3)
    ready, first = zip(*(start_once(room, args.seed + k) for k in range(trials)), strict=True)
    which = f"{room}, the worst of {trials}"
    yield f"The node ready, with a warm cache; {which}", f"{max(ready):.1f} s"
    yield f"`tidy/start` to the first command; {which}", f"{max(first):.2f} s"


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
                yield f"`ppd {command}` on {room}, which listens for {listens} s", figure


def motion_capture(args: argparse.Namespace) -> Iterator[Row]:
    """One run, in which each object's pose comes on its own topic."""
    room, namespace = "dining" if args.quick else "hall", simulated_namespace("motion_capture")
    with open_bench(namespace) as bench:
        states = bench.collect(String, "tidy/state")
        node = bench.start_node("tidy_node", model=room)
        bench.wait_for("waiting")
        bench.start_node("room_node", model=room, pose_rate=POSE_RATE, seed=args.seed)
        bench.wait_for("ready")
        began, used = time.monotonic(), _cpu_time(node.pid)
        bench.start_run()
        bench.wait_for("tidy", "blocked", "stopped")
        seconds, used = time.monotonic() - began, _cpu_time(node.pid) - used
        pauses = [state.data for state in states if state.data.startswith("paused")]
        note(pauses)
        figure = f"{bench.remote.state} after {seconds:.1f} s, {len(pauses)} pauses"
    yield (
        f"The node on {room}, poses at {POSE_RATE:g} Hz",
        f"{figure}; {used / seconds:.0%} of a core",
    )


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
    yield f"`referee.py live` on {room}", figure


def _cpu_time(process: int) -> float:
    user, system = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")
