"""The node's services: triggers, and those that take a whole request as named values."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any

from rcl_interfaces.srv import SetParametersAtomically
from rclpy.node import Node
from rclpy.parameter import parameter_value_to_python
from std_srvs.srv import Trigger

from ppd_ros.errors import NotReady, PpdError
from ppd_ros.sensing.settings import check_settings, setting
from ppd_ros.supervisor.parameters import refuse_unknown

WAITING = "waiting "  # begins a refusal that may pass by itself


@dataclass(frozen=True)
class Caller:
    """What `tidy/run` takes beside the node's parameters."""

    run: str = setting("", "The run's name in tidy/status. Empty means a new, random one.")
    lease: float = setting(
        0.0, "Pause when tidy/attend has been silent for this long [s]. 0 means never.", (0.0, 60.0)
    )

    def __post_init__(self) -> None:
        check_settings(self)


def new_run_name() -> str:
    return uuid.uuid4().hex[:12]


def serve_trigger(node: Node, name: str, act: Callable[[], str]) -> None:
    def answer(_: Trigger.Request, reply: Trigger.Response) -> Trigger.Response:
        try:
            reply.success, reply.message = True, act()
        except PpdError as error:
            reply.success, reply.message = False, str(error)
        return reply

    node.create_service(Trigger, name, answer)


def serve(
    node: Node, name: str, keys: Collection[str], act: Callable[[dict[str, Any]], str]
) -> None:
    """`act` gets the values, whose names are among `keys`, and returns the reply's text."""

    def answer(request: Any, reply: Any) -> Any:
        values = {each.name: parameter_value_to_python(each.value) for each in request.parameters}
        try:
            refuse_unknown(values, dict.fromkeys(keys))
            reply.result.successful, reply.result.reason = True, act(values)
        except PpdError as error:
            reply.result.reason = WAITING * isinstance(error, NotReady) + str(error)
        return reply

    node.create_service(SetParametersAtomically, name, answer)
