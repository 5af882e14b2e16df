"""Takes out of a recorded track what only hindsight can tell from motion."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import median_filter

from ppd_ros.bags.logs import Track
from ppd_ros.scene.poses import difference, sizes

# Pairs are for position [m] and heading [rad].
FASTEST = np.array([3.0, 8.0])  # a second; beyond any indoor base
LEAP = np.array([0.2, 0.5])  # beyond a localiser's correction
GLITCH = np.array([0.01, 0.02])  # less does no harm once smoothed
SURE = 6.0  # standard deviations; an hour has millions of samples in which to exceed fewer
LONGEST_EXCURSION = 10.0  # s for which a tracker may follow the wrong marker, or a flipped tag
UNDER_WAY = 0.03  # m/s; no base stops dead from more between two poses
SHORTEST_DROPOUT = 0.25  # s, or three periods of a slow source


@dataclass(frozen=True, eq=False)
class CleanTrack:
    track: Track  # with headings that never wrap
    noise: np.ndarray  # (3,) standard deviations [m, m, rad]
    period: float  # s between poses, usually
    dropouts: np.ndarray  # (dropouts, 2) [s]: from and until when it was not seen
    leaps: np.ndarray  # (leaps, 2) [s]: between these two poses it was put somewhere else


def clean(track: Track, quiet_at_rest: bool, duration: float) -> CleanTrack:
    """Drops frozen poses, excursions and glitches. `duration` [s] is the recording's."""
    if len(track.times) < 5:  # too few to tell anything by
        noise, period = np.zeros(3), 0.0
    else:
        track = track[~_frozen(track)]
        track = track[~_excursions(track)]
        noise, period = _noise(track), float(np.median(np.diff(track.times)))
    track = Track(
        track.times, np.column_stack([track.values[:, :2], np.unwrap(track.values[:, 2])])
    )
    if len(track.times) >= 5:
        # A median leaves steady motion and leaps exactly as they are.
        middle = np.column_stack([median_filter(v, 5, mode="nearest") for v in track.values.T])
        allowed = GLITCH + SURE * noise[1:] + FASTEST * period**2
        track = track[(sizes(track.values - middle) <= allowed).all(axis=1)]
    leaps = _leaps(track)
    return CleanTrack(
        track,
        noise,
        period,
        _dropouts(track, max(SHORTEST_DROPOUT, 3 * period), quiet_at_rest, duration),
        np.column_stack([track.times[leaps], track.times[leaps + 1]]),
    )


def _steps(track: Track) -> np.ndarray:
    return difference(track.values[1:], track.values[:-1])


def _noise(track: Track) -> np.ndarray:
    """Third differences hold next to none of a base's motion, and 20 times the noise's variance."""
    third = np.diff(_steps(track), 2, axis=0)
    if not len(third):
        return np.zeros(3)
    deviations = np.median(np.abs(third), axis=0) / 0.6745 / np.sqrt(20)
    return np.array([deviations[:2].max(), deviations[:2].max(), deviations[2]])


def _leaps(track: Track) -> np.ndarray:
    """The samples after which the object is further away than it could have driven."""
    reach = LEAP + FASTEST * np.diff(track.times)[:, None]
    return np.flatnonzero((sizes(_steps(track)) > reach).any(axis=1))


def _frozen(track: Track) -> np.ndarray:
    """Repeats of a pose that begin in mid-motion, or in noise, and end with a jump."""
    steps = sizes(_steps(track))
    changes = np.flatnonzero(steps.any(axis=1))
    frozen = np.zeros(len(track.times), bool)
    repeated = np.flatnonzero(np.diff(changes) > 1)
    into, out = changes[repeated], changes[repeated + 1]
    abrupt = steps[into, 0] > UNDER_WAY * np.diff(track.times)[into]
    jumped = (steps[out] > GLITCH + steps[into]).any(axis=1)
    for first, last in zip(into[abrupt & jumped] + 2, out[abrupt & jumped], strict=True):
        frozen[first : last + 1] = True
    return frozen


def _excursions(track: Track) -> np.ndarray:
    """The poses between a leap and the leap that undoes it."""
    away = np.zeros(len(track.times), bool)
    leaps, steps = _leaps(track), _steps(track)
    for out, back in zip(leaps[:-1], leaps[1:], strict=True):
        brief = track.times[back] - track.times[out] < LONGEST_EXCURSION
        undone = (sizes(difference(steps[[out]], -steps[[back]])) < LEAP).all()
        if brief and undone and not away[out]:
            away[out + 1 : back + 1] = True
    return away


def _dropouts(track: Track, shortest: float, quiet_at_rest: bool, duration: float) -> np.ndarray:
    edges = np.concatenate([[0.0], track.times, [duration]])
    gaps = np.diff(edges) > shortest
    if quiet_at_rest and len(track.times):
        gaps[1:] &= np.append((sizes(_steps(track)) > LEAP).any(axis=1), False)
    return np.column_stack([edges[:-1][gaps], edges[1:][gaps]])
