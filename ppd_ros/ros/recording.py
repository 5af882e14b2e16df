"""Puts what the node hears and says into a bag."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from rclpy.node import Node
from rclpy.serialization import serialize_message

if TYPE_CHECKING:
    from ppd_ros.bags.recorder import Recorder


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
            now = self._node.get_clock().now().nanoseconds
            try:
                data = serialize_message(message)
                self._recorder.write(topic, type_name, now, data, latched=latched)
            except OSError as error:
                self._give_up(error)

    def close(self) -> None:
        if self._recorder:
            try:
                self._recorder.close()
            except OSError as error:
                self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        self._recorder, self.problem = None, f"recording has stopped: {error.strerror}"
        self._node.get_logger().error(self.problem)
