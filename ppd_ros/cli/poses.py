"""`ppd poses`: list a bag's pose sources, or print one as CSV."""

from __future__ import annotations

import argparse
import sys
from typing import TYPE_CHECKING

from ppd_ros.cli.bag_options import BAG_HELP, opened
from ppd_ros.errors import PpdError

if TYPE_CHECKING:
    from ppd_ros.bags.reader import Bag
    from ppd_ros.sensing.rigid import Rigid


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", metavar="BAG", help=BAG_HELP)
    parser.add_argument(
        "source", metavar="SOURCE", nargs="?", help="a topic, TOPIC:NAME or tf:PARENT:CHILD"
    )


def run(args: argparse.Namespace) -> int:

    with opened(args.bag) as bag:
        if args.source:
            _print_source(bag, args.source)
        else:
            _print_list(bag)
    return 0


def _print_list(bag: Bag) -> None:
    from ppd_ros.bags.listing import list_sources
    from ppd_ros.evaluation.sheet import Sheet

    rows = [
        [
            source.name,
            source.type,
            source.frame or "(none)",
            str(source.count),
            str(source.flawed),
            _planar(source.first),
            _planar(source.last),
        ]
        for source in list_sources(bag)
    ]
    heads = ["source", "type", "frame", "messages", "zero or NaN"]
    print(Sheet([*heads, "first x, y, yaw", "last x, y, yaw"], rows).text())


def _print_source(bag: Bag, name: str) -> None:
    from ppd_ros.bags.listing import read_source

    lines, flawed = [], 0
    for time, pose in read_source(bag, name):
        if pose is None:
            flawed += 1
        else:
            x, y, yaw = pose.planar()
            lines.append(f"{time // 10**9}.{time % 10**9:09d},{x:.6f},{y:.6f},{yaw:.6f}")
    if not lines:
        raise PpdError(f"{bag.path}: all {flawed:,} poses of {name} are zeros or NaN")
    print("time,x,y,yaw", *lines, sep="\n")
    if flawed:
        print(f"left out {flawed:,} messages whose poses are zeros or NaN", file=sys.stderr)


def _planar(pose: Rigid | None) -> str:
    return ", ".join(f"{round(value, 4) + 0.0:.4f}" for value in pose.planar()) if pose else "-"
