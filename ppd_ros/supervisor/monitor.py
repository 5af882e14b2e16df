"""Watches a supervisor, and gives its status, its runs' results and previews as records."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from ppd_ros.layouts.arrangements import errors, nearest_order, tolerances
from ppd_ros.scene.poses import sizes
from ppd_ros.supervisor.estimate import Estimate
from ppd_ros.supervisor.run import Tidying
from ppd_ros.supervisor.state import RunState
from ppd_ros.supervisor.status import EmptyPlace, Preview, Status, listed_poses
from ppd_ros.supervisor.supervisor import Supervisor


class Monitor:
    def __init__(self, supervisor: Supervisor) -> None:
        self._supervisor = supervisor
        self.status = Status("waiting", "")
        self.result: Status | None = None  # the status at the end of the last run
        self._run: Tidying | None = None  # that has no result yet
        self._now, self._estimate = 0.0, Estimate()

    def begin(self, name: str, request: dict[str, Any], now: float) -> None:
        """The supervisor has started a run."""
        self.status = Status("tidying", "", run=name, request=request)
        self._run, self._now, self._estimate = self._supervisor.run, now, Estimate()

    def update(self, state: RunState, now: float) -> None:
        """`state` is the node's, which knows of more obstacles than the supervisor."""
        moved = max(now - self._now, 0.0) * (self.status.state == "tidying")
        self._now = now
        self.status = replace(
            self.status, state=state.word, reason=state.reason, troubles=self._troubles()
        )
        if self._run:
            self.status = self._measured(self._run, self.status.seconds + moved)
            if not state.running:
                self._run, self.result = None, self.status

    def preview(self, now: float) -> Preview:
        """Of what the supervisor was last asked for."""
        supervisor = self._supervisor
        request = supervisor.rehearse(now).request
        assert supervisor.controller
        planned, out = supervisor.controller.status[0], request.absent | request.pinned
        places = np.where(out[:, None], np.nan, supervisor.controller.places[0])
        seconds = Estimate().seconds_left(self._clock()) if planned.phase == "tidying" else 0.0
        obstruction = planned.reason or supervisor.controller.choices[0].obstruction
        return Preview(
            label=planned.label,
            places=listed_poses(places),
            seconds=round(seconds, 1),
            crowded=planned.mode == "planning",
            obstruction=obstruction,
            empty=self._vacancies(),
        )

    def _vacancies(self) -> list[EmptyPlace]:
        assert self._supervisor.controller
        scene, choice = self._supervisor.scene, self._supervisor.controller.choices[0]
        parked = {scene.kinds[scene.names.index(name)]: name for name in choice.left_over}
        return [
            EmptyPlace(kind, pose.round(4).tolist(), parked[kind], cause)
            for kind, pose, cause in choice.vacancies
        ]

    def _clock(self) -> float:
        assert self._supervisor.controller
        planned = self._supervisor.controller.status[0]
        return planned.step / self._supervisor.settings.rate if planned.phase == "tidying" else 0.0

    def _troubles(self) -> dict[str, str]:
        supervisor, tracker = self._supervisor, self._supervisor.tracker
        run = supervisor.run if supervisor.running or supervisor.state.word == "blocked" else None
        found = {}
        for index, name in enumerate(supervisor.scene.names):
            if not (run and run.request.absent[index]):
                told = run.bases.trouble(index) if run else ""
                found[name] = told if tracker.sound[index] else tracker.problem(index)
        return {name: trouble for name, trouble in found.items() if trouble}

    def _measured(self, run: Tidying, seconds: float) -> Status:
        supervisor, status = self._supervisor, self.status
        assert supervisor.controller
        scene, request = supervisor.scene, run.request
        poses = np.where(request.absent[:, None], np.nan, supervisor.poses)
        places, driven = supervisor.controller.places[0], request.driven
        if not status.running:  # whoever stands on a place fills it
            places = places[nearest_order(scene, poses, places, power=0.5)]
        there = sizes(errors(scene, poses, places) / tolerances(scene)).max(axis=1) <= 1
        there |= driven & status.tidy  # the verdict allows every layout that the model knows
        empty = [
            EmptyPlace(scene.types[k].name, places[k].astype(float).round(4).tolist(), name, cause)
            for k, name in enumerate(scene.names)
            if np.isfinite(places[k, 0]) and not there[k] and (cause := self._cause(run, k))
        ]
        choice = supervisor.controller.choices[0]
        there &= ~scene.mask(choice.left_over)  # a parking place is none of the layout's
        empty += self._vacancies()
        left = self._estimate.seconds_left(self._clock(), seconds) if status.running else 0.0
        share = seconds / (seconds + left) if status.running else float(status.tidy)
        return replace(
            status,
            label=supervisor.controller.status[0].label,
            held=status.running and bool(supervisor.hold.reason),
            placed=int((there & driven).sum()),
            total=int(driven.sum()),
            progress=round(max(status.progress, share), 3),
            seconds=round(seconds, 3),
            seconds_left=round(left, 1),
            empty=empty,
        )

    def _cause(self, run: Tidying, index: int) -> str:
        """Why an object is not at its place, or "" if it is simply on its way."""
        status, name = self.status, self._supervisor.scene.names[index]
        if run.request.pinned[index]:
            return "" if status.running else "it is pinned"
        ending = "" if status.running else f"{status.state} {status.reason}"
        return status.troubles.get(name, ending)
