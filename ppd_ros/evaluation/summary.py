"""An evaluation as tables and sentences, for the terminal and the report."""

from __future__ import annotations

import math
from collections.abc import Sequence

from ppd_ros.evaluation.data import largest, totals
from ppd_ros.evaluation.responses import MeasuredResponse
from ppd_ros.evaluation.scores import Evaluation, Score
from ppd_ros.evaluation.sheet import MISSING, Sheet, number
from ppd_ros.scene.scene import Scene

CENTI, MILLI, DEGREES = 100.0, 1000.0, 180 / math.pi
FOLLOWING_HEADS = ["forward gain", "left gain", "turn gain", "delay ms", "lag ms"]


def headline(evaluation: Evaluation) -> list[str]:
    """A few sentences on all the runs."""
    recording, total = evaluation.recording, totals(evaluation.scores)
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
    lines += [f"{loss}, with any run among them." for loss in recording.losses]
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
            number(largest(score.position_errors), 1, CENTI),
            number(largest(score.yaw_errors), 1, DEGREES),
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


def objects_sheet(scene: Scene, score: Score, following: Sequence[MeasuredResponse]) -> Sheet:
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


def bases_sheet(names: Sequence[str], following: Sequence[MeasuredResponse]) -> Sheet:
    rows = [[name, *_following_cells(own)] for name, own in zip(names, following, strict=True)]
    return Sheet(["base", *FOLLOWING_HEADS], rows)


def outcome(score: Score) -> str:
    return f"failed: {', '.join(score.faults)}" if score.faults else "tidy"


def remarks(score: Score) -> list[str]:
    """Why a run failed, and what the node made of it."""
    said = [f'the node said "{score.span.state}"'] if score.span.state else []
    return [*score.faults.values(), *said]


def _following_cells(following: MeasuredResponse) -> list[str]:
    times = (number(time, 0, MILLI) for time in (following.delay, following.lag))
    return [*(number(gain, 3) for gain in following.gain), *times]
