#!/usr/bin/env python3
"""Judges ppd_ros from outside, with none of its code. See README.md beside this file."""

from __future__ import annotations

import argparse
import json
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from clutter import boxes
from rooms import Room
from scoring import judge, summary
from tables import Run, read_runs, read_starts, write_poses

FAULTS = "silence zeros nan frozen held late bursts shifted swapped crossed"


def starts(room: Room, args: argparse.Namespace) -> None:
    rng = np.random.default_rng(args.seed)
    moved = {"mess": len(room.names), "strays": 3, "tidy": 0}[args.kind]
    frames = (
        ((run,), room.scattered(rng, room.layout(rng)[1], moved)) for run in range(args.count)
    )
    write_poses(sys.stdout, ["run"], room.names, frames)


def score(room: Room, args: argparse.Namespace) -> None:
    runs = read_runs(args.paths, room.names)
    missing = Run(np.empty(0), np.empty(0))
    verdicts = {
        run: judge(room, start, runs.get(run, missing), check_motion=not args.disturbed)
        for run, start in read_starts(args.starts, room.names).items()
    }
    print(json.dumps(summary(verdicts)))


def live(room: Room, args: argparse.Namespace) -> None:
    from world import World  # the one command that needs ROS

    scans = args.clutter is not None
    world = World(room, twist=args.twist, fault=args.fault, latching=args.latching, scans=scans)
    verdicts, stop_delays, bare, rng = {}, [], room.floor, np.random.default_rng(0)
    for run, start in read_starts(args.starts, room.names).items():
        if args.clutter:
            room.floor = bare
            room.floor = bare.difference(boxes(room, start, args.clutter, rng))
        played = world.play(start)
        verdict = judge(room, start, played.run, check_motion=False)
        faults = [fault for fault in verdict.faults if not (played.excused and fault == "untidy")]
        verdicts[run] = replace(verdict, faults=faults + played.faults)
        stop_delays += [played.stop_delay] * (played.stop_delay is not None)
        print(f"run {run}: {', '.join(verdicts[run].faults) or 'ok'}", file=sys.stderr)
    worst = round(max(stop_delays), 3) if stop_delays else None
    print(json.dumps(summary(verdicts) | {"worst_stop_delay": worst}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    options = {}
    for command in (starts, score, live):
        options[command] = commands.add_parser(command.__name__)
        options[command].set_defaults(command=command)
        options[command].add_argument("scene", type=Path, help="a folder with scene.yaml")
        options[command].add_argument("--label", help="only layouts with this label are tidy")
    options[starts].add_argument("--count", type=int, default=100)
    options[starts].add_argument("--seed", type=int, default=0)
    options[starts].add_argument("--kind", choices=["mess", "strays", "tidy"], default="mess")
    options[score].add_argument("starts", type=Path)
    options[score].add_argument("paths", type=Path)
    options[score].add_argument("--disturbed", action="store_true", help="skip the motion limits")
    options[live].add_argument("starts", type=Path)
    options[live].add_argument("--twist", choices=["stamped", "plain", "mixed"], default="stamped")
    options[live].add_argument("--fault", choices=FAULTS.split())
    options[live].add_argument("--latching", action="store_true", help="bases never time out")
    options[live].add_argument("--clutter", type=int, help="boxes on the floor; objects get lidars")
    args = parser.parse_args()
    args.command(Room(args.scene, args.label), args)


if __name__ == "__main__":
    main()
