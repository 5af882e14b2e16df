"""A trained model: what tidy looks like in one room, and how to get there."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from torch import nn

from ppd_ros.errors import PpdError
from ppd_ros.layouts.goals import Goal, goals
from ppd_ros.layouts.repertoire import Repertoire
from ppd_ros.model.poster import PosterNetwork
from ppd_ros.scene.adaptation import Adaptation
from ppd_ros.scene.overlap import find_overlap
from ppd_ros.scene.scene import Scene


@dataclass(frozen=True, eq=False, kw_only=True)
class Model(Repertoire):
    steering: nn.Module  # a PosterNetwork, or one that maps a View to commands
    command: str = ""  # that trained it

    def check_label(self, label: str | None) -> None:
        self.labelled(label)
        if label and isinstance(self.steering, PosterNetwork):
            raise PpdError(
                f"a model of the poster's recipe cannot be asked for a label, as {label!r}"
            )

    def adapted(self, asked: Adaptation) -> Model:
        """The same model, which draws and judges layouts as `asked`."""
        self.labelled(asked.spare)
        if asked and isinstance(self.steering, PosterNetwork):
            raise PpdError("a model of the poster's recipe takes no use, spare or move")
        return replace(self, asked=asked)

    def sample(self, poses: np.ndarray, rng: np.random.Generator, label: str | None = None) -> Goal:
        """The layout that a run from `poses` goes to."""
        return next(goals(self, poses, rng, label))

    def with_scene(self, scene: Scene) -> Model:
        """The same model under `scene`'s objects, limits, obstacles and calibration."""
        if scene.frame != self.scene.frame:
            raise PpdError(
                f"the scene's frame is {scene.frame}, the model's {self.scene.frame}; retrain"
            )
        if set(scene.names) == set(self.scene.names):
            order = [scene.names.index(name) for name in self.scene.names]
            types = tuple(scene.types[k] for k in order)
            responses = tuple(scene.responses[k] for k in order)
            scene = replace(scene, names=self.scene.names, types=types, responses=responses)
        if scene.kinds != self.scene.kinds and isinstance(self.steering, PosterNetwork):
            raise PpdError("a model of the poster's recipe takes no other objects; retrain")
        symmetries = {kind.name: kind.symmetry for kind in self.scene.groups}
        for name, kind in zip(scene.names, scene.types, strict=True):
            if symmetries.get(kind.name) != kind.symmetry:
                raise PpdError(f"the model does not know the type or symmetry of {name}; retrain")
        bare = replace(scene, floor=scene.floor.convex_hull)  # a run fills what obstacles leave
        for label in dict.fromkeys(each.label for each in self.arrangements):
            own = [each.in_order(scene.kinds) for each in self.arrangements if each.label == label]
            layouts = [layout for each in own for layout in each.layout(each.codes)]
            if all(find_overlap(bare, layout) for layout in layouts):
                overlap = find_overlap(bare, layouts[0])
                raise PpdError(f"in this scene no layout {label} fits: {overlap}; retrain")
        return replace(self, scene=scene)
