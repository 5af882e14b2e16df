"""Which moves cannot be made at about the same time. Each is worked out when it is first used."""

from __future__ import annotations

from typing import Any

import numpy as np
import warp as wp

from ppd_ros.navigation.graph import Graph, Move, PoseGraph
from ppd_ros.navigation.strides import Stride, between_segments, meet
from ppd_ros.navigation.work import Work
from ppd_ros.physics.drives import is_car, planar
from ppd_ros.physics.frames import placed
from ppd_ros.physics.gaps import FAR, nearest_on_segment
from ppd_ros.physics.launch import Routine
from ppd_ros.physics.world import Geometry

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

HEADWAY = 0.1  # s between one body leaving a spot and the next coming to it
MOST_CONFLICTS = 16_000_000  # that are remembered; then all are forgotten
ROUGH_TESTS = 40  # pairs of circles that take as long to test as one pair of strides


@wp.struct
class Conflict:
    """`move` may not begin between `earliest` and `latest` [s] after the move that has this."""

    move: int
    earliest: float
    latest: float


@wp.struct
class Conflicts:
    g: Geometry
    graph: PoseGraph
    spans: wp.array[wp.vec2i]  # each move's range in `found`; empty until it is needed
    found: wp.array[Conflict]
    overlaps: wp.array[wp.vec2]  # by move, with the one that is being worked out
    counts: wp.array[wp.int64]  # of those, and of the pairs of strides that were tested


@wp.func
def _during(move: Move, stride: int) -> wp.vec2:
    """When [s] a stride begins and ends. A turn holds all its floor throughout, so that the turn
    back is its twin."""
    if move.start == move.end:
        return wp.vec2(0.0, move.duration)
    return wp.vec2(float(stride), float(stride + 1)) * (move.duration / float(move.strides))


@wp.func
def _may_meet(c: Conflicts, stride: Stride, move: Move) -> bool:
    """A move covers no more floor than one long stride, which is quick to rule out."""
    if move.start == move.end or move.strides == 1:
        return True
    whole = c.graph.strides[move.first_stride]
    whole.last = c.graph.strides[move.first_stride + move.strides - 1].last
    whole.pad += move.bow
    c.counts[1] += wp.int64(1)
    return meet(c.g, stride, whole)


@wp.func
def _is_cars(c: Conflicts, move: Move) -> bool:
    return is_car(c.g.bases[c.graph.strides[move.first_stride].body])


@wp.func
def _circle(g: Geometry, body: int) -> wp.vec3:
    """One that holds its footprint, in its own frame."""
    first, radius = g.parts[g.bodies[body].first_part], float(0.0)
    for k in range(g.bodies[body].first_part, g.bodies[body].end_part):
        radius = wp.max(radius, wp.length(g.parts[k].center - first.center) + g.parts[k].bound)
    return wp.vec3(first.center[0], first.center[1], radius)


@wp.func
def _swept_circle(circle: wp.vec3, stride: Stride) -> wp.vec3:
    first, last = placed(stride.first, planar(circle)), placed(stride.last, planar(circle))
    middle = 0.5 * (first + last)
    return wp.vec3(middle[0], middle[1], circle[2] + stride.pad + 0.5 * wp.length(last - first))


@wp.func
def _rough_overlap(c: Conflicts, one: Move, other: Move) -> wp.vec2:
    """As `_overlap`, by circles. It errs toward waiting, which the timetable mostly takes out."""
    earliest, latest = float(FAR), float(-FAR)
    own = _circle(c.g, c.graph.strides[one.first_stride].body)
    theirs = _circle(c.g, c.graph.strides[other.first_stride].body)
    for b in range(other.strides):
        there = _swept_circle(theirs, c.graph.strides[other.first_stride + b])
        apart = planar(there) - nearest_on_segment(planar(there), one.start, one.end)
        if wp.length(apart) > there[2] + one.reach:
            continue
        for a in range(one.strides):
            here = _swept_circle(own, c.graph.strides[one.first_stride + a])
            if wp.length_sq(planar(here - there)) < (here[2] + there[2]) * (here[2] + there[2]):
                earliest = wp.min(earliest, _during(one, a)[0] - _during(other, b)[1])
                latest = wp.max(latest, _during(one, a)[1] - _during(other, b)[0])
    c.counts[1] += wp.int64(1 + one.strides * other.strides // ROUGH_TESTS)
    return wp.vec2(earliest, latest)


@wp.func
def _overlap(c: Conflicts, one: Move, other: Move) -> wp.vec2:
    """The range of head starts [s] of `one` with which they meet. It is empty if they never do."""
    if one.duration * other.duration > 0.0 and (_is_cars(c, one) or _is_cars(c, other)):
        return _rough_overlap(c, one, other)  # they have too many moves to test each pair exactly
    earliest, latest, tests = float(FAR), float(-FAR), int(0)
    if other.strides == 1 and not _may_meet(c, c.graph.strides[other.first_stride], one):
        return wp.vec2(earliest, latest)
    for a in range(one.strides):
        stride, begin = c.graph.strides[one.first_stride + a], _during(one, a)[0]
        # Only a pair that would widen the range is tested, from each end in turn.
        b = int(other.strides - 1)
        if earliest == FAR and not _may_meet(c, stride, other):
            continue
        while b >= 0 and begin - _during(other, b)[1] < earliest:
            tests += 1
            if meet(c.g, stride, c.graph.strides[other.first_stride + b]):
                earliest = begin - _during(other, b)[1]
                latest = wp.max(latest, _during(one, a)[1] - _during(other, b)[0])
            b -= 1
    for a in range(wp.where(earliest < FAR, one.strides - 1, -1), -1, -1):
        later, end = c.graph.strides[one.first_stride + a], _during(one, a)[1]
        b = int(0)
        if end <= latest or not _may_meet(c, later, other):
            continue
        while b < other.strides and end - _during(other, b)[0] > latest:
            tests += 1
            if meet(c.g, later, c.graph.strides[other.first_stride + b]):
                latest = end - _during(other, b)[0]
            b += 1
    c.counts[1] += wp.int64(tests)
    return wp.vec2(earliest, latest)


@wp.func
def conflicts_of(c: Conflicts, move: int) -> wp.vec2i:
    """The range of a move's conflicts in `found`, which holds until the next call."""
    index = c.graph.moves[move].twin
    if c.spans[index][1] > 0:
        return c.spans[index]
    if int(c.counts[0]) + c.spans.shape[0] > c.found.shape[0]:
        for k in range(c.spans.shape[0]):
            c.spans[k] = wp.vec2i()
        c.counts[0] = wp.int64(0)
    one, first = c.graph.moves[index], int(c.counts[0])
    count = int(first)
    for point in range(c.graph.extents.shape[0]):
        circle = c.graph.extents[point]
        center = wp.vec2(circle[0], circle[1])
        if (
            wp.length(center - nearest_on_segment(center, one.start, one.end))
            > circle[2] + one.reach
        ):
            continue
        for k in range(c.graph.first_moves[point], c.graph.first_moves[point + 1]):
            other = c.graph.moves[k]
            if other.twin == k:
                c.overlaps[k] = wp.vec2(FAR, -FAR)
                apart = between_segments(one.start, one.end, other.start, other.end)
                if apart < one.reach + other.reach:
                    c.overlaps[k] = _overlap(c, one, other)
            span = c.overlaps[other.twin]
            if span[0] <= span[1]:
                c.found[count] = Conflict(k, span[0] - HEADWAY, span[1] + HEADWAY)
                count += 1
    c.counts[0] = wp.int64(count)
    c.spans[index] = wp.vec2i(first, count)
    return c.spans[index]


@wp.kernel
def _work_out_all(c: Conflicts) -> None:
    for move in range(c.spans.shape[0]):
        c.spans[move] = conflicts_of(c, move)


def all_conflicts(conflicts: Any, work: Work) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every pair of moves in conflict, in order, and the head start [s] that the first would need.

    The graph must be small enough for all of them to be remembered.
    """
    Routine(_work_out_all, conflicts)()
    counts, (begins, ends) = conflicts.counts.numpy(), conflicts.spans.numpy().T
    one = np.repeat(np.arange(len(begins)), ends - begins)
    found = conflicts.found.numpy()[begins[one] + np.arange(len(one)) - one.searchsorted(one)]
    work.steps["stride"] += int(counts[1])
    counts[1] = 0
    return one, found["move"], found["latest"]


def new_conflicts(graph: Graph) -> Any:
    conflicts: Any = Conflicts()
    conflicts.g, conflicts.graph = graph.problem.world.geometry, graph.struct
    conflicts.spans = wp.zeros(len(graph.sources), wp.vec2i, device="cpu")
    conflicts.overlaps = wp.empty(len(graph.sources), wp.vec2, device="cpu")
    conflicts.found = wp.empty(MOST_CONFLICTS, Conflict, device="cpu")
    conflicts.counts = wp.zeros(2, wp.int64, device="cpu")
    return conflicts
