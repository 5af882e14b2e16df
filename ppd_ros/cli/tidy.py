"""`ppd tidy`: ask a running node to tidy, and follow its progress."""

from __future__ import annotations

import argparse
import sys
import time
from importlib import import_module
from typing import TYPE_CHECKING

from ppd_ros.cli.arguments import add_adaptation
from ppd_ros.errors import PpdError

if TYPE_CHECKING:
    from ppd_ros.ros.remote import Remote
    from ppd_ros.supervisor.state import RunState

LINE_PERIOD = 2.0  # s between lines of progress where they cannot overwrite each other


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("label", nargs="?", help="the layout; by default the node's `label`")
    add_adaptation(parser)
    parser.add_argument("--namespace", default="", help="the node's namespace")
    parser.add_argument(
        "--wait", type=float, default=15.0, metavar="S", help="for the node to be ready (15 s)"
    )


def run(args: argparse.Namespace) -> int:
    if not args.wait >= 0:
        raise PpdError(f"--wait is {args.wait:g}; it must be 0 or more seconds")
    require_ros()
    from ppd_ros.ros.remote import Remote
    from ppd_ros.ros.session import connect

    with connect("tidy_client", args.namespace) as session:
        remote = Remote(session)
        remote.find(args.wait)
        if args.label is not None:
            remote.set("label", args.label)
        adaptation = {name: getattr(args, name) for name in ("use", "spare", "move")}
        if args.label is not None or any(adaptation.values()):  # the last request's must not stay
            for name, value in adaptation.items():
                remote.set(name, value)
        return 0 if tidy(remote, args.wait).word == "tidy" else 1


def require_ros() -> None:
    try:
        import_module("ppd_ros.ros.session")
    except ImportError as error:
        raise PpdError(
            f"this needs ROS 2; source its setup file, or run `make setup` ({error})"
        ) from error


def tidy(remote: Remote, patience: float) -> RunState:
    """Starts a run and prints its progress. However this is cut short, the room is stopped."""
    if remote.running:
        raise PpdError(f"a run is under way ({remote.state}); stop it first")
    try:
        print(remote.start(patience), flush=True)
        return _show(remote)
    except (KeyboardInterrupt, OSError):
        print(f"\n{remote.stop()}", file=sys.stderr)
        raise


def _show(remote: Remote) -> RunState:
    shown, shown_at = "", 0.0
    for state in remote.follow():
        if sys.stdout.isatty():
            print(f"\r\033[K{state}", end="" if remote.running else "\n", flush=True)
        elif state.word != shown or time.monotonic() > shown_at + LINE_PERIOD:
            shown, shown_at = state.word, time.monotonic()
            print(state, flush=True)
    return state
