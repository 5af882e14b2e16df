"""Puts what the node hears and says into a bag."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING, Any

from rclpy.node import Node
from rclpy.serialization import serialize_message

from ppd_ros.ros.inputs import message_class
from ppd_ros.supervisor.parameters import inert_topic

if TYPE_CHECKING:
    from ppd_ros.bags.recorder import Recorder

MSG_NAMES = {"boolean": "bool", "double": "float64", "float": "float32", "octet": "byte"}


class LiveRecording:
    """It records nothing until opened. A full disk ends the recording, not the run."""

    def __init__(self, node: Node) -> None:
        self._node = node
        self.problem = ""
        self._recorder: Recorder | None = None

    def open(self, directory: str) -> None:
        from ppd_ros.bags.recorder import Recorder

        self._recorder = Recorder(directory)

    def write(self, topic: str, message: Any, latched: bool = False) -> None:
        if self._recorder:
            kind = type(message)
            type_name = f"{kind.__module__.partition('.')[0]}/msg/{kind.__name__}"
            _define(self._recorder, type_name)
            now = self._node.get_clock().now().nanoseconds
            try:
                data = serialize_message(message)
                self._recorder.write(topic, type_name, now, data, latched=latched)
            except OSError as error:
                self._give_up(error)

    def write_inert(self, topic: str, message: Any) -> None:
        """For what moves bases or lets them move: under a name that nothing obeys when played."""
        if self._recorder:
            self.write(inert_topic(self._node.get_namespace(), topic), message)

    def close(self) -> None:
        if self._recorder:
            try:
                self._recorder.close()
            except OSError as error:
                self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        self._recorder, self.problem = None, f"recording has stopped: {error.strerror}"
        self._node.get_logger().error(self.problem)


def _define(recorder: Recorder, type_name: str) -> None:
    """Tells `recorder` of a type that is a driver's own, turning rclpy's IDL back into `.msg`."""
    if recorder.knows(type_name):
        return
    lines = []
    for field, idl in message_class(type_name).get_fields_and_field_types().items():
        text = re.sub(r"string<(\d+)>", r"string<=\1", idl)
        text = re.sub(r"sequence<(.*), (\d+)>", r"\1[<=\2]", text)
        text = re.sub(r"sequence<(.*)>", r"\1[]", text)
        item = re.split(r"[<\[]", text)[0]
        if "/" in item:
            _define(recorder, item.replace("/", "/msg/"))
        lines.append(f"{MSG_NAMES.get(item, item)}{text.removeprefix(item)} {field}")
    recorder.define(type_name, "\n".join(lines))
