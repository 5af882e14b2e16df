"""`ppd rviz`: open RViz on a tidy node's markers, in its scene's frame."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import NoReturn

from ppd_ros.errors import PpdError
from ppd_ros.shipped import find_model, shipped


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("room", metavar="SCENE.yaml|MODEL", help="gives the fixed frame")
    parser.add_argument(
        "rest", nargs=argparse.REMAINDER, help="for rviz2, such as --ros-args -r __ns:=/canteen"
    )


def run(args: argparse.Namespace) -> NoReturn:
    from ppd_ros.model.stored import stored_scene
    from ppd_ros.scene.scene_file import read_scene

    is_scene = Path(args.room).suffix.lower() in (".yaml", ".yml")
    scene = read_scene(args.room) if is_scene else stored_scene(find_model(args.room))
    command = ["rviz2", "-d", str(shipped("config/tidy.rviz")), "-f", scene.frame, *args.rest]
    try:
        os.execvp(command[0], command)
    except OSError as error:
        raise PpdError(
            f"rviz2 cannot be started ({error.strerror}); install it, and source ROS 2"
        ) from error
