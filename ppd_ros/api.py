"""What a program needs to train a room with its own q or M, and to run the result."""

from __future__ import annotations

import math
import time

from torch import nn

from ppd_ros.control.controller import Options
from ppd_ros.model.features import LINK, OWN, View
from ppd_ros.model.file import load_model, register_network, save_model
from ppd_ros.model.model import Model
from ppd_ros.scene.scene import Layouts, Scene
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.scene.tables import read_layouts
from ppd_ros.shipped import shipped
from ppd_ros.simulation.messes import messes
from ppd_ros.simulation.runs import simulate
from ppd_ros.training.rooms import Q
from ppd_ros.training.teaching import Teaching

__all__ = [
    "LINK",
    "OWN",
    "Options",
    "View",
    "load_model",
    "messes",
    "read_layouts",
    "read_scene",
    "register_network",
    "run_node",
    "save_model",
    "simulate",
    "train",
]


def train(
    scene: Scene,
    layouts: Layouts,
    *,
    q: Q | None = None,
    M: nn.Module | None = None,
    minutes: float = math.inf,
    seed: int = 0,
) -> Model:
    """What `ppd train` does, from the messes of `q`, and with `M` as the steering network.

    Given either, it tunes as `--tune` does.
    """
    teaching = Teaching(scene, layouts, seed, until=time.monotonic() + 60 * minutes, q=q)
    steering = shipped("models/steering.safetensors") if M is None else M
    return teaching.default_recipe(steering, tune=M is not None or q is not None)


def run_node() -> int:
    """`tidy_node`, in this process and with its arguments. It knows the registered networks."""
    from ppd_ros.ros.tidy_node import main

    return main()
