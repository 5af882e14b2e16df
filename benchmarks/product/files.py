"""Times the readers, writers and pictures on large generated files."""

from __future__ import annotations

import argparse
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from benchmarks.product.sheets import print_rows
from ppd_ros.evaluation.animation import animate
from ppd_ros.evaluation.pictures import draw_layouts
from ppd_ros.scene.overlap import least_gap
from ppd_ros.scene.scene import Layouts
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.scene.tables import Run, read_layouts, read_paths, write_layouts, write_paths

SIZES = ((10_000, 1), (1000, 1000), (100, 5000))  # objects and examples
RUNS, SAMPLES, PERIOD = 200, 250, 0.05  # of the paths; s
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


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.set_defaults(seed=0)


def run(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print_rows(["Task", "Time"], _rows(Path(scratch), 50 if args.quick else 1, args.seed))


def theatre(folder: Path, chairs: int, examples: int, seed: int) -> np.ndarray:
    """Write the scene of a square block of chairs, and return examples of it."""
    across = int(np.ceil(np.sqrt(chairs)))
    objects = "".join(f"  chair_{index}: chair\n" for index in range(chairs))
    (folder / "scene.yaml").write_text(SCENE.format(side=across * SPACING + 1) + objects)
    places = np.column_stack([*np.divmod(np.arange(chairs), across), np.zeros(chairs)]) * SPACING
    return places + np.random.default_rng(seed).normal(0, 0.005, (examples, chairs, 3))


def _rows(folder: Path, shrink: int, seed: int) -> Iterator[tuple[str, str]]:
    """Every input is `shrink` times smaller along each of its sizes."""
    for chairs, examples in np.maximum(np.array(SIZES) // shrink, 1).tolist():
        poses = theatre(folder, chairs, examples, seed)
        scene, file = read_scene(folder / "scene.yaml"), folder / f"layouts_{chairs}.csv"
        ids = tuple(map(str, range(examples)))
        write_layouts(file, scene, Layouts(ids, ("",) * examples, poses))
        task = f"Read and check a scene of {chairs:,} objects and {examples:,} examples"
        yield task, _timed(_read, folder / "scene.yaml", file)
    samples, paths = SAMPLES // shrink, folder / "paths.csv"
    run = Run(np.arange(samples) * PERIOD, poses[:samples])
    runs = {str(name): run for name in range(RUNS // shrink)}
    rows = len(runs) * samples * chairs
    yield f"Write paths of {rows:,} rows", _timed(write_paths, paths, scene, runs)
    yield "Read them", _timed(read_paths, paths, scene)
    task = f"Find the least gap in {examples:,} samples of {chairs} objects"
    yield task, _timed(least_gap, scene, poses)
    task = f"Draw 6 layouts of {chairs} objects"
    yield task, _timed(draw_layouts, scene, poses[:6], ids[:6], folder / "layouts.png")
    task = f"Animate {samples * PERIOD:g} s of {chairs} objects"
    yield task, _timed(animate, scene, run, folder / "run.gif")


def _read(scene: Path, layouts: Path) -> None:
    read_layouts(layouts, read_scene(scene))


def _timed(function: Callable[..., object], *arguments: object) -> str:
    began = time.perf_counter()
    function(*arguments)
    return f"{time.perf_counter() - began:.2f} s"
