"""The benchmark rooms, each with the referee's view of it."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from benchmarks.store import Store
from ppd_ros.cli.arguments import positive
from ppd_ros.model.file import load_model
from ppd_ros.model.model import Model
from ppd_ros.scene.scene import Layouts, Scene
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.scene.tables import Run, read_layouts
from ppd_ros.shipped import find_model

ROOMS = ("dining", "fleet", "classroom", "doorway", "hall")
RUNS, QUICK_RUNS = 100, 2  # in a cell
SECONDS, QUICK_SECONDS = 120.0, 0.3  # of CPU time, for a rival to learn a room


@dataclass(frozen=True)
class Room:
    folder: Path  # scene.yaml, layouts.csv and the referee's tidy.yaml
    referee_folder: Path
    store: Store
    seed: int
    seconds: float = SECONDS

    @property
    def name(self) -> str:
        return self.folder.name

    @cached_property
    def scene(self) -> Scene:
        return read_scene(self.folder / "scene.yaml")

    @cached_property
    def layouts(self) -> Layouts:
        return read_layouts(self.folder / "layouts.csv", self.scene)

    @cached_property
    def model(self) -> Model:
        return load_model(find_model(self.name))

    @cached_property
    def referee(self) -> Any:
        """The referee's own `Room`."""
        return self._referees("rooms").Room(self.folder)

    def starts(self, count: int, seed: int) -> np.ndarray:
        """The messes that `referee.py starts` gives for `seed`."""
        room, rng, moved = self.referee, np.random.default_rng(seed), len(self.scene.names)
        return np.array([room.scattered(rng, room.layout(rng)[1], moved) for _ in range(count)])

    def true_layouts(self, count: int, seed: int) -> np.ndarray:
        """Layouts from the source of the examples, without their noise."""
        rng = np.random.default_rng([seed, 1])
        patterns = rng.choice(self.referee.patterns, count)
        return np.array([each.poses + [*rng.uniform(*each.shift.T), 0] for each in patterns])

    def score(self, starts: np.ndarray, runs: Sequence[Run], disturbed: bool = False) -> list[Any]:
        """The referee's verdicts. Those on `disturbed` runs leave out the limits of motion."""
        scoring = self._referees("scoring")
        return [
            scoring.judge(
                self.referee, start, scoring.Run(run.times, run.poses), check_motion=not disturbed
            )
            for start, run in zip(starts, runs, strict=True)
        ]

    def _referees(self, module: str) -> ModuleType:
        if str(self.referee_folder) not in sys.path:
            sys.path.append(str(self.referee_folder))
        return import_module(module)


def names(text: str) -> list[str]:
    return text.split(",")


def add_rooms(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--rooms", type=names, help=f"of {','.join(ROOMS)}; all by default")
    parser.add_argument("--count", type=int, help=f"in each cell; {RUNS} runs by default")
    parser.add_argument("--seconds", type=positive, help=f"a rival's training; {SECONDS:g}")


def open_rooms(args: argparse.Namespace) -> list[Room]:
    """The rooms that `add_rooms` asks for. Each seed and budget keeps its results apart."""
    seconds = args.seconds or (QUICK_SECONDS if args.quick else SECONDS)
    kept, scenes = args.work / f"seed{args.seed}-{seconds:g}s", args.referee.parent / "scenes"
    return [
        Room(scenes / name, args.referee, Store(kept / name), args.seed, seconds)
        for name in args.rooms or ROOMS[: 1 if args.quick else None]
    ]


def run_count(args: argparse.Namespace) -> int:
    return int(args.count or (QUICK_RUNS if args.quick else RUNS))
