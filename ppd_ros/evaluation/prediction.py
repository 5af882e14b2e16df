"""How bases follow their commands: the gain, delay and lag with which D best predicts a recording.

D is driven by the recorded commands, and compared with the sensed motion over every second. That
is long enough for motion to stand clear of noise, and short enough that slip does not add up.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from ppd_ros.bags.logs import Track
from ppd_ros.bags.recording import Recording
from ppd_ros.evaluation.motion import STEP, Movement, side_by_side
from ppd_ros.evaluation.responses import DELAY, GAIN, LAG, LOSS, USUAL, Evidence
from ppd_ros.physics.drives import Drives
from ppd_ros.scene.poses import rotated, wrap
from ppd_ros.scene.scene import ObjectType, Response
from ppd_ros.sensing.source_settings import LOCALISER_ACCURACY

HORIZON = 20  # steps over which D predicts: one second
BATCH = 60_000  # steps times bases at once, which bounds the memory
COMMAND_TIMEOUT = 0.5  # s for which a base is taken to obey its last command
ROUNDS = (3, 8)  # of Gauss-Newton, at least and at most; the unknowns enter almost linearly
SETTLED = 0.1  # a gain that changes by more is far from usual, and takes another round
NUDGE = 0.02  # for derivatives; in each unknown's own unit
LEAST_ERROR = np.array([0.001, 0.001, 0.002])  # m and rad; D is no better, even with no noise
OVERLAP = 4.0  # neighbouring seconds share their errors, and so tell this many times less
JITTER = 0.015  # s by which any one command may act earlier or later than the others
CRAWL = np.array([0.04, 0.04, 0.08])  # m and rad in a second; friction rules over any less
CRAWL_SHARE = 0.2  # of its top speed, for a base that is slow by design
DRIVEN = 0.08  # m/s and rad/s; a base that stands under such a command is held or off
# Whoever sent the commands need not have kept to the scene's speeds.
UNLIMITED: dict[str, Any] = {"max_speed": 100.0, "max_reverse_speed": 100.0, "max_turn_rate": 100.0}


@dataclass(frozen=True)
class Prediction:
    """How far D, with the scene's responses, is off after one second in which an object moves."""

    position: float  # m, root mean square
    worst_position: float  # m
    yaw: float  # rad, root mean square


@dataclass(frozen=True, eq=False)
class Comparison:
    """What one stretch of motion and its commands show."""

    evidence: Evidence
    prediction: Prediction | None  # None if nothing was commanded
    stalled: np.ndarray  # (objects,) [s] for which each stood although told to move


def compare(recording: Recording, motions: Iterable[Movement]) -> Iterator[Comparison]:
    """One for each of `motions`. A step of D costs much the same for many bases as for a few."""
    batch: list[Movement] = []
    for motion in motions:
        longest = max(len(each.times) for each in (*batch, motion))
        if batch and longest * (len(batch) + 1) * len(recording.poses) > BATCH:
            yield from _Batch(recording, batch).comparisons()
            batch = []
        batch.append(motion)
    if batch:
        yield from _Batch(recording, batch).comparisons()


def wander(recording: Recording) -> np.ndarray:
    """(objects,) [m and rad]: how far errors that are not noise usually move a pose.

    A localiser's corrections are all that tells the true gain from the one that the wheels believe,
    so they must not be taken for bumps.
    """
    return np.minimum(recording.accuracy, LOCALISER_ACCURACY) / 2


class _Batch:
    """Several stretches side by side, as if they were one room with that many more bases."""

    def __init__(self, recording: Recording, motions: list[Movement]) -> None:
        self._scene, self._count = recording.scene, len(motions)
        self._wander = np.tile(wander(recording), len(motions))[:, None]
        self._motion = motion = side_by_side(motions)
        self._totals = [
            _running_total(track, each.times[0], each.times[-1])
            for each in motions
            for track in recording.commands
        ]
        asked = self._commands(np.full(len(self._totals), USUAL[DELAY]))
        told = np.abs(asked).max(axis=-1)
        stands = (told > DRIVEN) & ~(motion.moving[1:] | motion.moving[:-1]) & motion.seen[1:]
        held = minimum_filter1d(stands, HORIZON // 2, axis=0)
        self._stalled = maximum_filter1d(held, HORIZON // 2, axis=0).sum(axis=0) * STEP
        self._seen = _over_horizon(~(motion.seen[1:] & motion.seen[:-1])) == 0
        self._free = _over_horizon(maximum_filter1d(held, 2 * HORIZON, axis=0)) == 0
        self._asked = _over_horizon(np.abs(asked)) * STEP
        changes = np.diff(asked, axis=0, prepend=0.0)
        self._jitter = JITTER * np.sqrt(np.abs(_over_horizon(changes**2)))

    def comparisons(self) -> Iterator[Comparison]:
        evidence = self._evidence()
        used = (self._asked > 1e-6).any(axis=-1) & self._seen
        errors = self._errors() if used.any() else self._asked
        for own in np.split(np.arange(len(self._totals)), self._count):
            yield Comparison(
                Evidence(evidence.information[own], evidence.moment[own]),
                _prediction(errors[:, own][used[:, own]]),
                self._stalled[own],
            )

    def _evidence(self) -> Evidence:
        motion, count = self._motion, len(self._totals)
        actual = _over_horizon(_body_steps(np.nan_to_num(motion.sensed)))
        crawl = np.minimum(CRAWL, CRAWL_SHARE * np.tile(self._scene.top_speeds, (self._count, 1)))
        used = (self._asked > crawl) & (self._seen & self._free)[..., None]
        used[:, np.tile(self._scene.each("drive") != "omni", self._count), 1] = False
        values = np.tile(USUAL, (count, 1))
        evidence = Evidence(np.zeros((count, len(USUAL), len(USUAL))), np.zeros_like(values))
        least = np.hypot(np.hypot(np.sqrt(2) * motion.noise, LEAST_ERROR), self._wander)
        for done in range(ROUNDS[1] if used.any() else 0):
            predicted, slopes = self._linearise(values)
            errors = actual - predicted
            weights = _weights(errors, used, least, self._jitter)
            rows = slopes.swapaxes(0, 1).reshape(count, -1, len(USUAL))
            weighted = (rows * weights.swapaxes(0, 1).reshape(count, -1, 1)).swapaxes(1, 2)
            targets = errors.swapaxes(0, 1).reshape(count, -1, 1) + rows @ values[..., None]
            evidence = Evidence(weighted @ rows, (weighted @ targets)[..., 0])
            before, values = values, evidence.solve()[0]
            if done + 1 >= ROUNDS[0] and np.abs(values - before)[:, GAIN].max() < SETTLED:
                break
        return evidence

    def _errors(self) -> np.ndarray:
        """Of D, with the scene's responses, after each second: (seconds, bases, 3)."""
        types, responses = self._scene.types * self._count, self._scene.responses * self._count
        commands = self._commands(np.array([response.delay for response in responses]))
        return _ahead(self._motion.poses) - _ahead(_drive(types, responses, commands))

    def _commands(self, delays: np.ndarray) -> np.ndarray:
        """What each base obeys, on average, in each step: (steps, bases, 3)."""
        times = self._motion.times
        totals = np.empty((len(times), len(delays), 3))
        for index, (total, delay) in enumerate(zip(self._totals, delays, strict=True)):
            for axis, values in enumerate(total.values.T):
                totals[:, index, axis] = np.interp(times - delay, total.times, values)
        return np.diff(totals, axis=0) / STEP

    def _linearise(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """D's travel over each second (seconds, bases, 3), and its derivative by each unknown."""
        gain, lag, loss = values[:, GAIN], values[:, LAG], values[:, LOSS][:, [0, 0, 1]]
        asked, later = (self._commands(values[:, DELAY] + more) for more in (0.0, NUDGE))
        # An axis hardly affects another, so one copy of the room serves all three gains.
        copies = [
            (_less(asked, loss), gain, lag),
            (_less(asked, loss), gain + NUDGE, lag),
            (_less(later, loss), gain, lag),
            (_less(asked, loss), gain, lag + NUDGE),
            (_less(asked, loss + NUDGE), gain, lag),
        ]
        responses = [
            Response(tuple(own), lag=slow)
            for _, gains, lags in copies
            for own, slow in zip(gains.tolist(), lags.tolist(), strict=True)
        ]
        kinds = {kind: replace(kind, **UNLIMITED) for kind in self._scene.groups}
        types = [kinds[kind] for kind in self._scene.types] * self._count * len(copies)
        poses = _drive(types, responses, np.concatenate([copy[0] for copy in copies], axis=1))
        plain, *nudged = np.split(_over_horizon(_body_steps(poses)), len(copies), axis=1)
        by_gain, by_delay, by_lag, by_loss = ((each - plain)[..., None] / NUDGE for each in nudged)
        loses = np.array([[1, 0], [1, 0], [0, 1]])
        return plain, np.concatenate([by_gain * np.eye(3), by_delay, by_lag, by_loss * loses], -1)


def _running_total(commands: Track, begin: float, end: float) -> Track:
    """The commands' integral, timed from `begin`. Each holds until the next, or its timeout."""
    own = commands[slice(*np.searchsorted(commands.times, [begin - COMMAND_TIMEOUT, end]))]
    if not len(own.times):
        return Track(np.zeros(1), np.zeros((1, 3)))
    until = np.minimum(own.times + COMMAND_TIMEOUT, np.append(own.times[1:], np.inf))
    amounts = own.values * (until - own.times)[:, None]
    after = np.cumsum(amounts, axis=0)
    times = np.column_stack([own.times, until]).ravel()
    return Track(times - begin, np.stack([after - amounts, after], axis=1).reshape(-1, 3))


def _less(commands: np.ndarray, loss: np.ndarray) -> np.ndarray:
    """The loss fades in over the first 0.01 m/s or rad/s, so that no command loses its sign."""
    return commands - loss * np.clip(commands / 0.01, -1.0, 1.0)


def _drive(
    types: Sequence[ObjectType], responses: Sequence[Response], commands: np.ndarray
) -> np.ndarray:
    """D's poses (steps + 1, bases, 3), from rest at the origin."""
    drives = Drives(types, responses)
    poses, velocities = np.zeros((len(commands) + 1, len(types), 3)), np.zeros((len(types), 3))
    for step, command in enumerate(commands):
        poses[step + 1], velocities = drives.advance(poses[step], velocities, command, STEP)
    return poses


def _body_steps(poses: np.ndarray) -> np.ndarray:
    """How far each base went forward, left and round in each step."""
    steps = np.diff(poses, axis=0)
    return _seen_from(poses[:-1, :, 2] + steps[..., 2] / 2, steps)


def _ahead(poses: np.ndarray) -> np.ndarray:
    """Each pose as seen from the one a second before."""
    return _seen_from(poses[:-HORIZON, :, 2], poses[HORIZON:] - poses[:-HORIZON])


def _seen_from(headings: np.ndarray, moves: np.ndarray) -> np.ndarray:
    return np.concatenate([rotated(moves[..., :2], -headings), moves[..., 2:]], axis=-1)


def _over_horizon(steps: np.ndarray) -> np.ndarray:
    """The sums of `steps` over each second."""
    totals = np.cumsum(np.concatenate([np.zeros_like(steps[:1]), steps]), axis=0)
    return totals[HORIZON:] - totals[:-HORIZON]


def _weights(
    errors: np.ndarray, used: np.ndarray, least: np.ndarray, jitter: np.ndarray
) -> np.ndarray:
    """Inverse variances, by Cauchy's rule so that a bump or a correction counts for little."""
    ordered = np.sort(np.where(used, np.abs(errors), np.inf), axis=0)
    median = np.take_along_axis(ordered, used.sum(axis=0)[None] // 2, axis=0)[0]
    spread = np.maximum(least, median / 0.6745)
    return used / (spread**2 + jitter**2 + (errors / 3) ** 2) / OVERLAP


def _prediction(errors: np.ndarray) -> Prediction | None:
    if not len(errors):
        return None
    distances = np.linalg.norm(errors[:, :2], axis=1)
    return Prediction(_rms(distances), float(distances.max()), _rms(wrap(errors[:, 2])))


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))
