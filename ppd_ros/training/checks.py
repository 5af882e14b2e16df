"""How well a model tidies messes that training has not seen, in simulation."""

from __future__ import annotations

import time
from dataclasses import dataclass

import numpy as np

from ppd_ros.control.controller import Options
from ppd_ros.model.model import Model
from ppd_ros.scene.overlap import first_overlap
from ppd_ros.simulation.runs import Outcome, simulate


@dataclass(frozen=True)
class Check:
    outcomes: list[Outcome]
    passed: int  # tidy, and with no contact
    unaided: int  # of those, with no timetable

    @property
    def merit(self) -> tuple[float, float]:
        seconds = [outcome.run.times[-1] for outcome in self.outcomes] or [np.inf]
        return self.unaided / max(1, len(self.outcomes)), -float(np.mean(seconds))


def check(model: Model, starts: np.ndarray, options: Options, until: float) -> Check:
    """Leaves out the starts that are tidy already, and the runs that would end after `until`."""
    untidy = np.array([start for start in starts if not model.judge(start).tidy])
    outcomes = (
        list(simulate(model, untidy, options, until=until)) if time.monotonic() < until else []
    )
    passed = [o for o in outcomes if o.tidy and not first_overlap(model.scene, o.run.poses)]
    return Check(outcomes, len(passed), sum(not o.effort.timetables for o in passed))
