"""`python -m benchmarks COMMAND`. Each command is a module with `add_arguments` and `run`."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path

from ppd_ros.cli.arguments import open_device, seed

ROOT = Path(__file__).resolve().parents[1]
COMMANDS = {  # the module, and what it prints
    "summary": ("tables.summary", "the README's table: the shipped models in easy and hard rooms"),
    "rivals": ("tables.rivals", "table 1: the rivals, and our additions in turn, on five rooms"),
    "poster": ("tables.poster", "the poster's recipe on its own terms, and behind the shield"),
    "feedback": ("tables.feedback", "table 1, continued: sensed poses against open loop"),
    "layouts": ("tables.layouts", "table 2: the quality and diversity of layouts"),
    "requests": ("tables.layouts_requests", "table 2, continued: fewer seats, and moved layouts"),
    "messes": ("tables.messes", "table 3: any q"),
    "images": ("tables.images", "table 4: denoising and generating Fashion-MNIST"),
    "speed": ("speed", "the simulator, the control step, the node and the commands"),
    "rooms": ("product.rooms", "success on whole rooms, by the referee"),
    "jobs": ("product.jobs", "changes of layout in hard rooms, with the rivals beside them"),
    "planning": ("speed.planning", "the planner's CPU time and memory, and the rates of its clock"),
    "faults": ("product.faults", "the supervisor under faults, delays, people and drift"),
    "irsim": ("product.irsim_room", "the node on ir-sim's bases, lidars and pedestrians"),
    "clutter": ("product.clutter", "boxes that come and go, and walkers whom only lidars see"),
    "maps": ("product.maps", "eight robots gather from anywhere on a Nav2 map"),
    "node": ("product.node", "the live node: stopping, starting and long runs"),
    "mujoco": ("product.mujoco_room", "the live node in a room that MuJoCo simulates"),
    "console": ("product.console", "the estimate of time, and the page's frames and pause"),
    "evaluate": ("product.evaluate", "`ppd evaluate` on a long bag, against only decoding it"),
    "files": ("product.files", "the readers, writers and pictures on large files"),
}


def main(arguments: Sequence[str]) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, (path, summary) in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if name in arguments[:1]:  # so that no command needs another's dependencies
            module = import_module(f"benchmarks.{path}")
            _add_common(command)
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    args = parser.parse_args(arguments)
    args.work /= "quick" if args.quick else ""
    open_device("cpu")
    args.run(args)


def _add_common(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--quick", action="store_true", help="only shows that the command works")
    parser.add_argument("--seed", type=seed, default=6001)
    parser.add_argument(
        "--work",
        type=Path,
        default=ROOT / "out" / "benchmarks",
        help="keeps what is done, so that a command resumes; delete it to measure afresh",
    )
    parser.add_argument(
        "--referee",
        type=Path,
        default=ROOT / "benchmarks" / "referee",
        help="the folder of referee.py; the rooms are in `scenes` beside it",
    )


if __name__ == "__main__":
    main(sys.argv[1:])
