"""One run's course: its clock, who is in charge, and whether it is getting anywhere."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

Mode = Literal["steering", "planning", "following"]  # M alone, the wait for a timetable, M on one

# Work is the travel time [s] that objects still need. Progress is a fall in it by this share, or by
# this many seconds if that is less.
GAIN = (0.15, 0.6)
# A run has stalled after this long [s] with no progress by all objects together, or by the slowest.
STALL = (2.5, 7.0)
# A run is over when every object is within this many tolerances, this many seconds after all came
# within one.
GOOD_ENOUGH = ((0.25, 0.0), (0.72, 0.8), (0.85, 3.0))
GIVE_UP = 30.0  # s without progress before the run ends as blocked


@dataclass(frozen=True)
class Status:
    phase: Literal["tidying", "tidy", "blocked"]
    reason: str
    step: int  # t: steps left on the clock
    steps: int  # T
    label: str
    mode: Mode


@dataclass
class Effort:
    """How much of a run was not M's doing."""

    commands: int = 0  # to move, one for each object and step
    shielded: int = 0  # of those, how many the shield changed
    steps: int = 0
    planning_steps: int = 0  # of those, in which the room waited for a timetable
    following_steps: int = 0  # and in which it went by one
    timetables: int = 0  # that were made


@dataclass
class Record:
    """The least that some amounts of work have been, and how long [s] each has stood there."""

    least: np.ndarray = field(default_factory=lambda: np.array(np.inf))
    age: np.ndarray = field(default_factory=lambda: np.array(0.0))

    def note(self, work: np.ndarray, dt: float) -> None:
        gained = work < self.least - np.minimum(GAIN[0] * work + 0.02, GAIN[1])
        self.least = np.where(gained, work, self.least)
        self.age = np.where(gained, 0.0, self.age + dt)


@dataclass
class Progress:
    label: str
    phase: Literal["tidying", "tidy", "blocked"] = "tidying"
    reason: str = ""
    obstruction: str = ""  # the places that it was not to fill, so that it cannot end as tidy
    deadline: float = 0.0  # s that the clock was last set to
    close_for: float = 0.0  # s for which every object has been within its tolerance
    mode: Mode = "steering"
    steered: bool = False  # whether M has had a try alone
    _wasted: float = 0.0  # s of stalls since the room was nearer to tidy than ever
    _nearest: Record = field(default_factory=Record)
    _together: Record = field(default_factory=Record)  # these two since the mode last changed
    _slowest: Record = field(default_factory=Record)

    @property
    def hopeless(self) -> bool:
        return self.mode != "planning" and bool(self._wasted + self._together.age > GIVE_UP)

    @property
    def stalled(self) -> bool:
        alone = self.mode == "steering"  # on a timetable, even the slowest may have to wait
        stalled = self._together.age > STALL[0] or (alone and self._slowest.age > STALL[1])
        finishing = 0 < self.close_for < GOOD_ENOUGH[-1][1]
        return bool(stalled and not finishing)

    def status(self, time_left: float, period: float) -> Status:
        step, steps = (round(t / period) for t in (time_left, max(self.deadline, time_left)))
        return Status(self.phase, self.reason, step, steps, self.label, self.mode)

    def note(self, work: np.ndarray, beeline: np.ndarray, worst: float, dt: float) -> None:
        """Takes each object's work, that work if nothing were in the way, and the worst error.

        The error is in tolerances.
        """
        self.close_for = self.close_for + dt if worst < 1 else 0.0
        if any(worst < error and self.close_for > wait for error, wait in GOOD_ENOUGH):
            self.end("tidy")
        self.steered |= self.mode == "steering"
        self._together.note(work.sum(), dt)
        self._slowest.note(work.max(), dt)
        self._nearest.note(beeline.sum(), dt)
        self._wasted *= bool(self._nearest.age)

    def switch(self, mode: Mode) -> None:
        self._wasted += float(self._together.age)
        self.mode, self._together, self._slowest = mode, Record(), Record()

    def end(self, phase: Literal["tidy", "blocked"], reason: str = "") -> None:
        self.phase = "blocked" if self.obstruction else phase
        self.reason = "; ".join(filter(None, [self.obstruction, reason]))
