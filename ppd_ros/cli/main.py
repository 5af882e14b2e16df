"""The `ppd` command. Each subcommand is a module here with `add_arguments` and `run`."""

from __future__ import annotations

import argparse
import io
import os
import signal
import sys
from collections.abc import Sequence
from importlib import import_module
from types import ModuleType

from ppd_ros.errors import PpdError

COMMANDS = {
    "demo": "tidy a simulated room over ROS 2 with a shipped model",
    "init": "write a starter scene, from live poses or a bag if there are any",
    "layouts": "extract the moments when the room stood still from a bag",
    "show": "draw a scene, its examples, a model's layouts or a paths file",
    "train": "learn a room from its tidy examples",
    "simulate": "tidy in simulation, from random messes or given starts",
    "doctor": "check each object's topics before a first run",
    "tidy": "ask a running node to tidy, and follow its progress",
    "console": "serve a page from which people tidy and teach a running node",
    "rviz": "open RViz on a running node's markers",
    "poses": "list a bag's pose sources, or print one as CSV",
    "evaluate": "judge the runs recorded in a bag",
    "replay": "compare a model's commands with those recorded in a bag",
    "calibrate": "measure each base's gain and delay from a bag",
    "pretrain": "train the steering network on generated rooms",
}
BAD_INPUT = 2


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one subcommand, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a label must not crash a plain terminal
    arguments = sys.argv[1:] if arguments is None else list(arguments)
    args = _parser(arguments[0] if arguments else None).parse_args(arguments)
    try:
        status: int = _module(args.command).run(args)
        sys.stdout.flush()
        return status
    except PpdError as error:
        print(f"ppd {args.command}: {error}", file=sys.stderr)
        return BAD_INPUT
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would try to flush again on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE


def _parser(chosen: str | None) -> argparse.ArgumentParser:
    """Only the chosen subcommand is imported, so that none pays for another's imports."""
    parser = argparse.ArgumentParser(
        prog="ppd", description="Motorized furniture and mobile robots that tidy themselves."
    )
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, summary in COMMANDS.items():
        command = commands.add_parser(
            name, help=summary, description=f"{summary[0].upper()}{summary[1:]}."
        )
        if name == chosen:
            _module(name).add_arguments(command)
    return parser


def _module(command: str) -> ModuleType:
    return import_module(f"ppd_ros.cli.{command}")


if __name__ == "__main__":
    sys.exit(main())
