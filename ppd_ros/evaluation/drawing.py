"""Drawing a room and its objects on Matplotlib axes, the same way in every picture."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path

import numpy as np
import shapely
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.patches import PathPatch
from matplotlib.path import Path as Outline

from ppd_ros.errors import PpdError
from ppd_ros.scene.footprint import Footprint
from ppd_ros.scene.output import new_file
from ppd_ros.scene.poses import transform
from ppd_ros.scene.scene import ObjectType, Scene

INK, MUTED, FLOOR, SOLID = "#2f3640", "#7a828e", "#fbf9f4", "#d9dde3"
COLORS = ("#3f7fbf", "#e39a3b", "#3fa184", "#c75d5d", "#8a70b8", "#9a7b5b", "#d383ae", "#8fa63f")
DPI = 100
STILL_FORMATS = (".png", ".svg", ".pdf")
ARROW = np.array([[1.0, 0.0], [-0.7, 0.8], [-0.3, 0.0], [-0.7, -0.8]])
MAX_ARROW = 0.16  # m; on a large table, a larger one would be all that one sees


def new_figure(width: float, height: float, panels: bool = True) -> Figure:
    """A figure of this size [inches], made without pyplot, which would look for a screen."""
    figure = Figure(
        (width, height), DPI, facecolor="white", layout="constrained" if panels else None
    )
    FigureCanvasAgg(figure)
    return figure


def check_format(path: str | Path, formats: tuple[str, ...]) -> None:
    if Path(path).suffix.lower() not in formats:
        raise PpdError(f"{path}: the name of this picture must end in {' or '.join(formats)}")


def save(figure: Figure, path: str | Path) -> None:
    check_format(path, STILL_FORMATS)
    with new_file(path) as draft:
        figure.savefig(draft, format=Path(path).suffix[1:].lower())


def type_colors(scene: Scene) -> dict[ObjectType, np.ndarray]:
    return {
        kind: np.array(to_rgb(COLORS[index % len(COLORS)]))
        for index, kind in enumerate(scene.groups)
    }


def room_view(scene: Scene) -> np.ndarray:
    """The corners [[left, bottom], [right, top]] of a view of the room with a rim around it."""
    corners = scene.bounds
    return corners + np.array([[-1], [1]]) * 0.02 * np.ptp(corners, axis=0).max()


def draw_room(axes: Axes, scene: Scene) -> None:
    """The floor, light, in whatever is solid or unknown, grey."""
    rings = shapely.get_rings(shapely.get_parts(shapely.orient_polygons(scene.floor)))
    outlines = [Outline(shapely.get_coordinates(ring), closed=True) for ring in rings]
    floor = Outline.make_compound_path(*outlines)
    axes.add_artist(PathPatch(floor, facecolor=FLOOR, edgecolor=INK, linewidth=1.1, zorder=0))
    frame_axes(axes, room_view(scene))
    axes.set_facecolor(SOLID)


def frame_axes(axes: Axes, view: np.ndarray) -> None:
    """Show `view` to scale, with quiet ticks in metres."""
    axes.set(xlim=view[:, 0], ylim=view[:, 1], aspect="equal")
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.locator_params(nbins=6)
    axes.tick_params(length=2, colors=MUTED, labelsize=8)
    axes.spines[:].set_visible(False)


class Objects:
    """The objects of a scene as one artist, low parts under high ones, each with its heading."""

    def __init__(self, axes: Axes, groups: dict[ObjectType, np.ndarray], scene: Scene) -> None:
        colors = type_colors(scene)
        layers = []
        for kind, members in groups.items():
            levels = levels_of(kind.footprint)
            edge = (*colors[kind] * 0.55, 1.0)
            for (low, high), shape in levels.items():
                # What can pass under a raised part must show through it.
                face = (*colors[kind], 0.6 if low > 0 else 1.0)
                for piece in shapely.get_parts(shape):
                    for ring in shapely.get_rings(piece):
                        fill = face if ring.equals(piece.exterior) else (*to_rgb(FLOOR), 1.0)
                        layers.append((high, members, shapely.get_coordinates(ring), fill, edge))
            if kind.symmetry or kind.drive != "omni":
                high, arrow = heading_arrow(levels)
                layers.append((high, members, arrow, (1.0, 1.0, 1.0, 0.95), (0.0, 0.0, 0.0, 0.0)))
        self._layers = sorted(layers, key=lambda layer: layer[0])
        self.artist = PolyCollection([], linewidths=0.8, zorder=3, joinstyle="round", snap=False)
        axes.add_collection(self.artist, autolim=False)

    def place(self, poses: np.ndarray) -> None:
        """Show the objects at `poses` (objects, 3), leaving out those that are NaN."""
        present = np.isfinite(poses).all(axis=1)
        shapes, faces, edges = [], [], []
        for _, members, corners, face, edge in self._layers:
            placed = transform(poses[members[present[members]], None], corners)
            shapes += list(placed)
            faces += [face] * len(placed)
            edges += [edge] * len(placed)
        self.artist.set(verts=shapes, facecolor=faces, edgecolor=edges)


def levels_of(footprint: Footprint) -> dict[tuple[float, float], shapely.Geometry]:
    """The parts that share their heights, joined, so that a concave shape shows no seams."""
    parts = defaultdict(list)
    for part in footprint.parts:
        parts[part.heights].append(part)
    return {
        heights: Footprint(tuple(alike)).outline(np.zeros(3)) for heights, alike in parts.items()
    }


def heading_arrow(levels: dict[tuple[float, float], shapely.Geometry]) -> tuple[float, np.ndarray]:
    """An arrow that points forward, on the widest part, and that part's height."""
    (_, high), shape = max(levels.items(), key=lambda level: level[1].area)
    center, rim = shapely.get_coordinates(shapely.maximum_inscribed_circle(shape))
    radius = float(np.linalg.norm(rim - center))
    middle = shape.centroid
    if shape.contains(middle) and shape.boundary.distance(middle) > 0.9 * radius:
        center = shapely.get_coordinates(middle)[0]
    return high, center + ARROW * min(0.6 * radius, MAX_ARROW)
