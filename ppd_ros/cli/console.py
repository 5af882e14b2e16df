"""`ppd console`: serve a page from which people tidy and teach a running node."""

from __future__ import annotations

import argparse
import os
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ppd_ros.cli.arguments import positive
from ppd_ros.cli.tidy import interruptible, require_ros

if TYPE_CHECKING:
    from ppd_ros.ros.client import Client

SECRET = "PPD_CONSOLE_SECRET"  # not an option, which every user of the machine could read


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--namespace", default="", help="the node's namespace")
    add_page(parser)
    # `ros2 launch` adds these to every program.
    parser.add_argument("--ros-args", nargs=argparse.REMAINDER, help=argparse.SUPPRESS)


def add_page(parser: argparse._ActionsContainer, layouts: Path | None = None) -> None:
    parser.add_argument("--port", type=port, default=8642, help="0 takes a free one (8642)")
    parser.add_argument(
        "--host",
        default="127.0.0.1",
        help="where to listen; beyond this machine, as with 0.0.0.0, the page needs a secret",
    )
    usual = layouts or "the node's layouts_file"
    parser.add_argument(
        "--layouts", type=Path, default=layouts, help=f"the CSV file to teach into ({usual})"
    )
    parser.add_argument(
        "--minutes", type=positive, default=5.0, help="the most time that training takes (5)"
    )


def port(text: str) -> int:
    if not 0 <= int(text) < 2**16:
        raise argparse.ArgumentTypeError(f"{text} is not a port; give 0 to {2**16 - 1}")
    return int(text)


def run(args: argparse.Namespace) -> int:
    require_ros()
    from ppd_ros.ros.client import Client

    with interruptible(), Client(args.namespace, wait=None) as client:
        return serve(client, args)


def serve(client: Client, args: argparse.Namespace) -> int:
    """Until Ctrl-C."""
    import asyncio

    from ppd_ros.console.access import Access
    from ppd_ros.console.console import Console
    from ppd_ros.console.server import serve_pages

    access = Access.on(args.host, os.environ.get(SECRET, ""))
    with suppress(KeyboardInterrupt):
        asyncio.run(serve_pages(Console(client, args.layouts, args.minutes), access, args.port))
    return 0
