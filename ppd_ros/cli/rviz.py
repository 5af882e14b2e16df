"""`ppd rviz`: open RViz on a tidy node's markers, in its scene's frame."""

from __future__ import annotations

import argparse
import os
from typing import NoReturn

from ppd_ros.cli.arguments import scene_of
from ppd_ros.errors import PpdError
from ppd_ros.shipped import shipped


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("room", metavar="SCENE.yaml|MODEL", help="gives the fixed frame")
    parser.add_argument(
        "rest", nargs=argparse.REMAINDER, help="for rviz2, such as --ros-args -r __ns:=/canteen"
    )


def run(args: argparse.Namespace) -> NoReturn:
    frame = scene_of(args.room).frame
    command = ["rviz2", "-d", str(shipped("config/tidy.rviz")), "-f", frame, *args.rest]
    try:
        os.execvp(command[0], command)
    except OSError as error:
        raise PpdError(
            f"rviz2 cannot be started ({error.strerror}); install it, and source ROS 2"
        ) from error
