"""One run's course: its clock, whether it is getting anywhere, and recovery when it is not."""

from __future__ import annotations

from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from ppd_ros.control.follower import Follower
from ppd_ros.control.recovery import Plan

# Work is the travel time [s] that objects still need. Progress is a fall in it by this share, or by
# this many seconds if that is less.
GAIN = (0.15, 0.6)
# Recovery steps in after this long [s] with no progress by all objects together, or by the slowest.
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
    recovering: bool


@dataclass
class Effort:
    """How much of a run was not M's doing."""

    commands: int = 0  # to move, one for each object and step
    shielded: int = 0  # of those, how many the shield changed
    steps: int = 0
    recovery_steps: int = 0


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
    deadline: float = 0.0  # s that the clock was last set to
    close_for: float = 0.0  # s for which every object has been within its tolerance
    planning: Future[Plan] | None = None
    follower: Follower | None = None
    recoveries: int = 0
    _ever: Record = field(default_factory=Record)
    _together: Record = field(default_factory=Record)  # these three since M last took over
    _slowest: Record = field(default_factory=Record)
    _each: Record = field(default_factory=Record)

    @property
    def recovering(self) -> bool:
        return bool(self.planning or self.follower)

    @property
    def hopeless(self) -> bool:
        return bool(self._ever.age > GIVE_UP)

    @property
    def held_up(self) -> np.ndarray:
        """The objects that are getting nowhere."""
        return self._each.age > 0.9 * STALL[0]

    @property
    def in_trouble(self) -> bool:
        stalled = self._together.age > STALL[0] or self._slowest.age > STALL[1]
        finishing = 0 < self.close_for < GOOD_ENOUGH[-1][1]
        troubled = self.recovering or self.hopeless or (stalled and not finishing)
        return self.phase == "tidying" and bool(troubled)

    def status(self, time_left: float, period: float) -> Status:
        step, steps = (round(t / period) for t in (time_left, max(self.deadline, time_left)))
        return Status(self.phase, self.reason, step, steps, self.label, self.recovering)

    def note(self, work: np.ndarray, worst: float, dt: float) -> None:
        """Takes each object's work, and the worst error in tolerances."""
        self.close_for = self.close_for + dt if worst < 1 else 0.0
        if any(worst < error and self.close_for > wait for error, wait in GOOD_ENOUGH):
            self.end("tidy")
        self._ever.note(work.sum(), dt)
        self._together.note(work.sum(), dt)
        self._slowest.note(work.max(), dt)
        self._each.note(work, dt)

    def hand_back(self) -> None:
        self.planning = self.follower = None
        self._together, self._slowest, self._each = Record(), Record(), Record()

    def end(self, phase: Literal["tidy", "blocked"], reason: str = "") -> None:
        self.hand_back()
        self.phase, self.reason = phase, reason
