"""D's steps against those of VMAS, which is under the GPL and is imported nowhere else.

VMAS gets its cheapest settings: its world is stepped with no environment round it and no gradient,
in one substep, with hollow boxes, and with bounds in place of walls.
"""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from functools import partial

import torch
from vmas.simulator.core import Agent, Box, World

from benchmarks.speed import Row
from benchmarks.speed.workload import BATCHES, DT, Workload, race, workload

STEPS = 4
DRAG = 0.25  # share of the velocity that a step takes away


def steps_per_second(args: argparse.Namespace) -> Iterator[Row]:
    for rooms in (2,) if args.quick else BATCHES:
        work = workload(rooms, args.seed)
        entrants = [
            partial(work.roll_out, work.commands, STEPS),
            partial(roll_out, build(work), work),
        ]
        with torch.inference_mode():
            ours, theirs = rooms * STEPS / race(entrants, 1 if args.quick else 3)
        yield (
            f"D's steps against VMAS; {rooms} rooms of {work.world.size // rooms} boxes",
            f"{ours / theirs:.0f}× ({ours:,.0f} against {theirs:,.0f} room steps a second)",
        )


def build(work: Workload) -> World:
    (scene,), (walls,) = work.world.rooms, work.world.walls
    x, y = walls.max(axis=(0, 1)).tolist()
    world = World(
        len(work.world.scenes), torch.device("cpu"), DT, 1, DRAG, x_semidim=x, y_semidim=y
    )
    for name, kind in zip(scene.names, scene.types, strict=True):
        length, width = (2 * kind.footprint.parts[0].vertices.max(axis=0)).tolist()
        world.add_agent(Agent(name, Box(length, width, hollow=True)))
    return world


def roll_out(world: World, work: Workload) -> None:
    """From D's start, under the forces that drag balances at the commands' speeds."""
    poses = work.start.poses.view(world.batch_dim, -1, 3)
    pushes = work.commands.view_as(poses) * DRAG / DT
    for k, agent in enumerate(world.agents):
        state = agent.state
        state.pos, state.rot = poses[:, k, :2], poses[:, k, 2:]
        state.vel, state.ang_vel = 0 * state.pos, 0 * state.rot
        state.force, state.torque = pushes[:, k, :2], pushes[:, k, 2:] * agent.moment_of_inertia
    for _ in range(STEPS):
        world.step()
