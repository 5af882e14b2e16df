"""Whether a room is tidy: every object within its tolerance of the nearest known layout."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ppd_ros.layouts.arrangements import NOWHERE, Arrangement, errors, nearest_order, tolerances
from ppd_ros.scene.poses import sizes
from ppd_ros.scene.scene import Scene

REFINEMENTS = 4  # rounds of matching objects to places, then fitting the layout to them
SHORTLIST = 8  # guesses that are fitted closely, of those that look nearest
LOST = (0.8, 0.9)  # m and rad; a guess that misses most objects by this is not worth refining
STRAY = 3.0  # tolerances; an object farther off has little weight in where the layout is


@dataclass(frozen=True)
class Verdict:
    tidy: bool
    label: str
    places: np.ndarray  # (objects, 3): the nearest layout, with each object's place in its row
    position_errors: np.ndarray  # (objects,) [m]; 0 for an ignored object
    yaw_errors: np.ndarray  # (objects,) [rad]
    excess: np.ndarray  # (objects,): the larger of the two, in tolerances


def judge(scene: Scene, known: Sequence[Arrangement], poses: np.ndarray) -> Verdict:
    """Compares `poses` with the nearest layout. Objects whose pose is NaN are left out."""
    if not known:
        far = np.full(len(poses), NOWHERE)
        return Verdict(False, "", np.full_like(poses, np.nan), far, np.full(len(far), np.pi), far)
    starts = [(each, code) for each in known for code in each.guesses(scene, poses)]
    if len(starts) > SHORTLIST:
        starts.sort(key=lambda start: _misfit(scene, poses, start[0].layout(start[1])))
    verdicts = [_fit(scene, each, poses, code) for each, code in starts[:SHORTLIST]]
    return min(verdicts, key=lambda v: (not v.tidy, np.log1p(v.excess).sum()))


def _misfit(scene: Scene, poses: np.ndarray, layout: np.ndarray) -> float:
    error = errors(scene, poses, layout[nearest_order(scene, poses, layout)]) / tolerances(scene)
    return float(np.log1p(np.nansum(np.square(error), axis=1)).sum())


def _fit(scene: Scene, each: Arrangement, poses: np.ndarray, code: np.ndarray) -> Verdict:
    scale, seen = tolerances(scene), np.isfinite(poses[:, 0])
    for refinement in range(REFINEMENTS + 1):
        layout = each.layout(code)
        order = nearest_order(scene, poses, layout, power=0.5)
        error = np.nan_to_num(errors(scene, poses, layout[order]))
        position, yaw = sizes(error).T
        excess = np.maximum(position / scale[:, 0], yaw / scale[:, 2])
        lost = (position > LOST[0] + scale[:, 0]) | (yaw > LOST[1] + scale[:, 2])
        if refinement == REFINEMENTS or not each.varies or 2 * lost.sum() > seen.sum():
            break
        weights = seen / (1 + (excess / max(STRAY, np.quantile(excess, 0.3))) ** 2) ** 2
        if excess.max() < STRAY:  # near the end it is the worst object that counts
            weights = seen * (0.2 + excess)
        code = each.refitted(scene, code, order, error, weights)
    return Verdict(bool(excess.max() <= 1), each.label, layout[order], position, yaw, excess)
