"""Beam search over the configurations of all bodies, for rooms too full to plan one by one.

The successors of a configuration are every single move, and some steps of PIBT. No configuration
is visited twice, so a beam that is wide enough is a breadth-first search, and complete.
"""

from __future__ import annotations

from typing import Any

import numpy as np
import warp as wp

from ppd_ros.navigation.conflicts import Conflicts
from ppd_ros.navigation.pibt import FREE, Agent, Floor, advance, blocker, push_on, settle
from ppd_ros.navigation.reservations import NONE
from ppd_ros.navigation.schedule import Schedule
from ppd_ros.physics.gaps import FAR
from ppd_ros.physics.launch import Routine, record_type, shared

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

STEPS = 12  # of PIBT, from each configuration
WHIM = (0.2, 1.5)  # s: the range of the noise in a body's liking for its moves, drawn for each step
CURVE = 0.1  # 1/s by which long trips count for more, since they set the length of the run
GRAZING = 2.0  # the toll for a second of a move, for each place that it closes in passing
DEPTH = 2.0  # 1/s by which a move costs more for each second that it lies within the layout
URGENCY = 0.5  # that the farthest place gains in weight at each level, so that none is left out
LEVEL, SLACK = 1.3, 0.6  # s between levels, and by which a move may begin after its level
PATIENCE = 0.35  # levels for each row of a beam, without a better configuration, until it gives up
MOST_AGENTS = 3_000_000  # in the successors of one level
MIXER = 0x61C88647  # odd, with well-mixed bits
AGENT = record_type(Agent)


@wp.struct
class Successors:
    agents: wp.array2d[Agent]
    parents: wp.array[int]
    keys: wp.array[wp.uint64]  # equal where like bodies stand on the same nodes
    scores: wp.array[wp.vec2]  # s still to go, summed over the bodies; and s used
    count: wp.array[int]


@wp.func
def _cost(floor: Floor, place: int, node: int) -> float:
    seconds = floor.to_go[place, node]
    return floor.weights[place] * seconds * (1.0 + CURVE * seconds)


@wp.func
def _record(
    c: Conflicts, floor: Floor, groups: wp.array[int], out: Successors, parent: int
) -> None:
    row, key, score = out.count[0], wp.uint64(0), wp.vec2()
    if row == out.parents.shape[0]:
        return
    for i in range(groups.shape[0]):  # one that has moved may now be nearer to another's place
        if floor.agents[i].turn != NONE:
            for j in range(groups.shape[0]):
                if groups[j] == groups[i] and j != i:
                    a, b = floor.agents[i], floor.agents[j]
                    now = _cost(floor, a.place, a.node) + _cost(floor, b.place, b.node)
                    new = _cost(floor, b.place, a.node) + _cost(floor, a.place, b.node)
                    if new < now:
                        swapped = int(a.place)
                        floor.agents[i].place = b.place
                        floor.agents[j].place = swapped
    for i in range(groups.shape[0]):
        agent = floor.agents[i]
        out.agents[row, i] = agent
        mixed = wp.uint64(1 + groups[i] + groups.shape[0] * agent.node) * wp.uint64(MIXER)
        key += (mixed ^ (mixed >> wp.uint64(17))) * mixed * mixed
        used = agent.departure + c.graph.moves[agent.move].duration
        score = wp.vec2(score[0] + _cost(floor, agent.place, agent.node), wp.max(score[1], used))
    out.parents[row] = parent
    out.keys[row] = key
    out.scores[row] = score
    out.count[0] = row + 1


@wp.func
def _load(c: Conflicts, floor: Floor, agents: wp.array[Agent]) -> None:
    for i in range(agents.shape[0]):
        settle(c, floor, i, NONE)
    for i in range(agents.shape[0]):
        floor.agents[i] = agents[i]
        floor.agents[i].turn = NONE
        floor.decided[i] = False
        settle(c, floor, i, i)


@wp.kernel
def _expand(
    c: Conflicts,
    floor: Floor,
    groups: wp.array[int],
    beam: wp.array2d[Agent],
    out: Successors,
    width: int,
    seed: int,
    now: float,
    singly: float,
) -> None:
    rng, count = wp.rand_init(seed), groups.shape[0]
    out.count[0] = 0
    for parent in range(width):
        for _ in range(STEPS):
            _load(c, floor, beam[parent])
            turns, whim, own = (
                int(0),
                wp.randf(rng, wp.static(WHIM[0]), wp.static(WHIM[1])),
                wp.randi(rng),
            )
            share, first = wp.randf(rng, 0.3, 1.5), wp.randi(rng, 0, count)
            for k in range(2 * count):  # twice round, so that those with far to go choose first
                i = (first + k) % count
                agent = floor.agents[i]
                to_go = floor.weights[agent.place] * floor.to_go[agent.place, agent.node]
                chance = wp.where(k < count, to_go / (to_go + 4.0), share)
                if to_go > 0.0 and not floor.decided[i] and wp.randf(rng) < chance:
                    turns = push_on(c, floor, i, own, whim, now, turns)
            _record(c, floor, groups, out, parent)
        _load(c, floor, beam[parent])
        for i in range(wp.where(singly > 0.0, count, 0)):
            node = beam[parent, i].node
            for move in range(c.graph.rests[node] + 1, c.graph.rests[node + 1]):
                j, start = blocker(c, floor, i, move)
                if j == FREE and start <= singly:
                    advance(c, floor, i, move, start, 0)
                    _record(c, floor, groups, out, parent)
                    _load(c, floor, beam[parent])


def _costs(schedule: Schedule) -> np.ndarray:
    """Deep in a block of places a move takes many others, so what is deep gets sorted first."""
    graph = schedule.graph
    schedule.take_only([nodes[0] for nodes in graph.places.values()])
    resting = schedule.taken[graph.rests[:-1]]
    grazed = (schedule.taken - resting[graph.sources] - resting[graph.targets]).clip(min=0)
    depths = np.nan_to_num(graph.distances(graph.durations, np.flatnonzero(resting == 0)), posinf=0)
    weights = 1 + DEPTH * (depths[graph.sources] + depths[graph.targets]) / 2
    return (graph.durations * (1 + GRAZING * grazed) + graph.tolls) * weights / weights.mean()


def _trace(levels: list[tuple[np.ndarray, np.ndarray]]) -> list[np.ndarray]:
    """The configurations that lead to the last level's first, given each level's parents."""
    found, row = [], 0
    for agents, parents in levels[::-1]:
        found.append(agents[row])
        row = parents[row]
    return found[::-1]


class JointSearch:
    def __init__(self, schedule: Schedule, places: dict[int, int]) -> None:
        self._schedule, self._bodies = schedule, np.array(list(places))
        graph, count = schedule.graph, len(places)
        self._start = np.zeros((1, count), AGENT)
        self._start["node"], self._start["place"] = graph.starts[self._bodies], [*places.values()]
        self._start["move"] = graph.rests[self._start["node"]]
        costs = _costs(schedule)
        self._to_go = np.zeros_like(graph.to_go)
        for place in places:
            self._to_go[place] = graph.distances(costs, graph.places[place])
        types = graph.problem.scene.types
        self._groups = np.array([types.index(types[body]) for body in self._bodies], np.int32)
        self._visits = np.zeros(1, np.int64)
        self.exhausted = False  # no wider beam would find anything else

    def run(self, width: int, rng: np.random.Generator, until: float) -> dict[int, int] | None:
        """Enters the paths that it finds into the schedule, and returns each body's place."""
        work, count = self._schedule.graph.work, len(self._bodies)
        size = min(MOST_AGENTS // count, width * (STEPS + 8 * count))
        beam, agents = np.zeros((width, count), AGENT), np.zeros((size, count), AGENT)
        parents, keys = np.zeros(size, np.int32), np.zeros(size, np.uint64)
        scores, found = np.zeros((size, 2), np.float32), np.zeros(1, np.int32)
        out: Any = Successors()
        out.agents, out.scores = shared(agents, Agent), shared(scores, wp.vec2)
        out.parents, out.keys, out.count = shared(parents), shared(keys), shared(found)
        floor = self._floor()
        fixed = self._schedule.conflicts, floor, shared(self._groups), shared(beam, Agent)
        expand = Routine(_expand, *fixed, out)
        levels, seen = [(self._start, np.zeros(1, np.int32))], set[int]()
        least, stale, whole, now = np.inf, 0, True, SLACK
        while work.seconds < until and (stale < PATIENCE * width or whole):
            beam[: len(levels[-1][0])] = levels[-1][0]
            # A search that may still be complete tries every single move, however late.
            singly = FAR if whole else now * (stale > 1)
            expand(len(levels[-1][0]), int(rng.integers(2**31)), now, singly)
            now += LEVEL
            work.steps["agent"] += int(found[0]) * count
            work.steps["interval"] += int(self._visits[0])
            self._visits[0], (to_go, used) = 0, scores[: found[0]].T
            if to_go.min() == 0:
                last = int(np.where(to_go == 0, used, np.inf).argmin())
                self.exhausted = whole
                return self._enter(_trace([*levels, (agents[last, None], parents[last, None])]))
            order = np.argsort(to_go, kind="stable")
            kept: list[int] = []
            for row, key in zip(order.tolist(), keys[order].tolist(), strict=True):
                if key not in seen:
                    if len(kept) == width:
                        whole = False
                        break
                    seen.add(key)
                    kept.append(row)
            whole &= found[0] < size
            if kept:
                levels.append((agents[kept], parents[kept]))
            elif whole:
                self.exhausted = True
                break
            first = levels[-1][0][0]
            left = self._to_go[first["place"], first["node"]]
            least, stale = min(least, left.sum()), (stale + 1) * (left.sum() >= least)
            floor.weights.numpy()[first["place"]] += URGENCY * left / (left.max() or 1)
        return None

    def _floor(self) -> Any:
        graph, count = self._schedule.graph, len(self._bodies)
        floor: Any = Floor()
        floor.agents, floor.to_go = shared(self._start[0].copy(), Agent), shared(self._to_go)
        floor.occupants = shared(np.full(len(graph.sources), NONE, np.int32))
        floor.claimed, floor.decided = (
            shared(np.zeros(n, bool)) for n in (len(graph.sources), count)
        )
        floor.stack, floor.wishes = (shared(np.zeros(count, np.int32)) for _ in range(2))
        floor.ranks, floor.visits = shared(np.zeros(count, np.float32)), shared(self._visits)
        floor.weights = shared(np.ones(len(graph.starts), np.float32))
        return floor

    def _enter(self, configurations: list[np.ndarray]) -> dict[int, int]:
        steps = []
        for agents in configurations[1:]:
            movers = np.flatnonzero(agents["turn"] != NONE)
            movers = movers[agents["turn"][movers].argsort()]
            steps.append(np.stack([self._bodies[movers], agents["move"][movers]]))
        self._schedule.enter_in_order(*np.concatenate(steps, axis=1))
        return dict(zip(self._bodies.tolist(), configurations[-1]["place"].tolist(), strict=True))
