"""Every object's motion over a stretch of a recording, on one even clock and with little noise."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.ndimage import correlate1d

from ppd_ros.bags.recording import Recording
from ppd_ros.evaluation.cleaning import SURE, CleanTrack, clean
from ppd_ros.scene.poses import wrap

STEP = 0.05  # s between samples
AVERAGED = 4  # points in each step, so that a fast source's extra poses lessen its noise
REST = 0.03  # m/s and rad/s; anything slower stands
BLACKOUT, FAR = 1.5, 0.5  # s and m; a node stops its bases sooner, and within less
LEAP_MARGIN = 0.1  # s; objects that are put elsewhere together are not all heard at once

# The least-squares parabola through half a second of samples gives a value and a slope.
_OFFSETS = np.arange(-5, 6) * STEP
_VALUE, _SLOPE, _ = np.linalg.pinv(np.vander(_OFFSETS, 3, increasing=True))


@dataclass(frozen=True, eq=False)
class Movement:
    """Arrays are (samples, objects, 3). An object that was never seen is NaN."""

    times: np.ndarray  # (samples,) [s]
    sensed: np.ndarray  # poses, bridged in a straight line where not `seen`; headings never wrap
    seen: np.ndarray  # (samples, objects) bool
    noise: np.ndarray  # (objects, 3): standard deviations of `sensed`

    @cached_property
    def poses(self) -> np.ndarray:
        return correlate1d(self.sensed, _VALUE, axis=0, mode="mirror")

    @cached_property
    def velocities(self) -> np.ndarray:
        """In the room's frame."""
        return correlate1d(self.sensed, _SLOPE, axis=0, mode="mirror")

    @property
    def velocity_noise(self) -> np.ndarray:
        return self.noise * np.linalg.norm(_SLOPE)

    @cached_property
    def moving(self) -> np.ndarray:
        """(samples, objects): faster than `REST`, and than noise could make it seem."""
        return (np.abs(self.velocities) > np.maximum(REST, SURE * self.velocity_noise)).any(axis=-1)

    def mean(self, samples: slice) -> np.ndarray:
        """Each object's pose (objects, 3) over `samples`; NaN if it was not seen in any."""
        weights = self.seen[samples, :, None]
        with np.errstate(invalid="ignore"):
            poses = (self.sensed[samples] * weights).sum(axis=0) / weights.sum(axis=0)
        return np.column_stack([poses[:, :2], wrap(poses[:, 2])])


def clean_tracks(recording: Recording) -> list[CleanTrack]:
    pairs = zip(recording.poses, recording.wiring.sources, strict=True)
    return [clean(track, source.quiet_at_rest, recording.duration) for track, source in pairs]


def resample(tracks: Sequence[CleanTrack], begin: float, end: float) -> Movement:
    """From `begin` to `end` [s]. Later poses are not looked at: they may follow a leap."""
    times = begin + STEP * np.arange(max(int((end - begin) / STEP), 1) + 1)
    points = (times[:, None] + STEP * (np.arange(AVERAGED) - (AVERAGED - 1) / 2) / AVERAGED).ravel()
    sensed = np.full((len(times), len(tracks), 3), np.nan)
    seen, noise = np.zeros(sensed.shape[:2], bool), np.zeros(sensed.shape[1:])
    for index, each in enumerate(tracks):
        first, last = np.searchsorted(each.track.times, [begin, end], side="right")
        track = each.track[max(first - 1, 0) : last]
        if not len(track.times):
            continue
        for axis, values in enumerate(track.values.T):
            fine = np.interp(points, track.times, values)
            sensed[:, index, axis] = fine.reshape(-1, AVERAGED).mean(axis=1)
        seen[:, index] = np.searchsorted(each.dropouts.ravel(), times) % 2 == 0
        noise[index] = each.noise * np.sqrt(np.clip(each.period / STEP, 1 / AVERAGED, 1.0))
    return Movement(times, sensed, seen, noise)


def side_by_side(motions: Sequence[Movement]) -> Movement:
    """As one, from time 0, with the objects of all. Those of shorter ones stay on, unseen."""
    longest = max(len(motion.times) for motion in motions)
    pads = [[(0, longest - len(motion.times)), (0, 0)] for motion in motions]
    pairs = list(zip(motions, pads, strict=True))
    return Movement(
        STEP * np.arange(longest),
        np.concatenate([np.pad(each.sensed, [*pad, (0, 0)], "edge") for each, pad in pairs], 1),
        np.concatenate([np.pad(each.seen, pad) for each, pad in pairs], axis=1),
        np.concatenate([motion.noise for motion in motions]),
    )


def unbroken(tracks: Sequence[CleanTrack], duration: float) -> list[tuple[float, float]]:
    """The stretches [s] of a recording between the moments at which things were put elsewhere."""
    stretches, begin = [], 0.0
    leaps = [leap for each in tracks for leap in each.leaps.tolist()]
    for before, after in sorted([*leaps, *_rearranged_unseen(tracks)]):
        stretches.append((begin, before - LEAP_MARGIN))
        begin = max(begin, after + LEAP_MARGIN)
    return [(first, last) for first, last in [*stretches, (begin, duration)] if last > first]


def _rearranged_unseen(tracks: Sequence[CleanTrack]) -> Iterator[list[float]]:
    """The times in which nothing at all was seen, and something came to be far away."""
    known = [each for each in tracks if len(each.track.times)]
    for dropout in known[0].dropouts if known else ():
        if dropout[1] - dropout[0] < BLACKOUT:
            continue
        middle = dropout.mean()
        if not all(np.searchsorted(each.dropouts.ravel(), middle) % 2 for each in known):
            continue
        nexts = [np.searchsorted(each.track.times, middle) for each in known]
        around = [each.track[max(i - 1, 0) : i + 1] for each, i in zip(known, nexts, strict=True)]
        if any(np.linalg.norm(np.ptp(pair.values[:, :2], axis=0)) > FAR for pair in around):
            yield dropout.tolist()


def streaks(flags: np.ndarray | np.bool_) -> np.ndarray:
    """(streaks, 2): the first sample of each streak of true `flags`, and the one after its last."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
