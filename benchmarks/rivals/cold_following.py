"""Driving through waypoints within the bases' limits, with all objects in step.

Keeping in step is what holds matched objects apart. A differential drive cannot follow a waypoint
sideways, so it turns to face its way before all set off, and to its last heading afterwards.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import make_interp_spline

from benchmarks.playing import SAMPLE_GAP, play
from ppd_ros.scene.poses import relative, sizes, wrap
from ppd_ros.scene.scene import Scene
from ppd_ros.scene.tables import Run

PACE = 0.95  # share of each limit that the timetable uses; the rest mends errors
GAIN = 3.0  # 1/s, on errors in position and heading
STEERING = 30.0  # rad/m², by which a differential drive turns back to its line
SETTLING = 5  # samples after the timetable ends


def timetable(scene: Scene, waypoints: np.ndarray) -> np.ndarray:
    """Poses at every SAMPLE_GAP, through `waypoints` (waypoints, objects, 3)."""
    start, end, rolls = waypoints[0], waypoints[-1], scene.each("drive") == "diff"
    way = end - start
    # Either end may lead if the base reverses. The one that takes less turning does.
    headings = np.arctan2(way[:, 1], way[:, 0]) + [[0], [np.pi]]
    before, after = wrap(headings - start[:, 2]), wrap(end[:, 2] - headings)
    turning = before**2 + after**2
    reverses = (turning[1] < turning[0]) & (scene.each("max_reverse_speed") > 0)
    before, after = (np.choose(reverses, turns) * rolls for turns in (before, after))
    driving = waypoints.copy()
    driving[:, rolls, 2] = (start[:, 2] + before)[rolls]
    legs = (
        np.array([start, driving[0]]),
        driving,
        np.array([driving[-1], driving[-1] + np.outer(after, [0, 0, 1])]),
    )
    speeds = np.where(rolls & reverses, scene.each("max_reverse_speed"), scene.each("max_speed"))
    return np.concatenate([start[None], *(_paced(scene, leg, speeds) for leg in legs)])


def follow(scene: Scene, timetables: Sequence[np.ndarray]) -> list[Run]:
    ends = np.array([len(each) + SETTLING for each in timetables])
    due = np.array([each[np.arange(ends.max() + 2).clip(max=len(each) - 1)] for each in timetables])
    rolls, now = scene.each("drive") == "diff", 0

    def policy(poses: np.ndarray, _: np.ndarray, runs: np.ndarray) -> np.ndarray:
        nonlocal now
        error = relative(poses, due[runs, now])
        # A command is the velocity at the end of its period.
        ahead = relative(due[runs, now + 1], due[runs, now + 2]) / (2 * SAMPLE_GAP)
        ahead -= relative(due[runs, now + 1], due[runs, now]) / (2 * SAMPLE_GAP)
        commands = ahead + GAIN * error
        commands[..., 2] += rolls * STEERING * ahead[..., 0] * error[..., 1]
        now += 1
        return commands

    return play(scene, due[:, 0], policy, done=lambda _, runs: now >= ends[runs])


def _paced(scene: Scene, leg: np.ndarray, speeds: np.ndarray) -> np.ndarray:
    """The poses along `leg`, after its first, at the pace of the slowest object."""
    tops = np.column_stack([speeds, scene.each("max_turn_rate")])
    accels = np.column_stack([scene.each("max_accel"), scene.each("max_turn_accel")])
    spans = sizes(np.diff(leg, axis=0))
    if not spans.any():
        return leg[:0]
    times = np.append(0, np.cumsum((spans / (PACE * tops)).max(axis=(1, 2))))
    ramp = (spans.sum(axis=0) / times[-1] / (PACE * accels)).max()
    # The mean of an even pace over the time of a ramp speeds up and slows down evenly.
    cruise, ramp = (int(np.ceil(seconds / SAMPLE_GAP)) for seconds in (times[-1], ramp))
    progress = np.cumsum(np.convolve(np.ones(cruise) / cruise, np.ones(ramp) / ramp))
    return make_interp_spline(times, leg, k=1)(progress * times[-1])
