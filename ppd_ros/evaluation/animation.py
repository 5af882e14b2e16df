"""A run as an animated GIF."""

from __future__ import annotations

import math
from collections.abc import Iterator
from pathlib import Path
from typing import cast

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.collections import LineCollection
from PIL import Image

from ppd_ros.evaluation.drawing import (
    DPI,
    INK,
    MUTED,
    Objects,
    check_format,
    draw_room,
    new_figure,
    room_view,
    type_colors,
)
from ppd_ros.scene.output import new_file
from ppd_ros.scene.scene import Scene
from ppd_ros.scene.tables import Run

SIZE = (720, 480)  # pixels that the room may fill
CAPTION = 28  # pixels above the room
LEAST_WIDTH = 320  # pixels, for the caption
FRAME_TIME = 0.1  # s
MAX_FRAMES = 200  # a longer run plays faster, which keeps the file small
HOLD = (700, 1800)  # ms on the first and the last frame
PALETTE_SIZE = 64


def animate(scene: Scene, run: Run, path: str | Path, title: str = "") -> None:
    """Write `run` in real time, or a whole number of times faster, with each object's trail."""
    check_format(path, (".gif",))
    duration = float(run.times[-1] - run.times[0])
    speed = max(1, math.ceil(duration / (FRAME_TIME * MAX_FRAMES)))
    step = speed * FRAME_TIME
    times = run.times[0] + np.arange(math.ceil(duration / step - 1e-6) + 1) * step
    samples = np.searchsorted(run.times, times + 1e-6, side="right") - 1
    samples[-1] = len(run.times) - 1
    frames = list(_frames(scene, run, samples, title, f"  ({speed}× speed)" if speed > 1 else ""))
    # One palette for all frames keeps still pixels equal, so that only changes are stored.
    both_ends = Image.fromarray(np.vstack([np.asarray(frames[0]), np.asarray(frames[-1])]))
    palette = both_ends.quantize(PALETTE_SIZE, Image.Quantize.MAXCOVERAGE, kmeans=1)
    first, *rest = (frame.quantize(palette=palette, dither=Image.Dither.NONE) for frame in frames)
    delays = [round(FRAME_TIME * 1000)] * len(frames)
    delays[0], delays[-1] = HOLD
    with new_file(path) as draft:
        first.save(draft, "GIF", save_all=True, append_images=rest, duration=delays, loop=0)


def _frames(
    scene: Scene, run: Run, samples: np.ndarray, title: str, speed: str
) -> Iterator[Image.Image]:
    """The room is drawn once, and each frame only extends the trails and adds the objects."""
    extent = np.ptp(room_view(scene), axis=0)
    width, height = np.ceil(extent * (SIZE / extent).min())
    figure = new_figure(max(width, LEAST_WIDTH) / DPI, (height + CAPTION) / DPI, panels=False)
    canvas = cast(FigureCanvasAgg, figure.canvas)
    top = height / (height + CAPTION)
    axes = figure.add_axes((0, 0, 1, top), xticks=[], yticks=[])
    draw_room(axes, scene)
    middle = (1 + top) / 2
    figure.text(0.015, middle, title, color=INK, va="center", parse_math=False)
    clock = figure.text(0.985, middle, "", color=MUTED, va="center", ha="right")
    canvas.draw()
    background = canvas.copy_from_bbox(figure.bbox)

    colors = type_colors(scene)
    pale = [tuple(0.35 * colors[kind] + 0.65) for kind in scene.types]
    trails = LineCollection([], colors=pale, linewidths=1.1, capstyle="round", snap=False)
    axes.add_collection(trails, autolim=False)
    objects = Objects(axes, scene.groups, scene)
    for before, sample in zip([0, *samples], samples, strict=False):
        canvas.restore_region(background)
        trails.set_segments(list(run.poses[before : sample + 1, :, :2].swapaxes(0, 1)))
        axes.draw_artist(trails)
        background = canvas.copy_from_bbox(figure.bbox)
        objects.place(run.poses[sample])
        axes.draw_artist(objects.artist)
        clock.set_text(f"{run.times[sample] - run.times[0]:.1f} s{speed}")
        figure.draw_artist(clock)
        yield Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")
