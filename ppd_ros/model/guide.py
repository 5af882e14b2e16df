"""The plain go-to-goal velocity that M scales and adds to. It knows walls, but no other body."""

from __future__ import annotations

import warp as wp

from ppd_ros.navigation.roadmap import Graph, best_route
from ppd_ros.physics.drives import Base, planar, rotated
from ppd_ros.physics.gaps import FAR, cross, wrapped
from ppd_ros.physics.world import Body, Geometry

wp.set_module_options({"enable_backward": False})

BRAKING = 0.85  # share of the acceleration limits that plain braking uses
SPARE_DELAY = 0.05  # s by which it starts early
TURNED_BY = 0.5  # s before its arrival by which a body has its final heading
FUNNEL = 0.2  # how fast the mouth of a straight approach widens, in m per m
# Where the guide has two minds, each turns a differential drive its own way, and one on the border
# would stick. So the border moves with the heading, which thereby remembers the choice.
FUNNEL_MEMORY = 0.15  # added to FUNNEL when angled in toward the line, and taken off when not
PARKED, PARKED_MEMORY = 0.25, 0.45  # tolerances: facing the place, and added when side-on to it
# What turns cost beyond their time: the one due now, so that a choice of end once made stands, and
# the last one, through which a differential drive cannot drive on.
NOW_COST, LATE_COST = 0.3, 0.6
LINED_UP = 0.15  # rad within which a tucking body may go in


@wp.struct
class Aim:
    """What one body should do next, before its pace is known."""

    direction: wp.vec2  # toward the waypoint, in the room's frame
    facing: float  # +1 or -1: which end of a differential drive leads
    distance: float  # m to the place, all the way
    run_out: float  # m until it has to stop
    turn: float  # rad that it should turn now
    hurry: float  # 1 if that turn is due at once, 0 if by the time that it arrives
    turning: float  # s that a differential drive will spend turning
    need: float  # s to reach the place at top speed
    docking: float  # 1 on a straight approach
    direct: int  # 1 if no wall is in the way
    eager: int  # 1 if it need not wait for the others
    around: float  # m, its share of the ways round its neighbours
    slope: wp.vec2  # of those ways, in its position
    timetabled: int  # 1 if it follows a track; only then are the rest set
    command: wp.vec3
    due: wp.vec3  # the pose on the track that it is level with
    astray: float  # its distance from that, over the margin that the track was planned with
    ahead: wp.vec2  # m to where the track soon leads
    barred: float  # s of its need that it is not yet cleared for
    gradient: wp.vec3  # of its need, in its pose


@wp.func
def _heading(v: wp.vec2) -> float:
    return wp.atan2(v[1], v[0])


@wp.func
def in_place(body: Body, pose: wp.vec3, place: wp.vec3) -> bool:
    turn = wrapped(place[2] - pose[2], body.period)
    return wp.length(planar(place - pose)) < body.tolerance and wp.abs(turn) < 0.5 * LINED_UP


@wp.func
def in_funnel(base: Base, body: Body, pose: wp.vec3, place: wp.vec3, entry: wp.vec2) -> bool:
    """Whether a body can go on along the straight approach, or has to make for its start."""
    out, offset = wp.normalize(entry), planar(pose - place)
    along, across = wp.dot(offset, out), cross(out, offset)
    askew = wrapped(pose[2] - place[2], body.period)
    if wp.length(entry) == 0.0 or along < -0.1 or along > wp.length(entry) + 0.3:
        return False
    if base.omni == 1 and wp.abs(askew) > LINED_UP:
        return False
    inward = wp.clamp(askew * wp.sign(across) / 0.25, -1.0, 1.0) * float(1 - base.omni)
    widening = FUNNEL + FUNNEL_MEMORY * inward
    return wp.abs(across) <= 0.5 * body.tolerance + widening * wp.max(along, 0.0)


@wp.func
def dock(base: Base, body: Body, pose: wp.vec3, place: wp.vec3, out: wp.vec2) -> Aim:
    """Follows the line of a straight approach, whose direction out of the place is `out`."""
    offset = planar(pose - place)
    along, across = wp.dot(offset, out), cross(out, offset)
    aim = Aim()
    aim.docking = 1.0
    aim.direct = 1
    aim.hurry = 1.0
    aim.turn = wrapped(
        place[2] - pose[2], wp.where(base.max_reverse_speed > 0.0, body.period, wp.tau)
    )
    if base.omni == 1:
        aim.direction = wp.normalize(-offset - wp.vec2(-out[1], out[0]) * (2.0 * across))
        aim.distance = wp.length(offset)
    else:
        slope = wp.clamp(across / wp.max(0.4 * along, 0.06), -0.7, 0.7)
        aim.turn += wp.atan(slope) * wp.clamp(along / 0.1 - 0.2, 0.0, 1.0)
        aim.direction = out * -wp.sign(along)
        aim.distance = wp.abs(along)
        aim.turning = wp.abs(aim.turn) / base.max_turn_rate
    aim.facing = wp.sign(wp.dot(aim.direction, rotated(wp.vec2(1.0, 0.0), pose[2])))
    aim.run_out = aim.distance
    return aim


@wp.func
def _face(base: Base, body: Body, aim: Aim, yaw: float, final: float, entry: wp.vec2) -> Aim:
    """Picks the end of a differential drive that gets it there sooner."""
    result, bearing, least = aim, _heading(aim.direction), float(FAR)
    for end in range(wp.where(base.max_reverse_speed > 0.0, 2, 1)):
        heading = bearing + float(end) * wp.pi
        turn = wrapped(heading - yaw, wp.tau)
        later = wp.abs(wrapped(final - heading, body.period))
        crowded = 0.0  # rad that it would have to turn among the parked ones
        if wp.length(entry) > 0.0:
            docks_as = _heading(-entry) + float(end) * wp.pi
            crowded = wp.abs(wrapped(final - docks_as, body.period))
        if aim.direct == 0:
            later = wp.max(crowded, 1.0)
        elif aim.run_out < 1.0:
            crowded = 0.0
        turning = (wp.abs(turn) + later) / base.max_turn_rate
        speed = wp.where(end == 0, base.max_speed, base.max_reverse_speed)
        extra = NOW_COST * wp.abs(turn) + LATE_COST * later * float(aim.direct) + crowded
        time = turning + extra / base.max_turn_rate + aim.distance / speed
        if time < least:
            least = time
            result.facing = 1.0 - 2.0 * float(end)
            result.turn = turn
            result.turning = turning
    result.hurry = 1.0
    return result


@wp.func
def travel(
    g: Geometry,
    graph: Graph,
    i: int,
    pose: wp.vec3,
    place: wp.vec3,
    entry: wp.vec2,
    to_go: wp.array[wp.vec2],
) -> Aim:
    body, base, here = g.bodies[i], g.bases[i], planar(pose)
    end = planar(place) + entry
    route = best_route(g, graph, body, here, end, to_go)  # with none, it points straight at the end
    aim = Aim()
    aim.direction = wp.normalize(route.waypoint - here)
    aim.run_out = route.length
    aim.distance = aim.run_out + wp.length(entry)
    aim.turn = wrapped(place[2] - pose[2], body.period)
    aim.facing = 1.0
    aim.direct = route.direct
    ahead = rotated(wp.vec2(1.0, 0.0), pose[2])
    side_on = wp.abs(cross(aim.direction, ahead))
    if base.omni == 1:
        if route.squeeze < body.reach and body.reach > 1.3 * body.half_width:
            aim.turn = wrapped(_heading(aim.direction) - pose[2] - body.long_axis, wp.pi)
            aim.hurry = 1.0
    elif aim.distance > body.tolerance * (PARKED + PARKED_MEMORY * side_on):
        aim = _face(base, body, aim, pose[2], place[2], entry)
    else:  # parked: turn to the place's heading, and trim along the way that it points
        aim.facing = wp.sign(wp.dot(end - here, ahead))
        aim.run_out = wp.abs(wp.dot(end - here, ahead))
        aim.direction = ahead * aim.facing
        aim.turning = wp.abs(aim.turn) / base.max_turn_rate
        aim.hurry = 1.0
        aim.docking = 1.0
    return aim


@wp.func
def stoppable(distance: float, accel: float, delay: float) -> float:
    """The speed from which a base stops in `distance`, if it starts braking `delay` [s] late."""
    late = BRAKING * accel * delay
    return wp.sqrt(2.0 * BRAKING * accel * distance + late * late) - late


@wp.func
def paced(base: Base, aim: Aim, yaw: float, time_left: float, reaction: float) -> wp.vec3:
    """The body-frame velocity that arrives when `time_left` [s] runs out.

    All bodies of a run arrive together, as on the poster's straight line, so that none is locked
    out by those that came first.
    """
    if aim.timetabled == 1:
        return aim.command
    delay = SPARE_DELAY + reaction + 2.0 * base.lag  # twice, so that a lag causes no overshoot
    ramps = base.max_turn_rate / base.max_turn_accel + 2.0 * delay  # of a last turn on the spot
    driving = time_left - aim.turning - ramps * float(1 - base.omni)
    speed = (aim.distance + aim.around) / wp.max(driving, 1.0e-3)
    speed = wp.where(aim.eager == 1, base.max_speed, speed)
    speed = wp.min(wp.min(speed, base.max_speed), stoppable(aim.run_out, base.max_accel, delay))
    rate = wp.min(base.max_turn_rate, stoppable(wp.abs(aim.turn), base.max_turn_accel, delay))
    if aim.hurry == 0.0:
        share = 0.7 * (aim.run_out + 0.01) / (aim.distance + 0.01)
        rate = wp.min(rate, wp.abs(aim.turn) / (share * wp.max(time_left - TURNED_BY, 0.01)))
    rate *= wp.sign(aim.turn)
    if base.omni == 1:
        velocity = rotated(aim.direction, -yaw) * speed
        return wp.vec3(velocity[0], velocity[1], rate)
    radius = base.max_speed / base.max_turn_rate
    askew = aim.turn / wp.min(0.8, 0.15 + 0.4 * aim.run_out / radius)
    if aim.docking == 1.0 and aim.run_out < 0.03:
        askew = 0.0
    forward = aim.facing * speed * wp.max(1.0 - askew * askew, 0.0)
    return wp.vec3(wp.max(forward, -base.max_reverse_speed), 0.0, rate)
