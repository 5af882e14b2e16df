"""The poster's recipe on its own terms, where D resolves contact, and then behind the shield."""

from __future__ import annotations

import argparse
from collections.abc import Iterator

import numpy as np
import torch

from benchmarks.additions import poster_model
from benchmarks.arena import Room, add_rooms, open_rooms, run_count
from benchmarks.figures import NOTHING, mean, share
from benchmarks.playing import DEADLINE, Attempt
from benchmarks.product.sheets import print_rows
from benchmarks.scores import score
from ppd_ros.control.controller import Options
from ppd_ros.diffusion import algorithms
from ppd_ros.model.model import Model
from ppd_ros.model.poster import DT
from ppd_ros.simulation.runs import simulate
from ppd_ros.training.poster import Recipe

HEADER = ("Room", "The poster's recipe", "Success", "Contacts", "Time [s]", "Training [s]")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_rooms(parser)
    parser.set_defaults(rooms=["dining"])


def run(args: argparse.Namespace) -> None:
    rooms, count = open_rooms(args), run_count(args)
    print_rows(HEADER, (row for room in rooms for row in _rows(room, count, args.quick)))


def _rows(room: Room, count: int, quick: bool) -> Iterator[list[object]]:
    (model, training), starts = poster_model(room), room.starts(count, room.seed)
    passes = 2 if quick else int(DEADLINE / (model.steering.steps * DT))
    for title, contact, most in (
        ("Algorithm 2 once, bodies pass through each other", False, 1),
        ("Algorithm 2 once, D pushes bodies apart", True, 1),
        ("The same, repeated until tidy", True, passes),
    ):
        ends, times = _sample(model, starts, contact, most)
        tidy = np.array([room.referee.fit(each).excess <= 1 for each in ends])
        cells = share(tidy.sum(), count), NOTHING, mean(times[tidy])
        yield [room.name, title, *cells, f"{training:.0f}"]
    for title, recovery in (("Behind the shield", False), ("With timetables too", True)):
        outcomes = simulate(model, starts, Options(recovery=recovery, patient=not quick))
        scores = score(room, starts, [Attempt(each.run, 0.0) for each in outcomes])
        cells = scores.success, scores.contacts, mean(scores.time)
        yield [room.name, title, *cells, f"{training:.0f}"]


def _sample(
    model: Model, starts: np.ndarray, contact: bool, passes: int
) -> tuple[np.ndarray, np.ndarray]:
    """The last poses and the times [s]. A run stops once the model, not the referee, is content."""
    poses, times, going = starts.copy(), np.zeros(len(starts)), np.arange(len(starts))
    for _ in range(passes):
        recipe, T = Recipe(model.scene, model.steering, len(going), contact), model.steering.steps
        mess = recipe.world.local(poses[going]).view(len(going), -1, 3)
        *_, x = algorithms.sample(mess, recipe.M, recipe.D, torch.full((len(going),), T))
        poses[going] = recipe.world.in_frame(x.view(-1, 3)).reshape(x.shape)
        times[going] += T * DT
        if not len(going := going[[not model.judge(each).tidy for each in poses[going]]]):
            break
    return poses, times
