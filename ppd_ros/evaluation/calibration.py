"""Each base's response, from every stretch of a recording in which it was commanded."""

from __future__ import annotations

import math

import numpy as np

from ppd_ros.bags.recording import Recording
from ppd_ros.errors import PpdError
from ppd_ros.evaluation.motion import clean_tracks, resample, unbroken
from ppd_ros.evaluation.prediction import compare, wander
from ppd_ros.evaluation.responses import MeasuredResponse, conclude
from ppd_ros.scene.scene import Response
from ppd_ros.scene.scene_file import DURATION, GAIN

AROUND = 1.0  # s before and after commands, in which a base starts and stops
LONGEST = 120.0  # s compared at once, which bounds the memory
AXES = ("forward", "left", "turn")


def measure_bases(recording: Recording) -> list[MeasuredResponse]:
    """It needs no run of the node: driving each base about by teleoperation will do."""
    times = np.sort(np.concatenate([t.times[t.values.any(axis=1)] for t in recording.commands]))
    bursts = np.split(times, np.flatnonzero(np.diff(times) > 2 * AROUND) + 1) if len(times) else []
    tracks = clean_tracks(recording)
    stretches = [
        (max(burst[0] - AROUND, first), min(burst[-1] + AROUND, last))
        for first, last in unbroken(tracks, recording.duration)
        for burst in bursts
        if burst[0] < last and burst[-1] > first
    ]
    if not stretches:
        topic = recording.wiring.full_name(recording.wiring.parameters.bases[0].topic)
        raise PpdError(
            f"{recording.path}: holds no command to move, as on {topic}; "
            "record the commands too, or name their topics with --params-file"
        )
    motions = (
        resample(tracks, begin, min(begin + LONGEST, last))
        for first, last in stretches
        for begin in np.arange(first, last, LONGEST)
    )
    comparisons = compare(recording, motions)
    return conclude([comparison.evidence for comparison in comparisons], wander(recording))[1]


def calibrated(recording: Recording, measured: list[MeasuredResponse]) -> dict[str, Response]:
    """The scene's responses with what was `measured` in their place, but for untouched defaults."""
    scene, settings = recording.scene, recording.wiring.parameters.supervisor
    responses = {}
    for name, old, new in zip(scene.names, scene.responses, measured, strict=True):
        for axis, gain in zip(AXES, new.gain, strict=True):
            if gain < GAIN.low or gain > GAIN.high:
                raise PpdError(
                    f"{recording.path}: the {axis} gain of {name} is {gain:.2f}, outside "
                    f"{GAIN.low:g} to {GAIN.high:g}: a fault of wiring, which "
                    "`ppd doctor --nudge` can name"
                )
        if max(new.delay, new.lag) > DURATION.high:
            raise PpdError(
                f"{recording.path}: {name} follows {new.delay + new.lag:.1f} s late; a scene "
                f"allows {DURATION.high:g} s. Are the poses' stamps right?"
            )
        if not np.isnan([*new.gain, new.delay]).all():
            # The node assumes a delay for a base with no entry. A gain alone must not undo that.
            if old == Response():
                old = Response(delay=settings.command_delay, lag=settings.motor_lag)
            forward, left, turn = map(_either, new.gain, old.gain)
            old = Response(
                (forward, left, turn), _either(new.delay, old.delay), _either(new.lag, old.lag)
            )
        if old != Response():
            responses[name] = old
    return responses


def _either(measured: float, otherwise: float) -> float:
    return otherwise if math.isnan(measured) else measured
