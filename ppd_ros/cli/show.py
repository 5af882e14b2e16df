"""`ppd show`: look at a room before anything moves in it."""

from __future__ import annotations

import argparse
from itertools import cycle, zip_longest
from pathlib import Path
from typing import TYPE_CHECKING

from ppd_ros.cli.arguments import add_adaptation, is_scene, scene_of, seed
from ppd_ros.errors import PpdError
from ppd_ros.scene.output import check_output
from ppd_ros.scene.text import alternatives, quoted
from ppd_ros.shipped import find_model

if TYPE_CHECKING:
    import numpy as np

    from ppd_ros.scene.scene import Scene

    Panels = list[tuple[str, np.ndarray]]  # each a title and poses (objects, 3)

MAX_PANELS = 36


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("room", metavar="SCENE.yaml|MODEL", help="alone, a model shows its samples")
    parser.add_argument("table", metavar="FILE.csv", nargs="?", help="layouts, starts or paths")
    parser.add_argument("--out", help="default: show.gif for paths, else show.png (or .svg, .pdf)")
    parser.add_argument("--label", help="show only layouts with this label")
    parser.add_argument("--run", help="the run to show, of paths (default: the first) or starts")
    parser.add_argument("--count", type=int, default=6, help="layouts to show (default: 6)")
    parser.add_argument("--seed", type=seed, default=0, help="for a model's samples (default: 0)")
    add_adaptation(parser)


def run(args: argparse.Namespace) -> int:
    from ppd_ros.scene.tables import kind_of_table

    if not 1 <= args.count <= MAX_PANELS:
        raise PpdError(f"--count is {args.count}; valid: 1 to {MAX_PANELS}")
    if Path(args.room).suffix.lower() == ".csv":
        raise PpdError(f"{args.room}: give its scene first: ppd show SCENE.yaml {args.room}")
    alone = "scene" if is_scene(args.room) else "samples"
    subject = kind_of_table(args.table) if args.table else alone
    if args.label and subject not in ("layouts", "samples"):
        raise PpdError(f"--label applies to layouts and models, not to the {subject}")
    if args.run and subject not in ("starts", "paths"):
        raise PpdError(f"--run applies to starts and paths, not to the {subject}")
    if (args.use or args.spare or args.move) and subject != "samples":
        raise PpdError(f"--use, --spare and --move apply to models, not to the {subject}")
    out = args.out or ("show.gif" if subject == "paths" else "show.png")
    check_output(out, "picture")

    scene = scene_of(args.room)
    if subject == "paths":
        shown = _animate(args, scene, out)
    elif subject == "scene":
        from ppd_ros.evaluation.pictures import draw_scene

        draw_scene(scene, out)
        shown = f"{scene.floor.area:,.1f} m² of floor, for {len(scene.names):,} objects"
    else:
        shown = _draw_panels(args, scene, subject, out)
    print(f"{out}: {shown}")
    return 0


def _animate(args: argparse.Namespace, scene: Scene, out: str) -> str:
    from ppd_ros.scene.tables import read_paths

    runs = read_paths(args.table, scene)
    name = _chosen(args.table, "run", args.run, list(runs)) if args.run else next(iter(runs))

    from ppd_ros.evaluation.animation import animate

    animate(scene, runs[name], out, f"run {name}")
    return f"run {name}, one of {len(runs):,}"


def _draw_panels(args: argparse.Namespace, scene: Scene, subject: str, out: str) -> str:
    import numpy as np

    panels = {"layouts": _examples, "starts": _starts, "samples": _samples}[subject](args, scene)
    titles, poses = zip(*panels[: args.count], strict=True)

    from ppd_ros.evaluation.pictures import draw_layouts

    draw_layouts(scene, np.array(poses), titles, out)
    return f"{len(titles)} of {len(panels):,} {subject}"


def _examples(args: argparse.Namespace, scene: Scene) -> Panels:
    """The labels take turns, so that the first few panels show them all."""
    from ppd_ros.scene.tables import read_layouts

    layouts = read_layouts(args.table, scene)
    by_label: dict[str, Panels] = {}
    for name, label, poses in zip(layouts.ids, layouts.labels, layouts.poses, strict=True):
        by_label.setdefault(label, []).append((f"{label} (layout {name})".lstrip(), poses))
    if args.label:
        return by_label[_chosen(args.table, "label", args.label, list(filter(None, by_label)))]
    return [panel for turn in zip_longest(*by_label.values()) for panel in turn if panel]


def _starts(args: argparse.Namespace, scene: Scene) -> Panels:
    from ppd_ros.scene.tables import read_starts

    starts = read_starts(args.table, scene)
    names = [_chosen(args.table, "run", args.run, list(starts))] if args.run else starts
    return [(f"run {name}", starts[name]) for name in names]


def _samples(args: argparse.Namespace, scene: Scene) -> Panels:
    """The layouts that the model would drive to from random messes. The labels take turns."""
    import numpy as np

    from ppd_ros.model.file import load_model
    from ppd_ros.scene.adaptation import read_adaptation

    asked = read_adaptation(scene, args.use, args.spare, args.move)
    model, rng = load_model(find_model(args.room)), np.random.default_rng(args.seed)
    model = model.adapted(asked)
    model.check_label(args.label)
    fitting = model.fitted(np.ones(len(scene.names), bool), args.label)
    labels = dict.fromkeys([*(each.label for each in fitting), *model.composers(args.label)])
    left, bottom, right, top = scene.floor.bounds
    shape = (args.count, len(scene.names), 3)
    messes = rng.uniform([left, bottom, -np.pi], [right, top, np.pi], shape)
    goals = [model.sample(mess, rng, label) for mess, label in zip(messes, cycle(labels))]
    return [(goal.label or "", goal.places) for goal in goals]


def _chosen(file: str, what: str, wanted: str, names: list[str]) -> str:
    for name in names:
        if name.casefold() == wanted.casefold():
            return name
    hint = alternatives(wanted, names) if names else f"it has no {what}s"
    raise PpdError(f"{file}: has no {what} {quoted(wanted)}; {hint}")
