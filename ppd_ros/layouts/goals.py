"""The layouts that a run may go to, best first."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ppd_ros.errors import PpdError
from ppd_ros.layouts.arrangements import Arrangement, errors, nearest_order, tolerances
from ppd_ros.layouts.judge import Family, Verdict, judge
from ppd_ros.layouts.repertoire import Repertoire
from ppd_ros.scene.overlap import find_overlap
from ppd_ros.scene.poses import sizes
from ppd_ros.scene.scene import Scene

SETTLED = 2.0  # tolerances within which an object counts as at its place already
# A room that has only been used is loosely like its layout: most objects within these.
LOOSE_SHARE, LOOSE_TURN = 0.75, 0.45  # rad
LOOSE_DISTANCE = (0.25, 0.7)  # m, without and with a heading that bears it out
SLOWEST = 6  # a power of the travel times whose sum is ruled by the longest
MOST_DRAWS = 24  # before it is said that no layout fits
FRESH_DRAWS = 4  # after which draws are examples themselves


@dataclass(frozen=True)
class Goal:
    label: str
    places: np.ndarray  # (objects, 3), each object's place in its row
    settled: np.ndarray  # (objects,): those that stand at their places already, and keep them


def goals(
    known: Repertoire,
    poses: np.ndarray,
    rng: np.random.Generator,
    label: str | None = None,
    pinned: np.ndarray | None = None,
) -> Iterator[Goal]:
    """Layouts free of overlap: the one that the room is close to, then samples from M."""
    scene, seen = known.scene, np.isfinite(poses[:, 0])
    pinned = np.zeros_like(seen) if pinned is None else pinned
    nearest, free = known.judge(poses, label, ignored=pinned), seen & ~pinned
    if nearest.tidy or (_is_close(scene, nearest, free) and _fits(scene, nearest.places, free)):
        yield Goal(nearest.label, nearest.places, free & (nearest.excess <= SETTLED))
    if pinned.any() and (anchored := known.judge(poses, label, ignored=~pinned)).tidy:
        places = anchored.places[nearest_order(scene, poses, anchored.places, power=0.5)]
        if _fits(scene, places, seen):
            yield Goal(anchored.label, places, pinned)
    found = False
    for draw, which in enumerate(_draws(known, poses, rng, label)):
        each = known.families[which]
        layout = known.draw(which, poses, rng, min(1, draw / FRESH_DRAWS))
        places, settled = _around_settled(
            scene, each, layout, np.where(free[:, None], poses, np.nan)
        )
        if not settled.any():
            places = layout[nearest_order(scene, poses, layout)]
        if find_overlap(scene, places) is None and judge(scene, [each], layout).tidy:
            found = True
            yield Goal(each.label, places, settled)
    if not found:
        raise PpdError(f"no learned layout fits: {find_overlap(scene, places)}; retrain")


def _around_settled(
    scene: Scene, each: Family, layout: np.ndarray, poses: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """`layout`, shifted to suit the objects that stand at its places already; and those objects."""
    places = layout[nearest_order(scene, poses, layout, power=0.5)]
    near = sizes(errors(scene, poses, places) / tolerances(scene)).max(axis=1) <= SETTLED
    if near.sum() < 2:  # one may be there by chance
        return places, np.zeros_like(near)
    fitted = judge(scene, [each], np.where(near[:, None], poses, np.nan)).places
    places = fitted[nearest_order(scene, places, fitted)]
    return places, near & (sizes(errors(scene, poses, places) / tolerances(scene))[:, 0] <= SETTLED)


def _is_close(scene: Scene, nearest: Verdict, seen: np.ndarray) -> bool:
    settled = (seen & (nearest.excess <= SETTLED)).sum()
    within = np.array(LOOSE_DISTANCE)[(scene.each("symmetry") > 0).astype(int)]
    loose = (seen & (nearest.position_errors <= within) & (nearest.yaw_errors <= LOOSE_TURN)).sum()
    # One object alone can be at a place by chance, since the layout shifts to suit it.
    return bool(2 * settled > seen.sum() and settled > 1 or loose >= LOOSE_SHARE * seen.sum())


def _fits(scene: Scene, places: np.ndarray, present: np.ndarray) -> bool:
    return find_overlap(scene, np.where(present[:, None], places, np.nan)) is None


def _draws(
    known: Repertoire, poses: np.ndarray, rng: np.random.Generator, label: str | None
) -> list[int]:
    """Families as often as the examples show them. The first is its label's nearest."""
    choices = [k for k in known.labelled(label) if known.families[k].count]
    counts = np.array([known.families[k].count for k in choices])
    draws = rng.choice(choices, MOST_DRAWS, p=counts / counts.sum()).tolist()
    if drawn := known.families[draws[0]].label:
        draws[0] = min(
            set(choices) & set(known.labelled(drawn)),
            key=lambda k: _effort(known.scene, known.families[k], poses),
        )
    return draws


def _effort(scene: Scene, each: Family, poses: np.ndarray) -> float:
    """Grows with the time that it takes from `poses` to the family."""
    near = each.mean if isinstance(each, Arrangement) else each.layout(*each.guesses(scene, poses))
    error = errors(scene, poses, near[nearest_order(scene, poses, near)])
    return float(np.nansum(np.abs(error / scene.top_speeds) ** SLOWEST))
