"""The planner's clock. It counts steps and not seconds, so a seed gives one plan on any machine."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

# The CPU time [s] of one step of each kind, as `python -m benchmarks planning` measures it.
RATES = {
    "move": 1.8e-6,  # of a graph, made and checked against the walls
    "manoeuvre": 1.6e-6,  # state of the hybrid A*
    "distance": 2.4e-8,  # move, in one run of Dijkstra's algorithm
    "call": 1.2e-5,  # from Python to a kernel
    "stride": 1.6e-7,  # pair that is tested
    "interval": 5.5e-9,  # that is written or passed over
    "state": 2.4e-7,  # of one body's search
    "sample": 1.2e-5,  # of a track, smoothed and put in order with the others
    "agent": 1.4e-7,  # of a configuration in the joint search
    "bid": 5.5e-9,  # move that is weighed or priced in a negotiation
}


@dataclass
class Work:
    steps: Counter[str] = field(default_factory=Counter)

    @property
    def seconds(self) -> float:
        return sum(RATES[kind] * count for kind, count in self.steps.items())
