"""Safe-interval path planning (SIPP): one body's quickest path among the paths of the others.

A state is a node and one of its free intervals, known by the reserved interval before that.
"""

from __future__ import annotations

import warp as wp

from ppd_ros.navigation.graph import TRAVEL_TOLL, PoseGraph
from ppd_ros.navigation.heap import Heap, pop, push
from ppd_ros.navigation.reservations import NONE, VISITS, Draft, Table
from ppd_ros.physics.gaps import FAR

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

ANYWHERE = -1  # in place of a place
MOMENT = 1.0e-3  # s that put a time clear of an interval's end, despite rounding
TAKEN_TOLL = 3.0  # s for stepping aside onto a place, or onto another body
BEND_TOLL = 0.3  # s for a right angle in a path, at which a real base has to slow down


@wp.struct
class Label:
    search: int  # the one that wrote it; negative once expanded
    node: int
    arrival: float  # s
    until: float  # s; the node is free until then
    tolls: float  # s
    parent: int
    move: int


@wp.struct
class Search:
    labels: wp.array[Label]  # one for each node, then one for each interval
    heap: Heap
    to_go: wp.array2d[float]  # (places, nodes) [s]
    nuisances: wp.array[float]  # the toll for each second through a body that has come to stay
    claims: wp.array[int]  # by move: a body that goes ANYWHERE may not rest where this is not 0
    taken: wp.array[int]  # by move: it would rather not rest where this is not 0
    counts: wp.array[wp.int64]  # of searches, and of the states that they expanded


@wp.func
def _settling(table: Table, rest: int, body: int) -> wp.vec2:
    """When the first of the others passes a node, and when the last has."""
    k, first, last = int(table.firsts[rest]), float(FAR), float(0.0)
    while k != NONE:
        each = table.intervals[k]
        if each.owner != body and each.end < FAR:
            first = wp.min(first, each.begin)
            last = wp.max(last, each.end)
        k = each.next
    return wp.vec2(first, last)


@wp.func
def _nuisance(table: Table, s: Search, rest: int, body: int) -> float:
    k, total = int(table.firsts[rest]), float(0.0)
    while k != NONE:
        each = table.intervals[k]
        if each.owner != body and each.end == FAR:
            total += s.nuisances[each.owner]
        k = each.next
    return total


@wp.func
def _trace(graph: PoseGraph, labels: wp.array[Label], draft: Draft, last: int) -> None:
    length, state = int(0), int(last)
    while labels[state].parent != NONE:
        length += 1
        state = labels[state].parent
    if length > draft.moves.shape[0]:
        return
    draft.length[0] = length
    state = last
    for k in range(length - 1, -1, -1):
        label = labels[state]
        draft.moves[k] = label.move
        draft.departures[k] = label.arrival - graph.moves[label.move].duration
        state = label.parent


@wp.kernel
def find_path(
    graph: PoseGraph,
    table: Table,
    s: Search,
    draft: Draft,
    body: int,
    start: int,
    place: int,
    goal: int,
    rudeness: float,
    deadline: float,
    greed: float,
) -> None:
    """Writes the draft, or a length of NONE. `goal` is one of the place's nodes.

    With a `rudeness` above 0, the path may run through bodies that have come to stay, at that many
    times their nuisance.
    """
    s.counts[0] += wp.int64(1)
    search, nodes = int(s.counts[0]), graph.rests.shape[0] - 1
    draft.length[0] = NONE
    ready = wp.where(place == ANYWHERE, 0.0, _settling(table, graph.rests[goal], body)[1])
    until = _settling(table, graph.rests[start], body)[0]
    s.labels[start] = Label(search, start, 0.0, until, 0.0, NONE, graph.rests[start])
    waiting, expanded, visits = push(s.heap, 0, 0.0, start), int(0), int(0)
    best, least = int(NONE), float(FAR)
    while waiting > 0 and s.heap.keys[0] < least:
        state = s.heap.nodes[0]
        waiting = pop(s.heap, waiting)
        here = s.labels[state]
        if here.search != search:
            continue
        s.labels[state].search = -search
        expanded += 1
        rest = graph.rests[here.node]
        if here.until == FAR:
            if place != ANYWHERE:
                if s.to_go[place, here.node] == 0.0:
                    best = state
                    break
            elif s.claims[rest] == 0:
                cost = here.arrival + here.tolls + wp.where(s.taken[rest] > 0, TAKEN_TOLL, 0.0)
                cost += rudeness * TAKEN_TOLL * _nuisance(table, s, rest, body)
                if cost < least:
                    best = state
                    least = cost
        came = graph.moves[here.move]
        heading = wp.normalize(came.end - came.start)
        for index in range(rest + 1, graph.rests[here.node + 1]):
            move = graph.moves[index]
            to_go = float(0.0)
            if place != ANYWHERE:
                to_go = s.to_go[place, move.target]
            driving = to_go / (1.0 + TRAVEL_TOLL)
            bend = wp.length(wp.normalize(move.end - move.start) - heading)
            tolls = here.tolls + move.toll + BEND_TOLL * 0.7 * bend
            # Walk the move's intervals and its target's together, to each departure that is free.
            departure, barred = float(here.arrival), int(table.firsts[index])
            passing = table.firsts[graph.rests[move.target]]
            reached, clear = int(move.target), float(-FAR)
            while True:
                while barred != NONE:
                    each = table.intervals[barred]
                    if each.begin >= departure:
                        break
                    if each.owner != body:
                        if each.end == FAR and rudeness > 0.0:
                            tolls += (
                                rudeness * s.nuisances[each.owner] * (move.duration + BEND_TOLL)
                            )
                        else:
                            departure = wp.max(departure, each.end + MOMENT)
                    barred = each.next
                    visits += 1
                arrival = departure + move.duration
                if departure > here.until or arrival + 0.8 * driving >= deadline:
                    break
                until = FAR
                resume = float(FAR)
                while passing != NONE:
                    each = table.intervals[passing]
                    if each.owner != body and (each.end < FAR or rudeness == 0.0):
                        if each.begin > arrival:
                            until = each.begin
                            resume = each.end
                            break
                        reached = nodes + passing
                        clear = wp.max(clear, each.end)
                    passing = each.next
                    visits += 1
                if clear > arrival:
                    resume = clear
                elif waiting < s.heap.keys.shape[0]:
                    old = s.labels[reached]
                    cheaper = arrival + tolls < old.arrival + old.tolls
                    if wp.abs(old.search) != search or (old.search == search and cheaper):
                        s.labels[reached] = Label(
                            search, move.target, arrival, until, tolls, state, index
                        )
                        end = wp.max(arrival + greed * driving, ready)
                        key = end + tolls + greed * (to_go - driving)
                        waiting = push(s.heap, waiting, key, reached)
                if resume == FAR:
                    break
                departure = resume - move.duration + MOMENT
    s.counts[1] += wp.int64(expanded)
    table.counters[VISITS] += wp.int64(visits)
    if best != NONE:
        _trace(graph, s.labels, draft, best)
