"""A pause that lasts until somebody resumes the run: asked for, or since its caller fell silent."""

from __future__ import annotations

import math

ON_REQUEST = "on request"
UNATTENDED = "since whoever started the run has lost contact"


class Hold:
    def __init__(self, lease: float = 0.0) -> None:
        """With a `lease` [s], the run goes on for only that long after each `renew`."""
        self.reason = ""
        self._lease, self._until = lease or math.inf, -math.inf
        self._renewed = True

    def renew(self) -> None:
        self._renewed = True

    def pause(self) -> None:
        self.reason = self.reason or ON_REQUEST

    def resume(self) -> None:
        self.reason, self._renewed = "", True

    def check(self, now: float) -> str:
        """Call it at each step. Returns why the run must stand, or ""."""
        if self._renewed:
            self._until, self._renewed = now + self._lease, False
        if now > self._until:
            self.reason = self.reason or UNATTENDED
        return self.reason
