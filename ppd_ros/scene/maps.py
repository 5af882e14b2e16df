"""Rooms from Nav2 maps: a YAML file and an image, as `map_saver` writes them."""

from __future__ import annotations

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely
from PIL import Image
from scipy import ndimage

from ppd_ros.errors import PpdError
from ppd_ros.scene.cells import outline_inside, strips, without_slits
from ppd_ros.scene.document import COORDINATE, Entry, Quantity, read_document
from ppd_ros.scene.poses import rotated, transform
from ppd_ros.scene.shapes import MAX_REGIONS, SMALL_UNITS, read_outline, read_region
from ppd_ros.scene.text import listed, plainly_degrees

MAX_CELLS = 64_000_000  # 400 m square at 5 cm
MAX_STRIPS = 200_000  # stretches of free cells in the rows; a noisy depot of 450 m² has 1,000
# The grey that means "unknown" reads as 0.196, which the usual free_thresh of 0.25 calls free.
SEEN_FREE = 0.18
# Nothing can drive between separate pieces of floor. Those under this share of the largest are
# the insides of mapped furniture, or glimpses through a window.
LEAST_PIECE = 0.2

RESOLUTION = Quantity("m a cell", 0.001, 1.0, SMALL_UNITS)
THRESHOLD = Quantity("", 0.0, 1.0, "a percentage")
REQUIRED = ("image", "resolution", "origin", "free_thresh")


@dataclass(frozen=True, eq=False)
class Grid:
    """A map's cells, with row 0 at the bottom. Those neither free nor occupied are unknown."""

    free: np.ndarray
    occupied: np.ndarray
    resolution: float  # m
    origin: np.ndarray  # the pose of the lower left corner

    def in_frame(self, cells: np.ndarray) -> np.ndarray:
        """Points (..., 2) in cells, as metres in the map's frame."""
        return transform(self.origin, cells * self.resolution)

    def window(self, region: shapely.Geometry, margin: int) -> tuple[slice, slice]:
        """The rows and columns that hold `region` and `margin` cells around it."""
        offsets = shapely.get_coordinates(region) - self.origin[:2]
        cells = rotated(offsets, -self.origin[2]) / self.resolution
        left, bottom = np.maximum(np.floor(cells.min(axis=0)) - margin, 0).astype(int)
        right, top = np.maximum(np.ceil(cells.max(axis=0)) + margin, 0).astype(int)
        return slice(bottom, top), slice(left, right)

    def cropped(self, window: tuple[slice, slice]) -> Grid:
        corner = self.in_frame(np.array([window[1].start, window[0].start]))
        origin = np.array([*corner, self.origin[2]])
        return Grid(self.free[window], self.occupied[window], self.resolution, origin)


def read_map(entry: Entry) -> tuple[shapely.Polygon | shapely.MultiPolygon, shapely.Polygon]:
    """The floor of a scene's `map`, a file name or a mapping, and the whole map's bounds."""
    optional = ("crop", "clear", "origin_yaw")
    fields = {"file": entry} if entry.scalar else entry.fields(("file",), optional)
    yaw = fields["origin_yaw"].choice(("ignore", "apply")) if "origin_yaw" in fields else None
    crop = _crop(fields["crop"]) if "crop" in fields else None
    grid = _read_grid(_file(fields["file"]), yaw)
    extent = shapely.multipoints(
        grid.in_frame(np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * grid.free.shape[::-1])
    ).bounds
    spans = "the map spans x {0:g} to {2:g} and y {1:g} to {3:g} m".format(*extent)
    for item in fields["clear"].items(MAX_REGIONS) if "clear" in fields else []:
        if not _clear(grid, read_region(item)):
            raise item.error(f"covers no cell; {spans}")
    if crop is not None:
        grid = grid.cropped(grid.window(crop, margin=2))
    free = strips(without_slits(grid.free))
    if len(free) > MAX_STRIPS:
        raise entry.error(
            f"its floor falls into {len(free):,} strips of cells; the limit is {MAX_STRIPS:,}. "
            "Give a `crop` around the room"
        )
    floor = shapely.transform(outline_inside(free), grid.in_frame)
    floor = shapely.make_valid(floor, method="structure")  # rounding may cross touching corners
    pieces = shapely.get_parts(floor if crop is None else floor.intersection(crop))
    areas = shapely.area(pieces)
    if not areas.any():
        raise fields.get("crop", entry).error(f"holds no cells that were seen to be free; {spans}")
    return shapely.union_all(pieces[areas >= LEAST_PIECE * areas.max()]), shapely.box(*extent)


def _file(entry: Entry) -> Path:
    """A file named relative to the one that names it."""
    path = Path(entry.file).parent / Path(entry.text()).expanduser()
    if not path.is_file():
        raise entry.error(f"there is no file {path}; give its path from {Path(entry.file).name}")
    return path


def _crop(entry: Entry) -> shapely.Polygon:
    corners = entry.points(MAX_REGIONS)
    if len(corners) != 2:
        return read_outline(entry)
    if (corners[0] == corners[1]).any():
        raise entry.error("holds no area; give two opposite corners, or a polygon")
    return shapely.box(*corners.min(axis=0), *corners.max(axis=0))


def _read_grid(path: Path, origin_yaw: str | None) -> Grid:
    if path.suffix.lower() in (".pgm", ".png", ".bmp"):
        raise PpdError(f"{path}: is an image; name the map's YAML file, which gives its scale")
    document = read_document(path)
    # The file is Nav2's, and other tools add keys of their own to it.
    fields = {key.casefold(): entry for key, entry in document.named().items()}
    if missing := [key for key in REQUIRED if key not in fields]:
        raise document.error(f"lacks {listed(missing)}; expected a Nav2 map's YAML file")
    origin = np.array(fields["origin"].numbers(COORDINATE, "[x, y, yaw]"))
    if origin[2] and not origin_yaw:
        raise fields["origin"].error(
            f"has a yaw of {origin[2]:g}, which AMCL and Nav2's costmaps ignore and RViz applies. "
            "Say which the poses follow, in the scene: `map: {file: ..., origin_yaw: ignore}` "
            "as for AMCL, or `origin_yaw: apply`"
        )
    if origin_yaw == "ignore":
        origin[2] = 0.0
    if plainly_degrees(origin[2]):
        raise fields["origin"].error(f"yaw {origin[2]:g} looks like degrees; give radians")
    mode = fields["mode"].choice(("trinary", "scale", "raw")) if "mode" in fields else "trinary"
    negate = "negate" in fields and fields["negate"].choice(("0", "1", "false", "true"))
    free_below = min(fields["free_thresh"].number(THRESHOLD), SEEN_FREE)
    occupied_above = (
        fields["occupied_thresh"].number(THRESHOLD) if "occupied_thresh" in fields else 0.65
    )
    shades = np.arange(256)
    if mode == "raw":
        occupancy = np.where(shades <= 100, shades / 100, np.nan)
    else:
        occupancy = shades / 255 if negate in ("1", "true") else 1 - shades / 255
    pixels, opaque = _read_image(fields["image"])
    occupied = (occupancy > occupied_above)[pixels] & opaque
    free = (occupancy < free_below)[pixels] & opaque & ~occupied
    return Grid(free[::-1], occupied[::-1], fields["resolution"].number(RESOLUTION), origin)


def _read_image(entry: Entry) -> tuple[np.ndarray, np.ndarray]:
    """Each pixel's shade from 0 to 255, as the mean of its colours, and whether it is opaque."""
    path = _file(entry)
    too_large = f"{path} is too large; the limit is {MAX_CELLS:,} cells"
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", Image.DecompressionBombWarning)  # ours is lower
            image = Image.open(path, formats=("PPM", "PNG", "BMP", "JPEG", "TIFF"))
        with image:
            if image.width * image.height > MAX_CELLS:
                raise entry.error(too_large)
            if image.mode.startswith("I"):  # 16 bits, which `convert` would clip to white
                return np.asarray(image) >> 8 & 255, np.array(True)
            channels = np.asarray(image.convert("RGBA"))
    except Image.DecompressionBombError as error:
        raise entry.error(too_large) from error
    except (OSError, ValueError, SyntaxError) as error:
        raise entry.error(f"{path} is not a whole PGM, PNG or BMP image ({error})") from error
    red, green, blue, alpha = np.moveaxis(channels, -1, 0)
    return (red.astype(np.uint16) + green + blue) // 3, alpha == 255


def _clear(grid: Grid, region: shapely.Polygon) -> bool:
    """Free the furniture mapped in `region`, and say whether the region holds any cell.

    A laser sees only the outside of a cupboard, so unknown patches that lie wholly in the region
    go with it. Unknown space that reaches beyond the region stays unknown.
    """
    view = grid.cropped(grid.window(region, margin=1))
    centers = view.in_frame(np.moveaxis(np.indices(view.free.shape)[::-1], 0, -1) + 0.5)
    inside = shapely.contains_xy(region, centers[..., 0], centers[..., 1])
    unknown = ~view.free & ~view.occupied
    # Beyond the edge of the map is unknown too.
    patches, _ = ndimage.label(np.pad(unknown, 1, constant_values=True))
    reaching_out = np.isin(patches, patches[~np.pad(inside, 1)])[1:-1, 1:-1]
    view.free[inside & ~(unknown & reaching_out)] = True
    return bool(inside.any())
