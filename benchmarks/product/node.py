"""Times the tidy node as a real process over DDS.

stops ROOM              from each way of stopping to the last base's zero
start ROOM              until it is ready, and until its first command
watch ROOM COMMAND...   memory and lateness while COMMAND plays a room
"""

from __future__ import annotations

import argparse
import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import Bool

from benchmarks.product.live import Bench, Room, open_bench
from benchmarks.product.sheets import print_rows
from benchmarks.product.shipped_rooms import draw_mess
from ppd_ros.ros.session import LATCHED

STOPS = ("SIGINT", "SIGTERM", "emergency stop", "SIGKILL", "SIGSTOP")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class, parser.epilog = argparse.RawDescriptionHelpFormatter, __doc__
    parser.add_argument("--trials", type=int, help="5 by default")
    parser.add_argument("measure", choices=["stops", "start", "watch"])
    parser.add_argument("room", help="the name of a shipped model")
    parser.add_argument("command", nargs=argparse.REMAINDER, help="options go before the measure")
    parser.set_defaults(seed=7000)


def run(args: argparse.Namespace) -> None:
    if bool(args.command) != (args.measure == "watch"):
        raise SystemExit("watch needs a command after the room, and the others take nothing there")
    seeds = range(args.seed, args.seed + (args.trials or (1 if args.quick else 5)))
    if args.measure == "stops":
        rows = (_row(way, [stop_once(args.room, way, seed) for seed in seeds]) for way in STOPS)
        print_rows(["Stop", "Median", "Worst"], rows)
    elif args.measure == "start":
        times = zip(*(start_once(args.room, seed) for seed in seeds), strict=True)
        print_rows(["Until", "Median", "Worst"], map(_row, ["ready", "the first command"], times))
    else:
        print_rows(["After", "Memory", "Timing"], watch(args.room, args.command))


def stop_once(model: str, way: str, seed: int) -> float:
    with open_bench(f"/stop_{STOPS.index(way)}_{seed}") as bench:
        node = bench.start_node("tidy_node", model=model)
        room = Room(bench, *draw_mess(model, seed))
        button = bench.node.create_publisher(Bool, "tidy/emergency_stop", LATCHED)
        bench.start_run()
        bench.wait(room.moving)
        bench.session.spin(np.random.default_rng(seed).uniform(1.0, 2.0))
        bench.wait(room.moving)
        began = time.monotonic()
        if way == "emergency stop":
            button.publish(Bool(data=True))
        else:
            node.send_signal(signal.Signals[way])
        took = _seconds_until(bench, lambda: not room.moving(), began)
        bench.session.spin(1.5)
        if room.heard_at.max() > began + took:
            raise SystemExit(f"a base was told to move again after {way}")
        return took


def start_once(model: str, seed: int) -> tuple[float, float]:
    """The times [s] until the node is ready, and from `tidy/start` to its first command."""
    with open_bench(f"/start_{seed}") as bench:
        room = Room(bench, *draw_mess(model, seed))
        began = time.monotonic()
        bench.start_node("tidy_node", model=model)
        bench.wait_for("ready")
        ready = time.monotonic() - began
        bench.session.spin(1.0)
        bench.remote.find(10.0)
        began = time.monotonic()
        bench.start_run()
        return ready, _seconds_until(bench, room.moving, began)


def watch(model: str, command: Sequence[str]) -> Iterator[tuple[str, str, dict[str, str]]]:
    """A row for each minute."""
    timing: dict[str, str] = {}

    def note(report: DiagnosticArray) -> None:
        timing.update({each.key: each.value for each in report.status[0].values})

    with open_bench("/") as bench:
        node = bench.start_node("tidy_node", model=model)
        bench.node.create_subscription(DiagnosticArray, "/diagnostics", note, 1)
        bench.wait_for("waiting")
        began, player = time.monotonic(), subprocess.Popen(command, stdout=sys.stderr)
        try:
            while player.poll() is None and node.poll() is None:
                bench.session.spin(60.0, lambda: player.poll() is not None)
                pages = int(Path(f"/proc/{node.pid}/statm").read_text().split()[1])
                megabytes = pages * os.sysconf("SC_PAGE_SIZE") / 1e6
                yield f"{time.monotonic() - began:.0f} s", f"{megabytes:.1f} MB", timing
        finally:
            player.terminate()
            player.wait()
        print(node.output(), file=sys.stderr)


def _seconds_until(bench: Bench, condition: Callable[[], object], began: float) -> float:
    bench.wait(condition)
    return time.monotonic() - began


def _row(what: str, times: Sequence[float]) -> tuple[str, str, str]:
    return what, f"{statistics.median(times):.3f} s", f"{max(times):.3f} s"
