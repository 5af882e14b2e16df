"""Pretrains steering on generated rooms. Under `torchrun`, each process draws its own."""

from __future__ import annotations

import json
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.distributed as distributed
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from ppd_ros.errors import PpdError
from ppd_ros.model.file import write_tensors
from ppd_ros.model.steering import FollowingNetwork, SteeringNetwork
from ppd_ros.scene.output import new_file
from ppd_ros.training.course import DEFAULT_SYLLABUS, Course, Syllabus
from ppd_ros.training.following import Following, Journeys
from ppd_ros.training.rooms import Room, generate
from ppd_ros.training.trainer import FULL_CAUTION, Trainer

BODIES = 450  # in one batch
BODIES_PER_ROOM = 40  # a smaller room is run several times over
DIVIDED = 0.4  # share of batches with doors or aisles; their runs are longer, so they go together
STREAMS = 12  # episodes under way at once
LEARNING_RATE, WARM_UP = 3e-3, 30  # and the updates in which it is reached
FIRST_CAUTION = 10.0  # low, so that bodies learn to get past each other before they grow shy
CHECKPOINT_EVERY = 200  # updates


def make_trainer(
    network: nn.Module,
    rng: np.random.Generator,
    bodies: int = BODIES,
    syllabus: Syllabus = DEFAULT_SYLLABUS,
) -> Trainer:
    def rooms() -> list[Room]:
        batch: list[Room] = []
        divided = rng.random() < DIVIDED
        while sum(len(room.scene.names) for room in batch) < bodies:
            room = generate(rng, divided=divided)
            batch += [room] * max(1, BODIES_PER_ROOM // len(room.scene.names))
        return batch

    return Trainer(network, lambda: Course(rooms(), network, rng, syllabus), rng, STREAMS)


def make_following_trainer(network: nn.Module, rng: np.random.Generator) -> Trainer:
    journeys = Journeys(rng)
    return Trainer(network, lambda: Following(journeys.draw(BODIES // 2), network), rng, STREAMS)


PARTS: dict[str, tuple[type[SteeringNetwork], Callable[..., Trainer]]] = {
    "steering": (SteeringNetwork, make_trainer),
    "following": (FollowingNetwork, make_following_trainer),
}


def schedule(update: int, share: float) -> tuple[float, float]:
    """The learning rate and the caution, when `share` of the pretraining is done."""
    rate = LEARNING_RATE * min(1.0, update / WARM_UP, 1.5 * (1 - share) + 0.01)
    return rate, FIRST_CAUTION * (FULL_CAUTION / FIRST_CAUTION) ** min(1.0, 1.5 * share)


def pretrain(
    out: Path, updates: int, seed: int, device: torch.device, command: str, part: str = "steering"
) -> Iterator[tuple[int, float]]:
    """Yields each update's number and loss. It goes on from `out`'s checkpoint if there is one."""
    rank = distributed.get_rank() if distributed.is_initialized() else 0
    torch.manual_seed(seed)
    kind, trainer_of = PARTS[part]
    network, checkpoint = kind().to(device), out.with_suffix(".checkpoint")
    saved = _read_checkpoint(checkpoint, updates, seed, device) if checkpoint.exists() else None
    done = saved["done"] if saved else 0
    shared = DistributedDataParallel(network) if distributed.is_initialized() else network
    trainer = trainer_of(shared, np.random.default_rng([seed, rank, done]))
    states: list[nn.Module | torch.optim.Optimizer] = [network, *trainer.optimizers]
    for each, state in zip(states, saved["states"] if saved else (), strict=False):
        each.load_state_dict(state)
    for update in range(done + 1, updates + 1):
        loss = trainer.update(*schedule(update, update / updates))
        if rank == 0 and update % CHECKPOINT_EVERY == 0:
            kept = [each.state_dict() for each in states]
            with new_file(checkpoint) as draft:
                torch.save(
                    {"updates": updates, "seed": seed, "done": update, "states": kept}, draft
                )
        yield update, loss
    if rank == 0:
        write_tensors(out, network.state_dict(), {"steering": json.dumps({"command": command})})
        checkpoint.unlink(missing_ok=True)


def _read_checkpoint(path: Path, updates: int, seed: int, device: torch.device) -> dict[str, Any]:
    try:
        saved: dict[str, Any] = torch.load(path, device, weights_only=True)
        made_with = saved["updates"], saved["seed"]
    except (EOFError, LookupError, OSError, RuntimeError, TypeError, pickle.PickleError) as error:
        raise PpdError(f"{path} is not a whole checkpoint; remove it to start afresh") from error
    if made_with != (updates, seed):
        raise PpdError(
            f"{path} is from a run with --updates {made_with[0]} --seed {made_with[1]}; "
            "give those to go on with it, or remove it"
        )
    return saved
