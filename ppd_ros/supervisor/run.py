"""One run, from `start` to a verdict that rests on sensed poses."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
import shapely

from ppd_ros.control.controller import Controller
from ppd_ros.control.sensed import Sensed
from ppd_ros.errors import PpdError
from ppd_ros.model.model import Model
from ppd_ros.obstacles.layer import ObstacleLayer
from ppd_ros.scene.adaptation import Adaptation
from ppd_ros.sensing.plausibility import impossible
from ppd_ros.sensing.tracking import Tracker
from ppd_ros.supervisor.bases import Bases
from ppd_ros.supervisor.health import TIGHT, too_coarse
from ppd_ros.supervisor.settings import SupervisorSettings
from ppd_ros.supervisor.state import RunState, describe
from ppd_ros.supervisor.surroundings import Surroundings

RESUME_AFTER = 0.3  # s without a fault; a source that flickers must not jerk the room about
SETTLE, LONGEST_SETTLE = 0.8, 4.0  # s at rest before the verdict, and the longest wait for rest
STANDING = 0.01  # m/s and rad/s; planning holds up the steps, so it waits until all stand
ATTEMPTS = 3  # at a layout that then proves to be missed; more would be hunting


@dataclass(frozen=True)
class Request:
    """What the operator asks of a run."""

    label: str | None
    absent: np.ndarray  # (objects,) bool
    pinned: np.ndarray  # (objects,) bool
    adaptation: Adaptation

    @property
    def driven(self) -> np.ndarray:
        return ~(self.absent | self.pinned)


class Tidying:
    def __init__(
        self,
        model: Model,
        controller: Controller,
        tracker: Tracker,
        settings: SupervisorSettings,
        request: Request,
        layer: ObstacleLayer,
    ) -> None:
        self.asked = self.request = request  # the second is amended by what is seen
        self.state = RunState("tidying", "starting")
        self.bases = Bases(model.scene.names, tracker, settings.patience)
        self._model = model.adapted(request.adaptation)
        self._controller, self._tracker = controller, tracker
        self._names, self._settings = model.scene.names, settings
        self._layer = layer
        self._surroundings = Surroundings(model.scene, layer, controller, settings)
        self._label = request.label
        self._attempts = 1
        self._paused_since, self._resume_at, self._ended_at = math.inf, -math.inf, math.inf
        self._outdated = False  # an object is no longer where the plan had it
        self._admit_absentees()
        if reason := self._impossible():
            raise PpdError(reason)
        self._plan()

    @property
    def over(self) -> bool:
        return not self.state.running

    def step(self, now: float, people: np.ndarray, fault: str, withheld: str) -> np.ndarray | None:
        """The commands, or None for all to stand. `fault` and `withheld` are reasons to pause."""
        tracker = self._tracker
        self._admit_absentees()
        present, driven = ~self.request.absent, self.request.driven
        self._outdated |= bool(self.bases.update(now, self._layer.blind(now, driven)).any())
        poses, driven = self._present(tracker.poses), driven & ~self.bases.given_up
        self._outdated |= self._surroundings.update(now, poses, driven, people)
        if disproved := self.bases.disproved(present):
            self.state = RunState("blocked", disproved)
            return None
        self._outdated |= bool((tracker.relocated & present).any())
        astray = tracker.following.astray & present
        fault = fault or describe(self._names, astray, self.bases.trouble)
        if self._outdated and not fault:
            if tracker.reckoning.commands.any() or np.abs(tracker.velocities).max() > STANDING:
                self.state = RunState("paused", "to plan again")
                return None
            fault = self._impossible()
        if self._paused(now, fault, withheld):
            return None
        try:
            if self._outdated:
                self._plan()
            if self._ended_at == math.inf:
                return self._drive(now, people)
            self._judge(now)
        except PpdError as error:
            self.state = RunState("blocked", str(error))
        return None

    def _admit_absentees(self) -> None:
        """An object that is said to be absent but is seen in the room counts as pinned there."""
        scene, absent = self._model.scene, self.request.absent.copy()
        for index in np.flatnonzero(self.asked.absent & self._tracker.sound):
            spot = shapely.Point(self._tracker.poses[index, :2])
            absent[index] = scene.floor.distance(spot) > scene.types[index].footprint.reach
        if (absent != self.request.absent).any():
            pinned = self.asked.pinned | (self.asked.absent & ~absent)
            self.request, self._outdated = replace(self.asked, absent=absent, pinned=pinned), True

    def _impossible(self) -> str:
        return impossible(self._model.scene, self._present(self._tracker.poses))

    def _paused(self, now: float, fault: str, withheld: str) -> bool:
        self._paused_since = min(self._paused_since, now) if fault else math.inf
        if now > self._paused_since + self._settings.longest_pause:
            self.state = RunState(
                "stopped", f"after {self._settings.longest_pause:g} s of: {fault}"
            )
        elif fault or withheld:
            self.state, self._resume_at = RunState("paused", fault or withheld), now + RESUME_AFTER
        return self.over or now < self._resume_at

    def _plan(self) -> None:
        self._outdated, self._ended_at = False, math.inf
        names, poses = np.array(self._names), self._present(self._tracker.poses)
        self._controller.start(
            poses[None],
            self._label,
            absent=tuple(names[self.request.absent].tolist()),
            pinned=tuple(names[self.request.pinned | self.bases.given_up].tolist()),
            asked=self.request.adaptation,
            obstacles=self._surroundings.for_planning(poses),
        )
        self._label = self._controller.status[0].label or self._label

    def _drive(self, now: float, people: np.ndarray) -> np.ndarray | None:
        tracker, held = self._tracker, self.bases.held
        sensed = Sensed(
            self._present(tracker.poses)[None],
            tracker.velocities[None],
            tracker.uncertainty[None],
            held[None],
            people[None] if len(people) else None,
            tracker.caps[None],
        )
        commands = self._controller.step(sensed)[0]
        status = self._controller.status[0]
        if status.phase != "tidying":
            self._ended_at = now
            self.state = RunState("tidying", f"0 of {status.steps}, settling")
            return None
        if not np.isfinite(commands).all():
            self.state = RunState("stopped", "the controller gave a command that is not a number")
            return None
        notes = [f"{status.step} of {status.steps}", "planning" * (status.mode == "planning")]
        notes.append(describe(self._names, self.bases.stalled, self.bases.trouble))
        self.state = RunState("tidying", ", ".join(filter(None, notes)))
        return tracker.reckoning.drives.limit(commands)

    def _judge(self, now: float) -> None:
        """The controller went by predictions. The verdict goes by the room once it stands."""
        waited = now - max(self._ended_at, self._resume_at)
        if waited < SETTLE:
            return
        poses, moving = self._tracker.average()
        if (moving & ~self.request.absent).any() and waited < LONGEST_SETTLE:
            return
        poses, request = self._present(poses), self.request
        verdict = self._model.judge(poses, self._label, ignored=request.pinned)
        judged = request.driven
        unproven = describe(self._names, judged, self._unproven)
        if verdict.tidy and not (unproven or self._controller.choices[0].obstruction):
            self.state = RunState(
                "tidy", self._summary(verdict.label, verdict.position_errors[judged])
            )
        elif self._controller.status[0].phase == "blocked":
            self._give_up(self._controller.status[0].reason, waited)
        elif verdict.tidy or self.bases.given_up.any() or self._attempts == ATTEMPTS:
            scene = self._model.scene
            off = (verdict.position_errors > scene.each("position_tolerance")) | (
                verdict.yaw_errors > scene.each("yaw_tolerance")
            )

            def error(index: int) -> str:
                distance, turn = verdict.position_errors[index], verdict.yaw_errors[index]
                return f"{100 * distance:.0f} cm and {math.degrees(turn):.0f}° from its place"

            self._block(unproven or describe(self._names, off & judged, error))
        else:
            self._attempts += 1
            self._plan()

    def _give_up(self, reason: str, waited: float) -> None:
        if self._surroundings.worth_retrying():
            self._plan()
        elif self._surroundings.worth_waiting(waited):
            self.state = RunState("paused", f"for people to leave; {reason}")
        else:
            self._block(reason)

    def _summary(self, label: str, errors: np.ndarray) -> str:
        left = describe(self._names, self.request.pinned, lambda _: "pinned, and left as it stands")
        accuracy = self._tracker.accuracy[~self.request.absent].max(initial=0.0)
        summary = f"to within {100 * errors.max(initial=0.0):.1f} cm"
        if accuracy >= 0.01:
            summary += f", by poses that may be {100 * accuracy:.0f} cm off"
        return "; ".join(filter(None, [f"as {label}, {summary}" if label else summary, left]))

    def _block(self, reason: str) -> None:
        """Adds what the controller cannot know about why."""
        types = self._model.scene.types

        def cause(index: int) -> str:
            return self.bases.trouble(index) or too_coarse(
                self._tracker, index, types[index], TIGHT
            )

        causes = describe(self._names, ~self.request.absent, cause)
        self.state = RunState("blocked", "; ".join(filter(None, [reason, causes])))

    def _unproven(self, index: int) -> str:
        if self._tracker.doubt[index]:
            return "its pose may be frozen"
        coarse = too_coarse(self._tracker, index, self._model.scene.types[index])
        return f"sensing cannot meet the tolerance: {coarse}" if coarse else ""

    def _present(self, poses: np.ndarray) -> np.ndarray:
        return np.where(self.request.absent[:, None], np.nan, poses)
