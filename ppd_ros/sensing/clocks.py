"""Time that can be relied on, from clocks that cannot."""

from __future__ import annotations

import math

USUAL_LATENCY = 0.03  # s; assumed where stamps cannot tell
LONGEST_LATENCY = 1.0  # s; a source that is always later than this has a clock of its own
CLOCK_STEP = 0.5  # s; a stamp further behind the last is a clock set back, not a late message
WINDOW = 2.0  # s over which the quickest message is taken to show the latency
RESTARTED = 10.0  # s of silence after which the publisher may have another clock


class SteadyClock:
    """The node's time with its backward jumps taken out, as when a bag loops."""

    def __init__(self) -> None:
        self.shift = 0.0  # s to add to a time on the node's clock
        self._latest = -math.inf

    def __call__(self, now: float) -> float:
        if now + self.shift < self._latest:
            self.shift = self._latest - now
        else:
            self._latest = now + self.shift
        return self._latest


class SourceClock:
    """Says when a stamped pose was taken, on our clock, however far off the publisher's is.

    Stamps alone cannot tell a late pose from a clock that is behind. Plausible ones are taken at
    their word here, and `Probation` then measures the truth.
    """

    def __init__(self) -> None:
        self.latency = USUAL_LATENCY  # s that the quickest messages take
        self.skew = 0.0  # s by which the publisher's clock is behind ours
        self._stamp = self._heard = self._window_ends = -math.inf
        self._least = self._before = math.inf  # the least age in this window, and in the last
        self._agreed = False

    def taken(self, stamp: float, now: float) -> float | None:
        """None for a message that is no newer than the one before."""
        if not stamp:
            return now - self.latency
        stepped = stamp < self._stamp - CLOCK_STEP
        if stamp <= self._stamp and not stepped:
            return None
        if stepped or now - self._heard > RESTARTED:
            self._least, self._before, self._agreed = math.inf, math.inf, False
        self._stamp, self._heard = stamp, now
        if now > self._window_ends:
            self._before, self._least, self._window_ends = self._least, math.inf, now + WINDOW
        self._least = min(self._least, now - stamp)
        least = min(self._least, self._before)
        if 0.0 <= least <= LONGEST_LATENCY:
            self._agreed, self.latency, self.skew = True, least, 0.0
        elif least > 0.0 and self._agreed:
            # The clocks did agree, so this is a backlog, and its poses must count as old.
            self.latency = LONGEST_LATENCY
        else:
            self._agreed, self.latency, self.skew = False, USUAL_LATENCY, least - USUAL_LATENCY
        return stamp + self.skew
