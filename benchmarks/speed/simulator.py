"""D's speed against the same physics in PyTorch, and its share of training."""

from __future__ import annotations

import argparse
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from torch import Tensor

from benchmarks.speed import Row
from benchmarks.speed.torch_physics import TorchPhysics
from benchmarks.speed.workload import BATCHES, DT, STEPS, Workload, crowding, race, workload
from ppd_ros.model.file import load_steering
from ppd_ros.physics.simulator import _Step
from ppd_ros.shipped import shipped
from ppd_ros.training.pretraining import BODIES, make_trainer

RollOut = Callable[[Tensor], tuple[Tensor, Tensor]]
AGREEING = 0.95  # share of bodies; a contact that rounding tips the other way sends some elsewhere


def roll_out(
    physics: TorchPhysics, work: Workload, commands: Tensor, steps: int = STEPS
) -> tuple[Tensor, Tensor]:
    """What `Workload.roll_out` gives, through `physics`."""
    poses, velocities, total = work.start.poses, work.start.velocities, torch.zeros(())
    for _ in range(steps):
        poses, velocities, gaps, sides = physics(poses, velocities, commands)
        total = total + (crowding(gaps) * sides).sum()
    return poses, total


def gradient(roll: RollOut, commands: Tensor) -> Tensor:
    commands = commands.detach().requires_grad_()
    poses, crowded = roll(commands)
    return torch.autograd.grad(0.01 * poses.square().sum() + crowded, commands)[0]


def against_pytorch(args: argparse.Namespace) -> Iterator[Row]:
    """Compiling takes a minute, so --quick leaves it out."""
    for rooms in (2,) if args.quick else BATCHES:
        work = workload(rooms, args.seed)
        rivals = ["eager"] if args.quick else ["eager", "compiled"]
        physics = [TorchPhysics(work.world, DT, name == "compiled") for name in rivals]
        rolls = [work.roll_out, *(partial(roll_out, each, work) for each in physics)]
        entrants = [partial(gradient, roll, work.commands) for roll in rolls]
        expected, *others = (entrant() for entrant in entrants)
        for other in others:
            if torch.isclose(other, expected, 0.01, 1e-3).all(dim=1).float().mean() < AGREEING:
                raise RuntimeError("PyTorch's gradients differ from D's, so the physics does too")
        ours, *theirs = 1e3 / STEPS * race(entrants, 1 if args.quick else 300 // rooms + 4)
        for name, other in zip(rivals, theirs, strict=True):
            yield (
                f"D, forward and backward, against {name} PyTorch; {work.world.size:,} boxes",
                f"{other / ours:.1f}× ({ours:.2f} against {other:.2f} ms a step)",
            )


def share_of_training(args: argparse.Namespace) -> Iterator[Row]:
    """All of D's steps that carry a gradient, with the Python round their kernels."""
    spent = 0.0

    def timed(function: Callable[..., Any]) -> Any:
        def wrapper(*arguments: Any) -> Any:
            nonlocal spent
            began = time.process_time()
            result = function(*arguments)
            spent += time.process_time() - began
            return result

        return staticmethod(wrapper)

    updates, bodies = (1, 10) if args.quick else (40, BODIES)
    network = load_steering(shipped("models/steering.safetensors"))
    trainer = make_trainer(network, np.random.default_rng(args.seed), bodies)
    for _ in range(updates):  # until every stream has its rooms
        trainer.update(0.0)
    with patch.multiple(_Step, forward=timed(_Step.forward), backward=timed(_Step.backward)):
        began = time.process_time()
        for _ in range(updates):
            trainer.update(0.0)
        total = time.process_time() - began
    figure = f"{spent / total:.1%} of {1e3 * total / updates:.0f} ms"
    yield "D's share of a pretraining update", figure
