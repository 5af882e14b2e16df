"""A trained model: what tidy looks like in one room, and how to get there."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ppd_ros.errors import PpdError
from ppd_ros.model.arrangements import Arrangement
from ppd_ros.model.destination import DestinationNetwork, encode
from ppd_ros.model.free_arrangements import FreeArrangement
from ppd_ros.model.goals import Goal, goals
from ppd_ros.model.judge import Family, Verdict, judge
from ppd_ros.model.placement import PlacementNetwork
from ppd_ros.model.poster import PosterNetwork
from ppd_ros.model.steering import SteeringNetwork
from ppd_ros.scene.overlap import find_overlap
from ppd_ros.scene.scene import Scene


@dataclass(frozen=True, eq=False)
class Model:
    scene: Scene
    arrangements: tuple[Arrangement, ...]
    destination: DestinationNetwork
    steering: SteeringNetwork | PosterNetwork
    command: str = ""  # that trained it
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

    def check_label(self, label: str | None) -> None:
        self.labelled(label)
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
        return judge(self.scene, [self.families[k] for k in self.labelled(label)], poses)

    def sample(self, poses: np.ndarray, rng: np.random.Generator, label: str | None = None) -> Goal:
        """The layout that a run from `poses` goes to."""
        return next(goals(self, poses, rng, label))

    def draw(
        self, which: int, poses: np.ndarray, rng: np.random.Generator, toward: float
    ) -> np.ndarray:
        """The layout of family `which` that M flies to from `poses`.

        A mess always flies to the same one, so it can be moved some share `toward` an example.
        """
        each = self.families[which]
        if isinstance(each, Arrangement):
            code = self.destination.sample(which, encode(self.scene, each, poses))[: len(each.ways)]
        else:
            placer = self.placers[which - len(self.arrangements)]
            code = placer.sample(each.guesses(self.scene, poses)[0])
        code += (rng.choice(each.codes) - code) * toward
        return each.layout(each.tidied(code))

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
        types = tuple(scene.types[k] for k in order)
        responses = tuple(scene.responses[k] for k in order)
        scene = replace(scene, names=self.scene.names, types=types, responses=responses)
        for name, new, old in zip(scene.names, scene.types, self.scene.types, strict=True):
            if (new.name, new.symmetry) != (old.name, old.symmetry):
                raise PpdError(f"the scene changes the type or symmetry of {name}; retrain")
        for label in dict.fromkeys(each.label for each in self.families):
            own = [each for each in self.families if each.label == label]
            layouts = [layout for each in own for layout in each.layout(each.codes)]
            if all(find_overlap(scene, layout) for layout in layouts):
                overlap = find_overlap(scene, layouts[0])
                raise PpdError(f"in this scene no layout {label} fits: {overlap}; retrain")
        return replace(self, scene=scene)

    def labelled(self, label: str | None) -> list[int]:
        """The indices of the families with `label`; of all, if there is none."""
        wanted = (label or "").strip().casefold()
        found = [k for k, each in enumerate(self.families) if wanted in ("", each.label.casefold())]
        if not found:
            known = ", ".join(self.labels) or "none, since its examples had no labels"
            raise PpdError(f"the model has no label {label!r}; it knows {known}")
        return found
