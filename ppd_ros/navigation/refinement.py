"""Large neighbourhood search: plans a few bodies again, and keeps paths that arrive sooner."""

from __future__ import annotations

import numpy as np

from ppd_ros.navigation.schedule import Path, Schedule

POWER = 4  # of the times of arrival whose sum is made least; the last sets the length of the run
MOST_BODIES = 6  # in a neighbourhood
GREED = 1.1
PATIENCE = 6  # neighbourhoods for each body in which the run gains no time, before it stops


def cost(paths: list[Path]) -> float:
    return sum(path.arrival**POWER for path in paths)


def tighten(schedule: Schedule, places: dict[int, int], until: float) -> None:
    """Plans each body again, which drops the detours that it no longer needs."""
    for body, old in sorted(schedule.paths.items(), key=lambda each: each[1].arrival):
        if old.arrival and schedule.graph.work.seconds < until:
            new = schedule.find(body, places[body], deadline=old.arrival + 0.01)
            if new and new.arrival <= old.arrival + 0.01:
                schedule.enter(body, new)


def refine(
    schedule: Schedule, places: dict[int, int], rng: np.random.Generator, until: float
) -> None:
    """Goes on until the planner's clock shows `until` [s], or nothing more is gained."""
    bodies, stale, best = list(schedule.paths), 0, schedule.length
    while schedule.graph.work.seconds < until and stale < PATIENCE * len(bodies):
        weights = np.array([schedule.paths[body].arrival for body in bodies]) ** POWER
        if not weights.any():
            return
        late = bodies[weights.cumsum().searchsorted(rng.random() * weights.sum())]
        _replan(schedule, places, _neighbourhood(schedule, places[late], late, rng), rng)
        stale += 1
        if schedule.length < 0.995 * best:
            stale, best = 0, schedule.length


def _neighbourhood(
    schedule: Schedule, place: int, body: int, rng: np.random.Generator
) -> list[int]:
    """The body, then some that it would run into if it were a little ahead of its time."""
    path = schedule.paths[body]
    hurried = path.departures * rng.uniform(0.6, 1.0) - rng.uniform(0.0, 2.0)
    others = schedule.in_the_way(body, schedule.path_of(body, path.moves, hurried), staying=False)
    return [body, *rng.permutation(others)[: rng.integers(1, MOST_BODIES)].tolist()]


def _replan(
    schedule: Schedule, places: dict[int, int], bodies: list[int], rng: np.random.Generator
) -> None:
    old, length = {body: schedule.paths[body] for body in bodies}, schedule.length
    trial, types = {body: places[body] for body in bodies}, schedule.graph.problem.scene.types
    home = schedule.graph.problem.home
    like = [
        b for b in bodies[1:] if types[b] is types[bodies[0]] and not home[[b, bodies[0]]].any()
    ]
    if like and rng.random() < 0.4:
        trial[like[0]], trial[bodies[0]] = trial[bodies[0]], trial[like[0]]
    if rng.random() < 0.5:
        bodies = rng.permutation(bodies).tolist()
    for body in bodies:
        schedule.withdraw(body)
    allowed = cost([*old.values()])
    for body in bodies:
        deadline = min(length + 0.01, allowed ** (1 / POWER))
        path = schedule.find(body, trial[body], deadline=deadline, greed=GREED)
        if path is None or (allowed := allowed - cost([path])) < 0:
            for each, before in old.items():
                schedule.enter(each, before)
            return
        schedule.enter(body, path)
    places |= trial
