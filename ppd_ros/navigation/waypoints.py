"""The points of one kind's graph: starts and places, lanes out of them, doors, and a lattice."""

from __future__ import annotations

import numpy as np
import shapely
import warp as wp
from scipy.sparse import csgraph, csr_array

from ppd_ros.navigation.lattice import ON_LINE, Lattice, doors, fit_lattice
from ppd_ros.navigation.problem import COMFORT, Ends, Kind, Problem
from ppd_ros.navigation.roadmap import room_at
from ppd_ros.physics.launch import launch, shared
from ppd_ros.physics.world import Geometry, narrowest_lane
from ppd_ros.scene.kd_tree import KDTree
from ppd_ros.scene.poses import rotated, wrap

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

LINK = 1.5  # spacings within which points are joined: a lattice's diagonals, and no more
CROWDED = 0.45  # spacings within which a point of the lattice gives way to another
SAME = 0.045  # widths within which two points are one
TIGHT_SHARE = 0.85  # of the gap at a tight start or place, which moves from there must keep
NEARLY_ALL = 0.99  # of that gap, where the shield would let the body come no nearer


@wp.kernel
def _retract(g: Geometry, wanted: float, stride: float, points: wp.array[wp.vec3]) -> None:
    """Moves each point away from the walls until it has the room `wanted`, or the most nearby.

    The third value becomes that room.
    """
    point = wp.vec2(points[wp.tid()][0], points[wp.tid()][1])
    room, step = room_at(g, 0, point, wanted), float(stride)
    while room < wanted and step > 0.02 * stride and stride > 0.0:
        dx, dy = wp.vec2(0.25 * step, 0.0), wp.vec2(0.0, 0.25 * step)
        uphill = wp.vec2(
            room_at(g, 0, point + dx, 2.0 * wanted) - room_at(g, 0, point - dx, 2.0 * wanted),
            room_at(g, 0, point + dy, 2.0 * wanted) - room_at(g, 0, point - dy, 2.0 * wanted),
        )
        trial = point + wp.normalize(uphill) * wp.min(step, 1.01 * (wanted - room) + 1.0e-4)
        gain = room_at(g, 0, trial, wanted) - room
        if gain > 0.6 * wp.min(step, wanted - room):  # less, and it would only slide along a door
            point = trial
            room += gain
        else:
            step *= 0.5
    points[wp.tid()] = wp.vec3(point[0], point[1], room)


class Waypoints:
    """`fineness` is 0 for the coarsest graph; each step up halves the lattice's cells."""

    def __init__(self, problem: Problem, kind: Kind, fineness: int) -> None:
        self.problem, self.kind, self.fineness = problem, kind, fineness
        self.lattice: Lattice = fit_lattice(problem, kind, fineness)
        self.spacing, self.least = self.lattice.spacing, problem.least_gap(kind, fineness)
        self.pad = 0.5 * (self.least + (problem.usual_gap(kind) - self.least) / (1 + 2 * fineness))
        self.points = np.empty((0, 2))
        self.pads = np.empty(0)  # m by which a body there is grown against other bodies
        self.wall_gaps = np.empty(0)  # m that it keeps from what is fixed
        self.open = np.empty(0, bool)  # whether it is joined to all points nearby
        self.headings: list[tuple[int, float]] = []  # that a point has, besides its links'
        self._chains: list[tuple[int, int]] = []
        self.places = self._add_ends(problem.places)
        off_grid = np.abs(
            wrap(self.lattice.coordinates(problem.starts.poses[kind.members, :2]), 1.0)
        )
        if kind.slides and np.median(off_grid.max(axis=1)) < ON_LINE:
            # A full room has ways only on its own grid, which no start may break.
            self._add_doors()
            self._add_lanes(problem.places, self.places)
            self._add_lattice()
            self.starts = self._add_ends(problem.starts, snap=1.5 * SAME * kind.width)
        else:
            self.starts = self._add_ends(problem.starts)
            self._add_doors()
            self._add_lanes(problem.places, self.places)
            self._add_lanes(problem.starts, self.starts)
            self._add_lattice()

    @property
    def links(self) -> np.ndarray:
        """(links, 2): the pairs of points between which a body may drive straight."""
        joined = np.flatnonzero(self.open)
        near = KDTree(self.points[joined]).query_pairs(LINK * self.spacing, output_type="ndarray")
        chains = np.sort(np.array(self._chains, int).reshape(-1, 2))
        keys = np.unique(np.concatenate([joined[near], chains]) @ [len(self.points), 1])
        return np.column_stack(np.divmod(keys, len(self.points)))

    @property
    def roomy(self) -> np.ndarray:
        """The open points at which the walls let a body turn."""
        return self.open & (self.room(self.points)[:, 2] > self.kind.reach + self.least)

    def to_go(self, aims: np.ndarray) -> np.ndarray:
        """About how far [m] each point is from the nearest of `aims`, round the walls."""
        one, other = self.links.T.astype(np.int32)
        lengths = np.linalg.norm(self.points[one] - self.points[other], axis=1)
        middles = self.room((self.points[one] + self.points[other]) / 2)
        lengths += 10 * self.spacing * (middles[:, 2] < 0.4 * self.kind.width)
        links = csr_array((lengths, (one, other)), (len(self.points),) * 2)
        return csgraph.dijkstra(links, directed=False, indices=aims, min_only=True)

    def room(self, points: np.ndarray, stride: float = 0.0) -> np.ndarray:
        """`points`, moved off the walls in steps of `stride` [m], each with the room it has."""
        result = np.column_stack([points, np.zeros(len(points))]).astype(np.float32)
        kind = self.kind  # one that slides need not be able to turn wherever it goes
        wanted = kind.width / 2 if kind.slides and stride else kind.reach
        wanted += max(COMFORT * kind.width, 1.5 * self.least)
        geometry = self.problem.world.geometry
        launch(_retract, len(result), geometry, wanted, stride, shared(result, wp.vec3))
        return result.astype(float)

    def add_chain(self, point: int, poses: np.ndarray, wall_gap: float) -> None:
        """Adds a manoeuvre that begins at `point`. Only its last point is joined to others."""
        pad, self.wall_gaps[point] = self.pads[point], wall_gap
        for pose in poses:
            if np.linalg.norm(pose[:2] - self.points[point]) > 1e-3:
                self._chains.append((point, len(self.points)))
                point = self._add(pose[None, :2], pad, wall_gap, open=False)
            self.headings.append((point, pose[2]))
        self.open[point] = True

    def _add(self, points: np.ndarray, pad: float, wall_gap: float, open: bool = True) -> int:
        self.points = np.concatenate([self.points, points])
        self.pads = np.append(self.pads, np.full(len(points), pad))
        self.wall_gaps = np.append(self.wall_gaps, np.full(len(points), wall_gap))
        self.open = np.append(self.open, np.full(len(points), open))
        return len(self.points) - 1

    def _add_ends(self, ends: Ends, snap: float = 1e-6) -> dict[int, tuple[int, float]]:
        """Each body's point and heading. Like ones merge within `snap` [m], or as gaps allow."""
        stops, kind = {}, self.kind
        for body in kind.members.tolist():
            pose, gap = ends.poses[body], float(ends.gaps[body])
            leeway = max(snap, min(SAME * kind.width, (gap - self.least) / 3))
            if kind.steers:  # it could not make up the difference
                leeway = min(leeway, kind.type.position_tolerance / 5)
            apart = np.linalg.norm(self.points - pose[:2], axis=1)
            if apart.min(initial=np.inf) < leeway:
                point = int(apart.argmin())
            else:
                point = self._add(pose[None, :2], self.pad, self.least)
            askew = float(wrap(pose[2] - self.lattice.angle, np.pi / 2))
            askew *= kind.slides and abs(askew) * kind.reach < leeway
            error = np.linalg.norm(self.points[point] - pose[:2]) + abs(askew) * kind.reach
            roomy = max(self.least, gap - 1.5 * SAME * kind.width)
            lasting = 0.0 if kind.slides else error  # one that slides drives it off at once
            kept = min(roomy, self._most_of(gap), gap - 2 * kind.rounding)
            self.pads[point] = min(self.pads[point], kept / 2 - lasting)
            wall_gap = self._most_of(ends.fixed_gaps[body]) - error
            self.wall_gaps[point] = min(self.wall_gaps[point], wall_gap)
            stops[body] = point, pose[2] - askew
            self.headings.append(stops[body])
        return stops

    def _add_doors(self) -> None:
        kind = self.kind
        if kind.steers and not self.fineness:  # their lanes would double a car's first graph
            return
        for middle, direction in doors(self.problem, kind, self.lattice, 2 * self.pad):
            point, heading = self._add(middle[None], self.pad, self.least), direction
            heading -= narrowest_lane(kind.type)[1]
            for turn in (0, np.pi):
                self.headings.append((point, heading + turn))
                for side in (0, np.pi):
                    self._add_lane(point, heading + turn, direction + side, SAME * kind.width)

    def _add_lanes(self, ends: Ends, stops: dict[int, tuple[int, float]]) -> None:
        kind = self.kind
        tight = ~ends.roomy | (ends.gaps < COMFORT * kind.width)
        for body in kind.members[tight[kind.members]]:
            (point, heading), leeway = stops[body], SAME * kind.width
            if not kind.slides:
                leeway = np.clip((ends.gaps[body] - 2 * self.pads[point]) / 2, 1e-3, leeway)
            for side in np.arange(0, 4, 1 if kind.slides else 2) * np.pi / 2:
                self._add_lane(point, heading, heading + side, leeway)

    def _add_lane(self, point: int, heading: float, direction: float, leeway: float) -> None:
        """Points straight ahead, far enough to turn clear of what stands beside `point`."""
        kind, origin = self.kind, self.points[point]
        axes = rotated(np.eye(2), direction)
        for step in range(1, max(2, int(np.ceil(2 * kind.reach / self.spacing))) + 1):
            spot = origin + axes[0] * step * self.spacing
            offsets = (self.points - spot) @ axes.T / [0.3 * self.spacing, leeway]
            misses, before = np.abs(offsets).max(axis=1), point
            if misses.min() < 1:
                point = int(misses.argmin())
            elif self._fits(spot):
                point = self._add(spot[None], self.pad, self.least)
            else:
                return
            self._chains.append((before, point))
            self.headings.append((point, heading))

    def _fits(self, spot: np.ndarray) -> bool:
        floor = self.problem.floor
        disc = shapely.Point(spot).buffer(self.kind.width / 2, quad_segs=2)
        return bool(floor.contains(disc))

    def _add_lattice(self) -> None:
        grid = self.lattice.points(self.problem.floor)
        found = self.room(grid, 0.25 * self.kind.width)
        order = np.argsort(np.linalg.norm(found[:, :2] - grid, axis=1), kind="stable")
        found = found[order][found[order, 2] > self.kind.width / 2 + self.least]
        every = np.concatenate([self.room(self.points), found])
        pairs = KDTree(every[:, :2]).query_pairs(CROWDED * self.spacing, output_type="ndarray")
        enough = (
            np.minimum(every[pairs[:, 1], 2], self.kind.reach + 2 * self.least) - self.least / 2
        )
        as_roomy = every[pairs[:, 0], 2] > enough
        kept = np.ones(len(every), bool)
        for first, second in sorted(pairs[as_roomy & (pairs[:, 1] >= len(self.points))].tolist()):
            kept[second] &= not kept[first]
        self._add(found[kept[len(self.points) :], :2], self.pad, self.least)

    def _most_of(self, gap: float) -> float:
        most, clearance = gap - (1 - TIGHT_SHARE) * abs(gap), self.problem.clearance
        if self.kind.steers and gap > clearance:  # it could not wriggle past where the shield bars
            return max(most, (gap + clearance) / 2)
        if most > self.problem.scene.clearance:  # uncertain poses may have stopped it short
            return max(most, min(NEARLY_ALL * gap, clearance))
        return most
