"""Adds manoeuvres to a graph where its straight moves leave a body with no way."""

from __future__ import annotations

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.sparse import csgraph, csr_array

from ppd_ros.navigation.manoeuvres import manoeuvre
from ppd_ros.navigation.moves import Moves, find_moves
from ppd_ros.navigation.problem import Problem
from ppd_ros.navigation.waypoints import Waypoints
from ppd_ros.navigation.work import Work

MOST_ROUNDS = 6


class CutOff(Exception):
    """No way was found for a body, even with the others out of the room."""

    def __init__(self, body: int) -> None:
        self.body = body


def connect(waypoints: Waypoints, work: Work) -> Moves:
    """The moves between `waypoints`, on which every body can reach a place of its own."""
    for _ in range(MOST_ROUNDS):
        moves = find_moves(waypoints)
        work.steps["move"] += len(moves.sources)
        stranded = _stranded(waypoints.problem, moves)
        if not stranded:
            return moves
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


def _gaps(
    waypoints: Waypoints, moves: Moves, stranded: list[tuple[int, int]]
) -> dict[tuple[int, float], tuple[int, np.ndarray, bool]]:
    """Where to look for manoeuvres: into a place, out of a start, or from one room to the next."""
    turning = moves.points[moves.sources[moves.motions[:, 2] > 0]]
    turns, headings = (
        np.bincount(p, minlength=len(waypoints.points)) for p in (turning, moves.points)
    )
    roomy = np.flatnonzero(waypoints.roomy & ((turns == headings) | (headings == 1)))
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
