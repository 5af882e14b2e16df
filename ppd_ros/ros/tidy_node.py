"""The tidy node: a shell that connects the supervisor to topics, services and parameters."""

from __future__ import annotations

import gc
import json
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from rcl_interfaces.msg import SetParametersResult
from rclpy.parameter import Parameter
from std_msgs.msg import Bool, String

from ppd_ros.errors import NotReady, PpdError
from ppd_ros.ros.commander import Commander
from ppd_ros.ros.declare import given_parameters
from ppd_ros.ros.guard import Guard
from ppd_ros.ros.heartbeat import EXITING
from ppd_ros.ros.inputs import full_name, listen, listen_to_interlocks, listen_to_sources
from ppd_ros.ros.obstacles import ObstacleTopics
from ppd_ros.ros.pace import Pace
from ppd_ros.ros.recording import LiveRecording
from ppd_ros.ros.reports import Reports, StateTopic
from ppd_ros.ros.requests import Caller, new_run_name, serve, serve_trigger
from ppd_ros.ros.session import Session, ros_time, run_node
from ppd_ros.ros.startup import change_room, read_configuration, supervise
from ppd_ros.ros.status_topics import StatusTopics
from ppd_ros.ros.zones import Zones
from ppd_ros.supervisor.parameters import (
    ASKED,
    CHANGEABLE,
    LOADED,
    NodeSettings,
    Parameters,
    fields_of,
    read_settings,
)
from ppd_ros.supervisor.state import RunState
from ppd_ros.supervisor.status import to_json

if TYPE_CHECKING:
    from ppd_ros.supervisor.supervisor import Supervisor

# s. The executor gives up Python's lock for every message, and while routes are mapped in a thread
# would wait the default 5 ms each time to get it back.
SWITCH_INTERVAL = 2e-4
NO_CLOCK = "use_sim_time is set, and time stands still on /clock"


class TidyNode:
    def __init__(
        self,
        session: Session,
        parameters: Parameters,
        supervisor: Supervisor,
        recording: LiveRecording,
        guard: Callable[[], Guard],
        values: dict[str, Any],
    ) -> None:
        """`values` are the parameters that were given or found, without the defaults."""
        self._session, self._supervisor, self._recording = session, supervisor, recording
        self._node = node = session.node
        self._settings = settings = parameters.node
        self._ask(settings)
        self._commander, self._values = Commander(node, supervisor, recording, guard), values
        self._pace = Pace(session, 1 / supervisor.settings.rate)
        self._state = StateTopic(node, recording)
        self._status = StatusTopics(node, supervisor, Zones(node, supervisor))
        self._reports = Reports(node, supervisor, self._commander.bases, self._pace, recording)
        self._obstacles = ObstacleTopics(node, supervisor, recording.write)
        self._inputs: list[Any] = []
        self._connect(parameters)
        self._emergency_topic = full_name(node, settings.emergency_stop_topic)
        listen_to_interlocks(node, settings, supervisor, self._on_interlock)
        if settings.record:  # last, so that no other refusal leaves an empty bag behind
            recording.open(settings.record)
            self._record_parameters({})
        node.add_on_set_parameters_callback(self._on_parameters)
        self._serve()

    def run(self) -> None:
        """Until a signal or an exception. Either way, the bases' last command is zero."""
        try:
            while not self._session.interrupted:
                due = self._pace.wait(self._supervisor.running)
                if due and not self._session.interrupted:
                    self._step()
                elif self._pace.stalled and self._supervisor.running:
                    self._commander.bases.stop(self._supervisor.commanded)
                self._commander.beat()
                self._commander.check()
                self._state.publish(self._current_state())
                self._status.publish(self._state.state)
                self._reports.publish(self._state.state)
                self._obstacles.update()
        finally:
            self._commander.release()
            self._state.publish(EXITING)
            self._status.publish(EXITING, at_once=True)

    def _connect(self, parameters: Parameters) -> None:
        """To the supervisor's objects."""
        node, supervisor = self._node, self._supervisor
        self._commander.connect(parameters)
        for subscription in self._inputs:
            node.destroy_subscription(subscription)
        others = set(node.subscriptions)
        listen_to_sources(node, supervisor.sources, self._recording.write)
        self._obstacles.connect()
        self._inputs = [each for each in node.subscriptions if each not in others]
        self._reports.redraw()
        self._status.describe(self._settings)

    def _serve(self) -> None:
        node = self._node
        triggers: dict[str, Callable[[], str]] = {
            "start": partial(self._start, {}),
            "stop": self._stop,
            "pause": partial(self._pause, True),
            "resume": partial(self._pause, False),
            "capture": partial(self._capture, {}),
        }
        for name, act in triggers.items():
            serve_trigger(node, f"tidy/{name}", act)
        serve(node, "tidy/run", (*ASKED, *fields_of(Caller)), self._start)
        serve(node, "tidy/preview", ASKED, self._preview)
        serve(node, "tidy/capture_as", ("label", "absent", "layouts_file"), self._capture)
        listen(node, String, "tidy/attend", self._on_attend)

    def _step(self) -> None:
        began = time.monotonic()
        commands = self._supervisor.step(ros_time(self._node))
        if time.monotonic() > began + self._supervisor.settings.watchdog_timeout:
            self._commander.bases.stop(commands)  # they are for a moment that has passed
        else:
            self._commander.bases.send(commands)

    def _current_state(self) -> RunState:
        state = self._supervisor.state
        if self._pace.stalled and state.word in ("waiting", "ready", "tidying", "paused"):
            return RunState("paused" if self._supervisor.running else "waiting", NO_CLOCK)
        if state.word == "ready" and (miswired := self._miswired(self._settings)):
            return RunState("waiting", miswired)
        return state

    def _miswired(self, settings: NodeSettings) -> str:
        """A bag that is played has no bases, and may hold an earlier node's heartbeat."""
        return "" if self._pace.simulated else self._commander.miswired(settings)

    @contextmanager
    def _asking(self, values: dict[str, Any]) -> Iterator[NodeSettings]:
        """Within the block, the supervisor has the request `values`, if the node can start it."""
        settings = read_settings(self._settings, values)
        if self._supervisor.running:
            raise PpdError(f"a run is under way ({self._supervisor.state}); stop it first")
        self._status.publish(self._current_state(), at_once=True)  # with the last run's result
        try:
            self._ask(settings, strictly=True)
            self._commander.check(every_problem=True)
            if obstacle := NO_CLOCK * self._pace.stalled or self._miswired(settings):
                raise NotReady(obstacle)
            yield settings
        finally:
            if not self._supervisor.running:
                self._ask(self._settings)

    def _start(self, values: dict[str, Any]) -> str:
        caller, now = read_settings(Caller(), values), ros_time(self._node)
        with self._asking(values) as settings:
            answer = self._supervisor.start(now, caller.lease)
        self._commander.beat()
        request = {key: getattr(settings, key) for key in ASKED}
        self._record_parameters(request)
        self._state.publish(self._supervisor.state, again=True)
        self._status.monitor.begin(caller.run or new_run_name(), request, ros_time(self._node))
        self._status.publish(self._supervisor.state, at_once=True)
        self._pace.begin()
        return answer

    def _preview(self, values: dict[str, Any]) -> str:
        with self._asking(values):
            return to_json(self._status.monitor.preview(ros_time(self._node)))

    def _pause(self, wanted: bool) -> str:
        if not self._supervisor.running:
            raise PpdError("no run is under way")
        self._supervisor.hold.pause() if wanted else self._supervisor.hold.resume()
        return "pausing" if wanted else "resuming"

    def _on_attend(self, run: String) -> None:
        if run.data == self._status.monitor.status.run:
            self._supervisor.hold.renew()

    def _stop(self) -> str:
        self._supervisor.stop(ros_time(self._node))
        self._step()
        return str(self._supervisor.state)

    def _capture(self, values: dict[str, Any]) -> str:
        settings = read_settings(self._settings, values)
        path, label = settings.layouts_file, settings.label
        if not path:
            raise PpdError("the parameter layouts_file is not set; it names the file to append to")
        if self._pace.stalled:
            raise PpdError(NO_CLOCK)
        if self._supervisor.running:
            raise PpdError("a run is under way; stop it first")
        try:
            self._supervisor.ask(absent=settings.absent)
            layout = self._supervisor.capture(ros_time(self._node), Path(path).expanduser(), label)
        finally:
            self._ask(self._settings)
        return f"captured layout {layout} in {path}"

    def _on_interlock(self, topic: str, message: Any) -> None:
        if not isinstance(message, Bool):
            self._recording.write(topic, message)
            return
        moving = self._supervisor.tracker.reckoning.commands.any()
        if moving and message.data and topic == self._emergency_topic:
            self._step()
        self._recording.write_inert(topic, message)

    def _on_parameters(self, changed: list[Parameter]) -> SetParametersResult:
        values = {parameter.name: parameter.value for parameter in changed}
        try:
            if fixed := values.keys() - set(CHANGEABLE):
                raise PpdError(f"{', '.join(fixed)} can be set only when the node is started")
            if self._supervisor.running:
                raise PpdError("a run is under way; stop it first")
            settings = read_settings(self._settings, values)
            if values.keys() & set(LOADED):
                self._load(settings, values)
            self._ask(settings)
        except PpdError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._settings, self._values = settings, self._values | values
        self._status.describe(settings)
        self._record_parameters(values)
        return SetParametersResult(successful=True)

    def _load(self, settings: NodeSettings, changed: dict[str, Any]) -> None:
        self._status.publish(self._current_state(), at_once=True)
        self._commander.release()
        parameters, self._values = change_room(self._node, self._supervisor, self._values | changed)
        self._settings = settings
        self._connect(parameters)

    def _ask(self, settings: NodeSettings, strictly: bool = False) -> None:
        """A label that the model lacks may be one to capture under; a start refuses it then."""
        label = None if settings.layouts_file and not strictly else settings.label
        adaptation = settings.adaptation(self._supervisor.scene)
        self._supervisor.ask(label, settings.absent, settings.pinned, adaptation)

    def _record_parameters(self, changed: dict[str, Any]) -> None:
        text = json.dumps(given_parameters(self._node) | changed, default=list)
        topic = full_name(self._node, "tidy/parameters")
        self._recording.write(topic, String(data=text), latched=True)


def run(session: Session) -> None:
    scene, parameters, values = read_configuration(session.node, given_parameters(session.node))
    with ExitStack() as stack:
        settings = parameters.supervisor
        guard = cache(lambda: stack.enter_context(closing(Guard(session.node, settings))))
        if parameters.commands:
            guard()  # it gets ready while the model loads
        supervisor, parameters = supervise(session.node, scene, parameters, values)
        recording = stack.enter_context(closing(LiveRecording(session.node)))
        node = TidyNode(session, parameters, supervisor, recording, guard, values)
        gc.freeze()  # a full collection of PyTorch's objects would take more than a period
        sys.setswitchinterval(SWITCH_INTERVAL)
        node.run()


def main() -> int:
    return run_node("tidy_node", "tidy", "", run)


if __name__ == "__main__":
    sys.exit(main())
