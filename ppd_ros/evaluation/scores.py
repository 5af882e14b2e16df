"""Judges each run of a recording."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.optimize import linear_sum_assignment

from ppd_ros.bags.recording import Recording
from ppd_ros.evaluation.cleaning import SHORTEST_DROPOUT, SURE, CleanTrack
from ppd_ros.evaluation.motion import LEAP_MARGIN, STEP, Movement, clean_tracks, resample, streaks
from ppd_ros.evaluation.obstacles import nearest_obstacle
from ppd_ros.evaluation.prediction import Comparison, Prediction, compare, wander
from ppd_ros.evaluation.responses import MeasuredResponse, conclude
from ppd_ros.evaluation.spans import STANDING, Span, find_spans
from ppd_ros.model.model import Model
from ppd_ros.scene.overlap import first_overlap, least_gap
from ppd_ros.scene.scene import Scene
from ppd_ros.scene.tables import Run
from ppd_ros.scene.text import listed
from ppd_ros.supervisor.parameters import NodeSettings
from ppd_ros.supervisor.state import RUNNING

ARRIVED = 0.02  # m and rad from where an object ends
SHORTEST_TRIP = 0.05  # m for each object; a detour means nothing below it
CREEPING = 3.0  # standard deviations of speed at which a move, once it is sure, begins and ends
LEAD_IN = 1.0  # s before a run
LAST = round(STANDING / STEP) // 2  # samples that show how a run ended


@dataclass(frozen=True, eq=False)
class Score:
    """One run. Arrays have a row for each object, NaN where it does not apply."""

    span: Span
    faults: dict[str, str]  # what went wrong, and in a sentence how; none in a successful run
    tidy: bool
    label: str  # of the nearest layout
    places: np.ndarray  # in that layout
    position_errors: np.ndarray  # m
    yaw_errors: np.ndarray  # rad
    time: float  # s until the last object comes to rest
    travels: np.ndarray  # m
    detour: float  # travel over the shortest straight lines to the same final layout
    clearance: float  # m
    dropouts: list[np.ndarray]  # s that each lasted
    stalled: np.ndarray  # s for which it stood although told to move
    prediction: Prediction | None
    path: Run

    @property
    def travel(self) -> float:
        """The mean [m] over the objects in the room."""
        present = np.isfinite(self.travels)
        return float(self.travels[present].mean()) if present.any() else np.nan


@dataclass(frozen=True, eq=False)
class Evaluation:
    recording: Recording
    scores: list[Score]
    following: list[list[MeasuredResponse]]  # for each run, of each object
    overall: list[MeasuredResponse]


def evaluate(recording: Recording, model: Model) -> Evaluation:
    tracks = clean_tracks(recording)
    spans = find_spans(recording, tracks, model)
    motions = (resample(tracks, _lead_in(tracks, span), span.end) for span in spans)
    comparisons = list(compare(recording, motions))
    scores = [
        _score(recording, model, tracks, *each) for each in zip(spans, comparisons, strict=True)
    ]
    evidence = [comparison.evidence for comparison in comparisons]
    return Evaluation(recording, scores, *conclude(evidence, wander(recording)))


def _lead_in(tracks: Sequence[CleanTrack], span: Span) -> float:
    """A time shortly before a run. Gain and delay show best with the standing start in view."""
    landings = np.concatenate([each.leaps[:, 1] for each in tracks])
    placed = landings[landings <= span.begin].max(initial=0.0) + LEAP_MARGIN
    return min(max(span.begin - LEAD_IN, placed), span.begin)


def _score(
    recording: Recording,
    model: Model,
    tracks: Sequence[CleanTrack],
    span: Span,
    comparison: Comparison,
) -> Score:
    scene, request = recording.scene, recording.request_at(span.begin)
    motion = resample(tracks, span.begin, span.end)
    final = motion.mean(slice(-LAST, None))
    ignored = np.isin(scene.names, [*request.absent, *request.pinned])
    # As for the node, an object that is said to be absent but is seen in the room can be hit.
    inside = shapely.intersects_xy(scene.floor, *motion.mean(slice(None))[:, :2].T)
    absent = np.isin(scene.names, request.absent) & ~inside
    judged = np.where(absent[:, None], np.nan, final)
    verdict = model.adapted(request.adaptation(scene)).judge(judged, request.label or None, ignored)
    poses = np.where(absent[:, None], np.nan, motion.poses)
    visible = np.where(motion.seen[..., None], poses, np.nan)
    clearance = least_gap(scene, _while_moving(visible, motion))
    unseen = np.isnan(final[:, 0]) & ~np.isin(scene.names, request.absent)
    faults = _faults(scene, span, request, motion, visible, clearance, unseen, verdict.tidy)
    driving = np.where(motion.moving[..., None], visible, np.nan)
    gap, sample, index = nearest_obstacle(scene, recording.obstacles, motion.times, driving)
    if (clearance := min(clearance, gap)) == gap <= 0:
        touch = f"after {sample * STEP:.1f} s, {scene.names[index]} touches a sensed obstacle"
        faults.setdefault("contact", touch)
    if (lost := _lasted(np.reshape(recording.lost, (-1, 2)), span).sum()) > SHORTEST_DROPOUT:
        faults["damaged"] = f"{lost:.1f} s of it are lost to damage in the bag"
    travels = np.where(absent, np.nan, _travels(motion))
    unjudged = ignored | unseen
    return Score(
        span=span,
        faults=faults,
        tidy=bool(verdict.tidy and not unseen.any()),
        label=verdict.label,
        places=np.where(unjudged[:, None], np.nan, verdict.places),
        position_errors=np.where(unjudged, np.nan, verdict.position_errors),
        yaw_errors=np.where(unjudged, np.nan, verdict.yaw_errors),
        time=_time(motion, absent),
        travels=travels,
        detour=_detour(scene, poses[0], poses[-1], travels),
        clearance=clearance,
        dropouts=[
            np.zeros(0) if gone else _lasted(track.dropouts, span)
            for track, gone in zip(tracks, absent, strict=True)
        ],
        stalled=comparison.stalled,
        prediction=comparison.prediction,
        path=Run(motion.times - span.begin, poses),
    )


def _faults(
    scene: Scene,
    span: Span,
    request: NodeSettings,
    motion: Movement,
    visible: np.ndarray,
    clearance: float,
    unseen: np.ndarray,
    tidy: bool,
) -> dict[str, str]:
    def named(chosen: np.ndarray) -> str:
        return listed([scene.names[index] for index in np.flatnonzero(chosen)])

    faults = {}
    word = (span.state or "").partition(" ")[0]
    moving = motion.moving[-LAST:].any(axis=0) & np.isfinite(visible[-1, :, 0])
    if word in RUNNING:
        faults["cut short"] = "the recording ends before the run does"
    elif word not in ("", "tidy", "blocked") and not tidy:
        faults["cut short"] = "the node was stopped before the room was tidy"
    if clearance <= 0 and (contact := first_overlap(scene, visible)):
        faults["contact"] = f"after {contact[0] * STEP:.1f} s, {contact[1]}"
    if not tidy:
        wanted = f"the layout {request.label}" if request.label else "any layout"
        faults["untidy"] = f"the room ends outside the tolerance of {wanted}"
    if unseen.any():
        faults["unseen"] = f"at the end there is no pose of {named(unseen)}"
    if moving.any():
        faults["still moving"] = f"at the end there is motion of {named(moving)}"
    return faults


def _while_moving(poses: np.ndarray, motion: Movement) -> np.ndarray:
    """Gaps do not change while the room stands, so a sample each second will do there."""
    each_second = np.arange(len(poses))[::-1] % round(1 / STEP) == 0
    return poses[motion.moving.any(axis=1) | each_second]


def _time(motion: Movement, absent: np.ndarray) -> float:
    final = motion.sensed[-LAST:].mean(axis=0)
    away = np.abs(motion.poses - final) > np.maximum(ARRIVED, SURE * motion.noise / 2)
    busy = np.flatnonzero(((away.any(axis=-1) | motion.moving) & ~absent).any(axis=1))
    return float(min(busy[-1] + 1, len(motion.times) - 1) * STEP) if len(busy) else 0.0


def _travels(motion: Movement) -> np.ndarray:
    """Noise would add to every step, so where an object all but stands, one chord replaces them."""
    travels = []
    speeds = np.linalg.norm(motion.velocities[..., :2], axis=-1)
    for index, noise in enumerate(motion.velocity_noise[:, 0]):
        kept = np.zeros(len(speeds), bool)
        for first, last in streaks(speeds[:, index] > CREEPING * noise):
            kept[first:last] = speeds[first:last, index].max() > SURE * noise
        kept[[0, -1]] = True
        travels.append(np.linalg.norm(np.diff(motion.poses[kept, index, :2], axis=0), axis=1).sum())
    return np.array(travels)


def _detour(scene: Scene, start: np.ndarray, end: np.ndarray, travels: np.ndarray) -> float:
    """Like objects could have taken each other's places, so the shortest lines are matched."""
    present, straight = np.isfinite(travels), 0.0
    for members in scene.groups.values():
        own = members[present[members]]
        lengths = np.linalg.norm(start[own, None, :2] - end[None, own, :2], axis=-1)
        straight += lengths[linear_sum_assignment(lengths)].sum()
    far_enough = straight > SHORTEST_TRIP * present.sum()
    return float(travels[present].sum() / straight) if far_enough else np.nan


def _lasted(dropouts: np.ndarray, span: Span) -> np.ndarray:
    lengths = np.diff(np.clip(dropouts, span.begin, span.end), axis=1)[:, 0]
    return lengths[lengths > 0]
