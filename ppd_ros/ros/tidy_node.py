"""The tidy node: a shell that connects the supervisor to topics, services and parameters."""

from __future__ import annotations

import gc
import itertools
import json
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from rcl_interfaces.msg import SetParametersResult
from rclpy.parameter import Parameter
from std_msgs.msg import Bool, String
from std_srvs.srv import Trigger

from ppd_ros.errors import PpdError
from ppd_ros.ros.bases import BaseLinks
from ppd_ros.ros.declare import given_parameters
from ppd_ros.ros.guard import Guard
from ppd_ros.ros.heartbeat import EXITING, Heartbeat
from ppd_ros.ros.inputs import full_name, listen_to_interlocks, listen_to_sources
from ppd_ros.ros.pace import Pace
from ppd_ros.ros.recording import LiveRecording
from ppd_ros.ros.reports import Reports, StateTopic
from ppd_ros.ros.session import Session, ros_time, run_node
from ppd_ros.ros.startup import read_configuration, supervise
from ppd_ros.supervisor.parameters import CHANGEABLE, NodeSettings, Parameters, read_settings
from ppd_ros.supervisor.state import RunState, describe

if TYPE_CHECKING:
    from ppd_ros.supervisor.supervisor import Supervisor

LOOKS_PER_STEP = 4  # bases whose subscribers are looked up in one period
# s. The executor gives up Python's lock for every message, and while recovery plans in its thread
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
        guard: Guard | None,
    ) -> None:
        """A node without a `guard` can never command, and has no publishers with which to."""
        self._session, self._supervisor, self._recording = session, supervisor, recording
        self._node = node = session.node
        self._settings = settings = parameters.node
        self._ask(settings)
        self._guard = guard
        self._bases = BaseLinks(node, parameters.bases if guard else [], recording.write_inert)
        self._unchecked = itertools.cycle(self._bases.each)
        self._heartbeat = Heartbeat(node, self._bases)
        self._pace = Pace(session, 1 / supervisor.settings.rate)
        self._state = StateTopic(node, recording)
        self._reports = Reports(node, supervisor, self._bases, self._pace, recording)
        listen_to_sources(node, supervisor.sources, recording.write)
        self._emergency_topic = full_name(node, settings.emergency_stop_topic)
        listen_to_interlocks(node, settings, supervisor, self._on_interlock)
        if settings.record:  # last, so that no other refusal leaves an empty bag behind
            recording.open(settings.record)
            self._record_parameters({})
        node.add_on_set_parameters_callback(self._on_parameters)
        services = {"start": self._start, "stop": self._stop, "capture": self._capture}
        for name, act in services.items():
            node.create_service(Trigger, f"tidy/{name}", partial(_answer, act))

    def run(self) -> None:
        """Until a signal or an exception. Either way, the bases' last command is zero."""
        try:
            while not self._session.interrupted:
                due = self._pace.wait(self._supervisor.running)
                if due and not self._session.interrupted:
                    self._step()
                elif self._pace.stalled:
                    self._hold()
                self._beat()
                for base in itertools.islice(self._unchecked, LOOKS_PER_STEP):
                    if base.problem or not self._supervisor.running:
                        base.discover()
                self._check_guard()
                self._state.publish(self._current_state())
                self._reports.publish(self._state.state)
        finally:
            self._bases.stop(commanded := self._supervisor.commanded)
            self._beat(last=True)
            self._bases.stop_for_good(commanded)
            self._state.publish(EXITING)

    def _step(self) -> None:
        began = time.monotonic()
        commands = self._supervisor.step(ros_time(self._node))
        if time.monotonic() > began + self._supervisor.settings.watchdog_timeout:
            self._bases.stop(commands)  # they are for a moment that has passed
        else:
            self._bases.send(commands)

    def _beat(self, last: bool = False) -> None:
        commanding = bool(self._supervisor.commanded) and not last
        if self._guard:
            self._guard.beat(self._bases, commanding)
        self._heartbeat.beat(commanding)

    def _check_guard(self) -> None:
        if self._guard:
            self._supervisor.unguarded(self._guard.problem(self._bases))

    def _hold(self) -> None:
        if self._supervisor.running:
            self._bases.stop(self._supervisor.commanded)

    def _current_state(self) -> RunState:
        state = self._supervisor.state
        if self._pace.stalled and state.word in ("waiting", "ready", "tidying", "paused"):
            return RunState("paused" if self._supervisor.running else "waiting", NO_CLOCK)
        if state.word == "ready" and (miswired := self._miswired()):
            return RunState("waiting", miswired)
        return state

    def _miswired(self) -> str:
        """What forbids a start that only the ROS graph shows."""
        # A bag that is played has no bases, and may hold an earlier node's heartbeat.
        if self._pace.simulated or not self._bases.each:
            return ""
        if self._heartbeat.rivalled:
            return "another tidy node runs in this namespace; end one of them"
        names = self._supervisor.scene.names
        driven = ~np.isin(names, [*self._settings.absent, *self._settings.pinned])
        return describe(names, driven, lambda index: self._bases.each[index].problem)

    def _start(self) -> str:
        if self._pace.stalled:
            raise PpdError(NO_CLOCK)
        if not self._supervisor.running:
            for base in self._bases.each:
                if base.problem:
                    base.discover()
            if miswired := self._miswired():
                raise PpdError(miswired)
        self._check_guard()
        self._ask(self._settings, starting=True)
        answer = self._supervisor.start(ros_time(self._node))
        self._beat()
        self._state.publish(self._supervisor.state, again=True)
        self._pace.begin()
        return answer

    def _stop(self) -> str:
        self._supervisor.stop(ros_time(self._node))
        self._step()
        return str(self._supervisor.state)

    def _capture(self) -> str:
        path, label = self._settings.layouts_file, self._settings.label
        if not path:
            raise PpdError("the parameter layouts_file is not set; it names the file to append to")
        if self._pace.stalled:
            raise PpdError(NO_CLOCK)
        layout = self._supervisor.capture(ros_time(self._node), Path(path).expanduser(), label)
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
            self._ask(settings)
        except PpdError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self._settings = settings
        self._record_parameters(values)
        return SetParametersResult(successful=True)

    def _ask(self, settings: NodeSettings, starting: bool = False) -> None:
        """A label that the model lacks may be one to capture under; `start` refuses it then."""
        label = None if settings.layouts_file and not starting else settings.label
        adaptation = settings.adaptation(self._supervisor.scene)
        self._supervisor.ask(label, settings.absent, settings.pinned, adaptation)

    def _record_parameters(self, changed: dict[str, Any]) -> None:
        text = json.dumps(given_parameters(self._node) | changed, default=list)
        topic = full_name(self._node, "tidy/parameters")
        self._recording.write(topic, String(data=text), latched=True)


def _answer(
    act: Callable[[], str], _: Trigger.Request, reply: Trigger.Response
) -> Trigger.Response:
    try:
        reply.success, reply.message = True, act()
    except PpdError as error:
        reply.success, reply.message = False, str(error)
    return reply


def run(session: Session) -> None:
    scene, parameters, values = read_configuration(session.node, given_parameters(session.node))
    with ExitStack() as stack:
        guard = None
        if parameters.node.model and not parameters.supervisor.dry_run:
            # It gets ready while the model loads.
            guard = stack.enter_context(closing(Guard(session.node, parameters.supervisor)))
        supervisor, parameters = supervise(session.node, scene, parameters, values)
        recording = stack.enter_context(closing(LiveRecording(session.node)))
        node = TidyNode(session, parameters, supervisor, recording, guard)
        gc.freeze()  # a full collection of PyTorch's objects would take more than a period
        sys.setswitchinterval(SWITCH_INTERVAL)
        node.run()


def main() -> int:
    return run_node("tidy_node", "tidy", "", run)


if __name__ == "__main__":
    sys.exit(main())
