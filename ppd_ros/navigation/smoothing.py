"""Rounds the graph's corners off, where that is quicker and runs into nothing.

A stretch of a track is replaced by a cubic Bézier curve. Its samples keep their times, so the
order of moves stays as it was.
"""

from __future__ import annotations

import numpy as np
import warp as wp

from ppd_ros.navigation.biarcs import can_steer
from ppd_ros.navigation.problem import COMFORT, Problem
from ppd_ros.navigation.strides import WIDEST_TURN, Site, is_free, meet, stride_of
from ppd_ros.navigation.tracks import Samples, Tracks, change_time, stride_at, twist_of
from ppd_ros.navigation.work import Work
from ppd_ros.physics.drives import Base, is_car, planar, rotated
from ppd_ros.physics.gaps import wrapped
from ppd_ros.physics.launch import Routine, shared

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

WINDOWS = (48, 96, 64, 32, 20, 12, 6, 32, 16, 8)  # samples in a stretch, pass by pass
LEAST_GAIN = 0.02  # s
SLIP = 0.0035  # m sideways in one stride, beyond which it is no arc that wheels could drive
GAP_STEPS = 5  # in which a stride's gap to the walls is measured


@wp.func
def _duration(
    base: Base, poses: wp.array[wp.vec3], count: int, before: wp.vec4, after: wp.vec4
) -> float:
    """About how long [s] a stretch takes, between two twists. Sudden changes cost most."""
    total, last = float(0.0), wp.vec4(before)
    for k in range(count + 1):
        twist = wp.vec4(after)
        if k < count:
            twist = twist_of(base, poses[k], poses[k + 1])
            total += twist[3] + 0.2 * twist[3] * wp.abs(twist[2]) / base.max_turn_rate
        if twist[3] > 1.0e-5 or k == count:
            change = change_time(base, last, twist)
            total += change * wp.min(1.0, change * base.max_accel / base.max_speed)
            last = twist
    return total


@wp.func
def _neighbour(base: Base, tracks: Tracks, k: int, step: int) -> wp.vec4:
    """The twist of the nearest stride that moves, from k in the direction `step`; or none."""
    body, at = tracks.samples[k].body, k + wp.min(step, 0)
    while at >= tracks.firsts[body] and at < tracks.firsts[body + 1] - 1:
        twist = twist_of(base, tracks.samples[at].pose, tracks.samples[at + 1].pose)
        if twist[3] > 1.0e-5:
            return twist
        at += step
    return wp.vec4()


@wp.func
def _tangent(base: Base, pose: wp.vec3, twist: wp.vec4, chord: wp.vec2, gear: float) -> wp.vec2:
    if base.omni == 0:
        return rotated(wp.vec2(gear, 0.0), pose[2])
    going = wp.normalize(rotated(wp.vec2(twist[0], twist[1]), pose[2]))
    return wp.where(wp.dot(going, chord) > 0.0, going, wp.normalize(chord))


@wp.func
def _curve(
    base: Base,
    old: wp.array[wp.vec3],
    count: int,
    before: wp.vec4,
    after: wp.vec4,
    curve: wp.array[wp.vec3],
) -> bool:
    """Puts each old pose at the same share of the way along the curve, if there is such a curve."""
    first, last, length = old[0], old[count], float(0.0)
    for k in range(count):
        length += wp.length(planar(old[k + 1] - old[k]))
    chord = planar(last - first)
    gear = wp.sign(wp.dot(chord, rotated(wp.vec2(1.0, 0.0), first[2])))
    out = _tangent(base, first, before, chord, gear) * (wp.length(chord) / 3.0)
    back = _tangent(base, last, after, chord, gear) * (wp.length(chord) / 3.0)
    if wp.dot(back, chord) <= 0.0 or (
        base.omni == 0 and gear < 0.0 and base.max_reverse_speed == 0.0
    ):
        return False
    curve[0] = first
    covered, middle = float(0.0), chord - out - back
    for k in range(1, count + 1):
        covered += wp.length(planar(old[k] - old[k - 1]))
        u = covered / length
        v = 1.0 - u
        point = planar(first) + 3.0 * v * u * (v * out + u * (out + middle)) + u * u * u * chord
        yaw = wp.lerp(first[2], last[2], u)
        if base.omni == 0:
            along = gear * (v * v * out + 2.0 * v * u * middle + u * u * back)
            yaw = curve[k - 1][2] + wrapped(wp.atan2(along[1], along[0]) - curve[k - 1][2], wp.tau)
        curve[k] = wp.vec3(point[0], point[1], yaw)
        slip = rotated(point - planar(curve[k - 1]), -0.5 * (yaw + curve[k - 1][2]))[1]
        slips = base.omni == 0 and wp.abs(slip) > SLIP
        if slips or wp.abs(yaw - curve[k - 1][2]) > 1.5 * WIDEST_TURN:
            return False
        step = curve[k] - curve[k - 1]
        if is_car(base) and not can_steer(base, wp.length(planar(step)) + 1.0e-4, step[2]):
            return False
    return wp.abs(curve[count][2] - last[2]) < 0.01


@wp.func
def _sample_at(tracks: Tracks, body: int, time: float) -> int:
    low, high = int(tracks.firsts[body]), tracks.firsts[body + 1] - 1
    while low < high:
        middle = (low + high + 1) // 2
        if tracks.samples[middle].time < time:
            low = middle
        else:
            high = middle - 1
    return low


@wp.func
def _runs_into(
    site: Site, tracks: Tracks, first: int, count: int, curve: wp.array[wp.vec3], j: int
) -> bool:
    body, end = tracks.samples[first].body, tracks.firsts[j + 1]
    at = _sample_at(tracks, j, tracks.samples[first].time)
    reach = 1.6 * (site.g.bodies[body].reach + site.g.bodies[j].reach)
    seconds = tracks.samples[first + count].time - tracks.samples[first].time
    apart = wp.length(planar(tracks.samples[at].pose - curve[count // 2]))
    if apart > reach + seconds * site.g.bases[j].max_speed + wp.length(
        planar(curve[count] - curve[0])
    ):
        return False
    for k in range(count):
        here, until = tracks.samples[first + k], tracks.samples[first + k + 1].time
        while at + 1 < end and tracks.samples[at + 1].time < here.time:
            at += 1
        other = int(at)
        while other < end and (other == at or tracks.samples[other].time <= until):
            if wp.length_sq(planar(tracks.samples[other].pose - curve[k])) < reach * reach:
                own = stride_of(site.g, body, curve[k], curve[k + 1], here.pad)
                if meet(site.g, own, stride_at(site.g, tracks, other, 1.0)):
                    return True
            other += 1
    return False


@wp.func
def _wall_gap(site: Site, body: int, first: wp.vec3, last: wp.vec3) -> float:
    """Up to what is comfortable, and rounded down."""
    low, high = float(0.0), 2.0 * COMFORT * site.g.bodies[body].half_width
    if is_free(site, stride_of(site.g, body, first, last, high)):
        return high
    for _ in range(GAP_STEPS):
        middle = 0.5 * (low + high)
        if is_free(site, stride_of(site.g, body, first, last, middle)):
            low = middle
        else:
            high = middle
    return low


@wp.kernel
def _smooth(
    site: Site,
    tracks: Tracks,
    gaps: wp.array[float],
    old: wp.array[wp.vec3],
    curve: wp.array[wp.vec3],
    window: int,
) -> None:
    """One pass. `gaps` holds what each stride had to the walls on the graph, or -1."""
    for body in range(tracks.firsts.shape[0] - 1):
        base, last = site.g.bases[body], tracks.firsts[body + 1] - 1
        for nominal in range(tracks.firsts[body] - window // 2, last - 2, wp.max(window // 4, 1)):
            first = wp.max(nominal, tracks.firsts[body])
            count = wp.min(nominal + window, last) - first
            if count < 2:
                break
            for k in range(count + 1):
                old[k] = tracks.samples[first + k].pose
            before = _neighbour(base, tracks, first, -1)
            after = _neighbour(base, tracks, first + count, 1)
            if not _curve(base, old, count, before, after, curve):
                continue
            was = _duration(base, old, count, before, after)
            if _duration(base, curve, count, before, after) > was - LEAST_GAIN:
                continue
            clear = bool(True)
            for k in range(count):
                if clear and gaps[first + k] < 0.0:
                    gaps[first + k] = _wall_gap(site, body, old[k], old[k + 1])
                gap = wp.max(gaps[first + k], 1.0e-3)
                clear = clear and is_free(
                    site, stride_of(site.g, body, curve[k], curve[k + 1], gap)
                )
            for j in range(tracks.firsts.shape[0] - 1):
                if clear and j != body and tracks.firsts[j] < tracks.firsts[j + 1]:
                    clear = not _runs_into(site, tracks, first, count, curve, j)
            for k in range(count * int(clear)):
                tracks.samples[first + k].pose = curve[k]


def smooth(problem: Problem, samples: Samples, work: Work) -> Samples:
    result = Samples(samples.rows.copy(), samples.bodies)
    gaps = shared(np.full(len(samples.rows), -1.0, np.float32))
    scratch = (wp.empty(max(WINDOWS) + 1, wp.vec3, device="cpu") for _ in range(2))
    one_pass = Routine(_smooth, problem.site, result.struct, gaps, *scratch)
    for window in WINDOWS:
        one_pass(window)
    work.steps["sample"] += len(samples.rows)
    return result
