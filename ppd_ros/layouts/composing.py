"""Puts a room's objects before the rules: which of them take part, and what is in their way."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import shapely
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from ppd_ros.errors import PpdError
from ppd_ros.layouts.adapting import places_aside, without_surplus
from ppd_ros.layouts.arrangements import Arrangement
from ppd_ros.layouts.filling import outlines
from ppd_ros.layouts.rules import Rules
from ppd_ros.scene.scene import Scene

IN_PLACE = 0.4  # share of the objects, above which those that stand right are held there


@dataclass(frozen=True)
class Cast:
    """The objects that the rules are to place. Stand-ins, whose poses are NaN, fill their ranks."""

    slots: Scene
    poses: np.ndarray
    pinned: np.ndarray
    others: tuple[list[str], np.ndarray]  # the types and places of the objects that take no part


@dataclass(frozen=True)
class Composer:
    scene: Scene
    rules: Rules
    label: str
    use: dict[str, int]
    store: Arrangement | None

    def nearest(self, poses: np.ndarray, pinned: np.ndarray) -> Iterator[Arrangement]:
        """Layouts that keep the rules, and that the room stands close to."""
        for cast in self._casts(poses, pinned):
            if (layout := self.rules.nearest(cast.slots, self.label, cast.poses)) is not None:
                yield self._arrangement(cast, layout, np.isfinite(cast.poses[:, 0]))

    def samples(
        self, poses: np.ndarray, pinned: np.ndarray, rng: np.random.Generator
    ) -> Iterator[Arrangement]:
        """New layouts. Where many objects stand in place already, the first keep them there."""
        casts = list(self._casts(poses, pinned))
        for cast in casts:
            real, room = np.isfinite(cast.poses[:, 0]), (cast.slots, self.label, cast.poses)
            if (steady := self.rules.steady(*room))[real].mean() > IN_PLACE:
                for layout in self.rules.samples(*room, steady | cast.pinned, rng):
                    yield self._arrangement(cast, layout, real)
        for cast in casts:
            real, slots = (
                np.isfinite(cast.poses[:, 0]),
                _round(cast.slots, self.scene, *cast.others),
            )
            for layout in self.rules.samples(slots, self.label, cast.poses, cast.pinned, rng):
                front = np.isfinite(without_surplus(slots, layout, real)[:, 0])
                yield self._arrangement(cast, layout, real if cast.pinned.any() else front)

    def _casts(self, poses: np.ndarray, pinned: np.ndarray) -> Iterator[Cast]:
        """All that are to be used; then as many as the examples have. Each is tried first with
        the pinned objects in it, and then round them."""
        kinds, present = np.array(self.scene.kinds), np.isfinite(poses[:, 0])
        taught = self.rules.counts[self.label]
        for apart in [pinned & False] + [pinned & present] * bool((pinned & present).any()):
            there = np.array([(kinds[present & ~apart] == k).sum() for k in self.rules.kinds])
            used = np.minimum(there, [self.use.get(kind, len(kinds)) for kind in self.rules.kinds])
            named = np.isin(self.rules.kinds, list(self.use))
            usual = used.clip(taught.min(axis=0), np.where(named, np.inf, taught.max(axis=0)))
            usual *= np.isin(self.rules.kinds, kinds)  # a type that the scene no longer has
            for counts in [used] + [usual.astype(int)] * bool((usual != used).any()):
                if (playing := np.minimum(used, counts)).any():
                    with suppress(PpdError):  # there is no room to park the rest
                        yield self._cast(poses, pinned, apart, there - playing, counts - playing)

    def _cast(
        self,
        poses: np.ndarray,
        pinned: np.ndarray,
        apart: np.ndarray,
        spare: np.ndarray,
        lacking: np.ndarray,
    ) -> Cast:
        """`spare` and `lacking` are counts for each of the rules' types."""
        scene, kinds = self.scene, np.array(self.scene.kinds)
        left = Counter(np.repeat(self.rules.kinds, spare).tolist())
        aside, places = places_aside(scene, left, kinds[apart], poses[None, apart], self.store)
        playing = np.isfinite(poses[:, 0]) & ~apart
        rows = np.flatnonzero(playing)
        costs = np.sqrt(cdist(places[:, :2], poses[rows, :2])) + 1e3 * pinned[rows]
        unlike = np.array(aside, str)[:, None] != kinds[rows]
        playing[rows[linear_sum_assignment(np.where(unlike, np.inf, costs))[1]]] = False
        others = [*aside, *kinds[apart].tolist()], np.vstack([places, poses[apart]])
        stand_ins = np.repeat(self.rules.kinds, lacking)
        return Cast(
            scene.slots([*kinds[playing], *stand_ins]),
            np.vstack([poses[playing], np.full((len(stand_ins), 3), np.nan)]),
            np.pad(pinned[playing], (0, len(stand_ins))),
            others,
        )

    def _arrangement(self, cast: Cast, layout: np.ndarray, rows: np.ndarray) -> Arrangement:
        each = Arrangement.of(self.label, 1, cast.slots.kinds, layout).only(rows)
        return each.with_places(*cast.others).in_order(self.scene.kinds)


def _round(slots: Scene, scene: Scene, kinds: list[str], poses: np.ndarray) -> Scene:
    """`slots`, on the floor that objects of `kinds` leave free."""
    taken = shapely.union_all(outlines(scene.slots(kinds), poses))
    return replace(slots, floor=slots.floor.difference(taken)) if kinds else slots
