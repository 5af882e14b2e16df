"""A trained model: what tidy looks like in one room, and how to get there."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ppd_ros.errors import PpdError
from ppd_ros.model.arrangements import Arrangement, nearest_order
from ppd_ros.model.destination import DestinationNetwork, encode
from ppd_ros.model.judge import Verdict, judge
from ppd_ros.model.poster import PosterNetwork
from ppd_ros.model.steering import SteeringNetwork
from ppd_ros.scene.overlap import find_overlap
from ppd_ros.scene.scene import Scene

NEAR = 2.0  # tolerances within which an object counts as at its place already
MOST_DRAWS = 24


@dataclass(frozen=True)
class Goal:
    label: str
    places: np.ndarray  # (objects, 3), each object's place in its row
    settled: np.ndarray  # (objects,): those that stand at their places already, and keep them


@dataclass(frozen=True, eq=False)
class Model:
    scene: Scene
    arrangements: tuple[Arrangement, ...]
    destination: DestinationNetwork
    steering: SteeringNetwork | PosterNetwork
    command: str = ""  # that trained it

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(each.label for each in self.arrangements if each.label))

    def check_label(self, label: str | None) -> None:
        self._labelled(label)
        if label and isinstance(self.steering, PosterNetwork):
            raise PpdError(
                f"a model of the poster's recipe cannot be asked for a label, as {label!r}"
            )

    def judge(
        self, poses: np.ndarray, label: str | None = None, ignored: np.ndarray | None = None
    ) -> Verdict:
        """Whether the room is tidy. Objects that are `ignored`, or NaN, are left out."""
        if ignored is not None:
            poses = np.where(ignored[:, None], np.nan, poses)
        return judge(self.scene, [self.arrangements[k] for k in self._labelled(label)], poses)

    def sample(self, poses: np.ndarray, rng: np.random.Generator, label: str | None = None) -> Goal:
        """The layout that a run from `poses` goes to."""
        return next(self.goals(poses, rng, label))

    def goals(
        self, poses: np.ndarray, rng: np.random.Generator, label: str | None = None
    ) -> Iterator[Goal]:
        """Layouts free of overlap, best first: the one that the room is close to, then samples."""
        seen, nearest = np.isfinite(poses[:, 0]), self.judge(poses, label)
        settled = seen & (nearest.excess <= NEAR)
        # One object alone can be near a place by chance, if the layout shifts to suit it.
        close = 2 * settled.sum() > seen.sum() and (settled.sum() > 1 or seen.sum() == 1)
        if nearest.tidy or (close and self._fits(nearest.places, seen)):
            yield Goal(nearest.label, nearest.places, settled)
        choices, found = self._labelled(label), False
        counts = np.array([self.arrangements[k].count for k in choices])
        for draw, which in enumerate(rng.choice(choices, MOST_DRAWS, p=counts / counts.sum())):
            each = self.arrangements[which]
            code = self.destination.sample(which, encode(self.scene, each, poses))
            # A mess always flies to the same layout, so later draws are moved toward an example.
            code = code[: len(each.ways)]
            layout = each.layout(code + (rng.choice(each.codes) - code) * min(1, draw / 4))
            places = layout[nearest_order(self.scene, poses, layout)]
            if self._fits(places, np.ones_like(seen)):
                found = True
                yield Goal(each.label, places, np.zeros_like(seen))
        if not found:
            raise PpdError(f"no learned layout fits: {find_overlap(self.scene, places)}; retrain")

    def goals_around(
        self, poses: np.ndarray, pinned: np.ndarray, label: str | None
    ) -> Iterator[Goal]:
        """A layout in which the `pinned` objects are in place as they stand, if there is one."""
        nearest = self.judge(poses, label)
        if nearest.excess[pinned].max() > 1:
            nearest = self.judge(poses, label, ignored=~pinned)
        if nearest.excess[pinned].max() <= 1 and self._fits(
            nearest.places, np.isfinite(poses[:, 0])
        ):
            places = nearest.places[nearest_order(self.scene, poses, nearest.places, power=0.5)]
            near = np.linalg.norm((poses - places)[:, :2], axis=1) <= self.scene.each(
                "position_tolerance"
            )
            yield Goal(nearest.label, places, near)

    def with_scene(self, scene: Scene) -> Model:
        """The same model under `scene`'s limits, obstacles and calibration."""
        if scene.frame != self.scene.frame:
            raise PpdError(
                f"the scene's frame is {scene.frame}, the model's {self.scene.frame}; retrain"
            )
        if set(scene.names) != set(self.scene.names):
            odd = ", ".join(sorted(set(scene.names) ^ set(self.scene.names)))
            raise PpdError(f"the scene and the model do not both have {odd}; retrain")
        order = [scene.names.index(name) for name in self.scene.names]
        types, responses = ([field[k] for k in order] for field in (scene.types, scene.responses))
        scene = replace(
            scene, names=self.scene.names, types=tuple(types), responses=tuple(responses)
        )
        for name, new, old in zip(scene.names, scene.types, self.scene.types, strict=True):
            if (new.name, new.symmetry) != (old.name, old.symmetry):
                raise PpdError(f"the scene changes the type or symmetry of {name}; retrain")
        for label in dict.fromkeys(each.label for each in self.arrangements):
            own = [each for each in self.arrangements if each.label == label]
            layouts = [layout for each in own for layout in each.layout(each.codes)]
            if all(find_overlap(scene, layout) for layout in layouts):
                overlap = find_overlap(scene, layouts[0])
                raise PpdError(f"in this scene no layout {label} fits: {overlap}; retrain")
        return replace(self, scene=scene)

    def _fits(self, places: np.ndarray, present: np.ndarray) -> bool:
        return find_overlap(self.scene, np.where(present[:, None], places, np.nan)) is None

    def _labelled(self, label: str | None) -> list[int]:
        wanted = (label or "").strip().casefold()
        found = [
            k for k, each in enumerate(self.arrangements) if wanted in ("", each.label.casefold())
        ]
        if not found:
            known = ", ".join(self.labels) or "none, since its examples had no labels"
            raise PpdError(f"the model has no label {label!r}; it knows {known}")
        return found
