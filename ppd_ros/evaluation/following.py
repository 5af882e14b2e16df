"""How bases follow their commands: the gain, delay and lag with which D best predicts a recording.

D is driven by the recorded commands, and compared with the sensed motion over every second. That
is long enough for motion to stand clear of noise, and short enough that slip does not add up.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d

from ppd_ros.bags.recording import Track
from ppd_ros.evaluation.motion import STEP, Motion
from ppd_ros.evaluation.responses import DELAY, GAIN, LAG, LOSS, USUAL, Evidence
from ppd_ros.physics.drives import Drives
from ppd_ros.scene.poses import transform, wrap
from ppd_ros.scene.scene import ObjectType, Response, Scene

HORIZON = 20  # steps over which D predicts: one second
COMMAND_TIMEOUT = 0.5  # s for which a base is taken to obey its last command
ROUNDS = 3  # of Gauss-Newton; all but the delay enter almost linearly
NUDGE = 0.02  # for derivatives; in each unknown's own unit
LEAST_ERROR = np.array([0.001, 0.001, 0.002])  # m and rad; D is no better, even with no noise
OVERLAP = 4.0  # neighbouring seconds share their errors, and so tell this many times less
DRIVEN = 0.08  # m/s and rad/s; a base that stands under such a command is held or off


@dataclass(frozen=True)
class Prediction:
    """How far D, with the scene's responses, is off after one second in which an object moves."""

    position: float  # m, root mean square
    worst_position: float  # m
    yaw: float  # rad, root mean square


class Comparison:
    """One stretch of motion, and the commands that caused it."""

    def __init__(self, scene: Scene, motion: Motion, commands: Sequence[Track]) -> None:
        self._scene, self._motion = scene, motion
        self._totals = [
            _running_total(track, motion.times[0], motion.times[-1]) for track in commands
        ]
        asked = self._commands(np.full(len(commands), USUAL[DELAY]))
        told = np.abs(asked).max(axis=-1)
        stands = (told > DRIVEN) & ~(motion.moving[1:] | motion.moving[:-1]) & motion.seen[1:]
        held = minimum_filter1d(stands, HORIZON // 2, axis=0)
        self.stalled = maximum_filter1d(held, HORIZON // 2, axis=0).sum(axis=0) * STEP  # s
        self._seen = _over_horizon(~(motion.seen[1:] & motion.seen[:-1])) == 0
        self._free = _over_horizon(maximum_filter1d(held, 2 * HORIZON, axis=0)) == 0
        self._asked = _over_horizon(np.abs(asked)) > 0

    def evidence(self) -> Evidence:
        motion, count = self._motion, len(self._scene.names)
        actual = _over_horizon(_body_steps(np.nan_to_num(motion.sensed)))
        used = self._asked & (self._seen & self._free)[..., None]
        used[:, self._scene.each("drive") == "diff", 1] = False
        values = np.tile(USUAL, (count, 1))
        evidence = Evidence(np.zeros((count, len(USUAL), len(USUAL))), np.zeros_like(values))
        for _ in range(ROUNDS if used.any() else 0):
            predicted, slopes = self._linearise(values)
            errors = actual - predicted
            weights = _weights(errors, used, np.hypot(np.sqrt(2) * motion.noise, LEAST_ERROR))
            rows = slopes.swapaxes(0, 1).reshape(count, -1, len(USUAL))
            weighted = (rows * weights.swapaxes(0, 1).reshape(count, -1, 1)).swapaxes(1, 2)
            targets = errors.swapaxes(0, 1).reshape(count, -1, 1) + rows @ values[..., None]
            evidence = Evidence(weighted @ rows, (weighted @ targets)[..., 0])
            values = evidence.solve()[0]
        return evidence

    def prediction(self) -> Prediction | None:
        scene, used = self._scene, self._asked.any(axis=-1) & self._seen
        if not used.any():
            return None
        commands = self._commands(np.array([response.delay for response in scene.responses]))
        predicted = _drive(scene.types, scene.responses, commands)
        errors = (_ahead(self._motion.poses) - _ahead(predicted))[used]
        distances = np.linalg.norm(errors[:, :2], axis=1)
        return Prediction(_rms(distances), float(distances.max()), _rms(wrap(errors[:, 2])))

    def _commands(self, delays: np.ndarray) -> np.ndarray:
        """What each base obeys, on average, in each step: (steps, objects, 3)."""
        times = self._motion.times
        totals = np.empty((len(times), len(delays), 3))
        for index, (total, delay) in enumerate(zip(self._totals, delays, strict=True)):
            for axis, values in enumerate(total.values.T):
                totals[:, index, axis] = np.interp(times - delay, total.times, values)
        return np.diff(totals, axis=0) / STEP

    def _linearise(self, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """D's travel over each second (seconds, objects, 3), and its derivative by each unknown."""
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
        # Whoever sent the commands need not have kept to the scene's speeds.
        unlimited = dict.fromkeys(("max_speed", "max_reverse_speed", "max_turn_rate"), 100.0)
        kinds = {kind: dataclasses.replace(kind, **unlimited) for kind in self._scene.groups}  # type: ignore[arg-type]
        types = [kinds[kind] for kind in self._scene.types] * len(copies)
        poses = _drive(types, responses, np.concatenate([copy[0] for copy in copies], axis=1))
        plain, *nudged = np.split(_over_horizon(_body_steps(poses)), len(copies), axis=1)
        by_gain, by_delay, by_lag, by_loss = ((each - plain)[..., None] / NUDGE for each in nudged)
        loses = np.array([[1, 0], [1, 0], [0, 1]])
        return plain, np.concatenate([by_gain * np.eye(3), by_delay, by_lag, by_loss * loses], -1)


def _running_total(commands: Track, begin: float, end: float) -> Track:
    """The integral of the commands. Each holds until the next, or until it times out."""
    own = commands[slice(*np.searchsorted(commands.times, [begin - COMMAND_TIMEOUT, end]))]
    if not len(own.times):
        return Track(np.zeros(1), np.zeros((1, 3)))
    until = np.minimum(own.times + COMMAND_TIMEOUT, np.append(own.times[1:], np.inf))
    amounts = own.values * (until - own.times)[:, None]
    after = np.cumsum(amounts, axis=0)
    times = np.column_stack([own.times, until]).ravel()
    return Track(times, np.stack([after - amounts, after], axis=1).reshape(-1, 3))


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
    back = np.zeros_like(moves)
    back[..., 2] = -headings
    return np.concatenate([transform(back, moves[..., :2]), moves[..., 2:]], axis=-1)


def _over_horizon(steps: np.ndarray) -> np.ndarray:
    """The sums of `steps` over each second."""
    totals = np.cumsum(np.concatenate([np.zeros_like(steps[:1]), steps]), axis=0)
    return totals[HORIZON:] - totals[:-HORIZON]


def _weights(errors: np.ndarray, used: np.ndarray, least: np.ndarray) -> np.ndarray:
    """Inverse variances, by Cauchy's rule so that a bump or a correction counts for little."""
    ordered = np.sort(np.where(used, np.abs(errors), np.inf), axis=0)
    median = np.take_along_axis(ordered, used.sum(axis=0)[None] // 2, axis=0)[0]
    spread = np.maximum(least, median / 0.6745)
    return used / (spread**2 + (errors / 3) ** 2) / OVERLAP


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))
