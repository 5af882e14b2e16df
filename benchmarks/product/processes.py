"""Commands run as processes of their own, and what they cost."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from typing import Any, TypeVar

Value = TypeVar("Value")


@dataclass(frozen=True)
class Usage:
    wall: float  # s
    cpu: float  # s
    memory: float  # MB at the peak
    output: str

    def __str__(self) -> str:
        digits = 2 if self.wall < 1 else 1
        return f"{self.wall:.{digits}f} s ({self.cpu:.{digits}f} s of CPU), {self.memory:.0f} MB"


def apart(function: Callable[..., Value], *arguments: Any) -> Value:
    """What `function` gives in a new interpreter, which shares no memory with this one."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(function, *arguments).result()


def python(*words: object, status: int = 0) -> Usage:
    """Runs Python, which must end with `status`."""
    # A child's peak memory starts from that of its parent, so the parent has to be small.
    return apart(_measure, [sys.executable, *map(str, words)], status)


def ppd(*words: object, status: int = 0) -> Usage:
    return python("-m", "ppd_ros.cli.main", *words, status=status)


def _measure(command: list[str], status: int) -> Usage:
    began = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as child:
        output = child.stdout.read() if child.stdout else ""
        _, ending, usage = os.wait4(child.pid, 0)
    wall = time.perf_counter() - began
    if (code := os.waitstatus_to_exitcode(ending)) != status:
        raise RuntimeError(f"{' '.join(command)} ended with status {code}:\n{output}")
    return Usage(wall, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6, output)
