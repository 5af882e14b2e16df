"""Time the tidy node as a real process over DDS, on this machine and in a domain of its own.

python benchmarks/node.py stops dining     from each way of stopping to the last base's zero
python benchmarks/node.py start hall       until it is ready, and until its first command
python benchmarks/node.py watch dining COMMAND...   memory and lateness while COMMAND plays a room
"""

from __future__ import annotations

import argparse
import os
import signal
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from std_msgs.msg import Bool

from ppd_ros.ros.isolation import private_environment
from ppd_ros.ros.session import LATCHED
from ppd_ros.scene.scene import Scene
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.scene.tables import read_layouts
from ppd_ros.shipped import shipped
from ppd_ros.simulation.messes import messes

sys.path.append(str(Path(__file__).parents[1] / "test" / "ros"))
from bench import Bench, Room

STOPS = ("SIGINT", "SIGTERM", "emergency stop", "SIGKILL", "SIGSTOP")
SEED = 7000


def mess(name: str, seed: int) -> tuple[Scene, np.ndarray]:
    scene = read_scene(shipped(f"config/rooms/{name}/scene.yaml"))
    layouts = read_layouts(shipped(f"config/rooms/{name}/layouts.csv"), scene)
    return scene, messes(scene, layouts.poses[:1], seed)[0]


def seconds_until(bench: Bench, condition: Callable[[], object], began: float) -> float:
    bench.wait(condition)
    return time.monotonic() - began


def show(what: str, times: list[float]) -> None:
    print(f"| {what} | {statistics.median(times):.3f} s | {max(times):.3f} s |", flush=True)


def stop_once(model: str, way: str, seed: int) -> float:
    with ExitStack() as stack:
        bench = Bench(stack, f"/stop_{STOPS.index(way)}_{seed}")
        node = bench.start_node("tidy_node", model=model)
        if way in ("SIGKILL", "SIGSTOP"):
            bench.start_node("watchdog_node")
        room = Room(bench, *mess(model, seed))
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
        took = seconds_until(bench, lambda: not room.moving(), began)
        bench.session.spin(1.5)
        if room.heard_at.max() > began + took:
            raise SystemExit(f"a base was told to move again after {way}")
        return took


def stops(args: argparse.Namespace) -> None:
    print("| Stop | Median | Worst |")
    for way in STOPS:
        show(way, [stop_once(args.model, way, SEED + trial) for trial in range(args.trials)])


def start_once(model: str, seed: int) -> tuple[float, float]:
    with ExitStack() as stack:
        bench = Bench(stack, f"/start_{seed}")
        room = Room(bench, *mess(model, seed))
        began = time.monotonic()
        bench.start_node("tidy_node", model=model)
        bench.wait_for("ready")
        ready = time.monotonic() - began
        bench.session.spin(1.0)
        bench.remote.find(10.0)
        began = time.monotonic()
        bench.start_run()
        return ready, seconds_until(bench, room.moving, began)


def start(args: argparse.Namespace) -> None:
    trials = [start_once(args.model, SEED + trial) for trial in range(args.trials)]
    print("| Until | Median | Worst |")
    show("ready", [ready for ready, _ in trials])
    show("the first command", [first for _, first in trials])


def watch(args: argparse.Namespace) -> None:
    with ExitStack() as stack:
        bench, timing = Bench(stack, "/"), {}
        node = bench.start_node("tidy_node", model=args.model)
        bench.start_node("watchdog_node")

        def note(report: DiagnosticArray) -> None:
            timing.update({each.key: each.value for each in report.status[0].values})

        bench.node.create_subscription(DiagnosticArray, "/diagnostics", note, 1)
        bench.wait_for("waiting")
        began, player = time.monotonic(), stack.enter_context(subprocess.Popen(args.command))
        stack.callback(player.terminate)
        while player.poll() is None and node.poll() is None:
            bench.session.spin(60.0, lambda: player.poll() is not None)
            pages = int(Path(f"/proc/{node.pid}/statm").read_text().split()[1])
            megabytes = pages * os.sysconf("SC_PAGE_SIZE") / 1e6
            print(f"{time.monotonic() - began:.0f} s: {megabytes:.1f} MB, {timing}", flush=True)
        print(node.output(), file=sys.stderr)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=5)
    parser.add_argument("measure", choices=["stops", "start", "watch"])
    parser.add_argument("model")
    parser.add_argument("command", nargs=argparse.REMAINDER)
    args = parser.parse_args()
    os.environ.update(private_environment())
    {"stops": stops, "start": start, "watch": watch}[args.measure](args)


if __name__ == "__main__":
    main()
