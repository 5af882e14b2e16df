"""How a run ended, and whether a room that was left tidy still is."""

from __future__ import annotations

import math

import numpy as np

from ppd_ros.model.model import Model
from ppd_ros.scene.poses import difference, sizes
from ppd_ros.supervisor.run import Request
from ppd_ros.supervisor.state import RunState

DISTURBED = np.array([0.01, 0.02])  # m and rad of change after which a tidy room is judged again
JUDGE_EVERY = 0.25  # s


class Outcome:
    def __init__(self, state: RunState, poses: np.ndarray) -> None:
        self.unseen = ""  # the objects for which it can no longer vouch
        self._state, self._judged_poses, self._judged_at = state, poses, -math.inf

    @property
    def state(self) -> RunState:
        word, reason = self._state
        return RunState(word, reason + (self.unseen and f"; not seen at present: {self.unseen}"))

    def disturbed(self, now: float, model: Model, poses: np.ndarray, request: Request) -> bool:
        """Whether the room has stopped being tidy."""
        if now < self._judged_at + JUDGE_EVERY:
            return False
        poses, self._judged_at = np.where(request.absent[:, None], np.nan, poses), now
        if not (sizes(difference(poses, self._judged_poses)) > DISTURBED).any():
            return False
        self._judged_poses = poses
        return not model.judge(poses, ignored=request.pinned).tidy
