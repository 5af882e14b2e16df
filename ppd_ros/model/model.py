"""A trained model: what tidy looks like in one room, and how to get there."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ppd_ros.errors import PpdError
from ppd_ros.layouts.goals import Goal, goals
from ppd_ros.layouts.repertoire import Repertoire
from ppd_ros.model.poster import PosterNetwork
from ppd_ros.model.steering import SteeringNetwork
from ppd_ros.scene.overlap import find_overlap
from ppd_ros.scene.scene import Scene


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(Repertoire):
    steering: SteeringNetwork | PosterNetwork
    command: str = ""  # that trained it

    def check_label(self, label: str | None) -> None:
        self.labelled(label)
        if label and isinstance(self.steering, PosterNetwork):
            raise PpdError(
                f"a model of the poster's recipe cannot be asked for a label, as {label!r}"
            )

    def sample(self, poses: np.ndarray, rng: np.random.Generator, label: str | None = None) -> Goal:
        """The layout that a run from `poses` goes to."""
        return next(goals(self, poses, rng, label))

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
