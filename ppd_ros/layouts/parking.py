"""Places out of the way, for objects that a layout has no use for: side by side along the walls."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

import numpy as np
import shapely

from ppd_ros.errors import PpdError
from ppd_ros.scene.poses import difference, sizes, transform
from ppd_ros.scene.scene import ObjectType, Scene

TRIES = 6  # spots along a wall, in the width of one object
HEADINGS = 24  # that are tried where an object has no room to turn
LANES = (1.0, 0.5, 0.0)  # shares of a full lane that are kept round the layout, as room allows


def park(scene: Scene, kinds: Sequence[ObjectType], layout: shapely.Geometry) -> np.ndarray:
    """A place for each of `kinds`, clear of `layout` and of every passage. Each can turn there."""
    margin = 2 * scene.clearance + 0.1 * scene.reach.min()
    radii = np.array([kind.footprint.reach for kind in kinds]) + margin
    lane = 2 * (scene.reach.max() + margin)
    along_walls = {r: _spots(scene, r, lane, layout) for r in np.unique(radii)[::-1]}
    for share in LANES:
        places, kept_clear = np.full((len(kinds), 3), np.nan), layout.buffer(share * lane)
        for radius, spots in along_walls.items():
            points = shapely.points(spots[:, :2])
            spots = spots[~shapely.dwithin(kept_clear, points, radius - margin / 2)]
            for k in np.flatnonzero(radii == radius):
                if len(spots):
                    places[k] = spots[0]
                    apart = np.linalg.norm(spots[:, :2] - places[k, :2], axis=1)
                    spots = spots[apart >= 2 * radius - margin]
                    disc = shapely.Point(places[k, :2]).buffer(radius - margin / 2)
                    kept_clear = kept_clear.union(disc)
        if np.isfinite(places).all():
            return places
    left = np.flatnonzero(np.isnan(places[:, 0]))
    raise PpdError(
        f"the walls have no room to park {len(left)} of the {len(kinds)} spare objects, such as a "
        f"{kinds[left[0]].name}; use more of them, give them a spare label, or take them away"
    )


def squeeze(scene: Scene, kind: ObjectType, pose: np.ndarray) -> np.ndarray | None:
    """The nearest place to `pose` where `kind` can turn; failing that, where it just fits."""
    centre, margin = shapely.Point(0, 0), 3 * scene.clearance
    headings = np.linspace(-np.pi, np.pi, HEADINGS, endpoint=False)
    shapely.prepare(free := scene.floor.buffer(-margin / 2))
    for shape in centre.buffer(kind.footprint.reach, 4), kind.footprint.outline(np.zeros(3)):
        rim = shape.convex_hull.boundary
        half_width = rim.distance(centre)
        line = shapely.segmentize(free.buffer(-half_width - margin), kind.footprint.reach / TRIES)
        points = shapely.get_coordinates(line)
        spots = np.column_stack([points.repeat(HEADINGS, axis=0), np.tile(headings, len(points))])
        spots = np.vstack([pose, spots])
        spots = spots[np.argsort(sizes(difference(spots, pose)) @ [1, kind.footprint.reach])]
        for some in np.array_split(spots, 1 + len(spots) // 1000):  # most end at the first
            shapes = shapely.polygons(transform(some[:, None], shapely.get_coordinates(rim)))
            if (fits := shapely.contains(free, shapes)).any():
                return some[fits.argmax()]
    return None


def _spots(scene: Scene, radius: float, lane: float, layout: shapely.Geometry) -> np.ndarray:
    """Poses with their backs to a wall, where a `lane` is left beside them and no passage is near.

    The longest walls come first, each from its end that is farther from the layout.
    """
    floor, width = scene.floor, radius + lane / 2
    halls = floor.buffer(-width, join_style="mitre").buffer(width + 1e-3, join_style="mitre")
    # What is too narrow to be a hall is a passage, as is the floor before its ends.
    passages = floor.buffer(-scene.reach.min() / 2).difference(halls)
    line = floor.buffer(-radius, join_style="mitre").simplify(scene.clearance)
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(line)))
    corners = [shapely.get_coordinates(ring) @ [1, 1j] for ring in rings]
    middle = (floor if layout.is_empty else layout).centroid
    spots = [np.empty((0, 3))]
    walls = (wall for ring in corners for wall in itertools.pairwise(ring))
    for start, end in sorted(walls, key=lambda wall: -round(abs(wall[1] - wall[0]), 1)):
        far, near = sorted([start, end], key=lambda each: -abs(each - complex(middle.x, middle.y)))
        points = np.linspace(far, near, 2 + int(abs(end - start) * TRIES / (2 * radius)))
        heading = np.full(len(points), np.angle(1j * (end - start)))
        spots.append(np.column_stack([points.real, points.imag, heading]))
    found = np.vstack(spots)
    return found[~shapely.dwithin(passages, shapely.points(found[:, :2]), radius + lane)]
