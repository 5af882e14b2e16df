"""Decides what happens to a run that has stopped making progress: recovery, or the end."""

from __future__ import annotations

from concurrent.futures import Executor, Future
from dataclasses import dataclass

import numpy as np

from ppd_ros.control.follower import Follower
from ppd_ros.control.pathfinder import Pathfinder, path_through
from ppd_ros.control.progress import GIVE_UP, Progress
from ppd_ros.control.recovery import Jam, Plan, Planner
from ppd_ros.physics.world import PERSON, STILL
from ppd_ros.scene.scene import Scene

OUT_OF_PLACE = 0.7  # tolerances
UNDER_WAY = 0.005  # m by which a sensed pose grows less certain once the object moves
IN_THE_WAY = 0.15  # m from the straight way to its place


@dataclass(frozen=True)
class Snapshot:
    """One run at one step. Poses are the kernels'."""

    poses: np.ndarray
    places: np.ndarray
    roles: np.ndarray
    misplacement: np.ndarray  # in tolerances
    uncertainty: np.ndarray  # m


class Rescue:
    def __init__(
        self, scene: Scene, period: float, workers: Executor | None, enabled: bool
    ) -> None:
        self._scene, self._period, self._workers, self._enabled = scene, period, workers, enabled
        self._reach = scene.reach
        self._rng = np.random.default_rng(0)
        self._finder = Pathfinder(scene)
        if enabled:
            self._finder.warm_up()

    def attend(self, run: Progress, now: Snapshot, wanted: np.ndarray) -> np.ndarray:
        """The commands that M `wanted`, with recovery's in place of some."""
        if not run.recovering and run.hopeless:
            run.end("blocked", self._explain(now))
        elif not run.recovering and self._enabled:
            run.planning = self._plan(run, now)
            run.recoveries += 1
        if run.planning and run.planning.done():
            plan, run.planning = run.planning.result(), None
            if plan.cut_off and not plan.paths and PERSON not in now.roles and run.recoveries > 1:
                body, others = next(iter(plan.cut_off.items()))
                run.end("blocked", self._sentence(body, others, now))
            else:
                run.follower = Follower(self._scene, plan.paths)
        if run.follower and run.follower.over:
            run.hand_back()
        if run.follower:
            return run.follower.step(now.poses, wanted, self._period)
        return np.zeros_like(wanted) if run.planning else wanted

    def _plan(self, run: Progress, now: Snapshot) -> Future[Plan]:
        thorough, out_of_place = run.recoveries > 1, now.misplacement > OUT_OF_PLACE
        held_up = out_of_place & run.held_up
        stuck = np.flatnonzero(held_up if held_up.any() and not thorough else out_of_place)
        # Large objects first, as they are the easiest to lock out; then in any order that is new.
        urgency = self._reach[stuck] + 0.01 * np.log(now.misplacement[stuck])
        urgency *= self._rng.lognormal(0, 0.3 * run.recoveries, len(stuck))
        jam = Jam(
            now.poses.astype(float),
            now.places.astype(float),
            now.roles.copy(),
            stuck[np.argsort(-urgency)].tolist(),
            now.uncertainty + UNDER_WAY * now.uncertainty.any(),
            thorough,
        )
        if self._workers:
            return self._workers.submit(Planner(self._finder, jam).plan)
        done: Future[Plan] = Future()
        done.set_result(Planner(self._finder, jam).plan())
        return done

    def _explain(self, now: Snapshot) -> str:
        body = int(now.misplacement.argmax())
        straight = path_through(body, np.array([now.poses[body], now.places[body]]), 0.0)
        gaps = self._finder.gaps(straight, now.poses, now.roles, now.uncertainty).min(axis=0)
        others = [int(k) for k in gaps.argsort()[:3] if gaps[k] < IN_THE_WAY]
        return f"no progress for {GIVE_UP:g} s; {self._sentence(body, others, now)}"

    def _sentence(self, body: int, others: list[int], now: Snapshot) -> str:
        names = self._scene.names
        causes = [names[k] + " (pinned)" * bool(now.roles[k] == STILL) for k in others]
        distance = np.linalg.norm((now.poses - now.places)[body, :2])
        way = ", ".join(dict.fromkeys(causes)) or "no object, only the room itself"
        return f"{names[body]} is {distance:.2f} m from its place; in its way: {way}"
