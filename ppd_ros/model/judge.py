"""Whether a room is tidy: every object within its tolerance of the nearest known layout."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import nnls

from ppd_ros.model.arrangements import Arrangement, errors, nearest_order, tolerances
from ppd_ros.scene.poses import sizes
from ppd_ros.scene.scene import Scene

REFINEMENTS = 4
SHORTLIST = 8  # guesses that are fitted closely, of those that look nearest
STRAY = 3.0  # tolerances; an object farther off has little say in where the layout is


@dataclass(frozen=True)
class Verdict:
    tidy: bool
    label: str
    places: np.ndarray  # (objects, 3): the nearest layout, with each object's place in its row
    position_errors: np.ndarray  # (objects,) [m]; 0 for an ignored object
    yaw_errors: np.ndarray  # (objects,) [rad]
    excess: np.ndarray  # (objects,): the larger of the two, in tolerances


def judge(scene: Scene, arrangements: Sequence[Arrangement], poses: np.ndarray) -> Verdict:
    """Compares `poses` with the nearest layout. Objects whose pose is NaN are left out."""
    starts = [(each, code) for each in arrangements for code in _guesses(scene, each, poses)]
    if len(starts) > SHORTLIST:
        starts.sort(key=lambda start: _misfit(scene, poses, start[0].layout(start[1])))
    verdicts = [_fit(scene, each, poses, code) for each, code in starts[:SHORTLIST]]
    return min(verdicts, key=lambda v: (not v.tidy, np.log1p(v.excess).sum()))


def _guesses(scene: Scene, each: Arrangement, poses: np.ndarray) -> np.ndarray:
    """The example with most places near objects, and the one with the nearest centre.

    Strays mislead the second. A grid misleads the first, as it fits itself one row along.
    """
    origin = each.mean[0, :2]
    layouts = (each.layout(each.codes)[..., :2] - origin).astype(np.float32)
    points, misfit = poses[:, :2] - origin, np.zeros(len(layouts))
    for members in scene.groups.values():
        seen = points[members[np.isfinite(points[members, 0])]]
        x, y = np.moveaxis(seen[:: 1 + len(seen) // 32, None, None] - layouts[:, members], 3, 0)
        misfit += np.log((x * x + y * y).min(axis=2) + 0.01).sum(axis=0)
    off_centre = np.linalg.norm(np.nansum(points - layouts, axis=1), axis=1)
    return each.codes[np.unique([misfit.argmin(), off_centre.argmin()])]


def _misfit(scene: Scene, poses: np.ndarray, layout: np.ndarray) -> float:
    error = errors(scene, poses, layout[nearest_order(scene, poses, layout)]) / tolerances(scene)
    return float(np.log1p(np.nansum(np.square(error), axis=1)).sum())


def _fit(scene: Scene, each: Arrangement, poses: np.ndarray, code: np.ndarray) -> Verdict:
    scale = tolerances(scene)
    for refinement in range(REFINEMENTS + 1):
        layout = each.layout(code)
        order = nearest_order(scene, poses, layout, power=0.5)
        error = np.nan_to_num(errors(scene, poses, layout[order]))
        position, yaw = sizes(error).T
        excess = np.maximum(position / scale[:, 0], yaw / scale[:, 2])
        if refinement == REFINEMENTS or not len(each.ways):
            break
        seen = np.isfinite(poses[:, 0])
        say = seen / (1 + (excess / max(STRAY, np.quantile(excess, 0.3))) ** 2) ** 2
        if excess.max() < STRAY:  # near the end it is the worst object that counts
            say = seen * (0.2 + excess)
        nearby = each.codes_near(code, np.average(error[:, :2], axis=0, weights=say + 1e-12))
        code = _nearest_blend(nearby, code, each.ways[:, order] / scale, error / scale, say)
    return Verdict(bool(excess.max() <= 1), each.label, layout[order], position, yaw, excess)


def _nearest_blend(
    codes: np.ndarray, code: np.ndarray, ways: np.ndarray, error: np.ndarray, say: np.ndarray
) -> np.ndarray:
    """The blend of `codes` that best takes up the `error` left by `code`, by least squares."""
    weights = np.sqrt(say / (say.sum() + 1e-9))[:, None]
    basis, triangle = np.linalg.qr((ways * weights).reshape(len(ways), -1).T)
    offsets = triangle @ (codes - code).T - (basis.T @ (error * weights).ravel())[:, None]
    # The point of a hull nearest to the origin, as non-negative least squares with a row of ones.
    target = np.append(np.zeros(len(offsets)), 1.0)
    shares = nnls(np.vstack([offsets, np.ones(len(codes))]), target, maxiter=10_000)[0]
    return shares @ codes / shares.sum()
