"""A running tidy node, seen from another process."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

from rcl_interfaces.srv import GetParameters, ListParameters, SetParameters
from rclpy.parameter import Parameter, parameter_value_to_python
from rclpy.qos import qos_profile_sensor_data
from std_msgs.msg import Bool, String
from std_srvs.srv import Trigger

from ppd_ros.errors import PpdError
from ppd_ros.ros.heartbeat import EXITING, HEARTBEAT
from ppd_ros.ros.session import LATCHED, Session
from ppd_ros.supervisor.state import RunState

ANSWER_TIMEOUT = 10.0  # s; choosing a layout for a large room on a busy machine takes seconds
GONE_AFTER = 5.0  # s without a heartbeat
POLL = 0.1  # s
ATTEMPTS, RETRY = 6, 0.25  # s apart; one late pose is enough for a start to be refused


class Remote:
    """The node in the session's namespace."""

    def __init__(self, session: Session) -> None:
        self._session, self._node = session, session.node
        self.state: RunState | None = None
        self._beat_at = 0.0
        self._node.create_subscription(String, "tidy/state", self._on_state, LATCHED)
        self._node.create_subscription(Bool, HEARTBEAT, self._on_beat, qos_profile_sensor_data)
        # All are made now: a stop must not wait for discovery.
        kinds = {
            "start": Trigger,
            "stop": Trigger,
            "capture": Trigger,
            "list_parameters": ListParameters,
            "get_parameters": GetParameters,
            "set_parameters": SetParameters,
        }
        self._clients: dict[str, Any] = {
            name: self._node.create_client(kind, f"tidy/{name}") for name, kind in kinds.items()
        }

    @property
    def running(self) -> bool:
        return self.state is not None and self.state.running

    def find(self, seconds: float) -> None:
        """Waits for the node, and says where others are if it does not come."""

        def found() -> bool:
            return bool(self.state) and all(c.service_is_ready() for c in self._clients.values())

        if not self._session.spin(seconds, found):
            self._heed_signal()
            nodes = self._node.get_node_names_and_namespaces()
            here = self._node.get_namespace()
            others = " or ".join(ns for name, ns in nodes if name == "tidy" and ns != here)
            advice = f"try --namespace {others}" if others else "is it running, in this domain?"
            raise PpdError(f"no tidy node answers in the namespace {here}; {advice}")

    def trigger(self, name: str) -> Trigger.Response:
        return self._call(name, Trigger.Request())

    def start(self, patience: float) -> str:
        """Waits up to `patience` [s] for a node that is `waiting`, and begins a run.

        Afterwards `state` is of the new run, or None until that is heard.
        """
        self._session.spin(patience, lambda: self.state and self.state.word != "waiting")
        for _ in range(ATTEMPTS):
            self._heed_signal()
            before, self.state = self.state, None
            try:
                reply = self.trigger("start")
            except PpdError:
                self.stop()  # or a node that is merely slow would start with nobody watching
                raise
            if reply.success:
                return reply.message
            self.state = self.state or before
            if "emergency" in reply.message:  # releasing it must never be what starts a run
                break
            self._session.spin(RETRY)
        raise PpdError(f"the node refuses to start: {reply.message}")

    def stop(self) -> str:
        future = self._clients["stop"].call_async(Trigger.Request())
        self._session.spin(ANSWER_TIMEOUT, lambda: future.done() or self.state == EXITING)
        if future.done():
            return future.result().message
        return str(EXITING) if self.state == EXITING else "tidy/stop did not answer"

    def set(self, name: str, value: Any) -> None:
        request = SetParameters.Request(
            parameters=[Parameter(name, value=value).to_parameter_msg()]
        )
        (result,) = self._call("set_parameters", request).results
        if not result.successful:
            raise PpdError(result.reason)

    def parameters(self) -> dict[str, Any]:
        names = self._call("list_parameters", ListParameters.Request()).result.names
        values = self._call("get_parameters", GetParameters.Request(names=names)).values
        return dict(zip(names, map(parameter_value_to_python, values), strict=True))

    def follow(self) -> Iterator[RunState]:
        """The run's state, ten times a second. The last is its outcome."""
        self._beat_at = time.monotonic()
        while True:
            self._session.spin(POLL)
            self._heed_signal()
            if (self.running or not self.state) and time.monotonic() > self._beat_at + GONE_AFTER:
                self.state = RunState("stopped", "since the node no longer answers")
            if self.state:
                yield self.state
                if not self.running:
                    return

    def _call(self, name: str, request: Any) -> Any:
        future = self._clients[name].call_async(request)
        if not self._session.spin(ANSWER_TIMEOUT, future.done):
            self._heed_signal()
            raise PpdError(f"tidy/{name} did not answer within {ANSWER_TIMEOUT:g} s")
        return future.result()

    def _heed_signal(self) -> None:
        """Raises once for each signal, so that the caller can still ask for a stop."""
        if self._session.interrupted:
            self._session.interrupted = False
            raise KeyboardInterrupt

    def _on_state(self, message: String) -> None:
        word, _, reason = message.data.partition(" ")
        self.state = RunState(word, reason)  # type: ignore[arg-type]

    def _on_beat(self, _: Bool) -> None:
        self._beat_at = time.monotonic()
