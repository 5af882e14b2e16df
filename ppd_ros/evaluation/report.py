"""An evaluation as one HTML page that needs no other file and no network."""

from __future__ import annotations

import json
import math
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from ppd_ros.evaluation.drawing import INK, MUTED
from ppd_ros.evaluation.plan import WEB, plan_of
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
from ppd_ros.supervisor.status import listed_poses

SAMPLE_PERIOD, MOST_SAMPLES = 0.1, 600  # s, and for one run; they bound the size of the page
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
.playback {{ flex: 1 1 24em; margin: 0 }} .picture {{ width: 100%; max-height: 32em }}
.player {{ display: flex; gap: .7em; align-items: center; margin-top: .4em }}
.player button {{ font: inherit; width: 5em }} .player input {{ flex: 1; min-width: 0 }}
.player output {{ font-variant-numeric: tabular-nums; min-width: 7.5em; text-align: right }}
.run .sheet {{ flex: 1 1 40em; max-height: 34em; margin: 0 }}
"""
LEGEND = (
    "Objects are pale where they started and solid at the slider's time. A dashed outline is a "
    "place that one missed. Point at an object for its name."
)
PLAYBACK = (
    '<figure class="playback"><div class="picture"></div><div class="player"><button>Play</button>'
    '<input type="range" step="any" aria-label="Time"><output></output></div></figure>'
)


def write_report(path: str | Path, evaluation: Evaluation) -> None:
    recording = evaluation.recording
    scene, title = recording.scene, escape(f"Runs in {recording.path.resolve().name}")
    style = (WEB / "plan.css").read_text("utf-8") + STYLE
    parts = [
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title>\n<style>{style}</style>\n<h1>{title}</h1>",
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
    parts += [_section(evaluation, index) for index in range(len(evaluation.scores))]
    with new_file(path) as draft:
        draft.write_text("\n".join([*parts, _scripts(evaluation), "</html>\n"]), "utf-8", "replace")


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
            f'<div class="run">{PLAYBACK}{sheet.html()}</div>',
        ]
    )


def _scripts(evaluation: Evaluation) -> str:
    scene = evaluation.recording.scene
    data = {"room": plan_of(scene), "runs": [_run(scene, score) for score in evaluation.scores]}
    text = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")  # no name ends a script
    code = "".join((WEB / name).read_text("utf-8") for name in ("plan.js", "playback.js"))
    return (
        f'<script type="application/json" id="data">{text}</script>\n'
        f'<script type="module">{code}</script>'
    )


def _run(scene: Scene, score: Score) -> dict[str, Any]:
    times = score.path.times - score.path.times[0]
    count = min(math.ceil(times[-1] / SAMPLE_PERIOD) + 1, MOST_SAMPLES)
    kept = np.unique(np.linspace(0, len(times) - 1, count).round().astype(int))
    poses = score.path.poses[kept]
    poses[..., 2] = np.unwrap(np.nan_to_num(poses[..., 2]), axis=0)
    missed = (score.position_errors > scene.each("position_tolerance")) | (
        score.yaw_errors > scene.each("yaw_tolerance")
    )
    return {
        "times": times[kept].round(2).tolist(),
        "tracks": [listed_poses(track.round(3)) for track in poses.swapaxes(0, 1)],
        "missed": listed_poses(np.where(missed[:, None], score.places, np.nan)),
    }
