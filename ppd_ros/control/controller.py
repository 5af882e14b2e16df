"""The controller: M drives, recovery steps in when progress stops, and the shield has the last word.

It is batched over runs, and holds no clock but its own count of steps.
"""

from __future__ import annotations

from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import torch

from ppd_ros.control import people
from ppd_ros.control.obstructions import choose
from ppd_ros.control.pilots import Pilot, PosterPilot
from ppd_ros.control.progress import Effort, Progress, Status
from ppd_ros.control.rescue import Rescue, Snapshot
from ppd_ros.control.sensed import MAX_PEOPLE, PERSON_RADIUS, Sensed
from ppd_ros.control.shield import Allowance, Shield
from ppd_ros.model.arrangements import errors, tolerances
from ppd_ros.model.model import Model
from ppd_ros.model.places import survey
from ppd_ros.model.poster import PosterNetwork
from ppd_ros.model.roadmap import Roadmap
from ppd_ros.physics.drives import Drives
from ppd_ros.physics.simulator import Simulator
from ppd_ros.physics.world import ABSENT, DRIVEN, PERSON, STILL, World

MATCH_EVERY = 0.5  # s
WAKING = 0.35  # share of a base's dead band above which a command is raised to it, not dropped
CHANGED = 0.01  # m/s or rad/s by which the shield must change a command for it to be counted


@dataclass(frozen=True)
class Options:
    period: float = 0.05  # s
    shield: bool = True
    recovery: bool = True
    gain_error: float = 0.0  # share by which bases may differ from the scene's gains
    delay_error: float = 0.0  # s by which a command may act later than predicted
    people_distance: float = 0.5  # m
    least_speed: float = 0.0  # m/s below which bases do not move
    least_turn_rate: float = 0.0  # rad/s
    background: bool = False  # plan recovery in a thread, so that no step waits for it
    seed: int = 0


class Controller:
    def __init__(self, model: Model, options: Options, runs: int = 1) -> None:
        self._model, self._options, self._runs = model, options, runs
        self._count = len(model.scene.names)
        # Only a single room is ever live, and batches are not slowed by empty slots for people.
        scene = people.with_people(model.scene, MAX_PEOPLE * (runs == 1), options.people_distance)
        self._world = world = World([scene] * runs)
        self._roles = world.roles.numpy().reshape(runs, -1)
        self._roles[:] = ABSENT
        self._roadmap, self._simulator = Roadmap(world), Simulator(world, options.period)
        allowance = Allowance(options.period, options.gain_error, options.delay_error)
        self._shield, self._drives = (
            Shield(world, allowance),
            Drives(world.types, scene.responses * runs),
        )
        pilot = PosterPilot if isinstance(model.steering, PosterNetwork) else Pilot
        self._pilot = pilot(model, self._roadmap)
        self._reach = np.array([kind.footprint.reach for kind in scene.types])
        self._tolerances = tolerances(scene)
        self._rng = np.random.default_rng(options.seed)
        workers = ThreadPoolExecutor(1, "recovery") if options.background else None
        self._rescue = Rescue(scene, options.period, workers, enabled=options.recovery)
        self._warm_up()

    @property
    def status(self) -> list[Status]:
        period = self._options.period
        return [
            Status(
                run.phase,
                run.reason,
                round(float(left) / period),
                round(max(run.deadline, float(left)) / period),
                run.label,
                run.recovering,
            )
            for run, left in zip(self._progress, self._clock, strict=True)
        ]

    @property
    def places(self) -> np.ndarray:
        """(runs, objects, 3)"""
        return self._objects(self._world.in_frame(self._pilot.places.poses))

    def routes(self, run: int) -> list[np.ndarray]:
        """Each object's way to its place round the walls, as points (points, 2)."""
        world, places = self._world, self._pilot.places
        corners = [self._poses, *self._roadmap.follow(self._poses, places.ends, places.to_go)]
        lines = np.stack([self._objects(world.in_frame(c))[run] for c in (*corners, places.poses)])
        return [
            lines[:, k, :2] if self._base_roles[run, k] == DRIVEN else lines[:0, k, :2]
            for k in range(self._count)
        ]

    @torch.no_grad()
    def start(
        self,
        poses: np.ndarray,
        label: str | None = None,
        absent: Collection[str] = (),
        pinned: Collection[str] = (),
    ) -> None:
        """Begins a run from each of `poses` (runs, objects, 3)."""
        away, fixed = self._model.scene.mask(absent), self._model.scene.mask(pinned)
        poses, fixed = np.where(away[:, None], np.nan, poses), fixed & ~away
        self._model.check_label(label)
        choices = [choose(self._model, start, fixed, label, self._rng) for start in poses]
        roles = np.select([away, fixed], [ABSENT, STILL], DRIVEN)
        self._roles[:] = self._base_roles = self._padded(np.tile(roles, (self._runs, 1)))
        world, pilot = self._world, self._pilot
        places = self._padded(np.array([choice.goal.places for choice in choices]))
        pilot.places = survey(self._roadmap, world.local(places))
        pilot.free = ~self._flags([choice.goal.settled for choice in choices])
        pilot.taken = self._flags([choice.taken for choice in choices])
        self._poses, self._steps = world.local(self._padded(poses)), 0
        pilot.reconsider(self._poses, np.ones(self._runs, bool))
        self._clock = pilot.deadline(pilot.aim(self._simulator.observe(self._poses)))
        self.effort = [Effort() for _ in choices]
        self._progress = [
            Progress(choice.goal.label * (type(pilot) is Pilot), deadline=float(deadline))
            for choice, deadline in zip(choices, self._clock, strict=True)
        ]
        worst = self._misplacement().max(axis=1)
        for run, choice, excess in zip(self._progress, choices, worst, strict=True):
            if excess <= 1:
                run.end("tidy")
            elif choice.obstruction:
                run.end("blocked", choice.obstruction)

    def pin(self, run: int, index: int) -> None:
        """Gives an object up: the others tidy around it."""
        self._base_roles[run, index] = STILL
        self._pilot.free[self._world.span(run)] = True
        self._progress[run].hand_back()

    @torch.no_grad()
    def step(self, sensed: Sensed) -> np.ndarray:
        """The commands (runs, objects, 3) for the next period."""
        pilot, period = self._pilot, self._options.period
        velocities, uncertainty = self._take_in(sensed)
        state = self._simulator.observe(self._poses, velocities)
        self._steps += 1
        held = (self._roles != self._base_roles)[:, : self._count].any(axis=1)
        if self._steps % max(1, round(MATCH_EVERY / period)) == 0:
            steered = [run.phase == "tidying" and not run.recovering for run in self._progress]
            pilot.reconsider(self._poses, np.array(steered) & ~held)
        aims = pilot.aim(state)
        self._clock = pilot.tick(self._clock - period, aims)
        wanted = pilot.commands(state, aims, self._clock).numpy().reshape(self._runs, -1, 3)
        misplacement = self._misplacement()
        work = aims.needs.view(self._runs, -1).sum(dim=1).tolist()
        for k, run in enumerate(self._progress):
            if run.phase == "tidying" and not held[k]:
                run.note(work[k], misplacement[k].max(), period)
                if run.in_trouble:
                    instead = self._attend(k, misplacement[k], uncertainty)
                    wanted[k] = wanted[k] if instead is None else instead
            if run.phase != "tidying" or (held[k] and run.recovering):
                wanted[k] = 0.0
            else:
                self.effort[k].steps += 1
                self.effort[k].recovery_steps += run.recovering
        return self._objects(self._finish(wanted, sensed, velocities, uncertainty))

    def _attend(
        self, run: int, misplacement: np.ndarray, uncertainty: torch.Tensor
    ) -> np.ndarray | None:
        span, pilot = self._world.span(run), self._pilot
        if self._progress[run].recoveries:  # objects that stood in place may now swap too
            pilot.free[span] = True
        poses, places = self._poses[span].numpy(), pilot.places.poses[span].numpy()
        unsure = float(uncertainty[span][: self._count].median())
        now = Snapshot(poses, places, self._roles[run], misplacement, 2 * unsure)
        return self._rescue.attend(self._progress[run], now)

    def _take_in(self, sensed: Sensed) -> tuple[torch.Tensor, torch.Tensor]:
        """Sets the poses and roles of all bodies; returns their velocities and uncertainty."""
        poses, velocities = self._padded(sensed.poses), self._padded(sensed.velocities)
        uncertainty = np.zeros(self._roles.shape)
        self._roles[:] = self._base_roles
        if sensed.uncertainty is not None:
            uncertainty[:, : self._count] = sensed.uncertainty
        if sensed.held is not None:
            self._roles[self._padded(sensed.held) & (self._roles == DRIVEN)] = STILL
        if sensed.people is not None:
            slots = np.s_[:, self._count : self._count + sensed.people.shape[1]]
            poses[slots][..., :2], velocities[slots][..., :2] = np.split(
                sensed.people[..., :4], 2, -1
            )
            uncertainty[slots] = (sensed.people[..., 4] - PERSON_RADIUS).clip(min=0)
            self._roles[slots] = np.where(np.isfinite(sensed.people).all(axis=-1), PERSON, ABSENT)
        self._roles[[run.phase != "tidying" for run in self._progress]] = ABSENT  # to save work
        self._poses = self._world.local(poses)
        tensors = np.nan_to_num(velocities.reshape(-1, 3)), np.nan_to_num(uncertainty.ravel())
        return self._world.tensor(tensors[0]), self._world.tensor(tensors[1])

    def _finish(
        self, wanted: np.ndarray, sensed: Sensed, velocities: torch.Tensor, unsure: torch.Tensor
    ) -> np.ndarray:
        """Fits `wanted` to the bases and to the people about, and puts it through the shield."""
        options = self._options
        wanted = self._drives.limit(wanted.reshape(-1, 3)).reshape(wanted.shape)
        wanted[self._roles != DRIVEN] = 0.0
        if sensed.people is not None:
            around = self._reach[: self._count], sensed.people[0], options.people_distance
            wanted[0, : self._count] *= people.caution(sensed.poses[0], *around)[:, None]
        for axes, least in ((np.s_[:2], options.least_speed), (np.s_[2:], options.least_turn_rate)):
            size = np.linalg.norm(wanted[..., axes], axis=-1, keepdims=True)
            wanted[..., axes] *= (size > WAKING * least) * np.maximum(1, least / (size + 1e-12))
        safe = wanted
        if options.shield:
            commands = self._world.tensor(wanted.reshape(-1, 3))
            safe = self._shield(self._poses, velocities, commands, unsure, self._clearances())
            safe = safe.numpy().reshape(wanted.shape).astype(float)
        moving = (np.abs(wanted) > CHANGED).any(axis=2)
        changed = moving & (np.abs(safe - wanted) > CHANGED).any(axis=2)
        for effort, asked, cut in zip(self.effort, moving.sum(1), changed.sum(1), strict=True):
            effort.commands += int(asked)
            effort.shielded += int(cut)
        return safe

    def _clearances(self) -> torch.Tensor:
        """The scene's clearance, or less for a body that is close to a tighter place."""
        places, clearance = self._pilot.places, self._model.scene.clearance
        distance = (self._poses - places.poses)[:, :2].norm(dim=1)
        near = distance < places.entries.norm(dim=1) + 0.3
        return torch.where(
            near & (places.gaps < clearance + 0.005), 0.5 * places.gaps, clearance
        ).clamp(min=0.002)

    def _misplacement(self) -> np.ndarray:
        """How far each driven body is from its place, in tolerances: (runs, bodies)."""
        poses, places = (
            p.numpy().reshape(self._runs, -1, 3) for p in (self._poses, self._pilot.places.poses)
        )
        error = errors(self._world.rooms[0], poses, places) / self._tolerances
        excess = np.maximum(np.hypot(error[..., 0], error[..., 1]), np.abs(error[..., 2]))
        return excess * (self._base_roles == DRIVEN)

    def _padded(self, values: np.ndarray) -> np.ndarray:
        """`values` (runs, objects, ...) with zeros in the slots for people."""
        result = np.zeros((*self._roles.shape, *values.shape[2:]), values.dtype)
        result[:, : self._count] = values
        return result

    def _flags(self, rows: list[np.ndarray]) -> torch.Tensor:
        return torch.from_numpy(self._padded(np.array(rows)).ravel())

    def _objects(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(self._runs, -1, 3)[:, : self._count]

    def _warm_up(self) -> None:
        """Compiles every kernel before anything moves."""
        first = self._model.arrangements[0]
        self._base_roles = self._roles.copy()
        self._poses = self._pilot.places.poses
        self._progress = [Progress(first.label, "tidy") for _ in range(self._runs)]
        self._clock, self._steps = torch.zeros(self._runs), 0
        self.effort = [Effort() for _ in range(self._runs)]
        poses = np.tile(first.mean, (self._runs, 1, 1))
        self.step(Sensed(poses, np.zeros_like(poses)))
