"""The layouts that a run may go to, best first."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ppd_ros.errors import PpdError
from ppd_ros.layouts.adapting import without_surplus
from ppd_ros.layouts.arrangements import Arrangement, errors, nearest_order, tolerances
from ppd_ros.layouts.judge import Verdict, judge
from ppd_ros.layouts.repertoire import Repertoire
from ppd_ros.layouts.shifting import fly
from ppd_ros.scene.overlap import find_overlap
from ppd_ros.scene.poses import sizes
from ppd_ros.scene.scene import Scene

SETTLED = 2.0  # tolerances within which an object counts as at its place already
# A room that has only been used is loosely like its layout: most objects within these.
LOOSE_SHARE, LOOSE_TURN = 0.75, 0.45  # rad
LOOSE_DISTANCE = (0.25, 0.7)  # m, without and with a heading that bears it out
SLOWEST = 6  # a power of the travel times whose sum is ruled by the longest
SURE = 0.8  # tolerances within which a sample of the rules has to be tidy
MOST_DRAWS = 24  # before it is said that no layout fits
FRESH_DRAWS = 4  # after which draws are examples themselves


@dataclass(frozen=True)
class Goal:
    label: str
    places: np.ndarray  # (objects, 3), each object's place in its row; NaN if it needs none
    settled: np.ndarray  # (objects,): those that stand at their places already, and keep them


def goals(
    known: Repertoire,
    poses: np.ndarray,
    rng: np.random.Generator,
    label: str | None = None,
    pinned: np.ndarray | None = None,
) -> Iterator[Goal]:
    """Layouts free of overlap: the one that the room is close to, then samples from M.

    Where a label has rules, their samples come before its examples.
    """
    scene, seen = known.scene, np.isfinite(poses[:, 0])
    pinned = np.zeros_like(seen) if pinned is None else pinned
    for kind, count in known.asked.use:
        if count > (there := (seen & (np.array(scene.kinds) == kind)).sum()):
            raise PpdError(f"use: {kind}={count}, but only {there} are in the room")
    nearest, free = known.judge(poses, label, ignored=pinned), seen & ~pinned
    if nearest.tidy or (_is_close(scene, nearest, free) and _fits(scene, nearest.places, free)):
        yield Goal(nearest.label, nearest.places, free & (nearest.excess <= SETTLED))
    anchors = np.where(pinned[:, None], poses, np.nan)
    if pinned.any() and (anchored := judge(scene, known.fitted(seen, label), anchors)).tidy:
        places = anchored.places[nearest_order(scene, poses, anchored.places, power=0.5)]
        if _fits(scene, places, seen):
            yield Goal(anchored.label, places, pinned)
    found = False
    draws = _draws(scene, known.fitted(seen, label, aimed=True), poses, rng)
    composers = known.composers(draws[0].label if draws else label).values()
    new = (each for composer in composers for each in composer.samples(poses, pinned, rng))
    for each in itertools.islice(new, MOST_DRAWS // 2):
        places = each.mean[nearest_order(scene, poses, each.mean, power=0.5)]
        settled = sizes(errors(scene, poses, places) / tolerances(scene)).max(axis=1) <= SETTLED
        verdict = known.judge(np.where(free[:, None], places, poses), each.label, pinned)
        if verdict.excess.max() <= SURE:
            found = True
            yield Goal(each.label, places, settled & free)
    for draw, each in enumerate(draws):
        # A mess always flies to the same code, so later draws are moved toward an example.
        code = fly(scene, each, poses)
        code = code + (rng.choice(each.codes) - code) * min(1, draw / FRESH_DRAWS)
        layout = each.layout(each.tidied(code))
        places, settled = _around_settled(
            scene, each, layout, np.where(free[:, None], poses, np.nan)
        )
        if not settled.any():
            places = layout[nearest_order(scene, poses, layout)]
        if not (seen.all() or (pinned.any() and draw)):  # what is pinned may cover those in front
            places, settled = _fewer(scene, places, settled, poses)
        if find_overlap(scene, places) is None and judge(scene, [each], layout).tidy:
            found = True
            yield Goal(each.label, places, settled)
    if not found:
        cause = (
            find_overlap(scene, places) if draws else "neither the rules nor an example give one"
        )
        raise PpdError(f"no learned layout fits: {cause}; retrain")


def _around_settled(
    scene: Scene, each: Arrangement, layout: np.ndarray, poses: np.ndarray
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


def _fewer(
    scene: Scene, places: np.ndarray, settled: np.ndarray, poses: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """With no more places than objects, so that those that are absent leave no holes."""
    kept = without_surplus(scene, places, np.isfinite(poses[:, 0]))
    settled = settled & np.isfinite(kept[:, 0])
    order = nearest_order(scene, poses, kept, power=0.5)
    return kept[order], settled & (order == np.arange(len(order)))


def _draws(
    scene: Scene, choices: list[Arrangement], poses: np.ndarray, rng: np.random.Generator
) -> list[Arrangement]:
    """Arrangements as often as the examples show them. The first is its label's nearest."""
    if not choices:
        return []
    counts = np.array([each.count for each in choices])
    draws = [choices[k] for k in rng.choice(len(choices), MOST_DRAWS, p=counts / counts.sum())]
    if label := draws[0].label:
        own = [each for each in choices if each.label == label]
        draws[0] = min(own, key=lambda each: _effort(scene, each.mean, poses))
    return draws


def _effort(scene: Scene, layout: np.ndarray, poses: np.ndarray) -> float:
    """Grows with the time that it takes from `poses` to `layout`."""
    error = errors(scene, poses, layout[nearest_order(scene, poses, layout)])
    return float(np.nansum(np.abs(error / scene.top_speeds) ** SLOWEST))
