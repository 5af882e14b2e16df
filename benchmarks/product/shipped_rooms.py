"""The rooms that come with the package."""

from __future__ import annotations

import numpy as np

from ppd_ros.scene.scene import Scene
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.scene.tables import read_layouts
from ppd_ros.shipped import shipped
from ppd_ros.simulation.messes import messes


def first_example(name: str) -> tuple[Scene, np.ndarray]:
    folder = shipped(f"config/rooms/{name}")
    scene = read_scene(folder / "scene.yaml")
    return scene, read_layouts(folder / "layouts.csv", scene).poses[0]


def draw_mess(name: str, seed: int) -> tuple[Scene, np.ndarray]:
    scene, layout = first_example(name)
    return scene, messes(scene, layout[None], seed)[0]
