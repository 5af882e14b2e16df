"""Whether poses without noise still answer the commands.

Noise shows that a source lives. Without it, a pose that stands or runs on evenly may be true, or
may come from a tracker that has lost the object. Only the commands can tell.
"""

from __future__ import annotations

import numpy as np

from ppd_ros.sensing.feed import Feeds
from ppd_ros.sensing.reckoning import TRAVEL, Reckoning

NOTICEABLE = np.array([0.015, 0.05])  # m and rad of commanded travel that must show in the pose
RETRY_AFTER = 5.0  # s until an unchanging pose is tried again


class Answers:
    def __init__(self, count: int, gain_error: float, delay_error: float) -> None:
        self.missing = np.zeros(count, bool)  # told to move long enough ago, and shows nothing
        self.coasting = np.zeros(count, bool)  # runs on further than it was told to
        self.unmoved = np.zeros(count, bool)  # found, in this update, to have ignored its commands
        self.doubt = np.zeros((count, 2))  # m and rad of commanded travel that no pose has shown
        self._most_gain, self._delay_error = 1 + 2 * gain_error, delay_error
        self._changed = np.full(count, -np.inf)
        self._answered = np.zeros((count, 2))  # the reckoning's travel when the pose last changed
        self._missing_since = np.full(count, np.inf)

    def update(
        self,
        feeds: Feeds,
        reckoning: Reckoning,
        delays: np.ndarray,
        present: np.ndarray,
        silent: np.ndarray,
    ) -> None:
        """A frozen source and a stuck base look the same. So after a wait, a source that is not
        `silent` is believed again, with all the missing travel as doubt.
        """
        margin = self._delay_error + feeds.timeout / 3
        # A pose that runs on can show no more than was told until it was taken.
        due = np.where(feeds.ran_on.any(axis=1), feeds.confirmed, present) - margin
        times = np.array([feeds.changed, due, present + margin]) - delays
        answered, least, most = reckoning.at(times)[..., TRAVEL]
        news, self._changed = feeds.changed > self._changed, feeds.changed
        self._answered[news], self.doubt[news] = answered[news], 0.0

        beyond = feeds.ran_on - self._most_gain * (most - self._answered)
        self.coasting = (beyond > NOTICEABLE).any(axis=1)
        short = least - self._answered - self._most_gain * feeds.ran_on
        missing = (short > NOTICEABLE).any(axis=1) & (present - feeds.changed > feeds.timeout)
        since = np.where(missing, np.minimum(self._missing_since, present), np.inf)
        self.unmoved = unmoved = (present > since + RETRY_AFTER) & ~(silent | self.coasting)
        if unmoved.any():
            self.doubt[unmoved] += (least - self._answered)[unmoved]
            self._answered[unmoved], since[unmoved] = least[unmoved], np.inf
        self.missing, self._missing_since = missing & ~unmoved, since
