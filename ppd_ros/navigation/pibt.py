"""Priority inheritance (PIBT): one step for all bodies, in which those in the way are pushed on.

The moves of a step are made one after another, so any of them can wait for the one before.
"""

from __future__ import annotations

import warp as wp

from ppd_ros.navigation.conflicts import Conflicts, conflicts_of
from ppd_ros.navigation.reservations import NONE
from ppd_ros.physics.gaps import FAR

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

FREE, BARRED = -1, -2  # in place of the body that blocks a move


@wp.struct
class Agent:
    node: int
    place: int
    move: int  # its latest
    departure: float  # s, of that
    turn: int  # its move's position among those of this step, or NONE


@wp.struct
class Floor:
    """One configuration, as it is changed."""

    agents: wp.array[Agent]
    occupants: wp.array[int]  # by move: who rests at it, or made it last
    claimed: wp.array[bool]  # by move: whether a body that is pushing others wants it
    decided: wp.array[bool]
    stack: wp.array[int]
    wishes: wp.array[int]  # the move of each body on the stack
    ranks: wp.array[float]  # and how little it liked that
    to_go: wp.array2d[float]  # (places, nodes) [s]
    visits: wp.array[wp.int64]
    weights: wp.array[float]  # by place: how much the time to it counts


@wp.func
def settle(c: Conflicts, floor: Floor, i: int, occupant: int) -> None:
    floor.occupants[c.graph.rests[floor.agents[i].node]] = occupant
    floor.occupants[floor.agents[i].move] = occupant


@wp.func
def blocker(c: Conflicts, floor: Floor, i: int, move: int) -> tuple[int, float]:
    """Who stands in the way of a move, and when [s] the others' latest moves let it begin."""
    span, agent = conflicts_of(c, move), floor.agents[i]
    found, start = int(FREE), agent.departure + c.graph.moves[agent.move].duration
    floor.visits[0] += wp.int64(span[1] - span[0])
    for k in range(span[0], span[1]):
        j = floor.occupants[c.found[k].move]
        if j != NONE and j != i:
            if c.found[k].move != c.graph.rests[floor.agents[j].node]:
                start = wp.max(start, floor.agents[j].departure - c.found[k].earliest)
            elif floor.decided[j]:
                return BARRED, start
            else:
                found = j
    return found, start


@wp.func
def advance(c: Conflicts, floor: Floor, i: int, move: int, departure: float, turn: int) -> None:
    settle(c, floor, i, NONE)
    target = c.graph.moves[move].target
    floor.agents[i] = Agent(target, floor.agents[i].place, move, departure, turn)
    settle(c, floor, i, i)


@wp.func
def _is_claimed(c: Conflicts, floor: Floor, node: int) -> bool:
    span = conflicts_of(c, c.graph.rests[node])
    for k in range(span[0], span[1]):
        if floor.claimed[c.found[k].move]:
            return True
    return False


@wp.func
def _next_wish(c: Conflicts, floor: Floor, i: int, pushed: bool, seed: int, whim: float) -> int:
    """The move that it likes best after its last wish. Unless pushed, it may prefer to rest."""
    agent, best, least = floor.agents[i], int(NONE), float(FAR)
    rest = c.graph.rests[agent.node]
    for index in range(rest + int(pushed), c.graph.rests[agent.node + 1]):
        move, rng = c.graph.moves[index], wp.rand_init(seed, index)
        rank = floor.to_go[agent.place, move.target] + 0.3 * move.duration + whim * wp.randf(rng)
        if rank < least and pushed and _is_claimed(c, floor, move.target):
            rank += 1.0e3
        if rank > floor.ranks[i] and rank < least:
            best = index
            least = rank
    floor.ranks[i] = least
    return wp.where(best == rest, NONE, best)


@wp.func
def push_on(
    c: Conflicts, floor: Floor, first: int, seed: int, whim: float, now: float, turns: int
) -> int:
    """Moves body `first`, and before it those in its way. Returns the count of the step's moves."""
    depth, count, i = int(0), int(turns), int(first)
    floor.decided[i] = True
    floor.ranks[i] = -1.0
    floor.wishes[i] = NONE
    while depth >= 0:
        if floor.wishes[i] == NONE:
            floor.wishes[i] = _next_wish(c, floor, i, depth > 0, seed, whim)
        wish, j, start = int(floor.wishes[i]), int(FREE), float(0.0)
        if wish != NONE:
            j, start = blocker(c, floor, i, wish)
            floor.claimed[wish] = j >= 0
        if j == FREE and start > now:  # it is worth waiting for
            for k in range(depth):
                floor.claimed[floor.wishes[floor.stack[k]]] = False
            return count
        if j == BARRED:
            floor.wishes[i] = NONE
        elif j == FREE:
            if wish != NONE:
                advance(c, floor, i, wish, start, count)
                count += 1
            floor.decided[i] = wish != NONE or depth > 0
            depth -= 1
            i = floor.stack[wp.max(depth, 0)]
        else:
            floor.stack[depth] = i
            depth += 1
            i = j
            floor.decided[i] = True
            floor.ranks[i] = -1.0
            floor.wishes[i] = NONE
    return count
