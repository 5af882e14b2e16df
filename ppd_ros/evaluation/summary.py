"""An evaluation as plain data, for JSON, and as tables, for the terminal and the report."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from ppd_ros.evaluation.responses import Following
from ppd_ros.evaluation.scores import Evaluation, Score
from ppd_ros.evaluation.sheet import MISSING, Sheet, number
from ppd_ros.scene.scene import Scene

CENTI, MILLI, DEGREES = 100.0, 1000.0, 180 / math.pi
FOLLOWING_HEADS = ["forward gain", "left gain", "turn gain", "delay ms", "lag ms"]


def as_data(evaluation: Evaluation) -> dict[str, Any]:
    """In metres, seconds and radians, with None for what is unknown."""
    recording, scores = evaluation.recording, evaluation.scores
    scene = recording.scene
    data = {
        "bag": str(recording.path),
        "duration": recording.duration,
        "runs_found_by": "state" if recording.states else "motion",
        "summary": _summary(scores),
        "tolerance": {
            kind.name: {"position": kind.position_tolerance, "yaw": kind.yaw_tolerance}
            for kind in scene.groups
        },
        "bases": dict(zip(scene.names, map(asdict, evaluation.overall), strict=True)),
        "runs": [_run(evaluation, index) for index in range(len(scores))],
    }
    return dict(plain(data))


def plain(value: Any) -> Any:
    """`value` as JSON can hold it: no NaN, and no more digits than mean anything."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, float | np.floating):
        return round(float(value), 4) if math.isfinite(value) else None
    return value


def headline(evaluation: Evaluation) -> list[str]:
    """A few sentences on all the runs."""
    recording, total = evaluation.recording, _summary(evaluation.scores)
    lines = [f"{total['succeeded']} of {total['runs']} runs succeeded."]
    if total["succeeded"]:
        lines[0] += " On average they took {time:.1f} s and {travel:.2f} m an object.".format(
            **total
        )
    tolerances = "; ".join(
        f"{kind.name} {kind.position_tolerance * CENTI:g} cm and "
        f"{kind.yaw_tolerance * DEGREES:.3g}°"
        for kind in recording.scene.groups
    )
    lines.append(f"Tolerances: {tolerances}.")
    if not recording.states:
        lines.append("The bag has no tidy/state, so runs were found by their motion.")
    if not any(recording.wiring.commands):
        lines.append("The bag has no commands, so gains, delays and D's error are unknown.")
    return lines


def runs_sheet(evaluation: Evaluation) -> Sheet:
    heads = ["run", "at s", "outcome", "label", "off cm", "off °", "time s", "travel m", "detour"]
    rows = [
        [
            str(index),
            number(score.span.begin, 1),
            outcome(score),
            score.label if score.tidy and score.label else MISSING,
            number(_largest(score.position_errors), 1, CENTI),
            number(_largest(score.yaw_errors), 1, DEGREES),
            number(score.time, 1),
            number(score.travel, 2),
            number(score.detour, 2),
            number(score.clearance, 1, CENTI),
            str(sum(map(len, score.dropouts))),
            number(score.prediction.position if score.prediction else None, 1, CENTI),
        ]
        for index, score in enumerate(evaluation.scores, 1)
    ]
    return Sheet([*heads, "least gap cm", "dropouts", "D off cm"], rows)


def objects_sheet(scene: Scene, score: Score, following: Sequence[Following]) -> Sheet:
    heads = ["object", "off cm", "off °", "travel m", "unseen s", "stalled s", *FOLLOWING_HEADS]
    rows = [
        [
            name,
            number(score.position_errors[index], 1, CENTI),
            number(score.yaw_errors[index], 1, DEGREES),
            number(score.travels[index], 2),
            number(score.dropouts[index].sum(), 1),
            number(score.stalled[index], 1),
            *_following_cells(following[index]),
        ]
        for index, name in enumerate(scene.names)
    ]
    return Sheet(heads, rows)


def bases_sheet(names: Sequence[str], following: Sequence[Following]) -> Sheet:
    rows = [[name, *_following_cells(own)] for name, own in zip(names, following, strict=True)]
    return Sheet(["base", *FOLLOWING_HEADS], rows)


def outcome(score: Score) -> str:
    return f"failed: {', '.join(score.faults)}" if score.faults else "tidy"


def remarks(score: Score) -> list[str]:
    """Why a run failed, and what the node made of it."""
    said = [f'the node said "{score.span.state}"'] if score.span.state else []
    return [*score.faults.values(), *said]


def _summary(scores: list[Score]) -> dict[str, Any]:
    good = [score for score in scores if not score.faults]
    return {
        "runs": len(scores),
        "succeeded": len(good),
        "success": len(good) / len(scores),
        "faults": Counter(fault for score in scores for fault in score.faults),
        "least_clearance": min(score.clearance for score in scores),
        **{
            key: _mean(getattr(score, key) for score in good)
            for key in ("time", "travel", "detour")
        },
        "labels": Counter(score.label for score in good),
    }


def _run(evaluation: Evaluation, index: int) -> dict[str, Any]:
    scene, score = evaluation.recording.scene, evaluation.scores[index]
    objects = {
        name: {
            "position_error": score.position_errors[own],
            "yaw_error": score.yaw_errors[own],
            "travel": score.travels[own],
            "dropouts": score.dropouts[own].tolist(),
            "stalled": score.stalled[own],
            **asdict(evaluation.following[index][own]),
        }
        for own, name in enumerate(scene.names)
    }
    return {
        "run": index + 1,
        "begin": score.span.begin,
        "end": score.span.end,
        "success": not score.faults,
        "faults": score.faults,
        "state": score.span.state,
        "tidy": score.tidy,
        "label": score.label,
        "position_error": _largest(score.position_errors),
        "yaw_error": _largest(score.yaw_errors),
        "time": score.time,
        "travel": score.travel,
        "detour": score.detour,
        "least_clearance": score.clearance,
        "dropouts": sum(map(len, score.dropouts)),
        "prediction": asdict(score.prediction) if score.prediction else None,
        "objects": objects,
    }


def _following_cells(following: Following) -> list[str]:
    times = (number(time, 0, MILLI) for time in (following.delay, following.lag))
    return [*(number(gain, 3) for gain in following.gain), *times]


def _largest(values: np.ndarray) -> float:
    return float(np.fmax.reduce(values))


def _mean(values: Iterable[float]) -> float:
    known = list(filter(math.isfinite, values))
    return sum(known) / len(known) if known else math.nan
