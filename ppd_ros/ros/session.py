"""A process's connection to ROS: one node, one thread, and signals that leave time to stop."""

from __future__ import annotations

import argparse
import itertools
import math
import signal
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import rclpy
from rclpy.exceptions import NameValidationException
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.parameter import Parameter
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.signals import SignalHandlerOptions
from rclpy.validate_namespace import validate_namespace

from ppd_ros.errors import PpdError

try:
    from rclpy.experimental import EventsExecutor as Executor
except ImportError:  # Humble has only this one, which costs three times as much per message
    Executor = SingleThreadedExecutor  # type: ignore[assignment]

LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
DISCOVERY = 7.0  # s; Fast DDS announces itself every 3 s, and an announcement may be missed
LONGEST_WAIT = 0.02  # s; Python runs a signal handler only once the executor has returned
# s. The plain executor goes back to its first subscription whenever the timeout differs from the
# last call's, and under load would never reach the others. So it always gets this one.
PLAIN_WAIT = 0.004
STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


class Session:
    """Runs a node's callbacks while the caller waits. A signal ends any wait."""

    def __init__(self, node: Node) -> None:
        self.node = node
        self.interrupted = False
        self._executor = Executor()
        self._executor.add_node(node)
        plain = isinstance(self._executor, SingleThreadedExecutor)
        self._round_end = node.create_guard_condition(self._end_round) if plain else None
        self._in_round = False

    def interrupt(self, *_: object) -> None:
        self.interrupted = True

    def spin(self, seconds: float, until: Callable[[], Any] = lambda: False) -> bool:
        """Runs callbacks for `seconds`, or `until` something holds. Says whether it does."""
        deadline = time.monotonic() + seconds
        while not (self.interrupted or until()):
            left = deadline - time.monotonic()
            wait = PLAIN_WAIT if self._round_end else min(max(left, 0.0), LONGEST_WAIT)
            self._executor.spin_once(timeout_sec=wait)
            if left <= 0:
                break
        return bool(until())

    def hear_all(self) -> None:
        """Gives every topic that has a message its turn, however long that takes.

        The plain executor goes round its subscriptions and then its guard conditions. The other
        takes messages and tasks as they came.
        """
        self._in_round = True
        if self._round_end:
            self._round_end.trigger()
        else:
            self._executor.create_task(self._end_round)
        self.spin(math.inf, lambda: not self._in_round)

    def use_sim_time(self, simulated: bool) -> None:
        self.node.set_parameters([Parameter("use_sim_time", value=simulated)])

    def close(self) -> None:
        self._executor.shutdown()
        self.node.destroy_node()

    def _end_round(self) -> None:
        self._in_round = False


@contextmanager
def connect(
    name: str,
    namespace: str = "",
    arguments: Sequence[str] = (),
    signals: Sequence[int] = STOP_SIGNALS,
) -> Iterator[Session]:
    """A session for the node `name`, given the command line's `--ros-args`.

    rclpy's own signal handlers shut the context down at once, after which no zero command can be
    published. Ours, for `signals`, only set `Session.interrupted`.
    """
    try:
        rclpy.init(args=[name, *arguments], signal_handler_options=SignalHandlerOptions.NO)
    except RuntimeError as error:
        raise PpdError(f"ROS refuses its arguments or environment: {error}") from error
    handlers = {}
    try:
        validate_namespace("/" + namespace.removeprefix("/"))
        node = Node(name, namespace=namespace, automatically_declare_parameters_from_overrides=True)
        session = Session(node)
        handlers = {number: signal.signal(number, session.interrupt) for number in signals}
        try:
            yield session
        finally:
            session.close()
    except NameValidationException as error:
        raise PpdError(str(error)) from error
    finally:
        rclpy.shutdown()
        for number, handler in handlers.items():
            signal.signal(number, handler)


def run_node(program: str, name: str, namespace: str, run: Callable[[Session], None]) -> int:
    """A node's `main`. Bad input gives one message and status 2, as it does for `ppd`."""
    # ROS would pass over a `-p dry_run:=true` that does not follow `--ros-args`.
    own = list(itertools.takewhile("--ros-args".__ne__, sys.argv[1:]))
    argparse.ArgumentParser(
        program,
        usage="%(prog)s --ros-args [-p NAME:=VALUE]... [--params-file YAML]",
        description=sys.modules[run.__module__].__doc__,
        epilog="docs/node.md lists the parameters.",
    ).parse_args(own)
    try:
        with connect(name, namespace, sys.argv[1:]) as session:
            if not isinstance(value := session.node.get_parameter("use_sim_time").value, bool):
                raise PpdError(f"parameter use_sim_time is {value!r}; it must be true or false")
            run(session)
    except PpdError as error:
        print(f"{program}: {error}", file=sys.stderr)
        return 2
    return 0


def ros_time(node: Node) -> float:
    """The node's clock [s], which is simulated under `use_sim_time`."""
    return node.get_clock().now().nanoseconds * 1e-9
