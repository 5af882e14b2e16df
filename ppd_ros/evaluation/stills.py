"""The moments of a recording at which the room stood still."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ppd_ros.bags.recording import Recording
from ppd_ros.evaluation.cleaning import SURE
from ppd_ros.evaluation.motion import STEP, Movement, clean_tracks, resample, streaks, unbroken
from ppd_ros.scene.poses import difference

SAME = np.array([0.02, 0.02, 0.04])  # m, m and rad; arrangements that differ by less are one


@dataclass(frozen=True, eq=False)
class Still:
    begin: float  # s
    end: float  # s
    poses: np.ndarray  # (objects, 3), averaged


def find_stills(recording: Recording, seconds: float) -> list[Still]:
    """Each time that every object was seen to stand for `seconds`, in a new arrangement."""
    tracks = clean_tracks(recording)
    stills: list[Still] = []
    for stretch in unbroken(tracks, recording.duration):
        for still in _stills(resample(tracks, *stretch), seconds):
            if not stills or (np.abs(difference(still.poses, stills[-1].poses)) > SAME).any():
                stills.append(still)
    return stills


def _stills(motion: Movement, seconds: float) -> Iterator[Still]:
    needed = max(round(seconds / STEP), 1)
    allowed = np.maximum(SAME / 2, SURE * motion.noise / 2)
    for first, last in streaks(~motion.moving.any(axis=1)):
        # A room may creep too slowly to count as moving. Only where it ends up is a layout.
        poses = motion.poses[first:last]
        elsewhere = (np.abs(poses - np.median(poses[-needed:], axis=0)) > allowed).any(axis=(1, 2))
        if not len(settled := streaks(~elsewhere)):
            continue
        begin, end = first + settled[np.argmax(np.diff(settled))]
        if motion.seen[begin:end].sum(axis=0).min() >= needed:
            times = motion.times[[begin, end - 1]].tolist()
            yield Still(times[0], times[1], motion.mean(slice(begin, end)))
