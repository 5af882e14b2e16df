"""The guide for a body that has a timetable: along its track, as far as it is cleared to go."""

from __future__ import annotations

import warp as wp

from ppd_ros.model.guide import SPARE_DELAY, Aim, stoppable
from ppd_ros.navigation.signals import Board, along
from ppd_ros.navigation.tracks import change_time
from ppd_ros.physics.drives import Base, is_car, planar, rotated
from ppd_ros.physics.gaps import wrapped
from ppd_ros.physics.world import Body

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

SETTLING = 0.12  # s in which an error fades, beyond what the base's own lateness adds
STILL = 0.02  # half widths from its track within which a waiting body is left alone
FORESIGHT = 1.0  # s of its track that the network is shown
ASKEW = 0.35  # rad off its heading at which a differential drive stands and turns
CLOSING, DAMPING = 0.25, 0.85  # turning radii in which a slow car's error fades, and ζ
PARKED = 0.2  # tolerances from its stop within which a car stands, and does not saw to and fro


@wp.func
def _pace(base: Base, board: Board, i: int, done: float, delay: float) -> wp.vec2:
    """The share of top speed from which it can slow down for all that lies ahead, and the time [s]
    to its next stop at top speed."""
    at, pace, ahead = board.at[i], float(1.0), float(-done)
    accel = 1.0 / wp.max(change_time(base, wp.vec4(), board.legs[at].twist), 1.0e-3)
    for k in range(at + 1, board.cleared[i] + 1):
        ahead += board.legs[k - 1].twist[3]
        limit = wp.where(k == board.cleared[i], 0.0, board.legs[k].pace)
        slowing = stoppable(wp.max(ahead, 0.0) + 0.6 * limit * limit / accel, accel, delay)
        pace = wp.min(pace, wp.max(slowing, limit))
        if limit == 0.0 or ahead > 3.0 + 1.0 / accel:
            break
    return wp.vec2(pace, wp.max(ahead, 0.0))


@wp.func
def _preview(board: Board, i: int, done: float, seconds: float) -> wp.vec3:
    """The mean twist of the next `seconds` of its track."""
    total, left, k, begun = wp.vec4(), float(seconds), int(board.at[i]), float(done)
    while left > 0.0 and k < board.cleared[i]:
        part = wp.min(left, board.legs[k].twist[3] - begun)
        total += board.legs[k].twist * part
        left -= part
        begun = 0.0
        k += 1
    return wp.vec3(total[0], total[1], total[2]) / wp.max(seconds, 1.0e-6)


@wp.func
def _point_ahead(board: Board, i: int, to_go: float) -> wp.vec2:
    k = int(board.at[i])
    while k < board.cleared[i] and board.legs[k].to_go > to_go:
        k += 1
    return planar(board.tracks.samples[k].pose)


@wp.func
def _steer(base: Base, command: wp.vec3, aside: float, turn: float, settling: float) -> wp.vec3:
    """A car's errors fade over a distance L, in either gear: ω += v e_y / L² + 2 ζ |v| e_θ / L."""
    speed = wp.abs(command[0])
    over = wp.max(CLOSING * base.min_turning_radius, speed * settling)
    inward = wp.clamp(wp.sign(command[0]) * aside / (2.0 * DAMPING * over), -ASKEW, ASKEW)
    return command + wp.vec3(0.0, 0.0, 2.0 * DAMPING * speed / over * (turn + inward))


@wp.func
def pursue(base: Base, body: Body, board: Board, i: int, pose: wp.vec3, reaction: float) -> Aim:
    """The track's own velocity, and a pull back onto it."""
    at, late = board.at[i], 0.5 * reaction + base.lag
    due, done, command = wp.vec3(board.tracks.samples[at].pose), float(0.0), wp.vec3()
    run_out, pace, gradient = float(0.0), float(0.0), wp.vec3()
    if at < board.cleared[i]:
        covered = along(base, body, board.tracks, at, pose)
        share = wp.clamp(covered[0] / (covered[1] + 1.0e-6), 0.0, 1.0)
        due = wp.lerp(due, board.tracks.samples[at + 1].pose, share)
        done = share * board.legs[at].twist[3]
        stride = board.tracks.samples[at + 1].pose - board.tracks.samples[at].pose
        stride[2] *= body.reach * body.reach
        gradient = -stride * board.legs[at].twist[3] / (covered[1] * covered[1] + 1.0e-8)
        limits = _pace(base, board, i, done, SPARE_DELAY + reaction + 2.0 * base.lag)
        pace = limits[0]
        run_out = limits[1]
        command = pace * _preview(board, i, done, wp.min(run_out, pace * (2.0 * late + 0.1)))
    error, gain = rotated(planar(due - pose), -pose[2]), 1.0 / (SETTLING + 1.2 * late)
    turn = wrapped(due[2] - pose[2], wp.tau)
    aside = error[1]
    if is_car(base):  # it can only be pulled along its axis, and only to where it stops
        short = at == board.cleared[i] and wp.abs(error[0]) > PARKED * body.tolerance
        error = wp.vec2(error[0] * float(short), 0.0)
    elif base.omni == 0:
        ahead = wp.max(2.2 * wp.abs(command[0]) / gain, 0.6 * body.half_width)
        # It steers toward its track only as far as it really rolls, or the two could cancel.
        speed = command[0] * wp.max(1.0 - turn * turn / (ASKEW * ASKEW), 0.0) + gain * error[0]
        rolling = wp.clamp(8.0 * wp.max(speed, -base.max_reverse_speed) / base.max_speed, -1.0, 1.0)
        turn += wp.atan(error[1] / ahead) * rolling * wp.min(run_out / 0.2, 1.0)
        error = wp.vec2(error[0], 0.0)
        command *= wp.max(1.0 - turn * turn / (ASKEW * ASKEW), 0.0)
    waits = at == board.cleared[i] and at + 1 < board.tracks.firsts[i + 1]
    if not waits or wp.length(error) + body.reach * wp.abs(turn) > STILL * body.half_width:
        command += gain * wp.vec3(error[0], error[1], wp.where(is_car(base), 0.0, turn))
    if is_car(base):
        command = _steer(base, command, aside, turn, 1.6 / gain)
    aim = Aim()
    aim.timetabled = 1
    aim.command = command / wp.max(1.0, wp.abs(command[2]) / base.max_turn_rate)
    aim.due = due
    aim.facing = wp.sign(command[0])
    aim.direction = wp.normalize(rotated(planar(command) + wp.vec2(1.0e-6, 0.0), pose[2]))
    aim.distance = run_out * base.max_speed
    aim.turn = turn
    aim.need = board.legs[at].to_go - done
    aim.docking = pace
    astray = wp.length(planar(due - pose)) + body.reach * wp.abs(wrapped(due[2] - pose[2], wp.tau))
    aim.astray = astray / wp.max(board.tracks.samples[at].pad, 1.0e-3)
    aim.ahead = _point_ahead(board, i, aim.need - FORESIGHT) - planar(pose)
    aim.barred = board.legs[board.cleared[i]].to_go
    aim.gradient = gradient
    return aim
