"""An evaluation as one HTML page that needs no other file, no script and no network."""

from __future__ import annotations

import math
from html import escape
from pathlib import Path

import numpy as np
import shapely

from ppd_ros.evaluation.drawing import (
    COLORS,
    FLOOR,
    INK,
    MUTED,
    SOLID,
    heading_arrow,
    levels_of,
    room_view,
)
from ppd_ros.evaluation.scores import Evaluation, Score
from ppd_ros.evaluation.summary import (
    bases_sheet,
    headline,
    objects_sheet,
    outcome,
    remarks,
    runs_sheet,
)
from ppd_ros.scene.output import new_file
from ppd_ros.scene.scene import Scene

DETAIL = 0.003  # m by which a drawn path may differ from the sensed one
FAILED = "#b3362c"
STYLE = f"""
body {{ font: 15px/1.45 system-ui, sans-serif; color: {INK}; background: white;
  max-width: 76em; margin: 2em auto; padding: 0 1em; overflow-wrap: anywhere }}
h1 {{ font-size: 1.6em }} h2 {{ font-size: 1.2em; margin: 1.8em 0 .4em }} p {{ margin: .3em 0 }}
.note {{ color: {MUTED} }} .failed {{ color: {FAILED} }}
.sheet {{ overflow: auto; margin: .6em 0 }}
table {{ border-collapse: collapse; font-size: .9em; font-variant-numeric: tabular-nums }}
th, td {{ padding: .2em .45em; text-align: left; overflow-wrap: normal }}
th {{ vertical-align: bottom; border-bottom: 1px solid {MUTED} }}
tr:nth-child(odd) td {{ background: #f4f5f7 }} .number {{ text-align: right }}
.run {{ display: flex; flex-wrap: wrap; gap: 1.2em; align-items: start; margin-top: .6em }}
.run svg {{ flex: 1 1 24em; max-height: 34em; background: {SOLID} }}
.run .sheet {{ flex: 1 1 40em; max-height: 34em; margin: 0 }}
path {{ vector-effect: non-scaling-stroke; stroke-linejoin: round; fill-rule: evenodd }}
.floor {{ fill: {FLOOR}; stroke: {INK} }}
.trail {{ fill: none; stroke: currentColor; stroke-width: 1.5 }}
.start {{ fill: currentColor; opacity: .22 }}
.end {{ fill: currentColor; fill-opacity: .8; stroke: {INK}; stroke-width: .7 }}
.place {{ fill: none; stroke: {FAILED}; stroke-dasharray: 4 3; stroke-width: 1.3 }}
.arrow {{ fill: white; stroke: none }}
"""
LEGEND = (
    "Objects are pale where they started and solid where they ended. A dashed outline is a place "
    "that one missed. Point at an object for its name."
)


def write_report(path: str | Path, evaluation: Evaluation) -> None:
    recording = evaluation.recording
    scene, title = recording.scene, escape(f"Runs in {recording.path.resolve().name}")
    parts = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title>\n<style>{STYLE}</style>\n<h1>{title}</h1>",
        *(f"<p>{escape(line)}</p>" for line in headline(evaluation)),
        runs_sheet(evaluation).html(),
        "<p class=\"note\">Off: the worst object's error at the end. D off: the simulator's error "
        "after one second of the recorded commands, root mean square.</p>",
    ]
    if any(recording.wiring.commands):
        parts += [
            "<h2>How the bases followed their commands, over all runs</h2>",
            bases_sheet(scene.names, evaluation.overall).html(),
            '<p class="note">A dash: the base did not move enough in that way to tell.</p>',
        ]
    parts.append(_shapes(scene))
    parts += [_section(evaluation, index) for index in range(len(evaluation.scores))]
    with new_file(path) as draft:
        draft.write_text("\n".join([*parts, "</html>\n"]), "utf-8", "replace")


def _section(evaluation: Evaluation, index: int) -> str:
    scene, score = evaluation.recording.scene, evaluation.scores[index]
    sheet = objects_sheet(scene, score, evaluation.following[index])
    result = outcome(score) + (f" as {score.label}" if score.label and not score.faults else "")
    kind = ' class="failed"' if score.faults else ""
    notes = [f"{remark[0].upper()}{remark[1:]}." for remark in remarks(score)]
    return "\n".join(
        [
            f'<h2 id="run-{index + 1}"{kind}>Run {index + 1}, {escape(result)}</h2>',
            *(f"<p>{escape(note)}</p>" for note in notes),
            f'<p class="note">{LEGEND}</p>' if index == 0 else "",
            f'<div class="run">{_picture(scene, score)}{sheet.html()}</div>',
        ]
    )


def _shapes(scene: Scene) -> str:
    """The floor and the footprints, once for all the pictures."""
    floor = shapely.transform(scene.floor, lambda points: points - _origin(scene))
    shapes = [f'<path id="floor" class="floor" d="{_outline(floor)}"/>']
    for index, kind in enumerate(scene.groups):
        levels = levels_of(kind.footprint)
        paths = [f'<path d="{_outline(levels[heights])}"/>' for heights in sorted(levels)]
        shapes.append(f'<g id="type-{index}">{"".join(paths)}</g>')
        arrow = _line(heading_arrow(levels)[1]) if kind.symmetry or kind.drive == "diff" else ""
        shapes.append(f'<path id="arrow-{index}" class="arrow" d="{arrow}"/>')
    return f'<svg width="0" height="0" aria-hidden="true"><defs>{"".join(shapes)}</defs></svg>'


def _picture(scene: Scene, score: Score) -> str:
    origin = np.append(_origin(scene), 0.0)
    width, height = np.ptp(room_view(scene), axis=0)
    missed = (score.position_errors > scene.each("position_tolerance")) | (
        score.yaw_errors > scene.each("yaw_tolerance")
    )
    starts, trails, ends, places = [], [], [], []
    for number, members in enumerate(scene.groups.values()):
        color = f'color="{COLORS[number % len(COLORS)]}"'
        for index in members[np.isfinite(score.path.poses[0, members, 0])]:
            path, name = score.path.poses[:, index] - origin, escape(scene.names[index])
            trail = shapely.simplify(
                shapely.linestrings(path[:, :2]), DETAIL, preserve_topology=False
            )
            shape, arrow = (f'<use href="#{part}-{number}"/>' for part in ("type", "arrow"))
            starts.append(f'<g class="start" {color} {_placed(path[0])}>{shape}</g>')
            trails.append(
                f'<path class="trail" {color} d="{_line(shapely.get_coordinates(trail))}"/>'
            )
            body = f"<title>{name}</title>{shape}{arrow}"
            ends.append(f'<g class="end" {color} {_placed(path[-1])}>{body}</g>')
            if missed[index]:
                places.append(
                    f'<g class="place" {_placed(score.places[index] - origin)}>{shape}</g>'
                )
    return (
        f'<svg viewBox="0 {-height:.3f} {width:.3f} {height:.3f}" role="img" '
        'aria-label="The paths of the run"><g transform="scale(1 -1)"><use href="#floor"/>'
        f"{''.join([*starts, *trails, *ends, *places])}</g></svg>"
    )


def _origin(scene: Scene) -> np.ndarray:
    """Browsers draw in single precision, which a distant origin would use up."""
    return room_view(scene)[0]


def _placed(pose: np.ndarray) -> str:
    return f'transform="translate({pose[0]:.3f} {pose[1]:.3f}) rotate({math.degrees(pose[2]):.1f})"'


def _outline(shape: shapely.Geometry) -> str:
    rings = shapely.get_rings(shapely.get_parts(shape))
    return "".join(f"{_line(shapely.get_coordinates(ring))}Z" for ring in rings)


def _line(points: np.ndarray) -> str:
    return "M" + " ".join(f"{x:.3f},{y:.3f}" for x, y in points.tolist())
