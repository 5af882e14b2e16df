"""The table of speeds: each measure, and its figure.

Times in one process are CPU time on one core. Those of whole commands are wall time too, and need
an idle machine. Nothing is kept between runs.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from importlib import import_module

from benchmarks.arena import names
from benchmarks.product.sheets import print_rows

Row = tuple[str, str]  # the measure, the figure
ROWS = {  # the module and its function; only those that are asked for need their dependencies
    "pytorch": ("simulator", "against_pytorch"),
    "vmas": ("against_vmas", "steps_per_second"),
    "share": ("simulator", "share_of_training"),
    "step": ("control", "step"),
    "start": ("nodes", "start"),
    "simulate": ("commands", "simulate"),
    "venue": ("commands", "put_away"),
    "refusal": ("commands", "help_and_refusal"),
    "bags": ("commands", "read_bags"),
    "show": ("commands", "show"),
    "doctor": ("nodes", "doctor_and_init"),
    "mocap": ("nodes", "motion_capture"),
    "live": ("nodes", "live"),
    "train": ("commands", "train"),
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rows", type=_rows, default=[*ROWS], help=f"of {','.join(ROWS)}")
    parser.add_argument("--teach", nargs="+", metavar="ROOM", help="for `train`: names or folders")


def run(args: argparse.Namespace) -> None:
    print_rows(["Measure", "Figure"], _measure(args))


def _measure(args: argparse.Namespace) -> Iterator[Row]:
    for module, function in map(ROWS.__getitem__, args.rows):
        yield from getattr(import_module(f"{__name__}.{module}"), function)(args)


def _rows(text: str) -> list[str]:
    if unknown := [name for name in names(text) if name not in ROWS]:
        raise argparse.ArgumentTypeError(f"there is no row {unknown[0]}; give {','.join(ROWS)}")
    return names(text)
