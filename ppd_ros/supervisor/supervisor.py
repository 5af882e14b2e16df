"""Everything that the node decides, with no ROS in it and with the time as an argument.

The node, replay and the simulated room all run this class. Feed it messages as they come, call
`step` once a period, and send exactly the commands that it returns.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from ppd_ros.control.sensed import MAX_PEOPLE
from ppd_ros.errors import NotReady, PpdError
from ppd_ros.model.model import Model
from ppd_ros.obstacles.layer import ObstacleLayer
from ppd_ros.obstacles.settings import Senses
from ppd_ros.scene.adaptation import AS_TAUGHT, Adaptation
from ppd_ros.scene.scene import Scene
from ppd_ros.scene.tables import append_layout
from ppd_ros.sensing.clocks import SteadyClock
from ppd_ros.sensing.frames import FrameError
from ppd_ros.sensing.messages import frame_name, read_points, read_stamp
from ppd_ros.sensing.source import Reading
from ppd_ros.sensing.source_settings import SourceSettings
from ppd_ros.sensing.sources import Sources
from ppd_ros.sensing.tracking import Tracker
from ppd_ros.supervisor import readiness
from ppd_ros.supervisor.health import OK, Health, object_health
from ppd_ros.supervisor.hold import Hold
from ppd_ros.supervisor.interlocks import Interlocks
from ppd_ros.supervisor.outcome import Outcome
from ppd_ros.supervisor.run import RESUME_AFTER, Request, Tidying
from ppd_ros.supervisor.settings import SupervisorSettings
from ppd_ros.supervisor.setup import aiming_closer, make_controller, with_real_bases
from ppd_ros.supervisor.state import RunState

Commands = dict[int, tuple[float, float, float]]  # by object: forward, left [m/s], turn [rad/s]

BURST = 0.4  # s of zeros after a run; one message may be lost, and some bases never time out


class Supervisor:
    """`now` is always the node's clock [s], which may jump. Refusals are `PpdError`s."""

    def __init__(
        self,
        scene: Scene,
        model: Model | None = None,
        settings: SupervisorSettings | None = None,
        sources: Sequence[SourceSettings] | None = None,
        background: bool = False,
        senses: Senses | None = None,
    ) -> None:
        """Without a model it only captures. `background` plans beside the control steps."""
        self.settings, self._background = settings or SupervisorSettings(), background
        self.people = np.empty((0, 5))  # x, y, vx, vy, radius
        self.hold = Hold()
        self._clock = SteadyClock()
        self._interlocks = Interlocks(self.settings)
        self._outcome: Outcome | None = None  # of the last run or stop, while it is still true
        self._zeros_left = 0
        self.load(scene, model, sources, senses)

    def load(
        self,
        scene: Scene,
        model: Model | None,
        sources: Sequence[SourceSettings] | None = None,
        senses: Senses | None = None,
    ) -> None:
        """Takes a room, between runs. A refusal changes nothing, and a stop stays in force."""
        settings, given, scene = self.settings, scene, with_real_bases(scene, self.settings)
        model = model.with_scene(scene) if model else None
        if model and model.scene.names != scene.names:
            raise ValueError("the scene must list its objects in the model's order")
        controller = make_controller(model, settings, self._background) if model else None
        sources = sources or [SourceSettings()] * len(scene.names)

        def observe(index: int, reading: Reading, now: float) -> None:
            if self.scene is scene:  # messages for an earlier room may still be queued
                self.observe(index, reading, now)

        heard = Sources(scene, sources, observe)
        tracker = Tracker(
            scene,
            [source.quiet_at_rest for source in sources],
            period=1 / settings.rate,
            timeout=settings.pose_timeout,
            gain_error=settings.gain_error,
            delay_error=settings.delay_error,
        )
        layer = ObstacleLayer(scene, heard, tracker, self._clock, senses or Senses(), MAX_PEOPLE)
        if hasattr(self, "obstacles"):
            layer.inherit(self.obstacles)
        self.scene: Scene = scene
        self.obstacles: ObstacleLayer = layer
        self.given_scene, self.model, self.controller = given, model, controller
        self.sources, self.tracker = heard, tracker
        self._run: Tidying | None = None  # the one under way, or the last
        if self._outcome and self._outcome.state.word != "stopped":
            self._outcome = None
        self._readiness = RunState("waiting", "for the first poses")
        self._aimed_for = np.zeros(len(scene.names))
        self.ask()

    def observe(self, index: int, reading: Reading, now: float) -> None:
        now = self._clock(now)
        if self._clock.shift and reading.stamp:
            reading = reading._replace(stamp=reading.stamp + self._clock.shift)
        self.tracker.feeds[index].hear(reading, now)

    def receive_people(self, message: Any, now: float) -> None:
        """A `PoseArray` of everyone in sight."""
        people, frame = read_points(message), frame_name(message.header.frame_id)
        try:
            placed = self.sources.locate(frame, people, now)
        except FrameError as error:
            self._interlocks.people.refuse(str(error))
            return
        points = np.array([person[:2] for person in placed]).reshape(-1, 2)
        self.observe_people(points, read_stamp(message), now)

    def observe_people(self, points: np.ndarray, stamp: float, now: float) -> None:
        now = self._clock(now)
        self._interlocks.people.hear(points, stamp and stamp + self._clock.shift, now)

    def emergency_stop(self, engaged: bool, now: float) -> None:
        """Releasing it moves nothing: that takes a new `start`."""
        if engaged and not self._interlocks.emergency:
            self.stop(now, "by the emergency stop")
        elif self._interlocks.emergency and not engaged:
            self._outcome = Outcome(
                RunState("stopped", "by the emergency stop, now released"), self.tracker.poses
            )
        self._interlocks.emergency = engaged

    def dead_man(self, held: bool, now: float) -> None:
        self._interlocks.held_at = self._clock(now) if held else -math.inf

    def unguarded(self, reason: str) -> None:
        """Says why no watchdog would stop the bases, which forbids motion, or "" if one would."""
        self._interlocks.unguarded = reason

    def forbidden(self, now: float) -> str:
        """Why nothing may move at present, whatever the poses are, or ""."""
        now, interlocks = self._clock(now), self._interlocks
        emergency = "the emergency stop is engaged" * interlocks.emergency
        floor = self.obstacles.fault(now, self._request.absent)
        return emergency or interlocks.fault(now) or floor or interlocks.dead_man(now)

    def ask(
        self,
        label: str | None = None,
        absent: Sequence[str] = (),
        pinned: Sequence[str] = (),
        adaptation: Adaptation = AS_TAUGHT,
    ) -> None:
        """Sets what runs are to do, from the next `start` on."""
        if self.model:
            self.model.adapted(adaptation).check_label(label)
        request = Request(
            label or None, self.scene.mask(absent), self.scene.mask(pinned), adaptation
        )
        if both := sorted({*absent} & {*pinned}):
            raise PpdError(f"{both[0]} is both absent and pinned; it can be only one")
        if request.absent.all():
            raise PpdError("every object is absent; at least one must be there")
        self._request = request

    def rehearse(self, now: float) -> Tidying:
        """Plans the run that `start` would begin, and leaves the plan in the controller."""
        if self._zeros_left and not self.running:
            raise NotReady("the bases are being stopped")  # planning would hold up their zeros
        return self._plan(now, rehearsal=True)

    def _plan(self, now: float, rehearsal: bool = False) -> Tidying:
        if not (self.model and self.controller):
            raise PpdError("there is no model, so this node only captures")
        if self._interlocks.emergency:
            raise PpdError("the emergency stop is engaged")
        if self.running:
            raise PpdError(f"a run is under way ({self.state}); stop it first")
        now = self._clock(now)
        self.tracker.update(now, running=False)
        if hindrance := self._hindrance(now):
            raise NotReady(hindrance)
        accuracy = np.round([feed.accuracy for feed in self.tracker.feeds], 2)
        if (accuracy != self._aimed_for).any():
            aiming, self._aimed_for = aiming_closer(self.model, accuracy), accuracy
            self.controller = make_controller(aiming, self.settings, self._background)
        with self.controller.rehearsal() if rehearsal else nullcontext():
            return Tidying(
                self.model,
                self.controller,
                self.tracker,
                self.settings,
                self._request,
                self.obstacles,
            )

    def start(self, now: float, lease: float = 0.0) -> str:
        """Begins a run from where things are. A `lease` [s] is as for `Hold`."""
        run = self._plan(now)
        assert self.controller
        label = self.controller.status[0].label
        goal = f"the layout {label}" if label else "a tidy layout"
        self._run, self._outcome, self.hold = run, None, Hold(lease)
        if self.settings.dry_run:
            self._finish(
                RunState("ready", f"dry run: showing the way to {goal}; nothing will move")
            )
            return self.state.reason
        return f"tidying to {goal}"

    def stop(self, now: float, reason: str = "on request") -> None:
        """Stops everything until the next `start`."""
        if not self._interlocks.emergency:
            self._finish(RunState("stopped", reason))

    def capture(self, now: float, path: Path, label: str) -> str:
        """Appends the room as it stands to a layouts file, and returns the new layout's name."""
        if self.running:
            raise PpdError("a run is under way; stop it first")
        self.tracker.update(self._clock(now), running=False)
        poses = readiness.standing_poses(self.scene, self.tracker, self._request)
        absent = np.array(self.scene.names)[self._request.absent].tolist()
        return append_layout(path, self.scene, label, poses, absent)

    def step(self, now: float, sent: np.ndarray | None = None) -> Commands:
        """What to publish. A replay gives the commands (objects, 3) that were `sent` instead."""
        now = self._clock(now)
        if stall := self._interlocks.stall(now, bool(self.tracker.reckoning.commands.any())):
            self.tracker.excuse(now + RESUME_AFTER)
        self.tracker.update(now, self.running)
        self.obstacles.update(now, self._request.absent)
        seen = self._interlocks.people, self.obstacles.sight.people
        when = now + max(response.delay for response in self.scene.responses)
        people = [each.predict(when, self.settings.person_radius) for each in seen]
        self.people = np.concatenate(people)[:MAX_PEOPLE]
        commands = None
        if self._run and self.running:
            fault = self._fault(self._run.request, now)
            withheld = self.hold.check(now) or self._interlocks.dead_man(now) or stall
            commands = self._run.step(now, self.people, fault, withheld)
            if self._run.over:
                self._finish(self._run.state)
        else:
            self._idle(now)
        if commands is None:
            commands = np.zeros_like(self.tracker.poses)
        self.tracker.sent(commands if sent is None else sent)
        indices, rows = self.commanded, commands.tolist()
        self._zeros_left = max(self._zeros_left - 1, 0)
        return {index: tuple(rows[index]) for index in indices}

    @property
    def state(self) -> RunState:
        if self._outcome:
            return self._outcome.state
        return self._run.state if self._run and not self._run.over else self._readiness

    @property
    def run(self) -> Tidying | None:
        return self._run

    @property
    def running(self) -> bool:
        return self.state.running

    @property
    def commanded(self) -> list[int]:
        """The objects that get commands at present, and so need zeros if the node exits."""
        if self.settings.dry_run or not self.model or not (self.running or self._zeros_left):
            return []
        return np.flatnonzero(~(self._run.asked if self._run else self._request).absent).tolist()

    @property
    def poses(self) -> np.ndarray:
        return self.tracker.poses

    @property
    def places(self) -> np.ndarray | None:
        """The destination of the run under way, or of the last."""
        return self.controller.places[0] if self._run and self.controller else None

    def routes(self) -> list[np.ndarray]:
        shown = self.running or (self._run and self.settings.dry_run)
        return self.controller.routes(0) if shown and self.controller else []

    def health(self) -> list[Health]:
        request = self._run.request if self._run and self.running else self._request
        report = []
        for index, (name, kind) in enumerate(zip(self.scene.names, self.scene.types, strict=True)):
            trouble = self._run.bases.trouble(index) if self._run else ""
            health = object_health(self.tracker, index, name, kind, trouble)
            report.append(Health(name, OK, "absent", {}) if request.absent[index] else health)
        return report

    def _finish(self, outcome: RunState) -> None:
        self._outcome = Outcome(outcome, self.tracker.poses)
        self._zeros_left = math.ceil(BURST * self.settings.rate)

    def _fault(self, request: Request, now: float) -> str:
        unseen = readiness.unseen(self.scene, self.tracker, request)
        return unseen or self._interlocks.fault(now) or self.obstacles.fault(now, request.absent)

    def _hindrance(self, now: float) -> str:
        """Why a run could not start."""
        if (fault := self._fault(self._request, now)) or not self.model:
            return fault
        room = self.scene, self.tracker, self._request
        unready = self.obstacles.unready(now, self._request.driven)
        return readiness.coarse(*room) or unready or readiness.moving(*room)

    def _idle(self, now: float) -> None:
        outcome, run = self._outcome, self._run
        if outcome and outcome.state.word == "tidy" and run and self.model:
            outcome.unseen = readiness.unseen(self.scene, self.tracker, run.request)
            model = self.model.adapted(run.request.adaptation)
            if outcome.disturbed(now, model, self.tracker.poses, run.request):
                self._outcome = None
        if not self._outcome:
            hindrance = self._hindrance(now)
            ready = RunState("ready", "to start" if self.model else "to capture")
            self._readiness = RunState("waiting", hindrance) if hindrance else ready
