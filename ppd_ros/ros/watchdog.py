"""Sends the bases zeros when whoever commands them falls silent."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping
from typing import Any

from ppd_ros.ros.bases import ZERO, BaseLink
from ppd_ros.ros.session import Session
from ppd_ros.supervisor.parameters import BaseSettings

NAME = "tidy_watchdog"
PERIOD = 0.025  # s between zeros
BURST = 1.0  # s of zeros; after that the bases are free for teleoperation


class Watchdog:
    """Its times are monotonic, since simulated time may have died with the node."""

    def __init__(self, session: Session, timeout: float, stamp: Callable[[], Any]) -> None:
        self._session, self.timeout, self._stamp = session, timeout, stamp
        self.bases: dict[str, BaseLink] = {}
        self._due = math.inf  # s; when the bases are to be stopped
        self._stopping_since: float | None = None

    def beat(self, commanding: bool) -> None:
        self._due = time.monotonic() + self.timeout if commanding else math.inf
        self._stopping_since = None

    def guard(self, roster: Mapping[str, str]) -> None:
        """Takes each topic's type now: a publisher made when needed would connect too late."""
        for topic, base in list(self.bases.items()):
            if roster.get(topic) != base.type:
                del self.bases[topic]
                base.close()
        for topic in roster.keys() - self.bases.keys():
            self.bases[topic] = BaseLink(self._session.node, BaseSettings(topic, roster[topic]))

    def run(self, listen: Callable[[float], object]) -> None:
        """Until a signal. `listen` waits for beats, for the seconds that it is given at most."""
        while not self._session.interrupted:
            self._watch(listen)
        # Ctrl-C reaches the node too, and a node that hangs would be left with no watchdog.
        self._session.interrupted = False
        until = time.monotonic() + self.timeout + BURST
        while self._due < math.inf and time.monotonic() < until:
            self._watch(listen)

    def _watch(self, listen: Callable[[float], object]) -> None:
        left = self._due - time.monotonic()
        listen(left if 0 < left < PERIOD else PERIOD)
        now = time.monotonic()
        if now < self._due:
            return
        stamp = self._stamp()
        for base in self.bases.values():
            base.send(ZERO, stamp)
        if self._stopping_since is None:
            self._stopping_since = now
            self._session.node.get_logger().error("the commands have stopped: stopping the bases")
        elif now > self._stopping_since + BURST:
            self._due = math.inf
