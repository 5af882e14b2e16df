"""Fits a base's sensed motion to its commands, by least squares, for each delay d in turn:

    sensed(t) ≈ c · told(t − d)

Motions come in pairs (..., 2) of complex numbers: the shift in the body frame, and the turn. So
the size of c is the base's gain, and its angle the error of the marker's heading.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ppd_ros.sensing.clocks import LONGEST_LATENCY

ROUND_TRIPS = np.arange(0.0, LONGEST_LATENCY + 0.2, 0.03)  # s from a command to its pose
BETTER = 9.0  # variances by which another delay must fit better than the one believed


class Fit(NamedTuple):
    delays: np.ndarray  # (rows,) [s]
    factors: np.ndarray  # (rows, 2); c
    told: np.ndarray  # (rows, 2); what should have shown by now


class Identification:
    """The sums that the fit needs. `rows` are always indices of objects."""

    def __init__(self, count: int, gain_error: float) -> None:
        self._gain_error = gain_error
        self._delays = np.zeros((1 + len(ROUND_TRIPS), count))
        self._told, self._products = np.zeros((2, len(self._delays), count, 2), complex)
        self._squares = np.zeros(self._told.shape)

    def candidates(self, rows: np.ndarray, believed: np.ndarray, latency: np.ndarray) -> np.ndarray:
        """The delays (candidates, rows) [s] from a command to a pose's stamp that are tried."""
        self._delays[:, rows] = np.vstack([believed, ROUND_TRIPS[:, None] - latency])
        return self._delays[:, rows]

    def add(
        self, rows: np.ndarray, steps: np.ndarray, sensed: np.ndarray, used: np.ndarray
    ) -> None:
        """Takes what each candidate says was told since the last pose, and all that is `sensed`."""
        self._told[:, rows] = told = (self._told[:, rows] + steps) * used
        self._squares[:, rows] += np.abs(told) ** 2
        self._products[:, rows] += told.conj() * sensed

    def best(self, rows: np.ndarray, noise: np.ndarray) -> Fit:
        squares, products = self._squares[:, rows] + 1e-15, self._products[:, rows]
        gains = np.clip(np.abs(products) / squares, 1 - self._gain_error, 1 + self._gain_error)
        explained = ((2 * gains * np.abs(products) - gains**2 * squares) / noise**2).sum(axis=-1)
        explained[0] += BETTER
        best = explained.argmax(axis=0)
        factors = (products / squares)[best, np.arange(len(rows))]
        return Fit(self._delays[best, rows], factors, self._told[best, rows])

    def clear(self, rows: np.ndarray) -> None:
        self._told[:, rows] = self._squares[:, rows] = self._products[:, rows] = 0.0


def pairs(motions: np.ndarray) -> np.ndarray:
    """Motions (..., 3) as a shift in the complex plane and a turn (..., 2)."""
    return np.stack([motions[..., 0] + 1j * motions[..., 1], motions[..., 2]], axis=-1)
