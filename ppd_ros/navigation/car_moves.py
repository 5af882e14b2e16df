"""A car's graph, a state lattice: a node is a pose at a waypoint, and a move is a biarc.

Each open waypoint has a node for each of eight headings, joined to the nearest that it can reach
with each amount of turn. A node with a heading of its *own*, as at a start or a place, is joined
to the nearest in each direction too, and to the next on its lane or manoeuvre.
"""

from __future__ import annotations

import numpy as np
import warp as wp
from scipy.sparse import csr_array

from ppd_ros.navigation.biarcs import RESERVE, biarc_of, bow_of, can_steer, length_of, on_biarc
from ppd_ros.navigation.moves import SNUG_TOLL, Moves
from ppd_ros.navigation.problem import COMFORT, Kind
from ppd_ros.navigation.strides import WIDEST_TURN, Site, is_free, stride_of
from ppd_ros.navigation.waypoints import Waypoints
from ppd_ros.physics.drives import planar
from ppd_ros.physics.gaps import FAR, wrapped
from ppd_ros.physics.launch import launch, shared
from ppd_ros.physics.world import Geometry
from ppd_ros.scene.kd_tree import KDTree
from ppd_ros.scene.poses import wrap

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

HEADINGS, FINEST = 8, 2**14  # in a full turn: at every open waypoint, and that are told apart
SPACINGS, RADII = 3.2, 1.7  # the longest move is the greater of these
TURNS, BEARINGS = 5, 7  # classes of moves: in steps of one heading, and of `BEARING`
BEARING, WIDEST_BEARING = 0.25, 0.87  # rad between a car's axis and the line to where it goes
CLASSES = 4 * TURNS * BEARINGS  # ahead and behind; to nodes of the lattice and to others
SWERVE_TOLL = 1.0  # turning radii for each rad that a move turns and then turns back
STEERING_TOLL, REVERSE_TOLL = 0.15, 0.1  # what a second at full lock, or in reverse, costs extra
CHECKED = 0.35  # widths in each piece of a move that is checked against the walls


@wp.kernel
def _nearest(
    g: Geometry,
    body: int,
    poses: wp.array[wp.vec3],
    points: wp.array[int],
    own: wp.array[bool],
    sources: wp.array[int],
    first_nodes: wp.array[int],
    first_neighbours: wp.array[int],
    neighbours: wp.array[int],
    lengths: wp.array2d[float],
    nodes_out: wp.array2d[int],
) -> None:
    """For each node, the nearest other of each class that a biarc joins it to."""
    node = sources[wp.tid()]
    base, pose = g.bases[body], poses[node]
    for k in range(first_neighbours[points[node]], first_neighbours[points[node] + 1]):
        chord = planar(poses[first_nodes[neighbours[k]]] - pose)
        direction = wp.atan2(chord[1], chord[0]) - pose[2]
        bearing, behind = wrapped(direction, wp.pi), int(wp.cos(direction) < 0.0)
        if wp.abs(bearing) > WIDEST_BEARING:
            continue
        for other in range(first_nodes[neighbours[k]], first_nodes[neighbours[k] + 1]):
            turn = wrapped(poses[other][2] - pose[2], wp.tau)
            step = int(wp.round(turn * float(HEADINGS) / wp.tau))
            if wp.abs(step) > TURNS // 2 - int(not own[node]) or (own[other] and not own[node]):
                continue
            biarc = biarc_of(pose[2], wp.vec3(chord[0], chord[1], turn))
            if not can_steer(base, biarc.chord, wp.max(wp.abs(biarc.first), wp.abs(biarc.second))):
                continue
            swerve = wp.abs(biarc.first) + wp.abs(biarc.second) - wp.abs(turn)
            length = length_of(biarc) + SWERVE_TOLL * base.min_turning_radius * swerve
            side = int(wp.round(bearing / BEARING)) * int(own[node]) + BEARINGS // 2
            slot = ((2 * int(own[other]) + behind) * TURNS + step + TURNS // 2) * BEARINGS + side
            if length < lengths[node, slot]:
                lengths[node, slot] = length
                nodes_out[node, slot] = other


@wp.func
def _keeps(site: Site, body: int, pose: wp.vec3, motion: wp.vec3, pieces: int, gap: float) -> bool:
    before = wp.vec3(pose)
    for k in range(pieces):
        after = on_biarc(pose, motion, float(k + 1) / float(pieces))
        if not is_free(site, stride_of(site.g, body, before, after, gap)):
            return False
        before = after
    return True


@wp.kernel
def _grade(
    site: Site,
    body: int,
    width: float,
    poses_in: wp.array[wp.vec3],
    motions_in: wp.array[wp.vec3],
    gaps_in: wp.array[float],
    measures_out: wp.array[wp.vec3],
) -> None:
    """0 if barred, 1 if snug, else 2; the length [m], negative in reverse; the turning [rad]."""
    k = wp.tid()
    pose, motion = poses_in[k], motions_in[k]
    biarc = biarc_of(pose[2], motion)
    sharper = wp.max(wp.abs(biarc.first), wp.abs(biarc.second))
    if not can_steer(site.g.bases[body], biarc.chord, sharper) or sharper > wp.half_pi:
        return
    length, comfort, grade = length_of(biarc), wp.max(COMFORT * width, gaps_in[k]), float(2.0)
    bow = bow_of(pose, motion, site.g.bodies[body].reach)
    if not is_free(site, stride_of(site.g, body, pose, pose + motion, comfort + bow)):
        pieces = 1 + int(wp.max(length / (CHECKED * width), 2.0 * sharper / WIDEST_TURN))
        if not _keeps(site, body, pose, motion, pieces, comfort):
            grade = float(_keeps(site, body, pose, motion, pieces, gaps_in[k]))
    turning = wp.abs(biarc.first) + wp.abs(biarc.second)
    measures_out[k] = wp.vec3(grade, wp.sign(biarc.chord) * length, turning)


def find_car_moves(waypoints: Waypoints) -> Moves:
    kind, limits = waypoints.kind, waypoints.kind.type
    turns = 2 * np.pi * np.arange(limits.symmetry or 1) / (limits.symmetry or 1)
    goals = {body: _keys(at, yaw + turns) for body, (at, yaw) in waypoints.places.items()}
    special = np.concatenate([_keys(*np.array(waypoints.headings).T), *goals.values()])
    square = waypoints.lattice.angle + 2 * np.pi * np.arange(HEADINGS) / HEADINGS
    lattice = _keys(np.flatnonzero(waypoints.open)[:, None], square)
    keys = np.union1d(special, lattice)
    points, own = keys // FINEST, np.isin(keys, special)
    poses = np.column_stack([waypoints.points[points], keys % FINEST * 2 * np.pi / FINEST])
    # A node of the lattice that is also a place, say, has the links of both.
    regular = np.isin(keys, lattice)
    pairs = [
        _links(waypoints, poses, points, own, np.flatnonzero(own)),
        _links(waypoints, poses, points, ~regular, np.flatnonzero(regular)),
        _chained(waypoints, points, own),
    ]
    unique = np.unique(np.sort(np.concatenate(pairs)) @ [len(keys), 1])
    sources, targets = np.divmod(unique, len(keys))
    motions = poses[targets] - poses[sources]
    motions[:, 2] = wrap(motions[:, 2])

    measures = np.zeros(motions.shape, np.float32)
    gaps = np.minimum(*(waypoints.wall_gaps[points[ends]] for ends in (sources, targets)))
    inputs = [shared(each.astype(np.float32), wp.vec3) for each in (poses[sources], motions)]
    fixed = waypoints.problem.site, int(kind.members[0]), kind.width
    outputs = shared(gaps.astype(np.float32)), shared(measures, wp.vec3)
    launch(_grade, len(measures), *fixed, *inputs, *outputs)

    grades, lengths, turning = np.concatenate([measures, measures * [1, -1, 1]]).T
    speeds = np.where(lengths > 0, limits.max_speed, limits.max_reverse_speed)
    kept = (grades > 0) & (speeds > 0)
    grades, lengths, turning, speeds = (each[kept] for each in (grades, lengths, turning, speeds))
    durations = np.maximum(np.abs(lengths) / speeds, turning / limits.max_turn_rate).clip(min=1e-3)
    tolls = durations * (SNUG_TOLL * (grades == 1) + REVERSE_TOLL * (lengths < 0))
    return Moves(
        poses,
        points,
        np.concatenate([sources, targets])[kept],
        np.concatenate([targets, sources])[kept],
        np.concatenate([motions, -motions])[kept],
        durations,
        tolls + STEERING_TOLL * turning * limits.min_turning_radius / speeds,
        {body: int(keys.searchsorted(_keys(*stop))) for body, stop in waypoints.starts.items()},
        {
            body: keys.searchsorted(found)
            if limits.symmetry
            else np.flatnonzero(points == found[0] // FINEST)
            for body, found in goals.items()
        },
    )


def car_steps(kind: Kind, length: float, turn: float, backward: bool) -> np.ndarray:
    """The steps of a manoeuvre, in the car's frame, each within a `length` [m] and `turn` [rad]."""
    radius = RESERVE * kind.type.min_turning_radius
    turn = min(turn, length / radius)
    arc = np.array([radius * np.sin(turn), radius * (1 - np.cos(turn)), turn])
    forward = np.array([arc, arc * [1, -1, -1], [radius * turn, 0, 0]])
    gears = (1, -1) if kind.type.max_reverse_speed else (-1 if backward else 1,)
    return np.concatenate([forward * [gear, 1, gear] for gear in gears])


def _keys(points: np.ndarray | int, headings: np.ndarray | float) -> np.ndarray:
    units = np.rint(np.multiply(headings, FINEST / (2 * np.pi))).astype(int) % FINEST
    return np.asarray(points, int) * FINEST + units


def _links(
    waypoints: Waypoints,
    poses: np.ndarray,
    points: np.ndarray,
    own: np.ndarray,
    sources: np.ndarray,
) -> np.ndarray:
    """(links, 2): each of `sources` that is at an open waypoint, with its nearest."""
    kind, joined, count = waypoints.kind, np.flatnonzero(waypoints.open), len(waypoints.points)
    longest = max(SPACINGS * waypoints.spacing, RADII * RESERVE * kind.type.min_turning_radius)
    near = joined[KDTree(waypoints.points[joined]).query_pairs(longest, output_type="ndarray")]
    ends = np.concatenate([near, near[:, ::-1]]).T
    neighbours = csr_array((np.ones(ends.shape[1]), tuple(ends)), (count, count))
    lengths = np.full((len(poses), CLASSES), FAR, np.float32)
    found = np.full(lengths.shape, -1, np.int32)
    indices = points.searchsorted(np.arange(count + 1)), neighbours.indptr, neighbours.indices
    launch(
        _nearest,
        len(sources),
        *(waypoints.problem.world.geometry, int(kind.members[0])),
        *(shared(poses.astype(np.float32), wp.vec3), shared(points.astype(np.int32)), shared(own)),
        *(shared(each.astype(np.int32)) for each in (sources, *indices)),
        *(shared(lengths), shared(found)),
    )
    return np.column_stack([np.nonzero(found >= 0)[0], found[found >= 0]])


def _chained(waypoints: Waypoints, points: np.ndarray, own: np.ndarray) -> np.ndarray:
    """(links, 2): all nodes with their own headings at the two ends of each link."""
    nodes, (one, other), count = np.flatnonzero(own), waypoints.links.T, len(waypoints.points)
    at = csr_array((np.ones(len(nodes)), (points[nodes], nodes)), (count, len(points)))
    links = csr_array((np.ones(len(one)), (one, other)), (count, count))
    return np.column_stack((at.T @ links @ at).nonzero())
