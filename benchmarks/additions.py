"""Our side of the tables: the product, the poster's recipe, and the steps from one to the other."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
import torch

from benchmarks.arena import Room
from benchmarks.playing import Attempt, Entrant, play
from benchmarks.store import Store, for_seconds, timed
from ppd_ros.control.controller import Controller, Options
from ppd_ros.control.sensed import Sensed
from ppd_ros.model.model import Model
from ppd_ros.model.poster import PosterNetwork
from ppd_ros.model.steering import SteeringNetwork
from ppd_ros.scene.scene import Scene
from ppd_ros.scene.tables import Run
from ppd_ros.shipped import shipped as shipped_file
from ppd_ros.simulation.runs import BATCH, SimulatedBases
from ppd_ros.training.course import Syllabus
from ppd_ros.training.poster import train_poster
from ppd_ros.training.pretraining import make_trainer, schedule
from ppd_ros.training.teaching import Teaching

SYLLABUSES = {
    "matching": Syllabus(window=1, untidied=0.0),
    "untidying": Syllabus(window=1),
    "steps": Syllabus(),
}
PRETRAINING = 3.0  # times a rival's budget for one room; it serves all five


def shipped(room: Room) -> Entrant:
    """The product as `ppd train` makes it from the shipped steering, and with its defaults."""
    model, training = taught(room)
    return Entrant(partial(attempts, model, Options(seed=room.seed)), training)


def taught(room: Room) -> tuple[Model, float]:
    def teach() -> Model:
        teaching = Teaching(room.scene, room.layouts, room.seed)
        pretrained = shipped_file("models/steering.safetensors")
        quick = room.seconds < 1
        return (teaching.destination_only if quick else teaching.default_recipe)(pretrained)

    return room.store.get("ours", teach)


def poster_model(room: Room) -> tuple[Model, float]:
    def train() -> PosterNetwork:
        torch.manual_seed(room.seed)
        network, rng = PosterNetwork(room.scene), np.random.default_rng(room.seed)
        list(train_poster(room.scene, room.layouts.poses, network, rng, for_seconds(room.seconds)))
        return network

    network, training = room.store.get("poster", train)
    return replace(room.model, steering=network), training


def poster(room: Room) -> Entrant:
    model, training = poster_model(room)
    options = Options(shield=False, recovery=False, seed=room.seed)
    return Entrant(partial(attempts, model, options), training)


def steered(syllabus: str, room: Room, shield: bool = False, recovery: bool = False) -> Entrant:
    """Steering that is pretrained from nothing on `syllabus`, and not tuned on the room."""

    def pretrain() -> SteeringNetwork:
        torch.manual_seed(room.seed)
        network, rng = SteeringNetwork(), np.random.default_rng(room.seed)
        trainer = make_trainer(network, rng, syllabus=SYLLABUSES[syllabus])
        for update, share in enumerate(for_seconds(PRETRAINING * room.seconds), 1):
            trainer.update(*schedule(update, share))
        return network

    network, training = Store(room.store.folder.parent).get(f"steering-{syllabus}", pretrain)
    options = Options(shield=shield, recovery=recovery, seed=room.seed)
    return Entrant(partial(attempts, replace(room.model, steering=network), options), training)


def attempts(model: Model, options: Options, starts: np.ndarray) -> list[Attempt]:
    alone = Controller(model, options)

    def first_command(start: np.ndarray) -> None:
        alone.start(start[None])
        alone.step(Sensed(start[None], np.zeros_like(start[None])))

    runs = drive(model, options, starts)
    waits = [timed(partial(first_command, start))[1] for start in starts]
    return [Attempt(run, wait) for run, wait in zip(runs, waits, strict=True)]


def drive(
    model: Model,
    options: Options,
    starts: np.ndarray,
    bases: Callable[[Scene, int], SimulatedBases] = SimulatedBases,
    sensing: bool = True,
) -> list[Run]:
    """Without `sensing`, the controller sees where ideal bases would be: the loop is open."""
    runs: list[Run] = []
    for batch in np.array_split(starts, min(len(starts), math.ceil(starts[..., 0].size / BATCH))):
        own = replace(options, seed=options.seed + len(runs))
        runs += _drive_batch(model, own, batch, bases(model.scene, len(batch)), sensing)
    return runs


def _drive_batch(
    model: Model, options: Options, starts: np.ndarray, bases: SimulatedBases, sensing: bool
) -> list[Run]:
    controller = Controller(model, options, len(starts))
    controller.start(starts)
    ideal, seen = SimulatedBases(model.scene, len(starts)), [starts.copy(), np.zeros_like(starts)]

    def policy(poses: np.ndarray, velocities: np.ndarray, runs: np.ndarray) -> np.ndarray:
        if sensing:
            seen[0][runs], seen[1][runs] = poses, velocities
        commands = controller.step(Sensed(*seen))
        seen[:] = ideal.advance(*seen, commands, options.period)
        return commands[runs]

    def done(_: np.ndarray, runs: np.ndarray) -> np.ndarray:
        return np.array([status.phase != "tidying" for status in controller.status])[runs]

    return play(model.scene, starts, policy, options.period, done, bases)
