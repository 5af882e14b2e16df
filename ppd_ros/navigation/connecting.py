"""Adds manoeuvres to a graph where its straight moves leave a body with no way."""

from __future__ import annotations

from itertools import product

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csgraph, csr_array

from ppd_ros.navigation.car_moves import find_car_moves
from ppd_ros.navigation.manoeuvres import manoeuvre
from ppd_ros.navigation.moves import Moves, find_moves
from ppd_ros.navigation.problem import Problem
from ppd_ros.navigation.waypoints import Waypoints
from ppd_ros.navigation.work import Work
from ppd_ros.scene.poses import wrap

MOST_ROUNDS = 6
BIARC_WORK = 4  # straight moves that take as long to make and check as one of a car's


class CutOff(Exception):
    """No way was found for a body, even with the others out of the room."""

    def __init__(self, body: int) -> None:
        self.body = body


def connect(waypoints: Waypoints, work: Work) -> Moves:
    """The moves between `waypoints`, on which every body can reach a place of its own."""
    for _ in range(MOST_ROUNDS):
        moves = find_car_moves(waypoints) if waypoints.kind.steers else find_moves(waypoints)
        work.steps["move"] += len(moves.sources) * (BIARC_WORK if waypoints.kind.steers else 1)
        stranded = _stranded(waypoints.problem, moves)
        if not stranded:
            return moves
        if waypoints.kind.steers and _turn_round(waypoints, moves, *stranded[0], work):
            continue
        for stop, (body, to_go, backward) in _gaps(waypoints, moves, stranded).items():
            if not manoeuvre(waypoints, waypoints.problem.site, stop, to_go, backward, work):
                raise CutOff(body)
    raise CutOff(stranded[0][0])


def let_out(
    waypoints: list[Waypoints], shut_in: list[int], staying: list[int], backward: bool, work: Work
) -> bool:
    """Looks for ways out of the starts, or `backward` into the places, of bodies that are shut in.

    Each way keeps clear of the bodies that have no way yet, and of those that are `staying`.
    """
    problem, left = waypoints[0].problem, [*shut_in, *staying]
    poses = (problem.places if backward else problem.starts).poses
    own = {body: each for each in waypoints for body in each.kind.members.tolist()}
    stops = {body: (own[body].places if backward else own[body].starts)[body] for body in left}
    pads = {body: own[body].pads[stops[body][0]] for body in left}
    to_go = {}
    for each in {own[body] for body in shut_in}:
        apart = np.linalg.norm(each.points[:, None] - poses[left, :2], axis=2)
        clear = (apart > each.kind.reach + problem.scene.reach[left]).all(axis=1)
        to_go[each] = each.to_go(np.flatnonzero(each.roomy & clear))
    for body in shut_in:
        others = [other for other in left if other != body]
        extra = pads[body] - own[body].wall_gaps[stops[body][0]]
        site = problem.site_with(others, poses[others], [pads[other] + extra for other in others])
        if manoeuvre(own[body], site, stops[body], to_go[own[body]], backward, work, share=0.05):
            left.remove(body)
    return len(left) < len(stops)


def _reached(matrix: csr_array, nodes: np.ndarray | int) -> np.ndarray:
    return np.isfinite(csgraph.dijkstra(matrix, indices=nodes, min_only=True, unweighted=True))


def _stranded(problem: Problem, moves: Moves) -> list[tuple[int, int]]:
    """Each body that the best matching leaves with a place that it cannot reach, and that place."""
    labels = csgraph.connected_components(moves.matrix, connection="strong")[1]
    samples = {labels[node]: node for node in moves.starts.values()}
    reached = {label: _reached(moves.matrix, node) for label, node in samples.items()}
    result = []
    for group in (each for each in problem.groups if each[0] in moves.starts):
        regions = [labels[moves.starts[body]] for body in group]
        rows = {r: [not reached[r][moves.places[k]].any() for k in group] for r in set(regions)}
        barred = np.array([rows[region] for region in regions])
        bodies, places = linear_sum_assignment(barred - 0.1 * np.diag(problem.home[group]))
        result += [
            (group[i], group[k]) for i, k in zip(bodies, places, strict=True) if barred[i, k]
        ]
    return result


def _turn_round(waypoints: Waypoints, moves: Moves, body: int, place: int, work: Work) -> bool:
    """Adds a turn in many points, if a car can get on the way to its place, but facing wrongly."""
    ahead = _reached(moves.matrix, moves.starts[body])
    behind = _reached(moves.matrix.T, moves.places[place])
    both = np.intersect1d(moves.points[ahead], moves.points[behind])
    if len(both) < 3:
        return False
    spots = waypoints.points[both]
    apart = np.linalg.norm(spots - spots.mean(axis=0), axis=1)
    point = int(both[np.lexsort([apart, -waypoints.room(spots)[:, 2].round(2)])[0]])
    firsts, lasts = (moves.poses[each & (moves.points == point), 2] for each in (ahead, behind))
    first, last = min(product(firsts, lasts), key=lambda pair: abs(wrap(pair[1] - pair[0])))
    site, to_go = waypoints.problem.site, waypoints.to_go(np.array([point]))
    return manoeuvre(waypoints, site, (point, first), to_go, False, work, facing=last)


def _gaps(
    waypoints: Waypoints, moves: Moves, stranded: list[tuple[int, int]]
) -> dict[tuple[int, float], tuple[int, np.ndarray, bool]]:
    """Where to look for manoeuvres: into a place, out of a start, or from one room to the next."""
    turning = moves.points[moves.sources[moves.motions[:, 2] > 0]]
    turns, headings = (
        np.bincount(p, minlength=len(waypoints.points)) for p in (turning, moves.points)
    )
    turnable = (turns == headings) | (headings == 1)
    if waypoints.kind.steers:  # most of the point's headings lie on one stretch of floor
        labels = csgraph.connected_components(moves.matrix, connection="strong")[1]
        joined = np.bincount(labels)[labels] > headings[moves.points]
        turnable = np.bincount(moves.points, joined, len(headings)) > 0.7 * headings
    roomy = np.flatnonzero(waypoints.roomy & turnable)
    if not len(roomy):
        raise CutOff(stranded[0][0])
    found = {}
    for body, place in stranded:
        ahead = np.intersect1d(moves.points[_reached(moves.matrix, moves.starts[body])], roomy)
        behind = np.intersect1d(moves.points[_reached(moves.matrix.T, moves.places[place])], roomy)
        backward = len(behind) <= len(ahead)  # from the tighter end
        near, far = (behind, ahead) if backward else (ahead, behind)
        stop = waypoints.places[place] if backward else waypoints.starts[body]
        to_go = waypoints.to_go(far if len(near) else roomy)
        if len(near):
            stop = int(near[to_go[near].argmin()]), waypoints.lattice.angle
        found[stop] = body, to_go, backward
    return found
