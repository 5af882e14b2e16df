"""Arguments that several commands share."""

from __future__ import annotations

import argparse
import math
import re
from pathlib import Path
from typing import TYPE_CHECKING

from ppd_ros.errors import PpdError
from ppd_ros.shipped import find_model

if TYPE_CHECKING:
    import torch

    from ppd_ros.scene.scene import Scene


def seed(text: str) -> int:
    if not 0 <= int(text) < 2**31:
        raise argparse.ArgumentTypeError(f"{text} is not a seed; give 0 to {2**31 - 1}")
    return int(text)


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text} is not valid; give a number above 0")
    return float(text)


def check_seconds(seconds: float, least: float, most: float) -> None:
    if not least <= seconds <= most:
        raise PpdError(f"--seconds is {seconds:g}; valid: {least:g} to {most:g}")


def add_objects(parser: argparse._ActionsContainer, option: str, meaning: str) -> None:
    parser.add_argument(
        option,
        type=lambda text: [name.strip() for name in text.split(",")],
        action="extend",
        default=[],
        metavar="OBJECTS",
        help=f"objects that {meaning}, separated by commas",
    )


def add_adaptation(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--use", default="", metavar="TYPE=N,…", help="fill only so many places")
    parser.add_argument(
        "--spare", default="", metavar="LABEL", help="its places take the objects left over"
    )
    parser.add_argument(
        "--move", default="", metavar="DX,DY,TURN", help="turn the layout [rad], and shift it [m]"
    )
    # Before Python 3.14, argparse would take the value in `--move -2,0,0` for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")


def is_scene(room: str) -> bool:
    """Whether an argument `SCENE.yaml|MODEL` is the first."""
    return Path(room).suffix.lower() in (".yaml", ".yml")


def scene_of(room: str) -> Scene:
    from ppd_ros.model.stored import stored_scene
    from ppd_ros.scene.scene_file import read_scene

    return read_scene(room) if is_scene(room) else stored_scene(find_model(room))


def add_device(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--device", default="cpu", help="cpu (the default), cuda or cuda:N")


def open_device(name: str) -> torch.device:
    """The device called `name`, with PyTorch set up for networks too small to gain from threads."""
    import torch

    known = ["cpu", *(f"cuda:{index}" for index in range(torch.cuda.device_count()))]
    full_name = {"cuda": "cuda:0"}.get(name.lower(), name.lower())
    if full_name not in known:
        raise PpdError(f"--device {name}: there is no such device here; give {', '.join(known)}")
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    return torch.device(full_name)
