"""The examples that a model keeps. Their rows are places for types, and have no names."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ppd_ros.errors import PpdError
from ppd_ros.scene.overlap import first_overlap
from ppd_ros.scene.scene import Layouts, Scene


@dataclass(frozen=True, eq=False)
class Examples:
    layouts: Layouts
    kinds: tuple[str, ...]  # the type of each row

    def of(self, scene: Scene) -> Layouts:
        """As examples of `scene`, which may have more objects than they, or other names."""
        old, poses = self.layouts, []
        for name, example in zip(old.ids, old.poses, strict=True):
            rows = np.isfinite(example[:, 0])
            kinds = np.array(self.kinds)[rows].tolist()
            for kind, count in (Counter(kinds) - Counter(scene.kinds)).items():
                raise PpdError(
                    f"the model's example {name} has {count} more of {kind} than the scene"
                )
            poses.append(np.vstack([example[rows], [np.nan] * 3])[rows_for(kinds, scene.kinds)])
        if overlap := first_overlap(scene, np.array(poses)):
            raise PpdError(f"in the model's example {old.ids[overlap[0]]}, {overlap[1]}")
        return Layouts(old.ids, old.labels, np.array(poses))


def rows_for(kinds: Sequence[str], wanted: Sequence[str]) -> np.ndarray:
    """For each of `wanted` in turn, the first row of `kinds` that is like it and free; or -1."""
    free = {kind: iter(np.flatnonzero([k == kind for k in kinds])) for kind in set(wanted)}
    return np.array([next(free[kind], -1) for kind in wanted], int)
