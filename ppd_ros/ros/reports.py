"""What the node tells the operator: its state, diagnostics and markers."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node
from std_msgs.msg import String
from visualization_msgs.msg import MarkerArray

from ppd_ros.ros.bases import BaseLinks
from ppd_ros.ros.markers import Markers
from ppd_ros.ros.pace import Pace
from ppd_ros.ros.recording import LiveRecording
from ppd_ros.ros.session import LATCHED
from ppd_ros.supervisor.health import ERROR, OK, WARN, Health
from ppd_ros.supervisor.state import RunState

if TYPE_CHECKING:
    from ppd_ros.supervisor.supervisor import Supervisor

DIAGNOSTICS_PERIOD = 1.0  # s, as REP 107 suggests
MARKERS_PERIOD = 0.2  # s
LOG_PERIOD = 2.0  # s between lines about one state, whose reason may change at every step
LEVELS = {"waiting": WARN, "paused": WARN, "blocked": ERROR}


class StateTopic:
    def __init__(self, node: Node, recording: LiveRecording) -> None:
        self._publisher = node.create_publisher(String, "tidy/state", LATCHED)
        self._logger, self._recording = node.get_logger(), recording
        self._logged, self._logged_at = RunState("stopped", ""), 0.0
        self.state = self._logged

    def publish(self, state: RunState, again: bool = False) -> None:
        """Publishes `state` if it is new, or `again`."""
        if again or state != self.state:
            self.state, message = state, String(data=str(state))
            self._publisher.publish(message)
            self._recording.write(self._publisher.topic_name, message, latched=True)
        now = time.monotonic()
        overdue = state != self._logged and now > self._logged_at + LOG_PERIOD
        if overdue or state.word != self._logged.word:
            self._logged, self._logged_at = state, now
            self._logger.info(str(state))


class Reports:
    """Each is built only while someone subscribes."""

    def __init__(
        self,
        node: Node,
        supervisor: Supervisor,
        bases: BaseLinks,
        pace: Pace,
        recording: LiveRecording,
    ) -> None:
        self._node, self._supervisor, self._bases = node, supervisor, bases
        self._pace, self._recording = pace, recording
        self._diagnostics = node.create_publisher(DiagnosticArray, "/diagnostics", 1)
        self._markers = node.create_publisher(MarkerArray, "tidy/markers", 1)
        self._drawing = Markers(supervisor)
        self._diagnostics_due = self._markers_due = 0.0

    def redraw(self) -> None:
        """The supervisor has a new scene."""
        self._drawing = Markers(self._supervisor)

    def publish(self, state: RunState) -> None:
        """At most one of the two, so that no period pays for both."""
        now = time.monotonic()
        if now > self._diagnostics_due and self._diagnostics.get_subscription_count():
            self._diagnostics_due = now + DIAGNOSTICS_PERIOD
            message = DiagnosticArray(status=list(map(self._status, self._health(state))))
            message.header.stamp = self._node.get_clock().now().to_msg()
            self._diagnostics.publish(message)
        elif now > self._markers_due and self._markers.get_subscription_count():
            self._markers_due = now + MARKERS_PERIOD
            self._markers.publish(self._drawing.draw())

    def _health(self, state: RunState) -> Iterator[Health]:
        timing = {
            "late steps": str(self._pace.late_steps),
            "worst lateness [s]": f"{self._pace.worst_lateness:.3f}",
        }
        yield Health("state", LEVELS.get(state.word, OK), str(state), timing)
        if self._recording.problem:
            yield Health("recording", ERROR, self._recording.problem, {})
        for index, health in enumerate(self._supervisor.health()):
            if self._bases.each and health.values:
                base = self._bases.each[index]
                health = health._replace(values=health.values | {"commands": base.type})
                if base.problem and health.level < ERROR:
                    health = health._replace(level=ERROR, message=base.problem)
            yield health

    def _status(self, health: Health) -> DiagnosticStatus:
        return DiagnosticStatus(
            level=bytes([health.level]),
            name=f"{self._node.get_fully_qualified_name()[1:]}: {health.name}",
            message=health.message,
            hardware_id=health.name,
            values=[KeyValue(key=key, value=value) for key, value in health.values.items()],
        )
