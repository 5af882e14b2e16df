"""Shortest routes round the fixed obstacles, on a visibility graph for each size in each room."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
import warp as wp

from ppd_ros.physics.drives import planar
from ppd_ros.physics.gaps import FAR, cross, near, nearest_on_segment
from ppd_ros.physics.launch import launch
from ppd_ros.physics.world import DRIVEN, LAYER, Body, Geometry, World
from ppd_ros.scene.kd_tree import KDTree
from ppd_ros.scene.poses import wrap

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

ELBOW_ROOM = 0.10  # m beyond an object's reach at which a way would like to pass corners
SQUEEZE_COST = 2.5  # m of detour that is worth 1 m more of that room
SNUG, SNUG_COST = 0.11, 500.0  # m beside an object below which a way is dear, and its price [1/m]
TOO_SNUG, TOO_SNUG_COST = 0.035, 30.0  # m; the shield's usual clearance would bar such a way
HOP_COST = 0.05  # m; makes an object turn to the next node just before it reaches one
PIECE = 6.0  # times the room that a body wants
OFFSET_STEPS = 24  # in which a node backs away from its corner
EAGER = 20_000_000  # end points times links, up to which all routes are found at once: 60 ms
UNKNOWN = -1.0  # the cost from a node, until it is found


@wp.struct
class Graph:
    nodes: wp.array2d[wp.vec3]  # (sizes, nodes): x, y, and the distance to the nearest wall
    counts: wp.array[int]
    firsts: wp.array[int]  # for each size and node, where the links into it begin
    sources: wp.array[int]  # (links,)
    costs: wp.array[float]  # (links,)


@wp.struct
class Leg:
    cost: float  # m: the length, plus a price for passing corners closely; FAR if blocked
    squeeze: float  # m from the closest corner that it passes


@wp.struct
class Route:
    waypoint: wp.vec2
    cost: float  # m all the way, with the prices
    length: float  # m all the way
    squeeze: float  # of its first leg
    direct: int


@wp.func
def _snugness(body: Body, room: float) -> float:
    """The price [m] of passing `room` from a wall."""
    spare = room - body.half_width
    lacking = wp.max(SNUG - spare, 0.0)
    return SNUG_COST * lacking * lacking + wp.where(spare < TOO_SNUG, TOO_SNUG_COST, 0.0)


@wp.func
def leg(g: Geometry, body: Body, start: wp.vec2, end: wp.vec2) -> Leg:
    """Walls are looked up piece by piece, so that a long leg that is blocked is soon given up."""
    wanted, along = body.reach + ELBOW_ROOM, end - start
    lacking, squeeze, pieces = float(0.0), float(FAR), 1 + int(wp.length(along) / (PIECE * wanted))
    for piece in range(pieces):
        middle, half = start + along * ((float(piece) + 0.5) / float(pieces)), 0.5 / float(pieces)
        center = wp.vec3(middle[0], middle[1], float(body.room) * LAYER)
        extent = wp.vec3(half * wp.abs(along[0]) + wanted, half * wp.abs(along[1]) + wanted, 1.0)
        query, wall = wp.bvh_query_aabb(g.walls, center - extent, center + extent), int(0)
        while wp.bvh_query_next(query, wall):
            a, b = g.vertices[2 * wall], g.vertices[2 * wall + 1]
            straddles = cross(along, a - start) * cross(along, b - start) < 0.0
            if straddles and cross(b - a, start - a) * cross(b - a, end - a) < 0.0:
                return Leg(FAR, 0.0)
            passing = wp.length(a - nearest_on_segment(a, start, end))
            at_ends = wp.min(wp.length(a - start), wp.length(a - end))
            if passing < at_ends - 1.0e-3:
                if passing < body.half_width:
                    return Leg(FAR, 0.0)
                lacking = wp.max(lacking, wp.min(wanted, at_ends) - passing)
                squeeze = wp.min(squeeze, passing)
    return Leg(wp.length(along) + SQUEEZE_COST * lacking + _snugness(body, squeeze), squeeze)


@wp.func
def _relax(g: Geometry, graph: Graph, body: Body, end: wp.vec2, to_go: wp.array[wp.vec2]) -> None:
    """Bellman-Ford. A node's length is negative until its links have been tried at its cost."""
    count, changed = graph.counts[body.size], int(1)
    for k in range(count):
        node = graph.nodes[body.size, k]
        last = leg(g, body, planar(node), end).cost + HOP_COST + _snugness(body, node[2])
        length = wp.max(wp.length(planar(node) - end), 1.0e-6)
        to_go[k] = wp.vec2(last, wp.where(last < FAR, -length, length))
    while changed == 1:
        changed = int(0)
        for at in range(count):
            if to_go[at][1] < 0.0:
                here, row = wp.vec2(to_go[at][0], -to_go[at][1]), body.size * len(to_go) + at
                to_go[at] = here
                for link in range(graph.firsts[row], graph.firsts[row + 1]):
                    k = graph.sources[link]
                    cost = here[0] + graph.costs[link]
                    if cost < to_go[k][0]:
                        hop = planar(graph.nodes[body.size, k] - graph.nodes[body.size, at])
                        to_go[k] = wp.vec2(cost, -here[1] - wp.length(hop))
                        changed = 1


@wp.func
def best_route(
    g: Geometry, graph: Graph, body: Body, start: wp.vec2, end: wp.vec2, to_go: wp.array[wp.vec2]
) -> Route:
    """The best route to `end`, given each node's `to_go`. Its cost is FAR if there is none."""
    straight = leg(g, body, start, end)
    best = Route(end, straight.cost, wp.length(end - start), straight.squeeze, 1)
    if straight.cost > wp.length(end - start) + HOP_COST:
        if to_go[0][0] == UNKNOWN:
            _relax(g, graph, body, end, to_go)
        for k in range(graph.counts[body.size]):
            node = planar(graph.nodes[body.size, k])
            length, rest = wp.length(node - start), wp.vec2(to_go[k])
            if length + rest[0] < best.cost:
                first = leg(g, body, start, node)
                if first.cost + rest[0] < best.cost:
                    best = Route(node, first.cost + rest[0], length + rest[1], first.squeeze, 0)
    return best


@wp.func
def room_at(g: Geometry, room: int, point: wp.vec2, within: float) -> float:
    least = float(within)
    low, high = near(point, within, room)
    query, wall = wp.bvh_query_aabb(g.walls, low, high), int(0)
    while wp.bvh_query_next(query, wall):
        foot = nearest_on_segment(point, g.vertices[2 * wall], g.vertices[2 * wall + 1])
        least = wp.min(least, wp.length(point - foot))
    return least


@wp.kernel
def _back_away(
    g: Geometry, i: int, rays_in: wp.array[wp.vec4], nodes_out: wp.array[wp.vec3]
) -> None:
    """Moves out from a corner for as long as that gains room. The third value is that room."""
    ray, body = rays_in[wp.tid()], g.bodies[i]
    farthest = 1.15 * (body.reach + ELBOW_ROOM)
    best, step, distance = wp.vec3(), farthest / float(OFFSET_STEPS), float(0.0)
    for _ in range(OFFSET_STEPS):
        distance += step
        point = wp.vec2(ray[0], ray[1]) + wp.vec2(ray[2], ray[3]) * distance
        room = room_at(g, body.room, point, distance + step)
        if room <= best[2]:
            break
        best = wp.vec3(point[0], point[1], room)
    nodes_out[wp.tid()] = wp.where(best[2] > body.half_width, best, wp.vec3())


@wp.kernel
def _link(g: Geometry, graph: Graph, samples: wp.array[int], costs_out: wp.array3d[float]) -> None:
    size, a, b = wp.tid()
    if a < b and b < graph.counts[size]:
        body, first, second = g.bodies[samples[size]], graph.nodes[size, a], graph.nodes[size, b]
        cost = leg(g, body, planar(first), planar(second)).cost + HOP_COST
        # Row a holds what it costs to come to a from each node, that node's own price included.
        costs_out[size, a, b] = cost + _snugness(body, second[2])
        costs_out[size, b, a] = cost + _snugness(body, first[2])


@wp.kernel
def _relax_all(
    g: Geometry, graph: Graph, ends_in: wp.array[wp.vec2], to_go_out: wp.array2d[wp.vec2]
) -> None:
    i = wp.tid()
    _relax(g, graph, g.bodies[i], ends_in[i], to_go_out[i])


@wp.kernel
def _price(
    g: Geometry,
    graph: Graph,
    pairs: wp.array[wp.vec2l],
    poses_in: wp.array[wp.vec3],
    ends_in: wp.array[wp.vec2],
    to_go_in: wp.array2d[wp.vec2],
    costs_out: wp.array[float],
) -> None:
    i, j = int(pairs[wp.tid()][0]), int(pairs[wp.tid()][1])
    start = planar(poses_in[i])
    costs_out[wp.tid()] = 0.0
    if g.roles[i] == DRIVEN:
        costs_out[wp.tid()] = best_route(g, graph, g.bodies[i], start, ends_in[j], to_go_in[j]).cost


@wp.kernel
def _advance(
    g: Geometry,
    graph: Graph,
    ends_in: wp.array[wp.vec2],
    to_go_in: wp.array2d[wp.vec2],
    poses_in: wp.array[wp.vec3],
    poses_out: wp.array[wp.vec3],
) -> None:
    i = wp.tid()
    point = best_route(g, graph, g.bodies[i], planar(poses_in[i]), ends_in[i], to_go_in[i]).waypoint
    poses_out[i] = wp.vec3(point[0], point[1], 0.0)


class Roadmap:
    def __init__(self, world: World) -> None:
        self.world = world
        samples = np.unique(world.size_of, return_index=True)[1]  # one body of each
        rays = dict(zip(world.rooms, map(corner_rays, world.walls), strict=True))
        nodes = [self._nodes(i, rays[world.scenes[world.run_of[i]]]) for i in samples.tolist()]
        self._size = size = max(1, *map(len, nodes))
        padded = [np.pad(points, [(0, size - len(points)), (0, 0)]) for points in nodes]
        self.graph: Any = Graph()
        self.graph.nodes = wp.from_torch(world.tensor(padded), wp.vec3)
        self.graph.counts = wp.from_torch(world.tensor([len(n) for n in nodes], torch.int32))
        costs = torch.full((len(nodes), size, size), FAR, device=world.device)
        bodies = world.tensor(samples, torch.int32)
        launch(_link, costs.shape, world.geometry, self.graph, bodies, costs)
        rows, sources = (costs.view(-1, size) < FAR).nonzero(as_tuple=True)
        firsts = torch.searchsorted(rows.contiguous(), torch.arange(len(nodes) * size + 1).to(rows))
        self.graph.firsts, self.graph.sources = map(wp.from_torch, (firsts.int(), sources.int()))
        self.graph.costs = wp.from_torch(costs.view(-1, size)[rows, sources])

    def adopt(self, other: Roadmap) -> None:
        """Takes the nodes and links of a roadmap that was made for the same floor and bodies."""
        vars(self).update(vars(other), world=self.world)

    def to_go(self, ends: torch.Tensor) -> torch.Tensor:
        """The cost and length [m] from each node to each body's end point: (ends, nodes, 2).

        Most bodies of a large room never need theirs, so there `best_route` fills a row when it
        first meets a wall. On a GPU, two threads might do that at once.
        """
        result = ends.new_full((len(ends), self._size, 2), UNKNOWN)
        if ends.is_cuda or len(ends) * len(self.graph.costs) <= EAGER * len(self.graph.counts):
            launch(_relax_all, len(ends), self.world.geometry, self.graph, ends, result)
        return result

    def costs(
        self, pairs: torch.Tensor, poses: torch.Tensor, ends: torch.Tensor, to_go: torch.Tensor
    ) -> torch.Tensor:
        """For each pair (i, j), the cost [m] from body i to the end point of body j."""
        result = torch.empty(len(pairs), device=self.world.device)
        geometry = self.world.geometry
        launch(_price, len(pairs), geometry, self.graph, pairs, poses, ends, to_go, result)
        return result

    def follow(
        self, poses: torch.Tensor, ends: torch.Tensor, to_go: torch.Tensor
    ) -> Iterator[torch.Tensor]:
        """Each body's next waypoint (bodies, 3), again and again until all are at their ends."""
        world = self.world
        for _ in range(self._size + 1):
            poses, before = world.empty(3), poses
            launch(_advance, world.size, world.geometry, self.graph, ends, to_go, before, poses)
            yield poses
            if (poses[:, :2] == ends).all():
                return

    def _nodes(self, body: int, rays: np.ndarray) -> np.ndarray:
        found = torch.empty(len(rays), 3, device=self.world.device)
        launch(_back_away, len(rays), self.world.geometry, body, self.world.tensor(rays), found)
        candidates = found[found[:, 2] > 0].cpu().numpy()
        points, room = candidates[:, :2], candidates[:, 2]
        crowding = KDTree(points).query_ball_point(points, 0.5 * room)
        wanted, kept = np.ones(len(points), bool), []
        for k in np.argsort(-room, kind="stable"):
            if wanted[k]:
                kept.append(k)
                wanted[crowding[k]] = False
        return candidates[kept].reshape(-1, 3)


def corner_rays(walls: np.ndarray) -> np.ndarray:
    """Rays (rays, 4) that fan out into the floor from each corner that juts into it."""
    along = walls[:, 1] - walls[:, 0]
    headings = np.arctan2(along[:, 1], along[:, 0])
    following = KDTree(walls[:, 0]).query(walls[:, 1])[1]
    bend = wrap(headings[following] - headings)
    juts = bend < -1e-3
    angles = (headings[juts] + np.pi / 2 + bend[juts] * np.array([[0.5], [0], [1]])).ravel()
    return np.column_stack([np.tile(walls[juts, 1], (3, 1)), np.cos(angles), np.sin(angles)])
