"""Fits an arrangement to the objects at hand and to what is asked, so that each has a place."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np
import shapely

from ppd_ros.errors import PpdError
from ppd_ros.layouts.arrangements import Arrangement
from ppd_ros.layouts.filling import from_the_back, from_the_front, hosts, outlines
from ppd_ros.layouts.parking import park
from ppd_ros.scene.adaptation import Adaptation
from ppd_ros.scene.overlap import find_overlap, least_gap
from ppd_ros.scene.poses import rotated
from ppd_ros.scene.scene import Scene

SAME_PLACE = 0.5  # reaches of its object, within which two labels have the same place
SWEPT = 24  # layouts of an arrangement's range that parking keeps clear of


@lru_cache(maxsize=256)
def adapt(
    scene: Scene,
    each: Arrangement,
    present: tuple[str, ...],
    asked: Adaptation,
    store: Arrangement | None,
) -> Arrangement:
    """`each` with its rows in the scene's order of types, and enough for the types `present`.

    `store` is an arrangement of the spare label. Raises `PpdError` if something is in the way.
    """
    each = _known(scene, each)
    used = _used(scene, each, dict(asked.use))
    margin = 0.0
    if asked.move and used.any():  # which must not leave a place too tight to drive into
        shown = each.only(used)
        margin = min(scene.clearance, least_gap(scene.slots(shown.kinds), shown.usual[None]) / 2)
        each = _moved(scene, each, asked.move, store)
    each = _fitting(scene, each.only(used), max(margin, 0.0))
    range_ = each.layout(each.codes[:: 1 + len(each.codes) // SWEPT])
    left = Counter(present) - Counter(each.kinds)
    kinds, aside = places_aside(scene, left, each.kinds, range_, store)
    return _fitting(scene, each.with_places(kinds, aside)).in_order(scene.kinds)


def places_aside(
    scene: Scene,
    spare: Counter[str],
    used: Iterable[str],
    layouts: np.ndarray,
    store: Arrangement | None,
) -> tuple[list[str], np.ndarray]:
    """Types and places for the `spare` objects, clear of `layouts` (layouts, used, 3): in the
    store from its back, and then along the walls."""
    left, kinds, places = spare.copy(), list[str](), np.empty((0, 3))
    if store and left:
        store, usual = _known(scene, store), layouts.mean(axis=0)
        origin = usual[:, :2].mean(axis=0) if len(usual) else scene.floor.centroid.coords[0]
        for row in from_the_back(scene.slots(store.kinds), store.usual, np.array(origin)):
            kind, place = store.kinds[row], store.usual[row]
            slots = scene.slots([*used, kind])
            if left[kind] and not find_overlap(slots, np.vstack([usual, place])):
                left[kind] -= 1
                kinds, places = [*kinds, kind], np.vstack([places, place])
    if parked := list(left.elements()):
        slots = scene.slots([*used, *kinds])
        taken = [outlines(slots, np.vstack([layout, places])) for layout in layouts]
        spots = park(scene, scene.slots(parked).types, shapely.union_all(np.ravel(taken)))
        kinds, places = kinds + parked, np.vstack([places, spots])
    return kinds, places


def without_surplus(scene: Scene, places: np.ndarray, present: np.ndarray) -> np.ndarray:
    """`places`, with NaN for those at the back that the objects `present` cannot fill."""
    rows, kinds = np.flatnonzero(np.isfinite(places[:, 0])), np.array(scene.kinds)
    if len(rows) == present.sum():
        return places
    first = rows[_first(scene.slots(kinds[rows]), places[rows], Counter(kinds[present]))]
    return np.where(np.isin(np.arange(len(places)), first)[:, None], places, np.nan)


def _known(scene: Scene, each: Arrangement) -> Arrangement:
    """Without the places of types that the scene does not have."""
    return each.only(np.isin(each.kinds, scene.kinds))


def _used(scene: Scene, each: Arrangement, use: Mapping[str, int]) -> np.ndarray:
    """Which places to fill. A table that `use` leaves out takes its chairs with it."""
    for kind, count in use.items():
        if count > (most := each.kinds.count(kind)):
            raise PpdError(f"it has {most} places for {kind}, not {count}")
    if not each.kinds:
        return np.zeros(0, bool)
    slots, named = scene.slots(each.kinds), np.isin(each.kinds, list(use))
    used, host = (
        _first(slots, each.usual, {**Counter(scene.kinds), **use}),
        hosts(slots, each.usual),
    )
    return used & (used[host] | named | ~named[host])


def _first(slots: Scene, places: np.ndarray, counts: Mapping[str, int]) -> np.ndarray:
    """A mask of so many places of each type, from the front."""
    order, used = from_the_front(slots, places), np.zeros(len(places), bool)
    for kind, count in counts.items():
        used[order[np.array(slots.kinds)[order] == kind][:count]] = True
    return used


def _moved(
    scene: Scene, each: Arrangement, move: Sequence[float], store: Arrangement | None
) -> Arrangement:
    """Turned about the mean of the places that move, and shifted. Those in `store` stay."""
    moving = np.ones(len(each.kinds), bool)
    if store:
        apart = np.linalg.norm(each.usual[:, None, :2] - store.usual[:, :2], axis=-1)
        near = apart < SAME_PLACE * scene.slots(each.kinds).reach[:, None]
        moving = ~(near & (np.array(each.kinds)[:, None] == store.kinds)).any(axis=1)
    if not moving.any():
        return each
    # The move is linear, so it applies to the mean and to each component alike.
    terms = np.concatenate([each.mean[None], each.components])
    middle = terms[:, moving, :2].mean(axis=1, keepdims=True)
    terms[:, moving, :2] = middle + rotated(terms[:, moving, :2] - middle, move[2])
    terms[0, moving] += move
    return replace(each, mean=terms[0], components=terms[1:])


def _fitting(scene: Scene, each: Arrangement, margin: float = 0.0) -> Arrangement:
    """Only that part of its range in which nothing touches, or comes within `margin` [m]."""
    if not each.kinds:
        return each
    slots = scene.slots(each.kinds)
    overlaps = [find_overlap(slots, layout, margin) for layout in each.layout(each.codes)]
    if all(overlaps):
        raise PpdError(find_overlap(slots, each.usual, margin) or overlaps[0])
    return replace(each, codes=each.codes[[not overlap for overlap in overlaps]])
