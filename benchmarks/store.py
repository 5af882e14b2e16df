"""Results kept on disk with what they cost, and budgets of CPU time.

CPU time changes little with other load on the machine, so budgets and costs are given in it.
"""

from __future__ import annotations

import pickle
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from ppd_ros.scene.output import new_file

Value = TypeVar("Value")


@dataclass(frozen=True)
class Store:
    folder: Path

    def get(self, name: str, make: Callable[[], Value]) -> tuple[Value, float]:
        """What `make` gave, and the CPU time [s] that it took. It is called only once."""
        path = self.folder / f"{name}.pickle"
        if path.exists():
            return pickle.loads(path.read_bytes())
        result = timed(make)
        self.folder.mkdir(parents=True, exist_ok=True)
        with new_file(path) as draft:
            draft.write_bytes(pickle.dumps(result))
        return result


def timed(make: Callable[[], Value]) -> tuple[Value, float]:
    began = time.process_time()
    return make(), time.process_time() - began


def for_seconds(seconds: float) -> Iterator[float]:
    """Yields the share of `seconds` that is used, from 0, until they are spent."""
    began, used = time.process_time(), 0.0
    while used < 1:
        yield used
        used = (time.process_time() - began) / seconds
