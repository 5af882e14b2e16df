"""What a timetable is asked for: one run's bodies, where they stand and where they belong."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import shapely
import warp as wp

from ppd_ros.navigation.places import can_turn
from ppd_ros.navigation.strides import Site, Stride
from ppd_ros.physics.gaps import gap_between, gap_to_all, gap_to_walls
from ppd_ros.physics.launch import launch, records, shared
from ppd_ros.physics.world import ABSENT, DRIVEN, Geometry, World, narrowest_lane
from ppd_ros.scene.poses import rotated
from ppd_ros.scene.scene import ObjectType, Scene

wp.set_module_options({"enable_backward": False, "max_unroll": 0})

FINENESSES = 3  # of graphs, each with smaller cells and margins than the last
COMFORT = 0.2  # widths of a body that it would like to have beside it
SPARE = 0.02  # widths beyond the clearance, for errors in following; less on finer graphs
UNSTEADY = 1.5  # and this many times the poses' uncertainty at rest, which grows under way
HEADINGS = 720  # of a graph, in a full turn; a multiple of every usual symmetry
ELSEWHERE, ROUNDING = 1.0e4, 1.0e-3  # m
LAYOUT_SHARE = 0.7  # of the usual gap between places, which plans keep between bodies


@dataclass(frozen=True, eq=False)
class Kind:
    """Bodies of one footprint and drive, which share a graph even if their types differ."""

    type: ObjectType
    members: np.ndarray

    @cached_property
    def width(self) -> float:
        """[m] of the narrowest lane that it can drive along."""
        return 2 * narrowest_lane(self.type)[0]

    @property
    def reach(self) -> float:
        return self.type.footprint.reach

    @property
    def rounding(self) -> float:
        """[m] by which a graph's headings may put a corner off. A car's are far finer."""
        return self.reach * np.pi / HEADINGS * (not self.steers)

    @property
    def slides(self) -> bool:
        return self.type.drive == "omni"

    @property
    def steers(self) -> bool:
        return self.type.drive == "car"

    @cached_property
    def shape_period(self) -> float:
        """The least turn [rad] of whole quarters that leaves its footprint the same; 0 for any."""
        if self.steers:  # its heading shapes its moves, whatever its footprint
            return 2 * np.pi
        corners = [part.vertices for part in self.type.footprint.parts]

        def repeats(turn: float) -> bool:
            apart = (np.abs(rotated(each, turn)[:, None] - each).max(axis=2) for each in corners)
            return all(each.min(axis=1).max() < 1e-6 for each in apart)

        return next(filter(repeats, np.array([1, 2, 4]) * np.pi / 2)) * (not repeats(1.0))

    @cached_property
    def period(self) -> float:
        """The turn [rad] after which nothing about its moves has changed; 0 for any turn."""
        if not self.slides or (self.shape_period and self.type.symmetry not in (2, 4)):
            return 2 * np.pi
        return self.shape_period and max(self.shape_period, 2 * np.pi / self.type.symmetry)


@dataclass(frozen=True)
class Ends:
    """The starts or the places, and how tight each is when all of them are taken."""

    poses: np.ndarray  # (bodies, 3)
    gaps: np.ndarray  # m to the nearest thing, up to a body's reach
    fixed_gaps: np.ndarray  # m to the nearest wall or fixed body, likewise
    roomy: np.ndarray  # whether the body can turn on the spot there


@wp.kernel
def _measure(g: Geometry, poses_in: wp.array[wp.vec3], measures_out: wp.array[wp.vec3]) -> None:
    i = wp.tid()
    body, pose = g.bodies[i], poses_in[i]
    if g.roles[i] != DRIVEN:
        return
    fixed = gap_to_walls(g, i, pose, body.reach)
    for j in range(body.first, body.end):
        if g.roles[j] != DRIVEN and g.roles[j] != ABSENT:
            fixed = gap_between(g, i, pose, j, poses_in[j], fixed)
    gap = gap_to_all(g, i, pose, poses_in, body.reach)
    roomy = can_turn(g, i, pose, poses_in, wp.min(0.9 * gap, 2.0 * COMFORT * body.half_width))
    measures_out[i] = wp.vec3(gap, fixed, float(roomy))


class Problem:
    """Poses are the kernels'. Bodies that are `home` stand at their places already."""

    def __init__(
        self,
        scene: Scene,
        poses: np.ndarray,
        places: np.ndarray,
        roles: np.ndarray,
        home: np.ndarray,
        uncertainty: float = 0.0,
    ) -> None:
        self.scene, self.world = scene, World([scene])
        self.world.roles.numpy()[:] = self.roles = roles
        self.driven = roles == DRIVEN
        self.home = home & self.driven
        self.clearance = scene.clearance + uncertainty  # m that the shield will ask for
        self._unsteadiness = UNSTEADY * uncertainty
        self.floor = shapely.transform(scene.floor, lambda xy: xy - scene.bounds.mean(axis=0))
        self.starts = self.ends(poses)
        self.places = self._places(poses, np.where(self.driven[:, None], places, poses))
        self.fixed = np.flatnonzero(~self.driven & (roles != ABSENT))
        self.site = self.site_with([], np.empty((0, 3)), [])

    @classmethod
    def of(cls, scene: Scene, poses: np.ndarray, places: np.ndarray, home: np.ndarray) -> Problem:
        """For a room in which every object is driven, with poses in the scene's frame."""
        middle = np.append(scene.bounds.mean(axis=0), 0.0)
        return cls(scene, poses - middle, places - middle, np.full(len(poses), DRIVEN), home)

    def site_with(self, bodies: list[int], poses: np.ndarray, pads: list[float]) -> Any:
        """The site if `bodies` were fixed too, at `poses` and grown by `pads` [m]."""
        x, y, yaw = np.concatenate([self.starts.poses[self.fixed], poses]).T
        frames = np.column_stack([x, y, np.cos(yaw), np.sin(yaw)])
        columns = {"body": [*self.fixed, *bodies], "pad": [0.0] * len(self.fixed) + pads}
        site: Any = Site()
        site.g = self.world.geometry
        site.fixed = records(Stride, self.world.device, first=frames, last=frames, **columns)
        return site

    def ends(self, poses: np.ndarray) -> Ends:
        measures = np.zeros(poses.shape, np.float32)
        arrays = (shared(each, wp.vec3) for each in (poses.astype(np.float32), measures))
        launch(_measure, len(poses), self.world.geometry, *arrays)
        return Ends(poses.astype(float), measures[:, 0], measures[:, 1], measures[:, 2] > 0)

    def _places(self, poses: np.ndarray, exact: np.ndarray) -> Ends:
        """A body that is home keeps its pose, unless that crowds a place which is to be filled."""
        least = np.zeros(len(poses))
        for kind in self.kinds:
            least[kind.members] = self.least_gap(kind, fineness=1)
        while True:
            kept = np.where(self.home[:, None], poses, exact)
            places = self.ends(kept)
            crowding = self.home & (places.gaps < least)
            if crowding.any():
                empty = self.ends(kept + ELSEWHERE * (self.driven & ~self.home)[:, None])
                crowding &= places.gaps < np.minimum(empty.gaps, self.ends(exact).gaps) - ROUNDING
            if not crowding.any():
                return places
            self.home &= ~crowding

    @cached_property
    def groups(self) -> list[np.ndarray]:
        """The driven bodies of each type, which may take each other's places."""
        groups = (members[self.driven[members]] for members in self.scene.groups.values())
        return [members for members in groups if len(members)]

    @cached_property
    def kinds(self) -> list[Kind]:
        found: dict[object, list[int]] = {}
        for members in self.groups:
            found.setdefault(_build(self.scene.types[members[0]]), []).extend(members)
        return [Kind(self.scene.types[each[0]], np.array(each)) for each in found.values()]

    def least_gap(self, kind: Kind, fineness: int = 0) -> float:
        """[m] that a plan keeps, except at a start or a place that is tighter."""
        return self.clearance + (SPARE * kind.width + self._unsteadiness) / (1 + fineness) ** 2

    def usual_gap(self, kind: Kind) -> float:
        """[m] that a plan keeps between bodies, unless it finds none that way."""
        gaps = (np.quantile(ends.gaps[kind.members], 0.25) for ends in (self.starts, self.places))
        return max(self.least_gap(kind), min(LAYOUT_SHARE * min(gaps), COMFORT * kind.width))


def _build(kind: ObjectType) -> object:
    """Equal for types that move alike."""
    parts = tuple((p.vertices.tobytes(), p.radius, p.heights) for p in kind.footprint.parts)
    limits = kind.max_speed, kind.max_reverse_speed, kind.max_turn_rate, kind.min_turning_radius
    return parts, kind.drive, kind.symmetry, limits
