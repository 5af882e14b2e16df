"""The shield: passes only commands after which every body can still brake without contact.

Between each two nearby parts lies a line. The gap across it, less the margins and what both bodies
need to brake, is shared between them, and a command passes only if its sweep stays within its
share. Braking itself always passes. So the sweeps never meet, even if a neighbour stops dead.
"""

from __future__ import annotations

from dataclasses import dataclass

import torch
import warp as wp

from ppd_ros.physics.contacts import BodyTree
from ppd_ros.physics.drives import Base, eased, is_car, limited
from ppd_ros.physics.frames import ROOM, Frame, origin_of, turned_back
from ppd_ros.physics.gaps import WALL, cross, may_meet, near, separation, witness_of
from ppd_ros.physics.launch import launch
from ppd_ros.physics.world import ABSENT, DRIVEN, PERSON, Geometry, World
from ppd_ros.safety.sweeps import (
    SAMPLES,
    Limits,
    Sweep,
    advance,
    spread_of,
    stopping_time,
    support_of,
    sweep_error,
    sweep_of,
)

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

MOST_FENCES = 96  # for one body; with more in reach it brakes
ROUNDING = 1.0e-6  # m
NUDGE = 0.004  # m inside its share that a corrected command aims for
LEAST_GAP = 0.002  # m of a neighbour's braking that is put down to noise in its velocity
TRIES = 5  # ever gentler commands, before a body brakes
PERSON_HORIZON = 1.0  # s for which a person is expected to walk on


@wp.struct
class Intent:
    """What a body would do, as its neighbours need to know it."""

    braking: Sweep
    wanted: Sweep
    spread: float  # m; no point of the body may move farther than this


@wp.struct
class Fence:
    """A line that one part may approach by `budget`."""

    part: int
    normal: wp.vec2  # in the body frame, toward the line
    budget: float  # m


@wp.kernel
def _foresee(
    g: Geometry,
    limits: Limits,
    velocities_in: wp.array[wp.vec3],
    commands_in: wp.array[wp.vec3],
    uncertainty_in: wp.array[float],
    intents_out: wp.array[Intent],
    margins_out: wp.array[float],
) -> None:
    i = wp.tid()
    base, reach, velocity = g.bases[i], g.bodies[i].reach, velocities_in[i]
    braking = sweep_of(base, limits, velocity, wp.vec3())
    if g.roles[i] == PERSON:
        for k in range(SAMPLES):
            braking[k] = velocity * PERSON_HORIZON
    wanted = braking
    if g.roles[i] == DRIVEN:
        wanted = sweep_of(base, limits, velocity, commands_in[i])
    spread = 1.2 * wp.max(spread_of(limits, reach, braking), spread_of(limits, reach, wanted))
    intents_out[i] = Intent(braking, wanted, spread + NUDGE)
    margins_out[i] = spread + NUDGE + uncertainty_in[i]


@wp.func
def _fence(
    g: Geometry,
    limits: Limits,
    intents: wp.array[Intent],
    i: int,
    own: int,
    frame: Frame,
    j: int,
    other: int,
    other_frame: Frame,
    unsure: float,
    clearance: float,
) -> Fence:
    """Body i's side of the line between its part `own` and the part `other` of j."""
    a, b = g.parts[own], g.parts[other]
    if j > i:  # both bodies must draw the very same line
        apart = separation(witness_of(g, b, other_frame, a, frame), other_frame, frame)
        apart.normal = -apart.normal
    else:
        apart = separation(witness_of(g, a, frame, b, other_frame), frame, other_frame)
    normal = turned_back(frame, apart.normal)
    budget = wp.max(apart.gap - unsure - clearance, 0.0)
    if j != WALL:
        facing = turned_back(other_frame, -apart.normal)
        mine = advance(g, limits, a, normal, intents[i].braking)
        theirs = advance(g, limits, b, facing, intents[j].braking)
        my_wish = wp.max(advance(g, limits, a, normal, intents[i].wanted) - mine, 0.0) + 1.0e-4
        wish = wp.max(advance(g, limits, b, facing, intents[j].wanted) - theirs, 0.0) + 1.0e-4
        spare = wp.max(budget - mine - theirs, 0.0)
        budget = wp.max(budget - theirs - spare * wish / (wish + my_wish), 0.0)
        if theirs > wp.max(apart.gap - unsure, LEAST_GAP) and g.roles[j] != PERSON:
            budget = -1.0  # it brakes into where this body is; only braking too is known to be safe
    return Fence(own, normal, budget)


@wp.func
def _within(g: Geometry, limits: Limits, fences: wp.array[Fence], count: int, sweep: Sweep) -> bool:
    for k in range(count):
        fence = fences[k]
        if advance(g, limits, g.parts[fence.part], fence.normal, sweep) > fence.budget + ROUNDING:
            return False
    return True


@wp.func
def _slide(
    g: Geometry,
    limits: Limits,
    i: int,
    fences: wp.array[Fence],
    count: int,
    velocity: wp.vec3,
    command: wp.vec3,
    tracked: bool,
) -> wp.vec3:
    """A command near `command` whose corners close on no fence too fast. It is only a proposal.

    A `tracked` body gets no turn that it did not ask for, which would wedge it in a narrow lane.
    """
    base, reach = g.bases[i], g.bodies[i].reach
    stopping = wp.max(stopping_time(base, velocity), 0.5 * stopping_time(base, command))
    horizon = 1.2 * (limits.period + limits.delay_error + base.lag + 0.5 * stopping)
    ease = wp.vec3(1.0, float(base.omni), 1.0 / (reach * reach))
    result = command
    for _ in range(6):
        for k in range(count):
            fence = fences[k]
            part = g.parts[fence.part]
            line = support_of(g, part, fence.normal) + fence.budget - NUDGE
            for v in range(part.first, part.first + part.count):
                corner = g.vertices[v]
                row = wp.vec3(fence.normal[0], fence.normal[1], cross(corner, fence.normal))
                rates = wp.cw_mul(row, result)
                closing = wp.dot(rates + wp.abs(rates) * sweep_error(limits), wp.vec3(1.0))
                excess = closing - (line - wp.dot(corner, fence.normal)) / horizon
                if excess > 0.0:
                    step = wp.cw_mul(row, ease)
                    result -= step * (excess / (wp.dot(row, step) + 0.02))
                    if tracked:
                        result[2] = wp.clamp(
                            result[2], wp.min(command[2], 0.0), wp.max(command[2], 0.0)
                        )
        result = limited(base, result)
    return result


@wp.func
def _ease_off(
    base: Base, limits: Limits, velocity: wp.vec3, command: wp.vec3, fully: bool
) -> wp.vec3:
    """A slower command for a car, but none so slow that braking for it would leave its arc."""
    slowest = eased(base, velocity, 0.1 * command, limits.period)
    slower = wp.lerp(command, slowest, wp.where(fully, 1.0, 0.5))
    return wp.where(wp.abs(slowest[0]) < wp.abs(command[0]), slower, 0.8 * command)


@wp.kernel
def _shield(
    g: Geometry,
    limits: Limits,
    tree: wp.uint64,
    intents: wp.array[Intent],
    margins: wp.array[float],
    fences: wp.array2d[Fence],
    frames_in: wp.array[Frame],
    velocities_in: wp.array[wp.vec3],
    commands_in: wp.array[wp.vec3],
    uncertainty_in: wp.array[float],
    clearances_in: wp.array[float],
    tracked_in: wp.array[wp.bool],
    most_clearance: float,
    commands_out: wp.array[wp.vec3],
) -> None:
    i = wp.tid()
    body, base, frame = g.bodies[i], g.bases[i], frames_in[i]
    command = limited(base, commands_in[i])
    commands_out[i] = wp.vec3()
    if g.roles[i] != DRIVEN or wp.length(command) == 0.0:
        return
    count, ahead = int(0), margins[i] + most_clearance
    low, high = near(origin_of(frame), body.reach + ahead, body.room)
    query, wall = wp.bvh_query_aabb(g.walls, low, high), int(0)
    while wp.bvh_query_next(query, wall):
        for own in range(body.first_part, body.end_part):
            unsure = uncertainty_in[i]
            clearance = clearances_in[i]
            fence = _fence(g, limits, intents, i, own, frame, WALL, wall, ROOM, unsure, clearance)
            if fence.budget < intents[i].spread:
                fences[i, wp.min(count, MOST_FENCES - 1)] = fence
                count += 1
    low, high = near(origin_of(frame), body.reach + ahead, body.run)
    query, j = wp.bvh_query_aabb(tree, low, high), int(0)
    while wp.bvh_query_next(query, j):
        if j == i or g.roles[j] == ABSENT:
            continue
        there = frames_in[j]
        unsure = uncertainty_in[i] + uncertainty_in[j]
        clearance = wp.max(clearances_in[i], clearances_in[j])
        for own in range(body.first_part, body.end_part):
            for other in range(g.bodies[j].first_part, g.bodies[j].end_part):
                if may_meet(g.parts[own], frame, g.parts[other], there, ahead + margins[j]):
                    fence = _fence(
                        g, limits, intents, i, own, frame, j, other, there, unsure, clearance
                    )
                    if fence.budget < intents[i].spread:
                        fences[i, wp.min(count, MOST_FENCES - 1)] = fence
                        count += 1
    if count > MOST_FENCES:
        return
    for attempt in range(TRIES):
        if attempt > 0:
            if is_car(base):
                command = _ease_off(base, limits, velocities_in[i], command, attempt == TRIES - 1)
            elif base.omni == 0 and tracked_in[i]:
                command *= 0.6  # wheels could not slide back onto their track
            elif attempt == 1:
                command = _slide(
                    g, limits, i, fences[i], count, velocities_in[i], command, tracked_in[i]
                )
            else:
                command *= 0.5
        sweep = sweep_of(base, limits, velocities_in[i], command)
        confined = spread_of(limits, body.reach, sweep) <= intents[i].spread
        if confined and _within(g, limits, fences[i], count, sweep):
            commands_out[i] = command
            return


@dataclass(frozen=True)
class Allowance:
    """How far real bases may differ from the scene's."""

    period: float  # s
    gain_error: float = 0.0  # share
    delay_error: float = 0.0  # s


class Shield:
    def __init__(self, world: World, allowance: Allowance) -> None:
        self._world, self._tree = world, BodyTree(world)
        self._limits = Limits()
        for name, value in vars(allowance).items():
            setattr(self._limits, name, value)
        self._most_clearance = max(room.clearance for room in world.rooms)
        self._intents = wp.empty(world.size, dtype=Intent, device=str(world.device))
        self._fences = wp.empty((world.size, MOST_FENCES), dtype=Fence, device=str(world.device))

    def __call__(
        self,
        poses: torch.Tensor,
        velocities: torch.Tensor,
        commands: torch.Tensor,
        uncertainty: torch.Tensor,
        clearances: torch.Tensor,
        tracked: torch.Tensor | None = None,
    ) -> torch.Tensor:
        """Safe commands. `uncertainty` and `clearances` [m] have one entry for each body.

        Those that are `tracked` follow a track, and are only slowed if they cannot slide.
        """
        world, margins, safe = self._world, self._world.empty(), self._world.empty(3)
        fixed, commands = (world.geometry, self._limits), commands.nan_to_num(0.0, 0.0, 0.0)
        launch(
            _foresee, world.size, *fixed, velocities, commands, uncertainty, self._intents, margins
        )
        scratch = self._tree.update(poses, margins), self._intents, margins, self._fences
        tracked = torch.zeros_like(world.omni) if tracked is None else tracked
        inputs = self._tree.frames, velocities, commands, uncertainty, clearances, tracked
        launch(_shield, world.size, *fixed, *scratch, *inputs, self._most_clearance, safe)
        return safe
