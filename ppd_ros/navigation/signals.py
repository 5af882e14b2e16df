"""Follows a batch of timetables: how far each body has come, and how far it is cleared to go."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
import warp as wp

from ppd_ros.navigation.timetable import Dependency, Timetable
from ppd_ros.navigation.tracks import SAMPLE, Sample, Samples, Tracks, change_time, twist_of
from ppd_ros.physics.drives import Base, is_car, planar, rotated
from ppd_ros.physics.gaps import wrapped
from ppd_ros.physics.launch import launch, record_type
from ppd_ros.physics.world import Body, Geometry, World

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

REACHED = 0.02  # widths within which a body has reached a sample
CORNER = 0.5  # the cosine between two twists below which a body stops between them


@wp.struct
class Leg:
    """How the stride from a sample is driven."""

    twist: wp.vec4  # see `twist_of`
    pace: float  # the share of top speed at which it may be entered
    to_go: float  # s from its start to the track's end, at top speed


@wp.struct
class Board:
    tracks: Tracks
    legs: wp.array[Leg]
    dependencies: wp.array[Dependency]
    at: wp.array[int]  # the sample that each body has last reached
    cleared: wp.array[int]  # and the one that it may go to
    awaiting: wp.array[int]  # its first dependency that is not yet met


@wp.func
def is_timetabled(board: Board, i: int) -> bool:
    return board.tracks.firsts[i] < board.tracks.firsts[i + 1]


@wp.func
def along(base: Base, body: Body, tracks: Tracks, k: int, pose: wp.vec3) -> wp.vec2:
    """How far [m] `pose` is along the stride from sample k, and that stride's length.

    A turn counts by how far it swings the footprint. What a base cannot drive, which is sideways
    for a differential drive, does not count.
    """
    first, last = tracks.samples[k].pose, tracks.samples[k + 1].pose
    shift, offset = planar(last - first), planar(pose - first)
    if base.omni == 0:
        shift = wp.vec2(rotated(shift, -0.5 * (first[2] + last[2]))[0], 0.0)
        offset = rotated(offset, -pose[2])
    turn = wrapped(pose[2] - first[2], wp.tau)
    stride = wp.vec3(shift[0], shift[1], body.reach * (last[2] - first[2]))
    done = wp.dot(wp.vec3(offset[0], offset[1], body.reach * turn), wp.normalize(stride))
    return wp.vec2(done, wp.length(stride))


@wp.func
def _steering_pace(base: Base, body: Body, before: wp.vec4, after: wp.vec4) -> float:
    """A car stops to change gear. If its wheels take a time T to steer, it drifts v Δω T² / 24."""
    change = wp.abs(after[2] - before[2])
    time = change / base.max_turn_accel
    drift = wp.abs(before[0]) * change * time * time / 24.0  # at top speed; it goes with pace⁴
    allowed = 2.0 * REACHED * body.half_width
    return wp.where(before[0] * after[0] > 0.0, wp.pow(allowed / wp.max(drift, allowed), 0.25), 0.0)


@wp.kernel
def _lay_legs(g: Geometry, board: Board, at_in: wp.array[int]) -> None:
    i = wp.tid()
    base, first, last = g.bases[i], board.tracks.firsts[i], board.tracks.firsts[i + 1] - 1
    scale = wp.vec4(1.0 / base.max_speed, 1.0 / base.max_speed, 1.0 / base.max_turn_rate, 0.0)
    after, to_go = wp.vec4(), float(0.0)
    for k in range(last - 1, first - 1, -1):
        twist = twist_of(base, board.tracks.samples[k].pose, board.tracks.samples[k + 1].pose)
        ways = wp.normalize(wp.cw_mul(twist, scale)), wp.normalize(wp.cw_mul(after, scale))
        time = 0.5 * (twist[3] + after[3])
        pace = wp.sqrt(time / wp.max(change_time(base, twist, after), time))
        board.legs[k + 1].pace = wp.where(wp.dot(ways[0], ways[1]) < CORNER, 0.0, pace)
        if is_car(base):
            board.legs[k + 1].pace = _steering_pace(base, g.bodies[i], twist, after)
        to_go += twist[3]
        board.legs[k] = Leg(twist, 0.0, to_go)
        after = twist
    board.at[i] = first + at_in[i]


@wp.kernel
def _advance(g: Geometry, board: Board, poses_in: wp.array[wp.vec3]) -> None:
    i = wp.tid()
    body, k = g.bodies[i], int(board.at[i])
    while k < board.cleared[i]:
        covered = along(g.bases[i], body, board.tracks, k, poses_in[i])
        if covered[0] < covered[1] - 2.0 * REACHED * body.half_width:
            break
        k += 1
    board.at[i] = k


@wp.kernel
def _clear(board: Board, needs_out: wp.array[float]) -> None:
    i = wp.tid()
    k, limit = int(board.awaiting[i]), board.tracks.firsts[i + 1] - 1
    while k < board.dependencies.shape[0] and board.dependencies[k].sample < limit:
        each = board.dependencies[k]
        if board.at[each.other] < each.passed:
            limit = each.sample
            break
        k += 1
    board.awaiting[i] = k
    board.cleared[i] = limit
    needs_out[i] = 0.0
    if is_timetabled(board, i):
        needs_out[i] = board.legs[board.at[i]].to_go


class Signals:
    """The timetables of those runs of a batch that have one."""

    def __init__(self, world: World) -> None:
        self._world = world
        self.timetables: dict[int, Timetable] = {}
        self.needs = world.empty().zero_()  # s that each body's track still takes at top speed
        self._reached = np.zeros(world.size, np.int32)  # counted from the start of its track
        self._lay_out()

    def post(self, run: int, timetable: Timetable | None) -> None:
        """Gives a run a new timetable, or with None takes its own away."""
        if self.timetables.pop(run, None) or timetable:
            self._reached = self.board.at.numpy() - self._firsts[:-1]
            self._reached[self._world.span(run)] = 0
            self.timetables |= {run: timetable} if timetable else {}
            self._lay_out()

    def update(self, poses: torch.Tensor) -> None:
        if self.timetables:
            launch(_advance, self._world.size, self._world.geometry, self.board, poses)
            launch(_clear, self._world.size, self.board, self.needs)

    @property
    def time_left(self) -> torch.Tensor:
        """[s] for each run: its timetable's length, less the time of the next stride in it."""
        result = torch.zeros(len(self._world.scenes))
        for run, timetable in self.timetables.items():
            span = self._world.span(run)
            coming = self.board.at.numpy()[span] + 1
            times = self._rows["time"][coming[coming < self._firsts[1:][span]]]
            result[run] = timetable.length - float(times.min(initial=timetable.length))
        return result

    @property
    def passed(self) -> torch.Tensor:
        """How many samples of its track each body has left behind."""
        return wp.to_torch(self.board.at) - wp.to_torch(self.board.tracks.firsts)[:-1]

    def remaining(self, body: int) -> np.ndarray:
        """The points (samples, 2) of a body's track that lie ahead of it."""
        return self._rows["pose"][self.board.at.numpy()[body] : self._firsts[body + 1], :2]

    def _lay_out(self) -> None:
        world, count = self._world, 0
        rows, waits = [np.empty(0, SAMPLE)], [np.empty(0, record_type(Dependency))]
        for run, timetable in sorted(self.timetables.items()):
            rows.append(timetable.samples.rows.copy())
            waits.append(timetable.dependencies.copy())
            rows[-1]["body"] += world.offsets[run]
            waits[-1]["other"] += world.offsets[run]
            waits[-1]["sample"] += count
            waits[-1]["passed"] += count
            count += len(rows[-1])
        self._rows, dependencies = np.concatenate(rows), np.concatenate(waits)
        self._firsts = firsts = Samples(self._rows, world.size).firsts
        self.timetabled = world.tensor(np.diff(firsts) > 0, torch.bool)

        def array(values: np.ndarray, dtype: Any = int) -> wp.array:
            return wp.array(values, dtype, device=str(world.device))

        board: Any = Board()
        board.tracks.samples, board.tracks.firsts = array(self._rows, Sample), array(firsts)
        board.legs = wp.zeros(count, Leg, device=str(world.device))
        board.dependencies = array(dependencies, Dependency)
        board.at, board.cleared = array(firsts[:-1]), array(firsts[:-1])
        board.awaiting = array(dependencies["sample"].searchsorted(firsts[:-1]))
        self.board = board
        launch(_lay_legs, world.size, world.geometry, board, array(self._reached))
        launch(_clear, world.size, board, self.needs)
