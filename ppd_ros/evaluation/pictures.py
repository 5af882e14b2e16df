"""Still pictures: a scene, layouts, and training curves."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ppd_ros.evaluation.drawing import (
    COLORS,
    INK,
    MUTED,
    SOLID,
    Objects,
    draw_room,
    frame_axes,
    new_figure,
    room_view,
    save,
    type_colors,
)
from ppd_ros.scene.scene import ObjectType, Scene

WIDTH = 10.0  # inches: 1,000 pixels, the width of a page
MAX_TYPES = 8  # shown apart; there are no more colours
LOG_RANGE = 30.0  # a positive curve that spans this factor is clearer on a logarithmic axis


def draw_scene(scene: Scene, path: str | Path) -> None:
    """The empty room and, below it, each type's footprint about its base's origin."""
    kinds = list(scene.groups)[:MAX_TYPES]
    columns = min(len(kinds), 4)
    rows = math.ceil(len(kinds) / columns)
    height = _panel_height(scene, WIDTH, 6.5)
    figure = new_figure(WIDTH, height + 2.4 * rows + 0.5)
    grid = figure.add_gridspec(1 + rows, columns, height_ratios=[height, *[1.8] * rows])
    room = figure.add_subplot(grid[0, :])
    draw_room(room, scene)
    room.grid(color=MUTED, alpha=0.25, linewidth=0.5)
    _title(room, f"{scene.floor.area:,.1f} m² of floor in the frame {scene.frame}")
    for index, kind in enumerate(kinds):
        _draw_type(figure.add_subplot(grid[1 + index // columns, index % columns]), scene, kind)
    save(figure, path)


def draw_layouts(scene: Scene, poses: np.ndarray, titles: Sequence[str], path: str | Path) -> None:
    """A panel for each of `poses` (layouts, objects, 3)."""
    columns = math.ceil(math.sqrt(len(poses)))
    rows = math.ceil(len(poses) / columns)
    height = _panel_height(scene, WIDTH / columns, 7.5)
    figure = new_figure(WIDTH, rows * (height + 0.55) + 0.4)
    for index, (layout, title) in enumerate(zip(poses, titles, strict=True)):
        axes = figure.add_subplot(rows, columns, index + 1)
        draw_room(axes, scene)
        Objects(axes, scene.groups, scene).place(layout)
        _title(axes, title)
    _legend(figure, scene)
    save(figure, path)


def draw_curves(curves: Mapping[str, Sequence[tuple[float, float]]], path: str | Path) -> None:
    """A panel for each named curve of (seconds of training, value) points."""
    columns = max(1, min(len(curves), 3))
    rows = max(1, math.ceil(len(curves) / columns))
    figure = new_figure(min(WIDTH, 5.0 * columns), 3.0 * rows)
    for index, (name, points) in enumerate(curves.items()):
        axes = figure.add_subplot(rows, columns, index + 1)
        seconds, values = np.reshape(points, (-1, 2)).T
        marker = "o" if len(values) < 30 else ""
        axes.plot(seconds, values, color=COLORS[0], linewidth=1.3, marker=marker, markersize=3)
        finite = values[np.isfinite(values)]
        if len(finite) and 0 < LOG_RANGE * finite.min() < finite.max():
            axes.set_yscale("log")
        axes.set_xlabel("seconds of training", color=MUTED, fontsize=8)
        axes.grid(color=SOLID, linewidth=0.6)
        axes.tick_params(which="both", length=0, colors=MUTED, labelsize=8)
        axes.spines[:].set_visible(False)
        _title(axes, name)
    save(figure, path)


def _panel_height(scene: Scene, width: float, most: float) -> float:
    across, up = np.ptp(room_view(scene), axis=0)
    return float(np.clip((width - 0.4) * up / across, 1.0, most))


def _title(axes: Axes, text: str) -> None:
    axes.set_title(text, color=INK, fontsize=10, parse_math=False)


def _draw_type(axes: Axes, scene: Scene, kind: ObjectType) -> None:
    corners = np.reshape(kind.footprint.outline(np.zeros(3)).bounds, (2, 2))
    view = np.array([np.minimum(corners[0], 0), np.maximum(corners[1], 0)])
    frame_axes(axes, view + np.array([[-0.15], [0.15]]) * kind.footprint.reach)
    axes.locator_params(nbins=4)
    Objects(axes, {kind: np.array([0])}, scene).place(np.zeros((1, 3)))
    axes.plot(0, 0, "+", color=INK, zorder=4)
    drive = f"{kind.drive}, {kind.max_speed:g} m/s"
    drive += f", radius {kind.min_turning_radius:g} m" * (kind.drive == "car")
    _title(axes, f"{len(scene.groups[kind])} × {kind.name}\n{drive}")


def _legend(figure: Figure, scene: Scene) -> None:
    colors = type_colors(scene)
    if len(colors) <= MAX_TYPES:
        legend = figure.legend(
            [Patch(color=tuple(color)) for color in colors.values()],
            [f"{len(scene.groups[kind])} × {kind.name}" for kind in colors],
            loc="outside lower center",
            ncols=4,
            frameon=False,
            labelcolor=INK,
            fontsize=9,
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
