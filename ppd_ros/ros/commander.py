"""The node's hold on the bases: its commands, and the watchdogs that stop them if it fails."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from rclpy.node import Node

from ppd_ros.ros.bases import BaseLinks
from ppd_ros.ros.guard import Guard
from ppd_ros.ros.heartbeat import Heartbeat
from ppd_ros.ros.recording import LiveRecording
from ppd_ros.supervisor.parameters import NodeSettings, Parameters
from ppd_ros.supervisor.state import describe

if TYPE_CHECKING:
    from ppd_ros.supervisor.supervisor import Supervisor

LOOKS_PER_STEP = 4  # bases whose subscribers are looked up in one period


class Commander:
    def __init__(
        self,
        node: Node,
        supervisor: Supervisor,
        recording: LiveRecording,
        guard: Callable[[], Guard],
    ) -> None:
        self._supervisor, self._start_guard = supervisor, guard
        self.bases = BaseLinks(node, [], recording.write_inert)
        self._heartbeat = Heartbeat(node, self.bases, supervisor.settings.watchdog_timeout)

    def connect(self, parameters: Parameters) -> None:
        """A node that cannot command has no publishers for it."""
        self.bases.connect(parameters.bases if parameters.commands else [])
        self._unchecked = itertools.cycle(self.bases.each)
        self._guard = self._start_guard() if parameters.commands else None

    def beat(self, last: bool = False) -> None:
        commanding = bool(self._supervisor.commanded) and not last
        if self._guard:
            self._guard.beat(self.bases, commanding)
        self._heartbeat.beat(commanding)

    def check(self, every_problem: bool = False) -> None:
        """Looks at the next few bases, and tells the supervisor if no watchdog would stop them."""
        idle = not (every_problem or self._supervisor.running)
        some = (
            self.bases.each if every_problem else itertools.islice(self._unchecked, LOOKS_PER_STEP)
        )
        for base in some:
            if base.problem or idle:
                base.discover()
        self._supervisor.unguarded(self._guard.problem(self.bases) if self._guard else "")

    def release(self) -> None:
        """Leaves every base with a zero command, before something that would hold the zeros up."""
        self.bases.stop(commanded := self._supervisor.commanded)
        self.beat(last=True)
        self.bases.stop_for_good(commanded)

    def miswired(self, settings: NodeSettings) -> str:
        """What forbids a start that only the ROS graph shows."""
        if not self.bases.each:
            return ""
        if self._heartbeat.rivalled:
            return "another tidy node runs in this namespace; end one of them"
        names = self._supervisor.scene.names
        driven = ~np.isin(names, [*settings.absent, *settings.pinned])
        return describe(names, driven, lambda index: self.bases.each[index].problem)
