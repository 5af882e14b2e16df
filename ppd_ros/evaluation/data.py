"""An evaluation as plain data, for JSON."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

import numpy as np

from ppd_ros.evaluation.scores import Evaluation, Score


def as_data(evaluation: Evaluation) -> dict[str, Any]:
    """In metres, seconds and radians, with None for what is unknown."""
    recording, scores = evaluation.recording, evaluation.scores
    scene = recording.scene
    data = {
        "bag": str(recording.path),
        "duration": recording.duration,
        "damage": list(map(str, recording.losses)),
        "runs_found_by": "state" if recording.states else "motion",
        "summary": totals(scores),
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


def totals(scores: list[Score]) -> dict[str, Any]:
    """Counts over all the runs, and means over the successful ones."""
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


def largest(values: np.ndarray) -> float:
    return float(np.fmax.reduce(values))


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
        "position_error": largest(score.position_errors),
        "yaw_error": largest(score.yaw_errors),
        "time": score.time,
        "travel": score.travel,
        "detour": score.detour,
        "least_clearance": score.clearance,
        "dropouts": sum(map(len, score.dropouts)),
        "prediction": asdict(score.prediction) if score.prediction else None,
        "objects": objects,
    }


def _mean(values: Iterable[float]) -> float:
    known = list(filter(math.isfinite, values))
    return sum(known) / len(known) if known else math.nan
