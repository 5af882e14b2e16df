"""The shapes in a scene file: footprints, outlines and obstacles."""

from __future__ import annotations

import math

import numpy as np
import shapely

from ppd_ros.scene.document import COORDINATE, Entry, Quantity
from ppd_ros.scene.footprint import FULL_HEIGHT, Footprint, Part, box, convex_pieces
from ppd_ros.scene.poses import transform
from ppd_ros.scene.text import plainly_degrees

MAX_ROOM_SIZE = 1000.0  # m; the smallest room, given in millimetres, is larger
MAX_REGIONS = 10_000  # obstacles, or patches to clear from a map
MAX_CORNERS = 20_000  # of a room or an obstacle
MAX_FOOTPRINT_CORNERS = 128  # of one outline; the cost of a gap grows with their square
MAX_PARTS = 64  # convex pieces of one footprint, for the same reason
MAX_REACH = 10.0  # m; the smallest robot, given in centimetres, is about as large
ROUNDING = 0.005  # m by which the polygon around a round obstacle may stand out from it

SMALL_UNITS = "millimetres or centimetres"
SIZE = Quantity("m", 0.001, MAX_REACH, SMALL_UNITS)
HEIGHT = Quantity("m", 0.0, 10.0, SMALL_UNITS)
RADIUS = Quantity("m", 0.001, 50.0, SMALL_UNITS)
SHAPES = ("box", "circle", "polygon")


def read_footprint(entry: Entry) -> Footprint:
    """One shape, or a list of `parts` that each have an offset and heights."""
    fields = entry.fields((), (*SHAPES, "parts", "offset", "height"))
    if entry.one_of(fields, (*SHAPES, "parts")) == "parts":
        listing = entry.fields(("parts",))["parts"]
        parts = [part for item in listing.items(MAX_PARTS) for part in _parts(item)]
    else:
        parts = _parts(entry)
    if not 1 <= len(parts) <= MAX_PARTS:
        raise entry.error(f"makes {len(parts)} convex parts; valid: 1 to {MAX_PARTS}")
    footprint = Footprint(tuple(parts))
    if footprint.reach > MAX_REACH:
        raise entry.error(
            f"reaches {footprint.reach:g} from the base's origin, which looks like {SMALL_UNITS}; "
            f"valid: up to {MAX_REACH:g} m, about the base's origin and not the room's"
        )
    return footprint


def read_outline(entry: Entry, most: int = MAX_CORNERS) -> shapely.Polygon:
    """A simple polygon, whose corners may run either way round."""
    corners = entry.points(most)
    if len(np.unique(corners, axis=0)) < 3:
        raise entry.error("needs at least 3 different corners, each as [x, y]")
    polygon = shapely.Polygon(corners)
    if not polygon.is_valid:
        raise entry.error(
            f"the outline crosses or touches itself ({shapely.is_valid_reason(polygon)}); "
            "list its corners in order around it"
        )
    size = np.ptp(corners, axis=0).max()
    if size > MAX_ROOM_SIZE:
        raise entry.error(
            f"is {size:g} across, which looks like millimetres; valid: up to {MAX_ROOM_SIZE:g} m"
        )
    return shapely.remove_repeated_points(polygon)


def read_region(entry: Entry) -> shapely.Polygon:
    """A `polygon`, or a `circle` as the polygon that just holds it."""
    fields = entry.fields((), ("polygon", "circle"))
    if entry.one_of(fields, ("polygon", "circle")) == "polygon":
        return read_outline(fields["polygon"])
    circle = fields["circle"].fields(("center", "radius"))
    center = circle["center"].numbers(COORDINATE, "[x, y]")
    radius = circle["radius"].number(RADIUS)
    quarter = max(2, math.ceil(math.pi / 4 / math.acos(radius / (radius + ROUNDING))))
    around = radius / math.cos(math.pi / 4 / quarter)
    return shapely.Point(center).buffer(around, quad_segs=quarter)


def _parts(entry: Entry) -> list[Part]:
    fields = entry.fields((), (*SHAPES, "offset", "height"))
    shape, radius = entry.one_of(fields, SHAPES), 0.0
    if shape == "box":
        pieces = [box(*fields[shape].numbers(SIZE, "[length, width]"))]
    elif shape == "circle":
        pieces, radius = [np.zeros((1, 2))], fields[shape].number(SIZE)
    else:
        outline = read_outline(fields[shape], MAX_FOOTPRINT_CORNERS)
        pieces = convex_pieces(shapely.get_coordinates(outline))
    offset = _offset(fields["offset"]) if "offset" in fields else np.zeros(3)
    heights = _heights(fields["height"]) if "height" in fields else FULL_HEIGHT
    return [Part(transform(offset, piece), radius, heights) for piece in pieces]


def _offset(entry: Entry) -> np.ndarray:
    x, y, yaw = [*entry.numbers(COORDINATE, "[x, y]", "[x, y, yaw]"), 0.0][:3]
    if plainly_degrees(yaw):
        raise entry.error(f"yaw {yaw:g} looks like degrees; in radians it is {math.radians(yaw):g}")
    return np.array([x, y, yaw])


def _heights(entry: Entry) -> tuple[float, float]:
    low, high = entry.numbers(HEIGHT, "[low, high]")
    if low >= high:
        raise entry.error(f"[{low:g}, {high:g}] holds no height; give [low, high] above the floor")
    return low, high
