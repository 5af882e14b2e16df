"""A running tidy node's state, triggers and parameters, for a program that spins its own node."""

from __future__ import annotations

from typing import Any

from rcl_interfaces.srv import GetParameters, ListParameters, SetParameters
from rclpy.node import Node
from rclpy.parameter import Parameter, parameter_value_to_python
from std_msgs.msg import String
from std_srvs.srv import Trigger

from ppd_ros.errors import PpdError
from ppd_ros.ros.session import LATCHED, Session
from ppd_ros.supervisor.state import RunState

ANSWER_TIMEOUT = 10.0  # s; choosing a layout for a large room on a busy machine takes seconds


class Remote:
    """The node in the session's namespace."""

    def __init__(self, session: Session) -> None:
        self._session, self._node = session, session.node
        self.state: RunState | None = None
        self._node.create_subscription(String, "tidy/state", self._on_state, LATCHED)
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
        def found() -> bool:
            return bool(self.state) and all(c.service_is_ready() for c in self._clients.values())

        if not self._session.spin(seconds, found):
            self._heed_signal()
            raise not_found(self._node)

    def trigger(self, name: str) -> Trigger.Response:
        return self._call(name, Trigger.Request())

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


def not_found(node: Node) -> PpdError:
    """Says where other tidy nodes are."""
    nodes, here = node.get_node_names_and_namespaces(), node.get_namespace()
    others = " or ".join(ns for name, ns in nodes if name == "tidy" and ns != here)
    advice = f"try --namespace {others}" if others else "is it running, in this domain?"
    return PpdError(f"no tidy node answers in the namespace {here}; {advice}")
