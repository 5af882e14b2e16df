"""`ppd tidy`: ask a running node to tidy, and follow its progress."""

from __future__ import annotations

import argparse
import signal
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

from ppd_ros.cli.arguments import add_adaptation, add_objects
from ppd_ros.errors import PpdError

if TYPE_CHECKING:
    from ppd_ros.ros.client import Client, Run, Status

LINE_PERIOD = 2.0  # s between lines of progress where they cannot overwrite each other
LEAST_WAIT = 1.5  # s; one late pose is enough for a start to be refused


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("label", nargs="?", help="the layout; by default the node's `label`")
    add_objects(parser, "--absent", "are not in the room")
    add_objects(parser, "--pinned", "stay where they stand")
    add_adaptation(parser)
    parser.add_argument("--namespace", default="", help="the node's namespace")
    parser.add_argument(
        "--wait", type=float, default=15.0, metavar="S", help="for the node to be ready (15 s)"
    )


def run(args: argparse.Namespace) -> int:
    if not args.wait >= 0:
        raise PpdError(f"--wait is {args.wait:g}; it must be 0 or more seconds")
    require_ros()
    from ppd_ros.ros.client import Client
    from ppd_ros.supervisor.parameters import ASKED

    request = {key: getattr(args, key) or None for key in ASKED} | {"label": args.label}
    with interruptible(), Client(args.namespace, args.wait) as client:
        return 0 if tidy(client, max(args.wait, LEAST_WAIT), **request).tidy else 1


def require_ros() -> None:
    try:
        import_module("ppd_ros.ros.session")
    except ImportError as error:
        raise PpdError(
            f"this needs ROS 2; source its setup file, or run `make setup` ({error})"
        ) from error


@contextmanager
def interruptible() -> Iterator[None]:
    """Being ended, or losing the terminal, is like Ctrl-C: there is time to stop the room."""
    endings = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = [signal.signal(number, signal.default_int_handler) for number in endings]
    try:
        yield
    finally:
        for number, handler in zip(endings, before, strict=True):
            signal.signal(number, handler)


def tidy(client: Client, wait: float, **request: Any) -> Status:
    """Starts a run and prints its progress. However this is cut short, the room is stopped."""
    started = client.start(wait=wait, **request)
    try:
        print(started.message, flush=True)
        return _show(started)
    except (KeyboardInterrupt, OSError):
        with suppress(PpdError):  # the same Ctrl-C may have ended the node
            print(f"\n{started.cancel().state}", file=sys.stderr)
        raise


def _show(started: Run) -> Status:
    shown, shown_at = "", 0.0
    for status in started.follow():
        line = f"{status.state} {status.reason}"
        if status.state == "tidying" and status.total:
            line = f"tidying, {status.placed} of {status.total} in place"
            line += f", about {status.seconds_left:.0f} s left"
            line += "".join(f"; {name}: {why}" for name, why in [*status.troubles.items()][:1])
        if sys.stdout.isatty():
            print(f"\r\033[K{line}", end="" if status.running else "\n", flush=True)
        elif status.state != shown or time.monotonic() > shown_at + LINE_PERIOD:
            shown, shown_at = status.state, time.monotonic()
            print(line, flush=True)
    return status
