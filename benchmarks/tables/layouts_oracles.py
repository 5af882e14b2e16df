"""The rooms of table 2 that have their own oracle in place of the referee, and driving in them."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from benchmarks.arena import Room
from benchmarks.figures import mean, share
from benchmarks.playing import DEADLINE
from benchmarks.tables import layouts_room, layouts_rules
from ppd_ros.control.controller import Options
from ppd_ros.model.model import Model
from ppd_ros.scene.scene_file import read_scene
from ppd_ros.scene.tables import read_layouts
from ppd_ros.shipped import shipped
from ppd_ros.simulation.runs import simulate
from ppd_ros.training.teaching import Teaching

NAMES = [layouts_room.NAME, *layouts_rules.TASKS]
QUICK_EXAMPLES = 12
HEADER = ["Room", "Objects", "Success", "Contacts", "Copies", "A run [s]", "Training [s]"]


@dataclass(frozen=True)
class OracleRoom(Room):
    """Its scene and examples have one number of objects. Ours learns from those in `lessons`."""

    @property
    def referee(self) -> Any:
        return layouts_rules.COMPARED.get(self.name, layouts_room)

    @property
    def task(self) -> Any:
        return layouts_rules.TASKS.get(self.name, layouts_room)

    def starts(self, count: int, seed: int) -> np.ndarray:
        rng = np.random.default_rng([seed, 2])
        return np.array([self.referee.mess(rng) for _ in range(count)])

    def true_layouts(self, count: int, seed: int) -> np.ndarray:
        rng = np.random.default_rng([seed, 1])
        return np.array([self.referee.layout(rng, noise=0.0) for _ in range(count)])

    def taught(self) -> tuple[Model, float]:
        """With the shipped steering as it is; and the CPU time [s] of the training."""

        def teach() -> Model:
            scene = read_scene(self.folder / "lessons" / "scene.yaml")
            examples = read_layouts(self.folder / "lessons" / "layouts.csv", scene)
            teaching = Teaching(scene, examples, self.seed)
            return teaching.destination_only(shipped("models/steering.safetensors"))

        return self.store.get("destination", teach)


def with_oracle(room: Room, quick: bool) -> Room:
    if room.name not in NAMES:
        return room
    own = OracleRoom(room.store.folder, room.referee_folder, room.store, room.seed, room.seconds)
    examples = QUICK_EXAMPLES if quick else layouts_room.EXAMPLES
    own.referee.write(own.folder, room.seed, examples)
    own.task.write(own.folder / "lessons", room.seed, examples)
    return own


def tidying(room: OracleRoom, count: int) -> list[list[object]]:
    """Rows under HEADER: with the examples' numbers of objects, and with all, if that is more."""
    (model, training), rng = room.taught(), np.random.default_rng([room.seed, 3])
    taught = np.isfinite(model.examples.layouts.poses[..., 0]).sum(axis=1)
    cases = {"as in the examples": rng.choice(taught, count)}
    if (everything := len(model.scene.names)) > taught.max():
        cases[f"{everything}: more than in any"] = np.full(-(-count // 2), everything)
    rows: list[list[object]] = []
    for name, sizes in cases.items():
        key = f"tidying-{sizes.min()}-{len(sizes)}"
        right, clear, copied, seconds = room.store.get(key, partial(_drive, room, model, sizes))[0]
        good = (right * clear * (seconds <= DEADLINE)).astype(bool)
        counts = [int((1 - clear).sum()), int(copied.sum())]
        figures = [share(good.sum(), len(good)), *counts, mean(seconds[good]), f"{training:.0f}"]
        rows.append([room.name, name, *figures])
    return rows


def _drive(room: OracleRoom, model: Model, sizes: np.ndarray) -> np.ndarray:
    """For each run: whether it ends right, touches nothing, and ends on an example; its time."""
    results = []
    for size, runs in zip(*np.unique(sizes, return_counts=True), strict=True):
        rng = np.random.default_rng([room.seed, 4, size])
        starts = np.array([room.task.mess(rng) for _ in range(runs)])
        options, absent = Options(seed=room.seed), model.scene.names[size:]
        for outcome in simulate(model, starts, options, absent=absent):
            path, oracle = outcome.run.poses, room.task
            right = outcome.tidy and oracle.fit(path[-1]).excess <= 1
            copied = replace(model, rules=None).judge(path[-1]).tidy
            results.append([right, oracle.clearance(path) > 0, copied, outcome.run.times[-1]])
    return np.array(results, float).T
