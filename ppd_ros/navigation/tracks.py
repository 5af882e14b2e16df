"""Tracks: each body's path as closely spaced poses, free of the graph that it was found on."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
import warp as wp

from ppd_ros.navigation.biarcs import on_biarcs
from ppd_ros.navigation.problem import Kind
from ppd_ros.navigation.schedule import Path, Schedule
from ppd_ros.navigation.strides import Stride, stride_of
from ppd_ros.physics.drives import Base, planar, rotated
from ppd_ros.physics.launch import record_type, shared
from ppd_ros.physics.world import Geometry
from ppd_ros.scene.poses import wrap

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

SPACING, TURN = 1 / 7, 0.13  # widths and rad between two poses, at most


@wp.struct
class Sample:
    pose: wp.vec3  # its heading runs on, and is not wrapped
    time: float  # s, in the schedule
    pad: float  # m, of the stride to the next
    body: int


@wp.struct
class Tracks:
    samples: wp.array[Sample]
    firsts: wp.array[int]  # each body's first sample; and then the count of samples


SAMPLE = record_type(Sample)


@wp.func
def stride_at(g: Geometry, tracks: Tracks, k: int, pad_share: float) -> Stride:
    """From sample k to the next; or, at a track's end, the rest there."""
    here = tracks.samples[k]
    after = tracks.samples[wp.min(k + 1, tracks.firsts[here.body + 1] - 1)]
    pad = wp.min(here.pad, pad_share * here.pad)
    return stride_of(g, here.body, here.pose, after.pose, pad)


@wp.func
def twist_of(base: Base, first: wp.vec3, last: wp.vec3) -> wp.vec4:
    """The body-frame velocity that takes a stride at top speed, and the time [s] that takes."""
    shift = rotated(planar(last - first), -0.5 * (first[2] + last[2]))
    shift = wp.vec2(shift[0], shift[1] * float(base.omni))
    backing = wp.max(-shift[0], 0.0) / wp.max(base.max_reverse_speed, 0.05 * base.max_speed)
    turn = last[2] - first[2]
    time = wp.max(
        wp.max(wp.length(shift) / base.max_speed, backing), wp.abs(turn) / base.max_turn_rate
    )
    return wp.vec4(shift[0], shift[1], turn, time * time) / wp.max(time, 1.0e-9)


@wp.func
def change_time(base: Base, before: wp.vec4, after: wp.vec4) -> float:
    """The time [s] that a base needs to go from one twist to another."""
    change = after - before
    linear = wp.length(wp.vec2(change[0], change[1])) / base.max_accel
    return wp.max(linear, wp.abs(change[2]) / base.max_turn_accel)


@dataclass(frozen=True)
class Samples:
    """The rows of `Tracks`, in order of their bodies."""

    rows: np.ndarray
    bodies: int

    @property
    def firsts(self) -> np.ndarray:
        return self.rows["body"].searchsorted(np.arange(self.bodies + 1)).astype(np.int32)

    @property
    def struct(self) -> Any:
        tracks: Any = Tracks()
        tracks.samples, tracks.firsts = shared(self.rows, Sample), shared(self.firsts)
        return tracks

    def without_waits(self) -> Samples:
        rows = self.rows
        moves = np.abs(np.diff(rows["pose"], axis=0)).max(axis=1) > 1e-5
        return Samples(rows[np.append(moves | (np.diff(rows["body"]) != 0), True)], self.bodies)


def sample_paths(schedule: Schedule, places: dict[int, int]) -> Samples:
    """A wait is two samples with one pose."""
    kinds = {body: kind for kind in schedule.graph.problem.kinds for body in kind.members.tolist()}
    tracks = [
        _sample(schedule, body, kinds[body], path, places[body])
        for body, path in sorted(schedule.paths.items())
    ]
    return Samples(np.concatenate(tracks), len(schedule.graph.starts))


def _sample(schedule: Schedule, body: int, kind: Kind, path: Path, place: int) -> np.ndarray:
    graph, problem = schedule.graph, schedule.graph.problem
    start, yaw = graph.poses[graph.starts[body]].copy(), problem.starts.poses[body, 2]
    start[2] = yaw + (wrap(start[2] - yaw, kind.period) if kind.period else 0.0)
    motions = graph.motions[path.moves]
    # The graph rounds headings, and has none for a round body that slides.
    left = problem.places.poses[place, 2] - start[2] - motions[:, 2].sum()
    left = float(wrap(left, 2 * np.pi / kind.type.symmetry)) if kind.type.symmetry else 0.0
    motions = np.concatenate([motions, [[0, 0, left * (abs(left) > 0.01)]]])
    departures = np.append(path.departures, path.arrival)
    durations = np.append(graph.durations[path.moves], 0.0)
    pads = graph.pads[np.append(path.moves, graph.rests[path.end])]
    lengths = np.linalg.norm(motions[:, :2], axis=1) / (SPACING * kind.width)
    counts = np.ceil(np.maximum(lengths, np.abs(motions[:, 2]) / TURN)).astype(int).clip(min=1)
    move = np.repeat(np.arange(len(counts)), counts + 1)
    share = (np.arange(len(move)) - move.searchsorted(move)) / counts[move]
    rows = np.zeros(len(move) + 1, SAMPLE)
    origins = start + np.cumsum(motions, axis=0) - motions
    rows["pose"] = np.vstack([start, origins[move] + share[:, None] * motions[move]])
    if kind.steers:
        rows["pose"][1:] = on_biarcs(origins[move], motions[move], share)
    rows["time"][1:] = departures[move] + share * durations[move]
    rows["pad"], rows["body"] = pads[np.append(0, move)], body
    return rows
