"""One kind's graph: a node is a pose at a waypoint; a move turns on the spot or goes straight."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import warp as wp
from scipy.sparse import csr_array

from ppd_ros.navigation.problem import COMFORT, HEADINGS
from ppd_ros.navigation.strides import Site, can_move
from ppd_ros.navigation.waypoints import Waypoints
from ppd_ros.physics.launch import launch, shared
from ppd_ros.scene.poses import wrap

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

SNUG_TOLL = 0.7  # what a second close to a wall costs beyond itself


@dataclass(frozen=True)
class Moves:
    poses: np.ndarray  # (nodes, 3)
    points: np.ndarray  # (nodes,): each one's waypoint, in order
    sources: np.ndarray  # (moves,)
    targets: np.ndarray
    motions: np.ndarray  # (moves, 3): the change in the pose
    durations: np.ndarray  # s at top speed
    tolls: np.ndarray  # s that a search adds to those
    starts: dict[int, int]  # each body's node
    places: dict[int, np.ndarray]  # the nodes that count as each body's place

    @cached_property
    def matrix(self) -> csr_array:
        ends = self.sources.astype(np.int32), self.targets.astype(np.int32)
        return csr_array((self.durations, ends), shape=(len(self.poses),) * 2)


@wp.kernel
def _grade(
    site: Site,
    body: int,
    comfort: float,
    poses_in: wp.array[wp.vec3],
    motions_in: wp.array[wp.vec3],
    gaps_in: wp.array[float],
    grades_out: wp.array[int],
) -> None:
    """0 for a move that is barred, 1 for one that is snug, and 2 for the rest."""
    k = wp.tid()
    first, last = poses_in[k], poses_in[k] + motions_in[k]
    if can_move(site, body, first, last, wp.max(comfort, gaps_in[k])):
        grades_out[k] = 2
    elif can_move(site, body, first, last, gaps_in[k]):
        grades_out[k] = 1


def find_moves(waypoints: Waypoints) -> Moves:
    kind, limits, angle = waypoints.kind, waypoints.kind.type, waypoints.lattice.angle
    count = max(1, round(HEADINGS * kind.period / (2 * np.pi)))
    unit = kind.period / count

    def key(point: np.ndarray | int, heading: np.ndarray | float) -> np.ndarray:
        return point * count + np.rint((heading - angle) / (unit or 1)).astype(int) % count

    one, other = waypoints.links.T
    own = key(*(np.array(column) for column in zip(*waypoints.headings, strict=True)))
    if kind.slides:
        square = key(np.flatnonzero(waypoints.open)[:, None], angle + np.arange(4) * np.pi / 2)
        keys = np.union1d(own, square)
        first, last = _with_like_headings(keys, count, one, other)
    else:
        along = np.angle((waypoints.points[other] - waypoints.points[one]) @ [1, 1j])
        first = np.concatenate([key(one, along), key(other, along + np.pi)])
        last = np.concatenate([key(other, along), key(one, along + np.pi)])
        keys = np.union1d(own, [first, last])
    points, nodes = keys // count, np.arange(len(keys))
    poses = np.column_stack([waypoints.points[points], angle + keys % count * unit])
    # Each node turns to the next at its point, and the last to the first.
    following = np.where(np.diff(points, append=-1) == 0, nodes + 1, points.searchsorted(points))
    turning = nodes[following != nodes]
    sources = np.concatenate([keys.searchsorted(first), turning])
    targets = np.concatenate([keys.searchsorted(last), following[turning]])
    motions = poses[targets] - poses[sources]
    motions[:, 2] %= kind.period or 1

    grades = np.zeros(len(sources), np.int32)
    gaps = np.minimum(*(waypoints.wall_gaps[points[ends]] for ends in (sources, targets)))
    inputs = [shared(each.astype(np.float32), wp.vec3) for each in (poses[sources], motions)]
    fixed = waypoints.problem.site, int(kind.members[0]), COMFORT * kind.width
    launch(_grade, len(grades), *fixed, *inputs, shared(gaps.astype(np.float32)), shared(grades))

    # Every move can be undone, unless that takes a gear that the base lacks.
    lengths, turns = np.linalg.norm(motions[:, :2], axis=1), motions[:, 2] / limits.max_turn_rate
    back = limits.max_speed if kind.slides else limits.max_reverse_speed
    ahead = motions[:, :2].any(axis=1) & (not kind.slides)
    durations = np.concatenate(
        [lengths / limits.max_speed + turns, lengths / (back or 1) + turns]
    ).clip(min=1e-3)
    kept = np.concatenate([grades > 0, (grades > 0) & ~(ahead & (back == 0))])

    def at_place(point: int, heading: float) -> np.ndarray:
        there = nodes[points == point]
        if not limits.symmetry or not kind.period:
            return there
        off = np.abs(wrap(poses[there, 2] - heading, 2 * np.pi / limits.symmetry))
        return there[off <= off.min() + unit]

    return Moves(
        poses,
        points,
        np.concatenate([sources, targets])[kept],
        np.concatenate([targets, sources])[kept],
        np.concatenate([motions, -motions])[kept],
        durations[kept],
        (SNUG_TOLL * durations * np.tile(grades == 1, 2))[kept],
        {body: int(keys.searchsorted(key(*stop))) for body, stop in waypoints.starts.items()},
        {body: at_place(*stop) for body, stop in waypoints.places.items()},
    )


def _with_like_headings(
    keys: np.ndarray, count: int, one: np.ndarray, other: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The keys at both ends of each link, for every heading that both ends have."""
    begins, ends = keys.searchsorted(one * count), keys.searchsorted((one + 1) * count)
    links = np.repeat(np.arange(len(one)), ends - begins)
    first = keys[begins[links] + np.arange(len(links)) - links.searchsorted(links)]
    last = other[links] * count + first % count
    both = np.isin(last, keys)
    return first[both], last[both]
