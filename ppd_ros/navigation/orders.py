"""Orders of priority for the planner to try, the likeliest first."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

import numpy as np

from ppd_ros.navigation.depths import filling_order, leaving_order
from ppd_ros.navigation.schedule import Schedule

NOISE = 0.15  # in the logarithms of the places' depths, once the plain orders have been tried
OPPOSED = 0.25  # the least share of the bodies that go each way, for there to be two streams


def orders(
    schedule: Schedule, matched: dict[int, int], depths: dict[int, float], rng: np.random.Generator
) -> Iterator[tuple[list[int], dict[int, int]]]:
    """Each is the bodies in order, and every body's place.

    All fill the deepest places first. Some let one stream go before the one that opposes it, and
    some let no body go while it is shut in.
    """
    bodies = {place: body for body, place in matched.items()}
    for attempt in itertools.count():
        noisy = {k: depth * rng.lognormal(0, NOISE * (attempt > 1)) for k, depth in depths.items()}
        order = np.array([bodies[place] for place in filling_order(schedule, noisy)], int)
        if attempt % 2 == 0 and len(order) > 1:
            ways = _ways(schedule, matched, order)
            if OPPOSED < ways.mean() < 1 - OPPOSED:
                order = order[np.argsort(ways ^ (attempt % 4 == 0), kind="stable")]
        if attempt % 3 == 2:
            yield order.tolist(), dict(matched)
        else:
            leaving = leaving_order(schedule, matched, order.tolist())
            yield list(leaving), matched | leaving


def _ways(schedule: Schedule, places: dict[int, int], bodies: np.ndarray) -> np.ndarray:
    """Which way each body goes along the line that most of them travel."""
    problem = schedule.graph.problem
    trips = (problem.places.poses[[places[k] for k in bodies]] - problem.starts.poses[bodies])[
        :, :2
    ]
    return trips @ np.linalg.svd(trips, full_matrices=False)[2][0] > 0
