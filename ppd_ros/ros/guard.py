"""The watchdog that every program which commands bases starts for itself.

It is a process in a session of its own, so that a signal which kills or stops the commander does
not reach it. The two talk through a socket, so that no other node's heartbeat can calm it, and it
ends when that socket closes.
"""

from __future__ import annotations

import json
import select
import socket
import subprocess
import sys
import time
from contextlib import suppress

from rclpy.node import Node
from rclpy.time import Time

from ppd_ros.ros.bases import BaseLinks
from ppd_ros.ros.session import Session, connect
from ppd_ros.ros.watchdog import NAME, Watchdog
from ppd_ros.supervisor.settings import SupervisorSettings

LARGEST_MESSAGE = 1 << 18  # bytes; the roster of some thousands of bases
ANSWERS_WITHIN = 0.5  # s of beats
RESTART_AFTER = 1.0  # s since the last start, so that one which cannot start is not spun


class Guard:
    """The commander's side. Call `beat` after each period's commands."""

    def __init__(self, node: Node, settings: SupervisorSettings) -> None:
        self._node, self._settings = node, settings
        self._roster: dict[str, str] = {}
        self._edition = 0  # of the roster
        self._its_edition: int | None = None  # the one that the watchdog has
        self._unconnected: list[str] = []  # the topics on which nothing hears the watchdog
        self._unanswered = 0  # beats
        self._start()

    def beat(self, bases: BaseLinks, commanding: bool) -> None:
        if self._process.poll() is not None and time.monotonic() > self._started + RESTART_AFTER:
            self._socket.close()
            self._start()
        if bases.roster != self._roster:
            self._roster, self._edition = bases.roster, self._edition + 1
        with suppress(BlockingIOError, ConnectionError):
            while answer := self._socket.recv(LARGEST_MESSAGE):
                (self._its_edition, self._unconnected), self._unanswered = json.loads(answer), 0
        roster = None if self._its_edition == self._edition else self._roster
        beat = [commanding, self._node.get_clock().now().nanoseconds, self._edition, roster]
        self._unanswered += 1
        with suppress(BlockingIOError, ConnectionError):
            self._socket.send(json.dumps(beat).encode())

    def problem(self, bases: BaseLinks) -> str:
        """Why it could not stop every base that is listening, or ""."""
        if self._process.poll() is not None or self._its_edition is None:
            return "the watchdog is starting"
        if self._unanswered > ANSWERS_WITHIN * self._settings.rate:
            return "the watchdog does not answer"
        behind = self._its_edition != self._edition or bases.roster != self._roster
        missed = set(self._roster if behind else self._unconnected)
        topic = next((b.topic for b in bases.each if b.topic in missed and not b.problem), "")
        return topic and f"the watchdog has not connected to {topic}"

    def close(self) -> None:
        """If the last beat was of commanding, the watchdog first stops the bases."""
        self._socket.close()
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(2 * RESTART_AFTER)

    def _start(self) -> None:
        self._socket, other_end = socket.socketpair(type=socket.SOCK_SEQPACKET)
        self._socket.setblocking(False)
        namespace, timeout = self._node.get_namespace(), self._settings.watchdog_timeout
        with other_end:
            self._process = subprocess.Popen(
                [sys.executable, "-m", __name__, namespace, str(timeout)],
                stdin=other_end.fileno(),
                start_new_session=True,
            )
        self._started, self._its_edition = time.monotonic(), None


class _Guarding:
    """The watchdog's side."""

    def __init__(self, session: Session, link: socket.socket, timeout: float) -> None:
        self._session, self._link = session, link
        self.watchdog = Watchdog(session, timeout, self._stamp)
        self._clock_offset = 0  # ns from ours to the commander's clock, which may be simulated

    def listen(self, seconds: float) -> None:
        self._session.spin(0.0)
        if self._link.fileno() < 0:
            time.sleep(seconds)
        elif select.select([self._link], [], [], seconds)[0]:
            with suppress(BlockingIOError):
                while self._hear():
                    pass

    def _hear(self) -> bool:
        try:
            beat = self._link.recv(LARGEST_MESSAGE)
        except ConnectionResetError:  # it has ended with answers unread; its last beats follow
            return True
        if not beat:
            self._link.close()
            self._session.interrupt()
            return False
        commanding, now, edition, roster = json.loads(beat)
        self.watchdog.beat(commanding)
        self._clock_offset = now - time.monotonic_ns()
        if roster is not None:
            self.watchdog.guard(roster)
        unconnected = [topic for topic, base in self.watchdog.bases.items() if not base.connected]
        with suppress(BlockingIOError, ConnectionError):
            self._link.send(json.dumps([edition, unconnected]).encode())
        return True

    def _stamp(self) -> object:
        return Time(nanoseconds=time.monotonic_ns() + self._clock_offset).to_msg()


def main(namespace: str, timeout: str) -> None:
    with socket.socket(fileno=sys.stdin.fileno()) as link, connect(NAME, namespace) as session:
        link.setblocking(False)
        guarding = _Guarding(session, link, float(timeout))
        guarding.watchdog.run(guarding.listen)


if __name__ == "__main__":
    main(*sys.argv[1:])
