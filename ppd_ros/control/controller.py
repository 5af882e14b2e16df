"""The controller: M drives, by a timetable where one is needed, and the shield has the last word.

It is batched over runs, and has no clock but its own count of steps.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
import torch

from ppd_ros.control.bodies import Bodies
from ppd_ros.control.dispatch import Dispatcher
from ppd_ros.control.pilots import Pilot, PosterPilot
from ppd_ros.control.progress import Effort, Progress, Status
from ppd_ros.control.sensed import Sensed
from ppd_ros.control.terrain import Terrain
from ppd_ros.layouts.arrangements import tolerances
from ppd_ros.model.file import load_steering
from ppd_ros.model.guide import SPARE_DELAY
from ppd_ros.model.model import Model
from ppd_ros.model.poster import PosterNetwork
from ppd_ros.model.steering import FollowingNetwork
from ppd_ros.navigation.access import Obstacle
from ppd_ros.navigation.obstructions import Choice, choose
from ppd_ros.navigation.roadmap import Roadmap
from ppd_ros.physics.drives import Drives
from ppd_ros.physics.simulator import Simulator
from ppd_ros.physics.world import ABSENT, DRIVEN
from ppd_ros.safety import shaping
from ppd_ros.safety.clearances import Clearances
from ppd_ros.safety.shield import Allowance, Shield
from ppd_ros.scene.adaptation import Adaptation
from ppd_ros.shipped import shipped

FOLLOWING = "models/following.safetensors"
MATCH_EVERY = 0.5  # s
CHANGED = 0.01  # m/s or rad/s by which the shield must change a command for it to be counted


@dataclass(frozen=True)
class Options:
    period: float = 0.05  # s
    shield: bool = True
    recovery: bool = True  # whether a run may get a timetable; one with a car always may
    patient: bool = True  # otherwise a run ends as blocked at its first stall
    gain_error: float = 0.0  # share by which bases may differ from the scene's gains
    delay_error: float = 0.0  # s by which a command may act later than predicted
    people_distance: float = 0.5  # m
    least_speed: float = 0.0  # m/s below which bases do not move
    least_turn_rate: float = 0.0  # rad/s
    background: bool = False  # plan in another process, so that no step waits for it
    following: Path | None = None  # the weights that follow timetables, if not the shipped ones
    seed: int = 0


class Controller:
    effort: list[Effort]
    choices: Sequence[Choice] = ()  # of the last start
    _clock: torch.Tensor  # (runs,) s left
    _steps: int

    def __init__(self, model: Model, options: Options, runs: int = 1) -> None:
        self._model, self._options = model, options
        self._bodies = bodies = Bodies(model.scene, runs, options.people_distance)
        world, period = bodies.world, options.period
        self._simulator = Simulator(world, period)
        pilot = PosterPilot if isinstance(model.steering, PosterNetwork) else Pilot
        following = load_steering(options.following or shipped(FOLLOWING), FollowingNetwork)
        reaction = period + options.delay_error
        self._pilot = pilot(model, following, Roadmap(world), period, reaction)
        self._terrain = Terrain(bodies, self._pilot, options.background)
        self._paces = (tolerances(bodies.scene) / bodies.scene.top_speeds)[:, [0, 2]]  # s each
        self._trim = tolerances(bodies.scene)[:, 1:] / (SPARE_DELAY + reaction)
        plans = options.recovery or bool(model.scene.cars.any())
        self._dispatcher = Dispatcher(
            bodies, self._pilot, options.seed, plans=plans, background=options.background
        )
        self._drives = Drives(world.types, bodies.scene.responses * runs)
        self._shield = Shield(world, Allowance(period, options.gain_error, options.delay_error))
        self._rng = np.random.default_rng(options.seed)
        self._reset([Progress("", "tidy") for _ in range(runs)])
        self._dispatcher.begin(self._progress, self.effort)
        nowhere = np.zeros((runs, bodies.count, 3))
        self.step(Sensed(nowhere, nowhere))  # compiles every kernel before anything moves

    @property
    def status(self) -> list[Status]:
        clocks = zip(self._progress, self._clock.tolist(), strict=True)
        return [run.status(time_left, self._options.period) for run, time_left in clocks]

    @property
    def places(self) -> np.ndarray:
        """(runs, objects, 3); NaN for an object that is absent."""
        bodies = self._bodies
        absent = bodies.duties[:, : bodies.count, None] == ABSENT
        return np.where(absent, np.nan, bodies.in_frame(self._pilot.places.poses))

    @contextmanager
    def rehearsal(self) -> Iterator[None]:
        """The next `start` after the block draws the same layouts as one in it."""
        state = self._rng.bit_generator.state
        try:
            yield
        finally:
            self._rng.bit_generator.state = state

    def set_floor(self, floor: shapely.Geometry) -> None:
        """For a single run: the scene's floor less what has been sensed, with the same bounds."""
        self._terrain.set_floor(floor)

    def routes(self, run: int) -> list[np.ndarray]:
        """Each object's way to its place, as points (points, 2)."""
        bodies = self._bodies
        lines = self._pilot.routes(bodies.poses, run)[: bodies.count]
        middle, driven = bodies.scene.bounds.mean(axis=0), bodies.duties[run] == DRIVEN
        return [line[: len(line) * driven[k], :2] + middle for k, line in enumerate(lines)]

    @torch.no_grad()
    def start(
        self,
        poses: np.ndarray,
        label: str | None = None,
        absent: Collection[str] = (),
        pinned: Collection[str] = (),
        asked: Adaptation | None = None,
        obstacles: Sequence[Obstacle] = (),
    ) -> None:
        """Begins a run from each of `poses` (runs, objects, 3)."""
        model, bodies, pilot = self._model, self._bodies, self._pilot
        model = model if asked is None else model.adapted(asked)
        model.check_label(label)
        away = model.scene.mask(absent)
        poses, fixed = np.where(away[:, None], np.nan, poses), model.scene.mask(pinned) & ~away
        choices = [choose(model, start, fixed, label, self._rng, obstacles) for start in poses]
        self.choices = choices
        self._terrain.catch_up(wait=True)
        bodies.begin(poses, away, fixed)
        rows = zip(*((c.goal.places, c.goal.settled, c.taken) for c in choices), strict=True)
        pilot.begin(bodies.poses, *(bodies.padded(np.array(row)) for row in rows))
        labels = [choice.goal.label if pilot.chooses_layout else "" for choice in choices]
        self._reset([Progress(label) for label in labels])
        worst = bodies.misplacement(pilot.places.poses).max(axis=(1, 2))
        self._name_the_left_over()
        for run, excess in zip(self._progress, worst, strict=True):
            if excess <= 1:
                run.end("tidy")
        self._dispatcher.begin(self._progress, self.effort)

    @torch.no_grad()
    def step(self, sensed: Sensed) -> np.ndarray:
        """The commands (runs, objects, 3) for the next period."""
        bodies, pilot = self._bodies, self._pilot
        self._terrain.catch_up()
        bodies.sense(sensed, np.array([run.phase == "tidying" for run in self._progress]))
        state = self._simulator.observe(bodies.poses, bodies.velocities)
        self._match()
        aims = pilot.aim(state)
        self._clock = pilot.tick(self._clock - self._options.period, aims)
        wanted = bodies.by_run(pilot.commands(state, aims, self._clock))
        misplacement = bodies.misplacement(pilot.places.poses)
        wanted[~self._review(bodies.by_run(aims.needs), misplacement)] = 0.0
        # A body that stands in place may be due elsewhere.
        misplacement += bodies.by_run(pilot.signals.needs > 0)[..., None]
        return self._guard(self._shape(wanted, sensed, misplacement))[:, : bodies.count]

    def _match(self) -> None:
        self._steps += 1
        if self._steps % max(1, round(MATCH_EVERY / self._options.period)) == 0:
            alone = [run.phase == "tidying" and run.mode == "steering" for run in self._progress]
            self._pilot.reconsider(self._bodies.poses, np.array(alone) & ~self._bodies.waiting)
            self._name_the_left_over()

    def _name_the_left_over(self) -> None:
        if any(choice.parking for choice in self.choices):
            scene, pairs = self._model.scene, zip(self.choices, self.places, strict=True)
            self.choices = [choice.rematched(scene, places) for choice, places in pairs]
            for run, choice in zip(self._progress, self.choices, strict=True):
                run.obstruction = choice.obstruction

    def _review(self, work: np.ndarray, misplacement: np.ndarray) -> np.ndarray:
        """Notes each run's progress, and acts on it. Returns the runs that M goes on driving."""
        period, waiting = self._options.period, self._bodies.waiting
        beeline, worst = (misplacement * self._paces).sum(axis=2), misplacement.max(axis=(1, 2))
        # A body that sweeps through its place is not in it.
        coasting = self._bodies.coasting(self._options.delay_error) * (misplacement > 0)
        worst = np.maximum(worst, (misplacement + coasting).max(axis=(1, 2)) >= 1)
        driving = np.zeros(len(work), bool)
        for k, (run, effort) in enumerate(zip(self._progress, self.effort, strict=True)):
            mode = run.mode
            if run.phase == "tidying" and not waiting[k]:
                run.note(work[k], beeline[k], worst[k], period)
                if run.stalled and not self._options.patient:
                    run.end("blocked", "progress stopped")
                self._dispatcher.attend(k, period)
            if run.phase == "tidying":
                driving[k] = run.mode == mode != "planning"
                effort.steps += 1
                effort.planning_steps += run.mode == "planning"
                effort.following_steps += run.mode == "following"
        return driving

    def _reset(self, progress: list[Progress]) -> None:
        bodies, pilot = self._bodies, self._pilot
        start = self._simulator.observe(bodies.poses)
        self._progress, self._clock, self._steps = progress, pilot.deadline(pilot.aim(start)), 0
        self._clearances = Clearances(bodies.world, bodies.scene.clearance, start)
        self.effort = [Effort() for _ in progress]
        for run, deadline in zip(progress, self._clock.tolist(), strict=True):
            run.deadline = deadline

    def _shape(self, wanted: np.ndarray, sensed: Sensed, misplacement: np.ndarray) -> np.ndarray:
        bodies, options = self._bodies, self._options
        wanted = self._drives.limit(wanted.reshape(-1, 3)).reshape(wanted.shape)
        wanted[bodies.roles != DRIVEN] = 0.0
        if sensed.people is not None:
            keep_off = bodies.world.reach[: bodies.count].numpy() + options.people_distance
            shares = shaping.caution(sensed.poses[0], keep_off, sensed.people[0])
            wanted[0, : bodies.count] *= shares[:, None]
        eased = self._drives.ease(wanted.reshape(-1, 3), bodies.velocities, options.period)
        wanted = eased.reshape(wanted.shape)
        if sensed.caps is not None:
            wanted[:, : bodies.count] = shaping.capped(wanted[:, : bodies.count], sensed.caps)
        least = options.least_speed, options.least_turn_rate
        return shaping.out_of_dead_band(wanted, least, misplacement, self._trim, bodies.scene.cars)

    def _guard(self, wanted: np.ndarray) -> np.ndarray:
        bodies, safe = self._bodies, wanted
        if self._options.shield:
            commands = bodies.world.tensor(wanted.reshape(-1, 3))
            signals = self._pilot.signals
            clearances = self._clearances(bodies.poses, self._pilot.places, signals.passed)
            inputs = bodies.poses, bodies.velocities, commands, bodies.uncertainty, clearances
            safe = bodies.by_run(self._shield(*inputs, signals.timetabled))
        moving = (np.abs(wanted) > CHANGED).any(axis=2)
        changed = moving & (np.abs(safe - wanted) > CHANGED).any(axis=2)
        for effort, asked, cut in zip(self.effort, moving.sum(1), changed.sum(1), strict=True):
            effort.commands += int(asked)
            effort.shielded += int(cut)
        return safe.astype(float)
