"""The order in which a person would fill a layout's places, or a store's.

`slots` is a scene with one object for each row of `places`.
"""

from __future__ import annotations

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, dijkstra

from ppd_ros.scene.kd_tree import KDTree
from ppd_ros.scene.poses import relative
from ppd_ros.scene.scene import Scene

LARGER = 1.15  # times the area of a guest, at least, that its host has
ALIGNED = 0.5  # length of the mean of unit headings, from which they show a front
ROW_NEIGHBOURS = 48  # among which a place looks for those beside it
MOST_CELLS = 300  # across the grid on which depth is measured
THROUGH_WALLS = 1000.0  # times the cost of a way over open floor
QUEUED = np.array([3.0, 0.7])  # reaches ahead and aside, within which places are in one file


def outlines(slots: Scene, places: np.ndarray) -> np.ndarray:
    kinds = zip(slots.types, places, strict=True)
    return np.array([kind.footprint.outline(place) for kind, place in kinds], object)


def hosts(slots: Scene, places: np.ndarray) -> np.ndarray:
    """The place that each belongs to: for a chair its table's, and otherwise its own.

    A type's places are guests if most of them stand within their own width of a larger object.
    """
    shapes, result = outlines(slots, places), np.arange(len(places))
    areas = shapely.area(shapes)
    for members in slots.groups.values():
        larger = np.flatnonzero(areas > LARGER * areas[members[0]])
        guests, found = shapely.STRtree(shapes[larger]).query_nearest(
            shapes[members], np.sqrt(areas[members[0]]), all_matches=False
        )
        if 2 * len(guests) > len(members):
            result[members[guests]] = larger[found]
    return result[result]


def from_the_front(slots: Scene, places: np.ndarray) -> np.ndarray:
    """The places in order: row by row, each from one end, and each host with all its guests."""
    points, host = places[:, 0] + 1j * places[:, 1], hosts(slots, places)
    facing = np.exp(1j * places[:, 2]) * (slots.each("symmetry") == 1)
    front = _front(slots, points, facing)
    along = points / front  # the real part grows toward the front
    facing = np.where(facing == 0, 1, facing / front)
    order: list[int] = []
    for members in slots.groups.values():
        own = members[host[members] == members]
        for row in _rows(along[own], facing[own], slots.reach[members[0]]):
            for first in own[row][_chain(along[own][row])]:
                group = np.flatnonzero(host == first)
                order += group[_chain(along[group] - along[first], group == first)].tolist()
    return np.array(order + np.setdiff1d(np.arange(len(places)), order).tolist())


def from_the_back(slots: Scene, places: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """The places in order, for objects that come from `origin`: the last of every file, from the
    farthest on; then those in front of them."""
    ways, layers = _ways(slots, places, origin), np.full(len(places), -1)
    for k in np.argsort(-ways):
        file = (np.abs(relative(places[k], places)[:, :2]) < QUEUED * slots.reach[k]).all(axis=1)
        layers[k] = layers[file].max() + 1
    return np.lexsort([-ways, layers])


def _ways(slots: Scene, places: np.ndarray, origin: np.ndarray) -> np.ndarray:
    """How many cells of a grid it is from `origin` to each place, round the walls."""
    low, high = slots.bounds
    size = max(slots.reach.min() / 3, (high - low).max() / MOST_CELLS)
    x, y = np.meshgrid(*map(np.arange, low, high + size, [size] * 2), indexing="ij")
    costs = np.where(shapely.contains_xy(slots.floor.buffer(-size), x, y), 0.5, THROUGH_WALLS)
    cells = np.arange(x.size).reshape(x.shape)
    one = np.append(cells[1:], cells[:, 1:])
    other = np.append(cells[:-1], cells[:, :-1])
    graph = coo_array((costs.flat[one] + costs.flat[other], (one, other)), shape=(x.size,) * 2)
    indices = ((np.vstack([origin, places[:, :2]]) - low) / size).round().astype(int)
    start, *ends = np.ravel_multi_index(tuple(indices.T), x.shape, mode="clip")
    return dijkstra(graph, directed=False, indices=start)[ends]


def _front(slots: Scene, points: np.ndarray, facing: np.ndarray) -> complex:
    """Where the objects face; failing that, the end of the room that the layout is nearer to."""
    if facing.any() and abs(mean := facing[facing != 0].mean()) > ALIGNED:
        return complex(mean / abs(mean))
    corners = shapely.get_coordinates(shapely.oriented_envelope(slots.floor)) @ [1, 1j]
    axis = max(np.diff(corners[:3]), key=abs)
    nearer = ((points.mean() - corners[:4].mean()) / axis).real >= 0
    return complex(axis / abs(axis) * (1 if nearer else -1))


def _rows(points: np.ndarray, facing: np.ndarray, reach: float) -> list[np.ndarray]:
    """Places that stand side by side, in a line or an arc. The foremost row is first."""
    if not len(points):
        return []
    plane = np.column_stack([points.real, points.imag])
    other = KDTree(plane).query(plane, min(ROW_NEIGHBOURS, len(points)))[1].ravel()
    one = np.repeat(np.arange(len(points)), len(other) // len(points))
    ahead = (facing[one] + facing[other]) / 2  # the chord of an arc is square to this
    beside = np.abs(((points[other] - points[one]) * ahead.conj()).real) < reach * np.abs(ahead)
    beside &= np.abs(ahead) > ALIGNED
    links = coo_array((beside[beside], (one[beside], other[beside])), shape=(len(points),) * 2)
    count, row_of = connected_components(links, directed=False)
    rows = [np.flatnonzero(row_of == row) for row in range(count)]
    # Arcs about one stage have it as their centre, so their ends are no measure.
    return sorted(rows, key=lambda row: -points[row].real.min())


def _chain(points: np.ndarray, skipped: np.ndarray | None = None) -> list[int]:
    """From the rightmost point always on to the nearest, after those that are `skipped`."""
    done = np.zeros(len(points), bool) if skipped is None else skipped.copy()
    order, costs = np.flatnonzero(done).tolist(), points.imag
    while not done.all():
        order.append(last := int(np.where(done, np.inf, costs).argmin()))
        done[last], costs = True, np.abs(points - points[last])
    return order
