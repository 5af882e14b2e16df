"""All the layouts that one room has been taught."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ppd_ros.errors import PpdError
from ppd_ros.layouts.arrangements import Arrangement
from ppd_ros.layouts.destination import DestinationNetwork, encode
from ppd_ros.layouts.free_arrangements import FreeArrangement
from ppd_ros.layouts.judge import Family, Verdict, judge
from ppd_ros.layouts.placement import PlacementNetwork
from ppd_ros.scene.scene import Scene


@dataclass(frozen=True, eq=False)
class Repertoire:
    scene: Scene
    arrangements: tuple[Arrangement, ...]
    destination: DestinationNetwork
    free_arrangements: tuple[FreeArrangement, ...] = ()
    placers: tuple[PlacementNetwork, ...] = ()  # one for each of those

    @property
    def families(self) -> tuple[Family, ...]:
        return (*self.arrangements, *self.free_arrangements)

    @property
    def example(self) -> np.ndarray:
        """Some tidy layout."""
        return self.families[0].layout(self.families[0].codes[0])

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.label for each in self.families if each.label))

    def judge(
        self, poses: np.ndarray, label: str | None = None, ignored: np.ndarray | None = None
    ) -> Verdict:
        """Whether the room is tidy. Objects that are `ignored`, or NaN, are left out."""
        if ignored is not None:
            poses = np.where(ignored[:, None], np.nan, poses)
        return judge(self.scene, [self.families[k] for k in self.labelled(label)], poses)

    def draw(
        self, which: int, poses: np.ndarray, rng: np.random.Generator, toward: float
    ) -> np.ndarray:
        """The layout of family `which` that M flies to from `poses`.

        A mess always flies to the same one, so it can be moved some share `toward` an example.
        """
        each = self.families[which]
        if isinstance(each, Arrangement):
            code = self.destination.sample(which, encode(self.scene, each, poses))[
                : len(each.components)
            ]
        else:
            placer = self.placers[which - len(self.arrangements)]
            code = placer.sample(each.guesses(self.scene, poses)[0])
        code += (rng.choice(each.codes) - code) * toward
        return each.layout(each.tidied(code))

    def labelled(self, label: str | None) -> list[int]:
        """The indices of the families with `label`; of all, if there is none."""
        wanted = (label or "").strip().casefold()
        found = [k for k, each in enumerate(self.families) if wanted in ("", each.label.casefold())]
        if not found:
            known = ", ".join(self.labels) or "none, since its examples had no labels"
            raise PpdError(f"the model has no label {label!r}; it knows {known}")
        return found
