"""Listens to the objects' poses as the tidy node would, and keeps them."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from rclpy.node import Node

from ppd_ros.ros.inputs import listen_to_sources
from ppd_ros.scene.scene import Scene
from ppd_ros.scene.tables import Run
from ppd_ros.sensing.source import Reading
from ppd_ros.sensing.source_settings import SourceSettings
from ppd_ros.sensing.sources import Sources

SAMPLE_PERIOD = 0.05  # s


class Observer:
    """Its times are `time.monotonic()`. `forward` gets each reading too, with the node's time."""

    def __init__(
        self,
        node: Node,
        scene: Scene,
        settings: Sequence[SourceSettings] | None = None,
        forward: Callable[[int, Reading, float], None] = lambda index, reading, now: None,
    ) -> None:
        self.frames: dict[str, str] = {}  # by full topic name
        self._forward = forward
        self._logs: list[list[tuple[float, ...]]] = [[] for _ in scene.names]
        settings = settings or [SourceSettings()] * len(scene.names)
        self.sources = Sources(scene, settings, self._keep)
        listen_to_sources(node, self.sources, self._note_frame)

    def has_heard(self) -> bool:
        return bool(self.frames) or any(self._logs)

    def latest(self) -> np.ndarray:
        """The newest poses (objects, 3); NaN where there is none."""
        return np.array([log[-1][1:] if log else (np.nan,) * 3 for log in self._logs])

    def path(self, begin: float, end: float) -> Run:
        """The poses from `begin` to `end` at even steps, with headings unwrapped."""
        times = np.arange(begin, end + SAMPLE_PERIOD, SAMPLE_PERIOD)
        poses = np.full((len(times), len(self._logs), 3), np.nan)
        for index, log in enumerate(self._logs):
            if log:
                heard, x, y, yaw = np.transpose(log)
                for axis, values in enumerate((x, y, np.unwrap(yaw))):
                    poses[:, index, axis] = np.interp(times, heard, values)
        return Run(times - begin, poses)

    def _keep(self, index: int, reading: Reading, now: float) -> None:
        if not reading.problem:
            self._logs[index].append((time.monotonic(), reading.x, reading.y, reading.yaw))
        self._forward(index, reading, now)

    def _note_frame(self, topic: str, message: Any, _: bool) -> None:
        if hasattr(message, "header"):
            self.frames[topic] = message.header.frame_id
