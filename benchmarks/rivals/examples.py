"""Examples as the learned rivals get them: in one order, and as normalised vectors."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
import torch

from benchmarks.likeness import points
from ppd_ros.layouts.arrangements import errors, nearest_order
from ppd_ros.scene.scene import Scene

ALIKE = 0.15  # m and rad by which two examples of a family may differ, apart from a shift


def in_one_order(scene: Scene, examples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`examples` with like objects in corresponding rows, and the family of each.

    A family's examples are shifted copies of its first, whose order follows the very first example.
    """
    centres = examples.mean(axis=1, keepdims=True) * [1, 1, 0]
    leaders: list[np.ndarray] = []
    ordered, families = [], []
    for shape in examples - centres:
        family, closest = len(leaders), shape
        for k, leader in reversed(list(enumerate(leaders))):
            closest = shape[nearest_order(scene, leader, shape)]
            if np.abs(errors(scene, closest, leader)).max() < ALIKE:
                family = k
                break
        leaders += [closest] * (family == len(leaders))
        ordered.append(closest)
        families.append(family)
    return np.array(ordered) + centres, np.array(families)


@dataclass(frozen=True)
class Families:
    """The examples as small offsets from the means of their families."""

    means: np.ndarray  # (families, objects, 3)
    of_example: np.ndarray  # (examples,)
    offsets: np.ndarray  # (examples, objects, 3)

    @classmethod
    def of(cls, scene: Scene, examples: np.ndarray) -> Families:
        ordered, families = in_one_order(scene, examples)
        members = [ordered[families == family] for family in range(families.max() + 1)]
        means = np.array([each[0] + errors(scene, each, each[0]).mean(axis=0) for each in members])
        return cls(means, families, errors(scene, ordered, means[families]))

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Families, as often as the examples show them."""
        return rng.choice(self.of_example, count)


@dataclass(frozen=True)
class Coding:
    """Layouts along the examples' principal axes, none of which is dropped or stretched."""

    scene: Scene
    mean: np.ndarray  # (objects * 4,) [m]
    axes: np.ndarray  # (size, objects * 4)
    scale: float  # m in one unit: the standard deviation along the first axis

    @classmethod
    def of(cls, scene: Scene, examples: np.ndarray) -> Coding:
        rows = points(scene, examples).reshape(len(examples), -1)
        _, spreads, axes = np.linalg.svd(rows - rows.mean(axis=0), full_matrices=False)
        return cls(scene, rows.mean(axis=0), axes, float(spreads[0] / np.sqrt(len(rows))))

    @property
    def size(self) -> int:
        return len(self.axes)

    def encode(self, layouts: np.ndarray) -> torch.Tensor:
        rows = points(self.scene, layouts).reshape(len(layouts), -1)
        return torch.tensor((rows - self.mean) @ self.axes.T / self.scale, dtype=torch.float32)

    def decode(self, codes: torch.Tensor) -> np.ndarray:
        rows = self.mean + self.scale * codes.double().numpy() @ self.axes
        x, y, cos, sin = rows.reshape(len(rows), -1, 4).transpose(2, 0, 1)
        yaw = np.arctan2(sin, cos) / np.maximum(self.scene.each("symmetry"), 1)
        return np.stack([x, y, yaw], axis=-1)
