"""The place that each body is bound for, and how to enter it."""

from __future__ import annotations

from dataclasses import dataclass

import torch
import warp as wp

from ppd_ros.navigation.roadmap import Roadmap
from ppd_ros.physics.drives import planar, rotated
from ppd_ros.physics.gaps import closest, gap_to_all
from ppd_ros.physics.launch import launch
from ppd_ros.physics.world import ABSENT, Geometry

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

OPEN = 0.2  # m; a place with this gap all round is not tight in any way
TURNING_MARGIN = 0.04  # m that must be left while turning on the spot
ENTRY_STEP, ENTRY_STEPS = 0.05, 50  # m, and how many, in which a way out of a place is tried
ENTRY_SLACK = 0.2  # m beyond where turning becomes possible, since bodies arrive off the axis


@dataclass(frozen=True)
class Places:
    """One row for each body."""

    poses: torch.Tensor
    entries: torch.Tensor  # (bodies, 2) [m] from the place to where its straight approach starts
    hosts: torch.Tensor  # the body that it tucks under, which must be in place first; or -1
    gaps: torch.Tensor  # m to the nearest thing in the finished layout, up to OPEN
    to_go: torch.Tensor  # (bodies, nodes, 2), from the roadmap

    @property
    def ends(self) -> torch.Tensor:
        """Where the ways on the roadmap end."""
        return self.poses[:, :2] + self.entries

    def reordered(self, order: torch.Tensor) -> Places:
        """Body i takes the place that body `order[i]` had."""
        hosts = self.hosts[order]
        hosts = torch.where(hosts < 0, hosts, order.argsort()[hosts].int())
        return Places(
            self.poses[order], self.entries[order], hosts, self.gaps[order], self.to_go[order]
        )


@wp.func
def can_turn(g: Geometry, i: int, pose: wp.vec3, places: wp.array[wp.vec3], gap: float) -> bool:
    for k in range(1, 16):
        turned = pose + wp.vec3(0.0, 0.0, float(k) * wp.pi / 8.0)
        if gap_to_all(g, i, turned, places, gap) < gap:
            return False
    return True


@wp.func
def _host(g: Geometry, i: int, places: wp.array[wp.vec3]) -> int:
    """A larger body that overlaps this one when both are seen from above."""
    body = g.bodies[i]
    for j in range(body.first, body.end):
        other = g.bodies[j]
        close = wp.length(planar(places[i] - places[j])) < body.reach + other.reach
        if close and other.reach > body.reach and g.roles[j] != ABSENT:
            for a in range(body.first_part, body.end_part):
                for b in range(other.first_part, other.end_part):
                    if closest(g, g.parts[a], places[i], g.parts[b], places[j]).gap < 0.0:
                        return j
    return -1


@wp.kernel
def _survey(
    g: Geometry,
    places_in: wp.array[wp.vec3],
    entries_out: wp.array[wp.vec2],
    hosts_out: wp.array[int],
    gaps_out: wp.array[float],
) -> None:
    i = wp.tid()
    place, base = places_in[i], g.bases[i]
    gap = gap_to_all(g, i, place, places_in, OPEN)
    margin = wp.min(TURNING_MARGIN, 0.9 * gap)
    host = _host(g, i, places_in)
    entry, steps = wp.vec2(), int(ENTRY_STEPS)
    if host >= 0 or (base.omni == 0 and not can_turn(g, i, place, places_in, margin)):
        for side in range(
            wp.where(base.omni == 1, 4, wp.where(base.max_reverse_speed > 0.0, 2, 1))
        ):
            quarters = wp.where(side < 2, 2 - 2 * side, 2 * side - 3)  # back, front, left, right
            out = rotated(wp.vec2(1.0, 0.0), place[2] + float(quarters) * wp.half_pi)
            for step in range(1, steps):
                shift = out * (float(step) * ENTRY_STEP)
                pose = place + wp.vec3(shift[0], shift[1], 0.0)
                if gap_to_all(g, i, pose, places_in, margin) < 0.5 * margin:
                    break
                if can_turn(g, i, pose, places_in, TURNING_MARGIN):
                    spare = gap_to_all(g, i, pose, places_in, 2.0 * ENTRY_SLACK)
                    slack = wp.where(base.omni == 1, ENTRY_STEP, ENTRY_SLACK)
                    beyond = pose + wp.vec3(out[0], out[1], 0.0) * slack
                    roomy = can_turn(g, i, beyond, places_in, wp.min(spare, TURNING_MARGIN))
                    entry, steps = shift + out * wp.where(roomy, slack, 0.0), step
                    break
    entries_out[i] = entry
    hosts_out[i] = wp.where(steps < ENTRY_STEPS, host, -1)
    gaps_out[i] = gap


def survey(roadmap: Roadmap, poses: torch.Tensor) -> Places:
    """The places of a layout, with `poses` in body order."""
    world = roadmap.world
    entries, hosts, gaps = world.empty(2), world.empty(dtype=torch.int32), world.empty()
    launch(_survey, world.size, world.geometry, poses, entries, hosts, gaps)
    return Places(poses, entries, hosts, gaps, roadmap.to_go(poses[:, :2] + entries))
