"""Table 3: any q. The destination is learned again for each; steering is local, and is not."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import shapely

from benchmarks import additions
from benchmarks.arena import Room, add_rooms, open_rooms, run_count
from benchmarks.figures import markdown, mean
from benchmarks.playing import Attempt
from benchmarks.scores import Scores, score
from ppd_ros.control.controller import Options
from ppd_ros.layouts.shifting import with_messes
from ppd_ros.model.model import Model
from ppd_ros.training.teaching import mess_count

APART = 0.1  # m between any two things, as in the referee's messes
PROPOSALS = 64  # for one object at a time
WIDTH = 1 / 6  # of the room, one standard deviation
GROWTH = 1.05  # of the corner's patch, whenever an object finds no room in it

Q = Callable[[Room, int, int], np.ndarray]  # from a count and a seed


def gaussian(room: Room, count: int, seed: int) -> np.ndarray:
    rng = np.random.default_rng(seed)
    return np.array(
        [_placed(room, rng, lambda _: rng.normal(0.5, WIDTH, (PROPOSALS, 2))) for _ in range(count)]
    )


def cornered(room: Room, count: int, seed: int) -> np.ndarray:
    """As tight as objects at random headings go, in the corner of least x and y."""
    rng = np.random.default_rng(seed)

    def propose(misses: int) -> np.ndarray:
        return rng.uniform(0, min(1.0, 0.1 * GROWTH**misses), (PROPOSALS, 2))

    return np.array([_placed(room, rng, propose) for _ in range(count)])


def fixed(room: Room, count: int, seed: int) -> np.ndarray:
    return room.starts(1, room.seed).repeat(count, axis=0)


QS: dict[str, Q] = {
    "Uniform": Room.starts,
    "Gaussian": gaussian,
    "One corner": cornered,
    "One fixed state": fixed,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_rooms(parser)


def run(args: argparse.Namespace) -> None:
    count, rows = run_count(args), []
    for room in open_rooms(args):
        for name, q in QS.items():
            cell, _ = room.store.get(f"q-{name}-{count}", partial(_measure, room, q, count))
            scores, *spreads = cell
            figures = [scores.success, scores.contacts, mean(scores.time), mean(scores.detour, 2)]
            rows.append([room.name, name, *figures, *(f"{each:.2f}" for each in spreads)])
    header = ["Room", "q", "Success", "Contacts", "Motion [s]", "Detour"]
    print(markdown([*header, "Spread", "Spread, not taught q"], rows))


def _measure(room: Room, q: Q, count: int) -> tuple[Scores, float, float]:
    lessons = q(room, min(count, mess_count(room.scene)), room.seed + 1)
    taught = tuple(with_messes(room.scene, each, lessons) for each in room.model.arrangements)
    model = replace(room.model, arrangements=taught)
    starts = q(room, count, room.seed)
    runs = additions.drive(model, Options(seed=room.seed), starts)
    scores = score(room, starts, [Attempt(run, np.nan) for run in runs])
    return scores, _spread(room, model, starts), _spread(room, room.model, starts)


def _spread(room: Room, model: Model, starts: np.ndarray) -> float:
    """How widely the commonest label's layouts are shifted, over how widely its examples are."""
    labels, rng = np.array(room.layouts.labels), np.random.default_rng(room.seed)
    label = max(model.labels, key=room.layouts.labels.count)
    samples = np.array([model.sample(start, rng, label).places for start in starts])
    ours, theirs = (
        layouts[..., :2].mean(axis=1).var(axis=0).sum()
        for layouts in (samples, room.layouts.poses[labels == label])
    )
    return float(np.sqrt(ours / theirs))


def _placed(
    room: Room, rng: np.random.Generator, propose: Callable[[int], np.ndarray]
) -> np.ndarray:
    """Objects one by one, largest first, at the first free one of the points proposed.

    `propose` takes the count of tries that failed so far, and gives shares of the room's extent.
    """
    floor, bodies = room.referee.floor, room.referee.bodies
    low, high = np.reshape(floor.bounds, (2, 2))
    poses, taken, misses = np.zeros((len(bodies), 3)), [floor.boundary], 0
    for k in np.argsort(-room.scene.reach, kind="stable"):
        body = bodies[k]
        while True:
            points = low + (high - low) * propose(misses)
            tried = np.column_stack([points, rng.uniform(-np.pi, np.pi, len(points))])
            # A differential drive gets room to turn.
            turns = body.drive == "diff"
            cores, radius = (
                (shapely.points(points), body.reach) if turns else (body.placed(tried), body.radius)
            )
            free = shapely.contains_xy(floor, points)
            free[shapely.STRtree(taken).query(cores, "dwithin", radius + APART)[0]] = False
            if free.any():
                break
            misses += 1
        poses[k] = tried[free.argmax()]
        taken.append(cores[free.argmax()].buffer(radius))
    return poses
