"""A scene: the room, and the objects that move in it."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np
import shapely

from ppd_ros.errors import PpdError
from ppd_ros.scene.footprint import Footprint
from ppd_ros.scene.text import alternatives


@dataclass(frozen=True, eq=False)
class ObjectType:
    """What interchangeable objects have in common. Limits are in the body frame."""

    name: str
    footprint: Footprint
    drive: Literal["omni", "diff", "car"]
    max_speed: float  # m/s
    max_turn_rate: float  # rad/s
    max_accel: float  # m/s²
    max_turn_accel: float  # rad/s²
    max_reverse_speed: float  # m/s; 0 for a base that cannot reverse
    symmetry: int = 1  # headings that look the same per turn; 0 for any
    position_tolerance: float = 0.05  # m
    yaw_tolerance: float = math.radians(5.0)  # rad
    min_turning_radius: float = 0.0  # m, at the origin; 0 for a base that turns on the spot


@dataclass(frozen=True)
class Response:
    """How one base follows its commands. The default is an ideal base."""

    gain: tuple[float, float, float] = (1.0, 1.0, 1.0)  # forward, left, turn
    delay: float = 0.0  # s until a command takes effect
    lag: float = 0.0  # s, the motors' first-order time constant


@dataclass(frozen=True, eq=False)
class Scene:
    """Arrays of poses list the objects in the order of `names`."""

    frame: str
    floor: shapely.Polygon | shapely.MultiPolygon  # the room less its obstacles
    names: tuple[str, ...]
    types: tuple[ObjectType, ...]  # one for each object; like objects share an instance
    responses: tuple[Response, ...]  # one for each object
    clearance: float = 0.03  # m

    @cached_property
    def groups(self) -> dict[ObjectType, np.ndarray]:
        """The indices of the objects of each type."""
        return {
            kind: np.flatnonzero([other is kind for other in self.types])
            for kind in dict.fromkeys(self.types)
        }

    @cached_property
    def kinds(self) -> tuple[str, ...]:
        """The name of each object's type."""
        return tuple(kind.name for kind in self.types)

    def slots(self, kinds: Iterable[str]) -> Scene:
        """The same room with one nameless object for each of `kinds`."""
        by_name = dict(zip(self.kinds, self.types, strict=True))
        types = tuple(by_name[kind] for kind in kinds)
        names = tuple(f"a place for {kind.name}" for kind in types)
        return replace(self, names=names, types=types, responses=(Response(),) * len(types))

    @cached_property
    def reach(self) -> np.ndarray:
        """The radius [m] that each object sweeps when it turns on the spot."""
        return np.array([kind.footprint.reach for kind in self.types])

    @cached_property
    def top_speeds(self) -> np.ndarray:
        """(objects, 3) [m/s, m/s, rad/s]: the limit on each axis of a velocity."""
        return np.column_stack([self.each(f"max_{n}") for n in ("speed", "speed", "turn_rate")])

    @cached_property
    def cars(self) -> np.ndarray:
        """Which objects cannot turn on the spot."""
        return self.each("min_turning_radius") > 0

    @property
    def bounds(self) -> np.ndarray:
        """(2, 2) [m]: the floor's least x and y, and its greatest."""
        return np.reshape(self.floor.bounds, (2, 2))

    def mask(self, names: Collection[str]) -> np.ndarray:
        """Which objects have one of `names`."""
        for name in names:
            if name not in self.names:
                raise PpdError(f"there is no object {name!r}; {alternatives(name, self.names)}")
        return np.isin(self.names, list(names))

    def each(self, field: str) -> np.ndarray:
        """A field of `ObjectType`, for every object."""
        return np.array([getattr(kind, field) for kind in self.types])


@dataclass(frozen=True, eq=False)
class Layouts:
    """Tidy examples of a scene."""

    ids: tuple[str, ...]
    labels: tuple[str, ...]  # one for each example; "" where it has none
    poses: np.ndarray  # (examples, objects, 3); NaN for an object that is left out
