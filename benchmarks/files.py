"""Time the readers, writers and pictures on large generated files.

python benchmarks/files.py
"""

from __future__ import annotations

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ppd_ros.evaluation.animation import animate
from ppd_ros.evaluation.pictures import draw_layouts
from ppd_ros.scene.overlap import least_gap
from ppd_ros.scene.scene import Layouts
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.scene.tables import Run, read_layouts, read_paths, write_layouts, write_paths

SPACING = 0.6  # m between chairs of 0.45 m, as in a theatre
SCENE = """\
format: 1
frame: map
room: [[-1, -1], [{side}, -1], [{side}, {side}], [-1, {side}]]
types:
  chair: {{footprint: {{box: [0.45, 0.45]}}, drive: omni,
          max_speed: 0.5, max_turn_rate: 1, max_accel: 1, max_turn_accel: 3}}
objects:
"""


@contextmanager
def timed(task: str) -> Iterator[None]:
    start = time.perf_counter()
    yield
    print(f"| {task} | {time.perf_counter() - start:.2f} s |")


def theatre(folder: Path, chairs: int, examples: int) -> np.ndarray:
    """Write the scene of a square block of chairs, and return examples of it."""
    across = int(np.ceil(np.sqrt(chairs)))
    objects = "".join(f"  chair_{index}: chair\n" for index in range(chairs))
    (folder / "scene.yaml").write_text(SCENE.format(side=across * SPACING + 1) + objects)
    places = np.column_stack([*np.divmod(np.arange(chairs), across), np.zeros(chairs)]) * SPACING
    return places + np.random.default_rng(0).normal(0, 0.005, (examples, chairs, 3))


def main(folder: Path) -> None:
    for chairs, examples in [(10_000, 1), (1000, 1000), (100, 5000)]:
        poses = theatre(folder, chairs, examples)
        file = folder / f"layouts_{chairs}.csv"
        ids = tuple(map(str, range(examples)))
        write_layouts(
            file, read_scene(folder / "scene.yaml"), Layouts(ids, ("",) * examples, poses)
        )
        with timed(f"Read and check a scene of {chairs:,} objects and {examples:,} examples"):
            scene = read_scene(folder / "scene.yaml")
            read_layouts(file, scene)
    run = Run(np.arange(250) * 0.05, poses[:250])
    with timed("Write paths of 5 million rows"):
        write_paths(folder / "paths.csv", scene, {str(name): run for name in range(200)})
    with timed("Read them"):
        read_paths(folder / "paths.csv", scene)
    with timed("Find the least gap in 5,000 samples of 100 objects"):
        least_gap(scene, poses)
    with timed("Draw 6 layouts of 100 objects"):
        draw_layouts(scene, poses[:6], ids[:6], folder / "layouts.png")
    with timed("Animate 12.5 s of 100 objects"):
        animate(scene, run, folder / "run.gif")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
