"""`ppd train`: learns a room from its tidy examples."""

from __future__ import annotations

import argparse
import math
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ppd_ros.cli.arguments import add_device, open_device, positive, seed
from ppd_ros.errors import PpdError
from ppd_ros.scene.text import listed

if TYPE_CHECKING:
    from ppd_ros.scene.scene import Layouts, Scene
    from ppd_ros.training.checks import Check

WRAPPING_UP = 4.0  # s kept for starting Python, drawing the curves and leaving
MODEL = ".safetensors"
MOST_LISTED = 10  # sets of objects that examples leave out


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("scene", type=Path, help="the room and its objects, as YAML; or a model")
    parser.add_argument(
        "layouts", type=Path, nargs="?", help="CSV: layout,label,object,x,y,yaw; or a model"
    )
    parser.add_argument("--out", type=Path, required=True, help="the model file")
    parser.add_argument(
        "--minutes",
        type=positive,
        help="the most time to take; it stops sooner once the model is good",
    )
    parser.add_argument(
        "--tune", action="store_true", help="tune steering on the room even if it passes the check"
    )
    parser.add_argument("--seed", type=seed, default=0)
    add_device(parser)
    parser.add_argument("--recipe", choices=["default", "poster"], default="default")
    parser.add_argument(
        "--steering", type=Path, help="weights from `ppd pretrain`, in place of the shipped ones"
    )


def run(args: argparse.Namespace) -> int:
    until = time.monotonic() + 60 * (args.minutes or math.inf) - WRAPPING_UP

    from ppd_ros.scene.output import check_output
    from ppd_ros.shipped import shipped

    scene, layouts = _examples(args.scene, args.layouts)
    pretrained = args.steering or shipped("models/steering.safetensors")
    curves = args.out.with_name(f"{args.out.stem}.curves.png")
    check_output(args.out, "model", [args.scene, args.layouts or args.scene, pretrained])
    check_output(curves, "picture")
    for line in _left_out(scene, layouts):
        print(line, flush=True)

    from tqdm import tqdm

    from ppd_ros.evaluation.pictures import draw_curves
    from ppd_ros.model.file import save_model
    from ppd_ros.training.teaching import Teaching

    for line in _out_of_reach(scene, layouts):
        print(line, flush=True)
    device = open_device(args.device)
    with tqdm(unit=" updates", disable=None) as bar:

        def report(stage: str) -> None:
            bar.set_description(stage, refresh=stage == "checking")
            bar.update(stage != "checking")

        teaching = Teaching(scene, layouts, args.seed, device, until, report)
        if args.recipe == "poster":
            model = teaching.poster_recipe()
        else:
            model = teaching.default_recipe(pretrained, args.tune)
        save_model(replace(model, command=_command(args)), args.out)
        check, changes = teaching.closing_check(model), teaching.changes(model)
        late = time.monotonic() > until
    draw_curves(teaching.curves or {"The time ran out before any check": []}, curves)
    labels = f", labelled {', '.join(model.labels)}" if model.labels else ""
    examples = f"{len(layouts.ids)} examples" if len(layouts.ids) > 1 else "one example"
    print(f"Wrote {args.out} from {examples}{labels}, and its curves to {curves}.")
    print(_summary(check, late))
    if changes:
        print(*_changes(changes), sep="\n")
    return 0


def _examples(room: Path, file: Path | None) -> tuple[Scene, Layouts]:
    """A model stands for its scene, for its examples, or alone for both."""
    from ppd_ros.model.stored import stored_scene
    from ppd_ros.scene.scene_file import read_scene
    from ppd_ros.scene.tables import read_layouts

    scene = stored_scene(room) if room.suffix == MODEL else read_scene(room)
    if (file or room).suffix == MODEL:
        from ppd_ros.model.file import load_model

        return scene, load_model(file or room).examples.of(scene)
    if not file:
        raise PpdError(f"{room}: give its examples too: ppd train {room} LAYOUTS.csv --out MODEL")
    return scene, read_layouts(file, scene)


def _left_out(scene: Scene, layouts: Layouts) -> list[str]:
    import numpy as np

    found: dict[str, list[str]] = {}
    for name, missing in zip(layouts.ids, np.isnan(layouts.poses[..., 0]), strict=True):
        if missing.any():
            found.setdefault(listed(np.array(scene.names)[missing].tolist()), []).append(name)
    lines = [f"Missing from layout {listed(ids)}: {names}." for names, ids in found.items()]
    return lines[:MOST_LISTED] + ["Other layouts leave objects out too."] * (
        len(lines) > MOST_LISTED
    )


def _out_of_reach(scene: Scene, layouts: Layouts) -> Iterator[str]:
    """It looks at the first example of each label."""
    from ppd_ros.navigation.parkable import unreachable

    for first in map(layouts.labels.index, dict.fromkeys(layouts.labels)):
        for car in unreachable(scene, layouts.poses[first]) if scene.cars.any() else ():
            x, y, _ = layouts.poses[first, car]
            yield (
                f"No way was found for {scene.names[car]} into its place at ({x:.2f}, {y:.2f}) in "
                f"layout {layouts.ids[first]}: it has too little room to pass or to steer."
            )


def _command(args: argparse.Namespace) -> str:
    """Without folders, which say nothing on another machine."""
    files = [file.name for file in (args.scene, args.layouts) if file]
    words = ["ppd train", *files, f"--out {args.out.name}", *["--tune"] * args.tune]
    options = {"minutes": args.minutes, "seed": args.seed, "recipe": args.recipe}
    options["steering"] = args.steering and args.steering.name
    return " ".join(
        words + [f"--{name} {value}" for name, value in options.items() if value is not None]
    )


def _changes(changes: dict[tuple[str, str], str]) -> list[str]:
    verdicts: dict[str, list[str]] = {}
    for (before, after), verdict in changes.items():
        verdicts.setdefault(verdict, []).append(f"{before} to {after}")
    passed = len(verdicts.pop("", []))
    return [
        f"Changes between labels: {passed} of {len(changes)} passed.",
        *(f"{listed(pairs)}: {verdict}" for verdict, pairs in verdicts.items()),
    ]


def _summary(check: Check, late: bool) -> str:
    runs = len(check.outcomes)
    if not runs:
        why = "the time ran out" if late else "the room is too full to mess up"
        return f"Messes were not checked: {why}."
    failure = next((outcome.reason for outcome in check.outcomes if outcome.reason), "")
    return (
        f"Check in simulation: {check.passed} of {runs} new messes ({check.passed / runs:.0%}) "
        f"were tidied with no contact, {check.unaided} of them with no timetable."
    ) + f"\nThe first failure: {failure}" * bool(failure)
