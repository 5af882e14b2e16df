"""Marks to a few convex outlines, which change only when they must."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
import shapely
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from ppd_ros.scene.kd_tree import KDTree

LINKED = 0.2  # m between marks of one thing; no base passes through less
LONGEST = 0.9  # m; a longer thing is outlined in pieces, so that its hollows stay free
MARGIN = 0.025  # m round the marks: half a cell
SIMPLER = 0.015  # m by which an outline may cut a corner of that
SLACK = 0.04  # m by which an outline may be too large before it is drawn again


def outlines(points: np.ndarray, earlier: Sequence[shapely.Polygon]) -> list[shapely.Polygon]:
    """Those of the `earlier` outlines that still fit are kept."""
    if not len(points):
        return []
    first, second = KDTree(points).query_pairs(LINKED, output_type="ndarray").T
    links = coo_array((np.ones(len(first)), (first, second)), shape=(len(points),) * 2)
    count, things = connected_components(links, directed=False)
    pieces = [piece for thing in range(count) for piece in _pieces(points[things == thing])]
    owners = np.repeat(np.arange(len(pieces)), [len(piece) for piece in pieces])
    hulls = shapely.convex_hull(shapely.multipoints(np.concatenate(pieces), indices=owners))
    drawn = shapely.simplify(shapely.buffer(hulls, MARGIN, quad_segs=1), SIMPLER)
    if earlier:
        new, old = shapely.STRtree(earlier).query(hulls, predicate="within")
        kept = np.array(earlier)[old]
        fits = shapely.hausdorff_distance(drawn[new], kept) < SLACK
        drawn[new[fits]] = kept[fits]
    return list(drawn)


def _pieces(points: np.ndarray) -> Iterator[np.ndarray]:
    """Halves that overlap, so that no gap opens between their outlines."""
    spans = np.ptp(points, axis=0)
    if spans.max() <= LONGEST:
        yield points
        return
    along = points[:, spans.argmax()]
    beyond = along - along.min() - spans.max() / 2
    yield from _pieces(points[beyond < LINKED / 2])
    yield from _pieces(points[beyond > -LINKED / 2])
