"""Chooses a layout that the objects which can move are able to reach."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import shapely

from ppd_ros.layouts.goals import Goal, goals
from ppd_ros.layouts.repertoire import Repertoire
from ppd_ros.scene.footprint import Part
from ppd_ros.scene.scene import ObjectType, Scene


@dataclass(frozen=True)
class Choice:
    goal: Goal
    taken: np.ndarray  # (objects,): the places that a pinned object stands on, or that are NaN
    obstruction: str  # why the goal cannot be reached, if that is plain already


def choose(
    known: Repertoire,
    poses: np.ndarray,
    pinned: np.ndarray,
    label: str | None,
    rng: np.random.Generator,
) -> Choice:
    """The best goal that nothing rules out; failing that, the best, with its obstruction."""
    scene = known.scene
    driven, first = np.isfinite(poses[:, 0]) & ~pinned, None
    for goal in goals(known, poses, rng, label, pinned):
        # An object that stands at its place already shows that the place can be had.
        covering = np.where(goal.settled & driven, -1, _covering(scene, poses, pinned, goal.places))
        taken = (covering >= 0) | np.isnan(goal.places[:, 0])
        obstruction = _too_few_places(scene, driven, covering, taken) or _cut_off(
            scene, poses, pinned, driven, np.where(taken[:, None], np.nan, goal.places)
        )
        choice = Choice(goal, taken, obstruction)
        if not obstruction:
            return choice
        first = first or choice
    assert first
    return first


def _covering(
    scene: Scene, poses: np.ndarray, pinned: np.ndarray, places: np.ndarray
) -> np.ndarray:
    """For each place, a pinned object that stands on it, or -1."""
    result = np.full(len(places), -1)
    for index in np.flatnonzero(pinned):
        for kind, members in scene.groups.items():
            members = members[np.isfinite(places[members, 0])]
            for part, other in _meeting(kind, scene.types[index]):
                gaps = shapely.distance(part.core(places[members]), other.core(poses[index]))
                result[members[gaps - part.radius - other.radius <= 0]] = index
    return result


def _meeting(kind: ObjectType, other: ObjectType) -> list[tuple[Part, Part]]:
    return [(a, b) for a in kind.footprint.parts for b in other.footprint.parts if a.meets(b)]


def _too_few_places(
    scene: Scene, driven: np.ndarray, covering: np.ndarray, lost: np.ndarray
) -> str:
    for members in scene.groups.values():
        movers, taken = members[driven[members]], members[covering[members] >= 0]
        if len(movers) > (~lost[members]).sum():
            waiting = next((k for k in taken if driven[k]), movers[0])
            names = ", ".join(scene.names[k] for k in np.unique(covering[taken]))
            return f"{scene.names[waiting]} has no free place: {names} (pinned) is in its way"
    return ""


def _cut_off(
    scene: Scene, poses: np.ndarray, pinned: np.ndarray, driven: np.ndarray, places: np.ndarray
) -> str:
    """Finds a part of the floor that holds more objects than places, and has no way out.

    It tries only a disc inside each footprint, with the clearance, so what it rules out is barred.
    """
    for kind, members in scene.groups.items():
        part, center, radius = _inner_disc(kind)
        radius += 0.95 * scene.clearance
        posts = {
            index: shapely.union_all(
                [
                    shapely.buffer(other.core(poses[index]), other.radius)
                    for other in scene.types[index].footprint.parts
                    if part.meets(other)
                ]
            )
            for index in np.flatnonzero(pinned)
        }
        floor = (
            scene.floor.difference(shapely.union_all([*posts.values()])) if posts else scene.floor
        )
        regions = _regions(floor, radius)
        movers, free = members[driven[members]], members[np.isfinite(places[members, 0])]
        if len(regions) < 2 or not len(movers):
            continue
        disc = Part(center[None])
        here, there = (
            shapely.distance(disc.core(at)[:, None], regions)
            for at in (poses[movers], places[free])
        )
        # What stands tighter than the clearance is in no region, and may lead to any nearby.
        reaches = there <= there.min(axis=1, keepdims=True) * 4
        for inside, nearby in zip((here == 0).T, reaches.T, strict=True):
            if inside.sum() > nearby.sum():
                names = [
                    f"{scene.names[k]} (pinned)"
                    for k, post in posts.items()
                    if (shapely.distance(post, regions) < 1.5 * radius + 0.05).sum() > 1
                ]
                mover, cause = (
                    movers[inside][0],
                    ", ".join(names) or "a wall or an obstacle",
                )
                return f"{scene.names[mover]} cannot reach a place: {cause} cuts its way"
    return ""


@lru_cache(maxsize=64)
def _inner_disc(kind: ObjectType) -> tuple[Part, np.ndarray, float]:
    """The widest disc inside one part of a footprint: that part, its centre and its radius [m]."""

    def disc(part: Part) -> tuple[Part, np.ndarray, float]:
        center = part.vertices.mean(axis=0)
        rim = shapely.boundary(part.core(np.zeros(3)))
        return (
            part,
            center,
            part.radius + (0 if rim.is_empty else rim.distance(shapely.Point(center))),
        )

    return max(map(disc, kind.footprint.parts), key=lambda found: found[2])


@lru_cache(maxsize=16)
def _regions(floor: shapely.Geometry, radius: float) -> np.ndarray:
    return shapely.get_parts(floor.buffer(-radius, quad_segs=4))
