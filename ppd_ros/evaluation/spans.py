"""Finds the runs in a recording: by the node's state if that was recorded, and else by motion."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ppd_ros.bags.recording import Recording
from ppd_ros.errors import PpdError
from ppd_ros.evaluation.cleaning import CleanTrack
from ppd_ros.evaluation.motion import STEP, Movement, resample, streaks, unbroken
from ppd_ros.model.model import Model
from ppd_ros.scene.text import quoted
from ppd_ros.supervisor.state import RUNNING

STANDING = 0.5  # s at rest after which a room has stopped
LONGEST_COAST = 2.0  # s for bases to stop once the node has
TIDY_BREAK = 1.0  # s at rest in a tidy layout that end a run
UNTIDY_BREAK = 10.0  # s at rest that end any run; a node waits out shorter faults
SMALLEST_RUN = (0.03, 0.03, 0.06)  # m, m and rad; less is a wobble


@dataclass(frozen=True)
class Span:
    begin: float  # s
    end: float  # s, once the bases have had time to stop
    state: str | None = None  # the node's last word on it


def find_spans(recording: Recording, tracks: Sequence[CleanTrack], model: Model) -> list[Span]:
    """Raises `PpdError` if there is no run."""
    stretches = unbroken(tracks, recording.duration)
    if recording.states:
        spans = _with_coasting(recording, tracks, stretches)
        why = f"the node is never started, and ends as {quoted(recording.states[-1][1])}"
    else:
        request = recording.wiring.parameters.node
        ignored = np.isin(recording.scene.names, [*request.absent, *request.pinned])
        model = model.adapted(request.adaptation(model.scene))

        def is_tidy(poses: np.ndarray) -> bool:
            return model.judge(poses, ignored=ignored).tidy

        bouts = (span for each in stretches for span in _bouts(resample(tracks, *each), is_tidy))
        spans, why = [span for span in bouts if _commanded(recording, span)], "nothing is driven"
    if not spans:
        raise PpdError(f"{recording.path}: holds no run in its {recording.duration:.1f} s: {why}")
    return spans


def _stated(recording: Recording) -> list[Span]:
    """Each lasts for as long as the node said that it was under way."""
    spans, begin, previous = [], None, None
    for time, state in recording.states:
        word = state.partition(" ")[0]
        if word in RUNNING:
            begin = time if begin is None else begin
        elif begin is not None:
            spans.append(Span(begin, time, state))
            begin = None
        elif word == "tidy" and previous not in (None, "tidy"):  # there was nothing to do
            spans.append(Span(time, time, state))
        previous = word
    if begin is not None:
        spans.append(Span(begin, recording.duration, recording.states[-1][1]))
    return spans


def _with_coasting(
    recording: Recording, tracks: Sequence[CleanTrack], stretches: list[tuple[float, float]]
) -> list[Span]:
    stated, spans = _stated(recording), []
    limits = [span.begin for span in stated[1:]] + [recording.duration]
    for span, limit in zip(stated, limits, strict=False):
        leap = next((last for first, last in stretches if first <= span.end <= last), span.end)
        latest = max(min(span.end + LONGEST_COAST, limit, leap), span.end)
        spans.append(Span(span.begin, _stopped(tracks, span.end, latest), span.state))
    return spans


def _stopped(tracks: Sequence[CleanTrack], earliest: float, latest: float) -> float:
    """When the room is first seen to stand a moment. What moves it after that is not the run."""
    motion = resample(tracks, earliest, latest)
    doubtful = motion.moving | (~motion.seen & motion.seen.any(axis=0))
    for first, last in streaks(~doubtful.any(axis=1)):
        if (last - first) * STEP > STANDING:
            return float(motion.times[first] + STANDING)
    return latest


def _bouts(motion: Movement, is_tidy: Callable[[np.ndarray], bool]) -> Iterator[Span]:
    moves = streaks(motion.moving.any(axis=1))
    begin, final = None, len(motion.times) - 1
    for (first, last), resumed in zip(moves, [*moves[1:, 0], None], strict=False):
        begin = first if begin is None else begin
        rest = np.inf if resumed is None else (resumed - last) * STEP
        if rest > UNTIDY_BREAK or (
            rest > TIDY_BREAK and is_tidy(motion.mean(slice(last, resumed)))
        ):
            end = min(last + round(TIDY_BREAK / STEP), final)
            if (np.ptp(motion.poses[begin : end + 1], axis=0) > SMALLEST_RUN).any():
                # Smoothing shows a start a little late, as the base has yet to gather speed.
                yield Span(float(motion.times[max(begin - 1, 0)]), float(motion.times[end]))
            begin = None


def _commanded(recording: Recording, span: Span) -> bool:
    """Where commands were recorded, motion without any is somebody making a mess."""
    recorded = [track for track in recording.commands if len(track.times)]
    return not recorded or any(
        track.values[slice(*np.searchsorted(track.times, [span.begin, span.end]))].any()
        for track in recorded
    )
