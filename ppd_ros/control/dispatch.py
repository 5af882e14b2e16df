"""Decides when a run gets a timetable, waits for it, and ends a run that gets nowhere."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial

import numpy as np

from ppd_ros.control import reasons
from ppd_ros.control.bodies import Bodies
from ppd_ros.control.pilots import Pilot
from ppd_ros.control.progress import GIVE_UP, Effort, Progress
from ppd_ros.control.searches import Forked, Search, Simulated
from ppd_ros.navigation.congestion import needs_order
from ppd_ros.navigation.planner import LONGEST_SEARCH, Plan, plan, warm_up
from ppd_ros.navigation.problem import Problem
from ppd_ros.navigation.work import Work
from ppd_ros.physics.world import ABSENT, PERSON

HOME = 0.8  # tolerances within which a body is left where it stands
AT_REST, LONGEST_BRAKING = 0.06, 2.0  # of top speed, and s after which a body is taken to be so
AGAIN = 4.0  # s for a run's later searches: a wedge is sooner shaken loose by M than searched
ROUND_PEOPLE = 1.5  # s of search for a way round people, before a timetable waits for them to go


@dataclass
class Request:
    waited: float = 0.0  # s since it was made, or since the planner began
    search: Search | None = None


class Dispatcher:
    def __init__(
        self, bodies: Bodies, pilot: Pilot, seed: int, *, plans: bool, background: bool
    ) -> None:
        self._bodies, self._pilot, self._seed, self._plans = bodies, pilot, seed, plans
        self._search = Forked if background else Simulated
        self._requests: dict[int, Request] = {}
        if plans and background:
            warm_up()

    def begin(self, progress: list[Progress], effort: list[Effort]) -> None:
        """Takes new runs, and asks at once for a timetable where M alone is likely to jam."""
        self._progress, self._effort = progress, effort
        for run in range(len(progress)):
            self._dismiss(run)
        going = np.array([each.phase == "tidying" for each in progress])
        if self._plans and going.any():
            bodies, pilot = self._bodies, self._pilot
            away = bodies.misplacement(pilot.places.poses).max(axis=2) > 1
            congested = needs_order(pilot.roadmap, bodies.poses, pilot.places, away)
            congested |= (away & bodies.scene.cars).any(axis=1)
            for run in np.flatnonzero(going & congested).tolist():
                self._ask(run)

    def attend(self, run: int, period: float) -> None:
        progress = self._progress[run]
        if progress.phase != "tidying":
            self._dismiss(run)
        elif progress.hopeless:
            progress.end("blocked", f"no progress for {GIVE_UP:g} s; {self._worst(run)}")
        elif progress.mode == "planning":
            self._wait(run, period)
        elif progress.stalled and self._plans:
            self._ask(run)

    def _problem(self, run: int, *, people: bool) -> Problem:
        bodies, places = self._bodies, self._pilot.places.poses
        home = bodies.misplacement(places)[run].max(axis=1) < HOME
        person = PERSON if people else ABSENT
        roles = np.where(bodies.roles[run] == PERSON, person, bodies.duties[run])
        poses, places = (bodies.by_run(each)[run].astype(float) for each in (bodies.poses, places))
        unsure = 2 * float(np.median(bodies.by_run(bodies.uncertainty)[run, : bodies.count]))
        return Problem(bodies.scene, poses, places, roles, home, unsure)

    def _ask(self, run: int) -> None:
        self._requests[run] = Request()
        self._progress[run].switch("planning")

    def _dismiss(self, run: int) -> None:
        if (request := self._requests.pop(run, None)) and request.search:
            request.search.close()
        self._pilot.signals.post(run, None)

    def _wait(self, run: int, period: float) -> None:
        request, bodies = self._requests[run], self._bodies
        request.waited += period
        if not request.search:
            speeds = bodies.by_run(bodies.velocities / bodies.world.top_speeds)[run, : bodies.count]
            if np.abs(speeds).max() > AT_REST and request.waited < LONGEST_BRAKING:
                return
            request.waited, request.search = 0.0, self._search(partial(self._plan, run))
        if result := request.search.result(request.waited):
            self._dismiss(run)
            self._take(run, result)

    def _plan(self, run: int) -> Plan:
        seed, work = self._seed + self._effort[run].timetables, Work()
        if PERSON in self._bodies.roles[run]:
            found = plan(self._problem(run, people=True), seed, work, ROUND_PEOPLE)
            if found.timetable:
                return found
        patience = AGAIN if self._effort[run].timetables else LONGEST_SEARCH
        return plan(self._problem(run, people=False), seed, work, patience)

    def _take(self, run: int, result: Plan) -> None:
        progress, effort = self._progress[run], self._effort[run]
        if result.timetable and result.timetable.moves:
            self._pilot.follow(run, result.timetable)
            effort.timetables += 1
            progress.deadline = max(progress.deadline, result.timetable.length)
            progress.switch("following")
        elif result.timetable or effort.timetables or not progress.steered:
            progress.switch("steering")  # which may find a way that the graph does not hold
        elif result.cut_off is not None:
            progress.end("blocked", reasons.cut_off(self._snapshot(run), result.cut_off))
        else:
            progress.end("blocked", f"no order of moves was found; {self._worst(run)}")

    def _worst(self, run: int) -> str:
        return reasons.worst(self._snapshot(run))

    def _snapshot(self, run: int) -> reasons.Snapshot:
        bodies, pilot = self._bodies, self._pilot
        poses, places = (bodies.by_run(each)[run] for each in (bodies.poses, pilot.places.poses))
        misplacement = bodies.misplacement(pilot.places.poses)[run]
        routes = pilot.routes(bodies.poses, run)
        return reasons.Snapshot(
            bodies.scene, poses, places, bodies.roles[run], misplacement, routes
        )
