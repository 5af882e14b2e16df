"""One run's course: its clock, whether it is getting anywhere, and recovery when it is not."""

from __future__ import annotations

from concurrent.futures import Future
from dataclasses import dataclass
from typing import Literal

from ppd_ros.control.follower import Follower
from ppd_ros.control.recovery import Plan

GAIN = 0.1  # s of travel, summed over the objects, that counts as progress
STALL = 1.5  # s without progress before recovery steps in
# A run is over when every object is within this many tolerances, this many seconds after all came
# within one.
GOOD_ENOUGH = ((0.25, 0.0), (0.62, 1.0), (0.85, 3.0))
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
class Progress:
    label: str
    phase: Literal["tidying", "tidy", "blocked"] = "tidying"
    reason: str = ""
    deadline: float = 0.0  # s that the clock was last set to
    close_for: float = 0.0  # s for which every object has been within its tolerance
    planning: Future[Plan] | None = None
    follower: Follower | None = None
    recoveries: int = 0
    stalled_for: float = 0.0  # s without progress since M last took over
    hopeless_for: float = 0.0  # s since the run was nearer its end than ever before
    _least: float = float("inf")
    _least_ever: float = float("inf")

    @property
    def recovering(self) -> bool:
        return bool(self.planning or self.follower)

    @property
    def in_trouble(self) -> bool:
        stalled = self.stalled_for > STALL and not 0 < self.close_for < GOOD_ENOUGH[-1][1]
        return self.phase == "tidying" and (
            self.recovering or stalled or self.hopeless_for > GIVE_UP
        )

    def status(self, time_left: float, period: float) -> Status:
        step, steps = (round(t / period) for t in (time_left, max(self.deadline, time_left)))
        return Status(self.phase, self.reason, step, steps, self.label, self.recovering)

    def note(self, work_left: float, worst: float, dt: float) -> None:
        """Takes the travel time [s] left for all objects, and the worst error in tolerances."""
        self.close_for = self.close_for + dt if worst < 1 else 0.0
        if any(worst < error and self.close_for > wait for error, wait in GOOD_ENOUGH):
            self.end("tidy")
        self.stalled_for += dt
        self.hopeless_for += dt
        if work_left < self._least - GAIN:
            self._least, self.stalled_for = work_left, 0.0
        if work_left < self._least_ever - GAIN:
            self._least_ever, self.hopeless_for = work_left, 0.0

    def hand_back(self) -> None:
        self.planning = self.follower = None
        self._least, self.stalled_for = float("inf"), 0.0

    def end(self, phase: Literal["tidy", "blocked"], reason: str = "") -> None:
        self.hand_back()
        self.phase, self.reason = phase, reason
