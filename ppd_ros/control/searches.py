"""A search for a timetable that is under way: in a simulation, or beside a live node."""

from __future__ import annotations

import multiprocessing
import os
import signal
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Protocol

from ppd_ros.navigation.planner import Plan

NICENESS = 5  # control steps come first


class Search(Protocol):
    def result(self, waited: float) -> Plan | None:
        """The plan, if it is ready `waited` [s] after the search began."""

    def close(self) -> None: ...


class Simulated:
    """Plans at once, and holds the plan back for as long as the planner's clock says it took."""

    def __init__(self, solve: Callable[[], Plan]) -> None:
        self._plan = solve()

    def result(self, waited: float) -> Plan | None:
        return self._plan if waited >= self._plan.seconds else None

    def close(self) -> None:
        pass


class Forked:
    """Plans in a copy of this process, which has its kernels loaded and uses nothing of ROS.

    A thread would share Python's lock with the poses' messages, and make both many times slower.
    """

    def __init__(self, solve: Callable[[], Plan]) -> None:
        context = multiprocessing.get_context("fork")
        self._reader, writer = context.Pipe(duplex=False)
        self._process = context.Process(target=self._serve, args=(solve, writer), daemon=True)
        self._process.start()
        writer.close()

    def result(self, waited: float) -> Plan | None:
        try:
            return self._reader.recv() if self._reader.poll() else None
        except EOFError:  # it died, and has said why
            return Plan(None, waited)

    def close(self) -> None:
        self._process.kill()
        self._reader.close()

    def _serve(self, solve: Callable[[], Plan], writer: Connection) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_DFL)
        self._reader.close()
        os.nice(NICENESS)
        writer.send(solve())
