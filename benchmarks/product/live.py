"""The tests' bench for real nodes over DDS, kept on this machine and in a domain of its own."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

from ppd_ros.ros.isolation import private_environment

sys.path.append(str(Path(__file__).parents[2] / "test" / "ros"))
from bench import Bench, Room, fill_header, fill_pose

__all__ = ["Bench", "Room", "fill_header", "fill_pose", "open_bench"]


@contextmanager
def open_bench(namespace: str) -> Iterator[Bench]:
    """The processes that are started meanwhile share its domain."""
    with patch.dict(os.environ, private_environment()), ExitStack() as stack:
        yield Bench(stack, namespace)
