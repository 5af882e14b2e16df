"""How well a model tidies messes that training has not seen, and changes labels, in simulation."""

from __future__ import annotations

import itertools
import time
from dataclasses import dataclass

import numpy as np

from ppd_ros.control.controller import Options
from ppd_ros.model.model import Model
from ppd_ros.scene.overlap import first_overlap
from ppd_ros.simulation.runs import Outcome, simulate

MOST_LABELS = 6  # whose changes are checked


@dataclass(frozen=True)
class Check:
    outcomes: list[Outcome]
    passed: int  # tidy, and with no contact
    unaided: int  # of those, with no timetable

    def __add__(self, other: Check) -> Check:
        passed, unaided = self.passed + other.passed, self.unaided + other.unaided
        return Check(self.outcomes + other.outcomes, passed, unaided)

    @property
    def steered(self) -> int:
        """The runs that were not all spent waiting for a timetable, or following one."""
        efforts = [outcome.effort for outcome in self.outcomes]
        return sum(each.steps > each.planning_steps + each.following_steps for each in efforts)

    @property
    def merit(self) -> tuple[float, float]:
        seconds = [outcome.run.times[-1] for outcome in self.outcomes] or [np.inf]
        return self.unaided / max(1, len(self.outcomes)), -float(np.mean(seconds))


def check(
    model: Model, starts: np.ndarray, options: Options, until: float, label: str | None = None
) -> Check:
    """Leaves out the starts that are tidy already, and the runs that would end after `until`."""
    untidy = np.array([start for start in starts if not model.judge(start, label).tidy])
    outcomes = (
        list(simulate(model, untidy, options, label, until=until))
        if time.monotonic() < until
        else []
    )
    passed = [o for o in outcomes if o.tidy and not first_overlap(model.scene, o.run.poses)]
    return Check(outcomes, len(passed), sum(not o.effort.timetables for o in passed))


def check_changes(
    model: Model, layouts: dict[str, np.ndarray], options: Options, until: float
) -> dict[tuple[str, str], str]:
    """One run from each label's layout to each other label: "" if it passed, or else why not."""
    found: dict[tuple[str, str], str] = {}
    for after in layouts:
        others = [before for before in layouts if before != after]
        untidy = [each for each in others if not model.judge(layouts[each], after).tidy]
        found |= {(before, after): "" for before in others}
        if len(layouts) > MOST_LABELS:
            found |= {
                (k, after): f"not checked: there are over {MOST_LABELS} labels" for k in untidy
            }
            continue
        outcomes = check(
            model, np.array([layouts[k] for k in untidy]), options, until, after
        ).outcomes
        for before, outcome in itertools.zip_longest(untidy, outcomes):
            found[before, after] = _verdict(model, outcome)
    return found


def _verdict(model: Model, outcome: Outcome | None) -> str:
    if not outcome:
        return "not checked: the time ran out"
    contact = first_overlap(model.scene, outcome.run.poses)
    reason = contact[1] if contact else outcome.reason
    return f"failed: {reason}" if reason else ""
