"""The timetable: a track for each body, and who has to have passed where before it may go on.

That is an action dependency graph. Every dependency points back in the schedule's time, so none
is circular, and no delay can end in a deadlock.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import warp as wp

from ppd_ros.navigation.problem import Problem
from ppd_ros.navigation.strides import Stride, meet
from ppd_ros.navigation.tracks import Samples, Tracks, stride_at
from ppd_ros.physics.gaps import near
from ppd_ros.physics.launch import Routine, launch, record_type, shared
from ppd_ros.physics.world import Geometry

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

PAD_SHARE = 0.9  # of the planner's pads, so that what it kept apart does not meet by rounding
MOST_DEPENDENCIES = 4_000_000


@wp.struct
class Dependency:
    """The stride from `sample` may begin once the body `other` has reached its sample `passed`."""

    sample: int
    other: int
    passed: int


@dataclass(frozen=True)
class Timetable:
    samples: Samples
    dependencies: np.ndarray  # in order of their samples
    places: np.ndarray  # (bodies,): the row of the problem that holds the place of each

    @cached_property
    def length(self) -> float:
        """[s] of its schedule, in which bases go at top speed and start and stop at once."""
        return float(self.samples.rows["time"].max())

    @property
    def moves(self) -> bool:
        return bool((np.diff(self.samples.firsts) > 1).any())


@wp.kernel
def _bound(
    g: Geometry,
    tracks: Tracks,
    strides_out: wp.array[Stride],
    lows_out: wp.array[wp.vec3],
    highs_out: wp.array[wp.vec3],
) -> None:
    k = wp.tid()
    stride = stride_at(g, tracks, k, PAD_SHARE)
    first, last = wp.vec2(stride.first[0], stride.first[1]), wp.vec2(stride.last[0], stride.last[1])
    radius = g.bodies[stride.body].reach + stride.pad + 0.5 * wp.length(last - first)
    low, high = near(0.5 * (first + last), radius, 0)
    strides_out[k] = stride
    lows_out[k] = low
    highs_out[k] = high


@wp.kernel
def _depend(
    g: Geometry,
    tracks: Tracks,
    strides: wp.array[Stride],
    lows: wp.array[wp.vec3],
    highs: wp.array[wp.vec3],
    awaited: wp.array[int],
    listed: wp.array[int],
    found_out: wp.array[Dependency],
    count_out: wp.array[int],
    tree: wp.uint64,
) -> None:
    count, bodies = int(0), awaited.shape[0]
    for body in range(bodies):
        for j in range(bodies):
            awaited[j] = 0  # what an earlier stride waits for need not be waited for again
            listed[j] = -1
        for k in range(tracks.firsts[body], tracks.firsts[body + 1] - 1):
            time, first = tracks.samples[k].time, int(count)
            query, other = wp.bvh_query_aabb(tree, lows[k], highs[k]), int(0)
            while wp.bvh_query_next(query, other):
                j, then = int(strides[other].body), tracks.samples[other].time
                earlier = j != body and (then < time or (then == time and other < k))
                moves = other + 1 < tracks.firsts[j + 1]
                if (
                    earlier
                    and moves
                    and other >= awaited[j]
                    and meet(g, strides[k], strides[other])
                ):
                    awaited[j] = other + 1
                    if listed[j] < first:
                        listed[j] = wp.min(count, found_out.shape[0] - 1)
                        count += 1
                    found_out[listed[j]] = Dependency(k, j, other + 1)
    count_out[0] = count


def make_timetable(problem: Problem, samples: Samples, places: dict[int, int]) -> Timetable:
    samples, geometry = samples.without_waits(), problem.world.geometry
    size, tracks = len(samples.rows), samples.struct
    strides, lows, highs = (
        wp.empty(size, each, device="cpu") for each in (Stride, wp.vec3, wp.vec3)
    )
    launch(_bound, size, geometry, tracks, strides, lows, highs)
    tree = wp.Bvh(lows, highs, constructor="median", leaf_size=8)
    found, count = np.empty(MOST_DEPENDENCIES, record_type(Dependency)), np.zeros(1, np.int32)
    scratch = (wp.empty(samples.bodies, int, device="cpu") for _ in range(2))
    results = shared(found, Dependency), shared(count)
    Routine(_depend, geometry, tracks, strides, lows, highs, *scratch, *results)(tree.id)
    if count[0] > len(found):
        raise MemoryError("the timetable is full")
    order = np.arange(samples.bodies)
    order[list(places)] = list(places.values())
    return Timetable(samples, found[: count[0]].copy(), order)
