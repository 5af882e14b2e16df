"""From a grid of free cells to a polygon with few edges that stays inside them.

Coordinates are in cells: x counts columns and y rows, so cell [row, column] spans
[column, column + 1] by [row, row + 1].
"""

from __future__ import annotations

import numpy as np
import shapely
from scipy import ndimage

SLIT = 3  # cells; a narrower gap is noise in a wall, and nothing fits into it
SLACK = 1.5  # cells of floor that a straight edge may give up; a staircase needs up to √2
LOOK_AHEAD = (16, 64, 256, 1024)  # corners, tried in turn, since most edges are short


def without_slits(free: np.ndarray) -> np.ndarray:
    """The cells that lie in some free square `SLIT` cells wide."""
    core = ndimage.minimum_filter(free, SLIT, mode="constant")
    return ndimage.maximum_filter(core, SLIT, mode="constant")


def strips(free: np.ndarray) -> np.ndarray:
    """Each row's stretches of free cells: (strips, 4) as left, bottom, right, top."""
    rows, columns = np.nonzero(np.diff(free, axis=1, prepend=False, append=False))
    return np.column_stack([columns[::2], rows[::2], columns[1::2], rows[::2] + 1])


def outline_inside(free_strips: np.ndarray) -> shapely.Geometry:
    """The area of the strips, with staircases straightened by giving up floor, never gaining it."""
    exact = shapely.union_all(shapely.box(*free_strips.T)).simplify(0)
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(exact)))
    given_up = [
        shapely.Polygon(chain)
        for ring in rings
        for chain in _chains(shapely.get_coordinates(ring))
        if len(chain) > 2
    ]
    slivers = shapely.make_valid(np.array(given_up, object), method="structure")
    # Subtracting keeps the result inside the cells even where two shortcuts cross.
    return exact.difference(shapely.union_all(slivers[shapely.area(slivers) > 0])).simplify(0)


def _chains(corners: np.ndarray) -> list[np.ndarray]:
    """A ring with the floor on its left, cut into stretches that one edge each can replace."""
    chains, start = [], 0
    while start < len(corners) - 1:
        for count in LOOK_AHEAD:
            length = _longest_shortcut(corners[start + 1 : start + 1 + count] - corners[start])
            if length < count // 2:
                break
        chains.append(corners[start : start + length + 1])
        start += length
    return chains


def _longest_shortcut(ahead: np.ndarray) -> int:
    """How many corners one edge from the origin can pass, leaving each just to its right."""
    lengths = np.linalg.norm(ahead, axis=1)[:, None]
    right = np.outer(ahead[:, 1], ahead[:, 0]) - np.outer(ahead[:, 0], ahead[:, 1])
    along = ahead @ ahead.T
    slack = SLACK * lengths
    close = (right >= 0) & (right <= slack) & (along >= -slack) & (along <= lengths**2 + slack)
    usable = ~np.tril(~close).any(axis=1) & (lengths[:, 0] > 0)
    return int(np.flatnonzero(usable)[-1]) + 1
