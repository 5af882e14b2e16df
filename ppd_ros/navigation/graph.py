"""The graphs of all kinds as one, laid out for the searches' kernels."""

from __future__ import annotations

from typing import Any

import numpy as np
import warp as wp
from scipy.sparse import csgraph, csr_array

from ppd_ros.navigation.biarcs import bow_of, on_biarc
from ppd_ros.navigation.connecting import connect
from ppd_ros.navigation.strides import WIDEST_TURN, Stride, stride_of
from ppd_ros.navigation.waypoints import Waypoints
from ppd_ros.navigation.work import Work
from ppd_ros.physics.drives import is_car, planar
from ppd_ros.physics.launch import launch, records, shared
from ppd_ros.physics.world import Geometry

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

STRIDE = 0.35  # widths in which a move is cut, to tell when it is where
TRAVEL_TOLL = 0.25  # what a second of motion costs beyond itself, so that bodies wait, not wander


@wp.struct
class Move:
    """The first of each node's moves is its *rest*, which goes nowhere and takes no time."""

    source: int
    target: int
    duration: float  # s
    toll: float  # s
    first_stride: int
    strides: int
    twin: int  # the first move that covers the same floor at the same times
    start: wp.vec2
    end: wp.vec2
    reach: float  # m from the line between those, within which it stays
    bow: float  # m by which a car on its biarc strays from the hull of its two ends


@wp.struct
class PoseGraph:
    moves: wp.array[Move]  # by source, and so by waypoint
    rests: wp.array[int]  # each node's; and then the count of moves
    strides: wp.array[Stride]
    extents: wp.array[wp.vec3]  # a circle for each waypoint, which holds all its moves
    first_moves: wp.array[int]  # each waypoint's; and then the count of moves


@wp.kernel
def _cut(
    g: Geometry,
    graph: PoseGraph,
    bodies_in: wp.array[int],
    pads_in: wp.array[float],
    poses_in: wp.array[wp.vec3],
    motions_in: wp.array[wp.vec3],
) -> None:
    k = wp.tid()
    move = graph.moves[k]
    pose, step = poses_in[move.source], motions_in[k] / float(move.strides)
    move.start = planar(pose)
    move.end = planar(pose + motions_in[k])
    curved = is_car(g.bases[bodies_in[k]])
    if curved:
        move.bow = bow_of(pose, motions_in[k], g.bodies[bodies_in[k]].reach)
    for part in range(move.strides):
        before = pose + step * float(part)
        after = before + step
        if curved:
            before = on_biarc(pose, motions_in[k], float(part) / float(move.strides))
            after = on_biarc(pose, motions_in[k], float(part + 1) / float(move.strides))
        stride = stride_of(g, bodies_in[k], before, after, pads_in[k])
        graph.strides[move.first_stride + part] = stride
        move.reach = g.bodies[stride.body].reach + stride.pad + move.bow
    graph.moves[k] = move


class Graph:
    """A *place* is known by the body whose row of the problem holds it."""

    def __init__(self, all_waypoints: list[Waypoints], work: Work) -> None:
        problem = all_waypoints[0].problem
        self.problem, self.work = problem, work
        self.starts = np.full(len(problem.driven), -1, np.int32)
        self.places: dict[int, np.ndarray] = {}
        self.kinds: list[np.ndarray] = []  # the nodes of each
        columns, poses, points, nodes, waypoints_so_far = [], [], [], 0, 0
        for waypoints in all_waypoints:
            kind, moves = waypoints.kind, connect(waypoints, work)
            rests, count = np.arange(len(moves.poses)), len(moves.poses)
            sources, targets = (np.append(rests, e) for e in (moves.sources, moves.targets))
            motions = np.concatenate([np.zeros((count, 3)), moves.motions])
            turns = np.abs(motions[:, 2]) / WIDEST_TURN * bool(kind.shape_period)
            lengths = np.linalg.norm(motions[:, :2], axis=1)
            lower = np.where((lengths == 0) & (motions[:, 2] < 0), targets, sources)  # of a turn
            columns.append(
                (
                    sources + nodes,
                    targets + nodes,
                    motions,
                    np.pad(moves.durations, (count, 0)),
                    np.pad(moves.tolls + TRAVEL_TOLL * moves.durations, (count, 0)),
                    np.minimum(*(waypoints.pads[moves.points[e]] for e in (sources, targets))),
                    np.ceil(np.maximum(lengths / (STRIDE * kind.width), turns)).clip(min=1),
                    np.full(len(sources), kind.members[0]),
                    lengths + kind.reach + 2 * waypoints.pad,
                    np.rint(moves.poses[lower, 2] / (kind.shape_period or np.inf) * 1e4) % 1e4,
                )
            )
            self.starts[list(moves.starts)] = np.add(list(moves.starts.values()), nodes)
            self.places |= {body: found + nodes for body, found in moves.places.items()}
            self.kinds.append(rests + nodes)
            poses.append(moves.poses)
            points.append(moves.points + waypoints_so_far)
            nodes, waypoints_so_far = nodes + count, waypoints_so_far + len(waypoints.points)
        self.poses = np.concatenate(poses)
        merged = [np.concatenate(column) for column in zip(*columns, strict=True)]
        order = np.argsort(merged[0], kind="stable")
        self.sources, self.targets, self.motions, self.durations, self.tolls, self.pads, *rest = (
            column[order] for column in merged
        )
        self.rests = self.sources.searchsorted(np.arange(nodes + 1)).astype(np.int32)
        self._lay_out(np.concatenate(points), *rest)
        self._by_target = np.argsort(self.targets, kind="stable")
        rows = self.targets[self._by_target].searchsorted(np.arange(nodes + 1)).astype(np.int32)
        sources = self.sources[self._by_target].astype(np.int32)
        self._backward = csr_array((np.ones(len(sources)), sources, rows), (nodes, nodes))
        self.to_go = np.zeros((len(self.starts), nodes), np.float32)  # see `measure`
        self._measured: set[int] = set()

    def distances(self, costs: np.ndarray, nodes: np.ndarray) -> np.ndarray:
        """The least sum of the moves' `costs` from each node to any of `nodes`."""
        self.work.steps["distance"] += len(costs)
        self._backward.data[:] = costs[self._by_target]
        return csgraph.dijkstra(self._backward, indices=nodes, min_only=True)

    def measure(self, place: int) -> np.ndarray:
        """Fills the place's row of `to_go`: the cost [s] from each node, with nobody about."""
        if place not in self._measured:
            self._measured.add(place)
            self.to_go[place] = self.distances(self.durations + self.tolls, self.places[place])
        return self.to_go[place]

    def _lay_out(
        self,
        points: np.ndarray,
        strides: np.ndarray,
        bodies: np.ndarray,
        extents: np.ndarray,
        headings: np.ndarray,
    ) -> None:
        world = self.problem.world
        first_moves = np.flatnonzero(np.diff(points[self.sources], prepend=-1))
        circles = self.poses[self.sources[first_moves]]
        circles[:, 2] = np.maximum.reduceat(extents, first_moves)
        turns, times = np.rint(1e4 * self.motions[:, 2]), np.rint(1e4 * self.durations)
        turns = np.where(self.motions[:, :2].any(axis=1), turns, np.abs(turns))
        looks = np.stack([points[self.sources], points[self.targets], headings, turns, times])
        keys = np.random.default_rng(0).integers(2**62, size=len(looks)) @ looks.astype(np.int64)
        _, firsts, look = np.unique(keys, return_index=True, return_inverse=True)
        self.struct: Any = PoseGraph()
        self.struct.moves = records(
            Move,
            world.device,
            source=self.sources,
            target=self.targets,
            duration=self.durations,
            toll=self.tolls,
            first_stride=np.cumsum(strides) - strides,
            strides=strides,
            twin=firsts[look],
        )
        self.struct.rests = shared(self.rests)
        self.struct.strides = wp.empty(int(strides.sum()), Stride, device="cpu")
        self.struct.extents = shared(circles.astype(np.float32), wp.vec3)
        self.struct.first_moves = shared(np.append(first_moves, len(bodies)).astype(np.int32))
        scalars = shared(bodies.astype(np.int32)), shared(self.pads.astype(np.float32))
        vectors = (shared(each.astype(np.float32), wp.vec3) for each in (self.poses, self.motions))
        launch(_cut, len(bodies), world.geometry, self.struct, *scalars, *vectors)
