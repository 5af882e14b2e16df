"""Each base's gain, delay and lag, as far as the evidence of one or more runs shows them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# The unknowns of a base. Motors lose a little of every command, whatever its size, and a fit that
# left that out would blame it on the gain.
GAIN, DELAY, LAG, LOSS = slice(0, 3), 3, 4, slice(5, 7)  # loss: m/s and rad/s
USUAL = np.array([1.0, 1.0, 1.0, 0.05, 0.08, 0.0, 0.0])
USUAL_SPREAD = np.array([1.0, 1.0, 1.0, 0.2, 0.1, 0.005, 0.005])  # standard deviations
LOSS_SPREAD = 0.001  # m/s and rad/s between the bases of a room
GAIN_KNOWN, TIME_KNOWN = 0.009, 0.02  # standard errors (the second in s); above, none is given
WANDER_OVER = 1.6  # m; where poses wander, a gain will do that errs by less over such a drive
GLARING = 20.0  # standard errors from 1 at which a gain is worth giving, however rough


@dataclass(frozen=True)
class MeasuredResponse:
    """NaN where the base did not move enough, in that way, to tell."""

    gain: tuple[float, float, float]  # forward, left, turn
    delay: float  # s
    lag: float  # s


@dataclass(frozen=True, eq=False)
class Evidence:
    """The normal equations for each base's unknowns. Those of several runs add up."""

    information: np.ndarray  # (objects, unknowns, unknowns)
    moment: np.ndarray  # (objects, unknowns)

    def solve(
        self, usual: np.ndarray = USUAL, spread: np.ndarray = USUAL_SPREAD
    ) -> tuple[np.ndarray, np.ndarray]:
        """The unknowns (objects, unknowns) and their covariance, given what is `usual`."""
        covariance = np.linalg.inv(self.information + np.diag(spread**-2))
        values = np.einsum("nij,nj->ni", covariance, self.moment + usual / spread**2)
        # Neither time can be negative; what one lacks comes off the other.
        total = np.maximum(values[:, DELAY] + values[:, LAG], 0.0)
        values[:, LAG] = np.clip(values[:, LAG], 0.0, total)
        values[:, DELAY] = total - values[:, LAG]
        return values, covariance


def conclude(
    runs: Sequence[Evidence], wander: np.ndarray
) -> tuple[list[list[MeasuredResponse]], list[MeasuredResponse]]:
    """How each base followed in each run, and over all of them. `wander` [m] is its poses'."""
    usual, spread = USUAL.copy(), USUAL_SPREAD.copy()
    usual[LOSS], spread[LOSS] = _common_loss(runs), LOSS_SPREAD
    total = Evidence(
        np.sum([run.information for run in runs], axis=0),
        np.sum([run.moment for run in runs], axis=0),
    )
    # What a slow base loses cannot be told from its gain, but the two together can be well known.
    given_loss = spread.copy()
    given_loss[LOSS] /= 1000
    enough = np.maximum(GAIN_KNOWN, wander / WANDER_OVER)[:, None]
    *each, overall = (
        _known(run.solve(usual, spread)[0], run.solve(usual, given_loss)[1], enough)
        for run in (*runs, total)
    )
    return each, overall


def _common_loss(runs: Sequence[Evidence]) -> np.ndarray:
    """At one steady speed, loss and gain look alike, so all bases and runs are asked together.

    If even they cannot tell, the loss comes out as none, and the gain as that at the speed driven.
    """
    vague = USUAL_SPREAD[LOSS] ** -2
    information, moment = vague.copy(), np.zeros(2)
    for run in runs:
        values, covariance = run.solve()
        precision = 1 / np.diagonal(covariance, axis1=1, axis2=2)[:, LOSS]
        information += (precision - vague).sum(axis=0)
        moment += (precision * values[:, LOSS]).sum(axis=0)
    return moment / information


def _known(
    values: np.ndarray, covariance: np.ndarray, enough: np.ndarray
) -> list[MeasuredResponse]:
    errors = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))[:, GAIN]
    sure = errors < np.maximum(enough, np.abs(values[:, GAIN] - 1) / GLARING)
    gains = np.where(sure, values[:, GAIN], np.nan)
    # Their sum shows in any run, and how it divides only where commands change abruptly.
    timed = covariance[:, DELAY : LAG + 1, DELAY : LAG + 1].sum(axis=(1, 2)) < TIME_KNOWN**2
    times = np.where(timed[:, None], values[:, [DELAY, LAG]], np.nan)
    pairs = zip(gains.tolist(), times.tolist(), strict=True)
    return [MeasuredResponse(tuple(gain), delay, lag) for gain, (delay, lag) in pairs]
