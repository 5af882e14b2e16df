"""D: one differentiable step of a batch of rooms."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch
import warp as wp

from ppd_ros.physics.contacts import Collider, Contact, Contacts
from ppd_ros.physics.drives import drive, planar
from ppd_ros.physics.frames import frame_of
from ppd_ros.physics.gaps import WALL, Separation, cross, separation
from ppd_ros.physics.launch import launch
from ppd_ros.physics.world import DRIVEN, World

SIGHT = 1.0  # m; gaps are reported up to here
RESPONSE_PASSES = 3  # each undoes every overlap as if it were the only one


@dataclass(frozen=True)
class State:
    poses: torch.Tensor  # (bodies, 3)
    velocities: torch.Tensor  # (bodies, 3), in the body frame
    gaps: torch.Tensor  # (bodies, SLOTS) [m], before the contact response; SIGHT in empty slots
    contacts: Contacts  # what each gap is to

    def detach(self) -> State:
        return State(
            self.poses.detach(), self.velocities.detach(), self.gaps.detach(), self.contacts
        )


@wp.func
def separation_of(contact: Contact, i: int, poses: wp.array[wp.vec3]) -> Separation:
    other = poses[wp.max(contact.other, 0)] * wp.where(contact.other == WALL, 0.0, 1.0)
    return separation(contact.witness, frame_of(poses[i]), frame_of(other))


@wp.func
def _widening(apart: Separation, pose: wp.vec3) -> wp.vec3:
    """How fast a gap grows as the body on its far side, at `pose`, moves and turns."""
    lever = cross(apart.point - planar(pose), apart.normal)
    return wp.vec3(apart.normal[0], apart.normal[1], lever)


@wp.kernel(enable_backward=False)
def _gap_adjoint(
    counts: wp.array[int],
    slots: wp.array2d[Contact],
    poses_in: wp.array[wp.vec3],
    d_gaps_in: wp.array2d[float],
    d_poses_out: wp.array[wp.vec3],
) -> None:
    """Written out, since a loss weighs few gaps and Warp's own adjoint would visit them all."""
    i = wp.tid()
    for slot in range(counts[i]):
        weight, j = d_gaps_in[i, slot], slots[i, slot].other
        if weight != 0.0:
            apart = separation_of(slots[i, slot], i, poses_in)
            wp.atomic_sub(d_poses_out, i, weight * _widening(apart, poses_in[i]))
            if j != WALL:
                wp.atomic_add(d_poses_out, j, weight * _widening(apart, poses_in[j]))


@wp.kernel
def _push_apart(
    roles: wp.array[int],
    overlaps: wp.array[wp.vec2l],
    slots: wp.array2d[Contact],
    poses_in: wp.array[wp.vec3],
    poses_out: wp.array[wp.vec3],
) -> None:
    """Adds to `poses_out`, which starts as a copy of `poses_in`."""
    overlap = overlaps[wp.tid()]
    i = int(overlap[0])
    contact = slots[i, int(overlap[1])]
    yields = contact.other != WALL and roles[wp.max(contact.other, 0)] == DRIVEN
    share = wp.where(roles[i] == DRIVEN, wp.where(yields, 0.5, 1.0), 0.0)
    apart = separation_of(contact, i, poses_in)
    push = apart.normal * (wp.min(apart.gap, 0.0) * share)
    wp.atomic_add(poses_out, i, wp.vec3(push[0], push[1], 0.0))


class Simulator:
    """D(x, v): drives every base for `dt` [s], then pushes overlapping bodies apart."""

    def __init__(self, world: World, dt: float, *, contact_response: bool = True) -> None:
        self.world, self.dt = world, dt
        self.passes = RESPONSE_PASSES if contact_response else 0
        self.times = wp.from_torch(world.empty().fill_(dt))
        self._collider = Collider(world, SIGHT)

    def __call__(self, state: State, commands: torch.Tensor) -> State:
        return State(*_Step.apply(self, state.poses, state.velocities, commands))

    def observe(self, poses: torch.Tensor, velocities: torch.Tensor | None = None) -> State:
        """The state of bodies at `poses`, at rest unless `velocities` are given."""
        velocities = torch.zeros_like(poses) if velocities is None else velocities
        return State(poses, velocities, *self._collider(poses))

    def fly(
        self, poses: torch.Tensor, velocities: torch.Tensor, commands: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The next poses and velocities if nothing were in the way. It carries no gradient."""
        after = self.world.empty(3), self.world.empty(3)
        bases = self.world.geometry.bases
        launch(drive, self.world.size, bases, self.times, poses, velocities, commands, *after)
        return after


class _Step(torch.autograd.Function):
    """Replays Warp's adjoint kernels in reverse; each pass keeps its own poses for that."""

    @staticmethod
    def forward(ctx: Any, simulator: Simulator, *tensors: torch.Tensor) -> tuple[Any, ...]:
        inputs = [tensor.detach().contiguous() for tensor in tensors]
        free = simulator.observe(*simulator.fly(*inputs))
        overlaps = (free.gaps < 0).nonzero().contiguous()
        roles, poses = simulator.world.geometry.roles, [free.poses]
        for _ in range(simulator.passes if len(overlaps) else 0):
            poses.append(poses[-1].clone())
            launch(_push_apart, len(overlaps), roles, overlaps, free.contacts.slots, *poses[-2:])
        ctx.saved = simulator, inputs, free.contacts, overlaps, poses
        return poses[-1].clone(), free.velocities, free.gaps, free.contacts

    @staticmethod
    def backward(ctx: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        simulator, inputs, contacts, overlaps, poses = ctx.saved
        world = simulator.world
        # Warp clears an output's gradient as it uses it, so PyTorch's own are left alone.
        d_poses, d_velocities = (
            gradient.clone(memory_format=torch.contiguous_format) for gradient in gradients[:2]
        )
        for before in reversed(poses[:-1]):
            arguments = world.geometry.roles, overlaps, contacts.slots, before, None
            wanted = None, None, None, d_poses, d_poses.clone()
            launch(_push_apart, len(overlaps), *arguments, gradients=wanted)
        measured = contacts.counts, contacts.slots, poses[0]
        launch(_gap_adjoint, world.size, *measured, gradients[2], d_poses)
        d_inputs = d_poses.new_zeros(len(inputs), world.size, 3).unbind()
        launch(
            drive,
            world.size,
            *(world.geometry.bases, simulator.times, *inputs, None, None),
            gradients=(None, None, *d_inputs, d_poses, d_velocities),
        )
        return None, *d_inputs
