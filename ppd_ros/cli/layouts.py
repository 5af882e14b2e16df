"""`ppd layouts`: extract the moments when the room stood still from a bag."""

from __future__ import annotations

import argparse
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from ppd_ros.cli.arguments import check_seconds
from ppd_ros.cli.bag_options import BAG_HELP, add_wiring, opened, read_room, read_unknown_room
from ppd_ros.errors import PpdError
from ppd_ros.scene.output import check_output

SHORTEST, LONGEST = 0.5, 3600.0  # s of standing still


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "A mess that stands still is extracted too: look with `ppd show`, and delete it."
    )
    parser.add_argument("bag", metavar="BAG", help=BAG_HELP)
    parser.add_argument("--scene", help="its objects are read, and overlapping layouts left out")
    parser.add_argument("--out", metavar="LAYOUTS.csv", help="a new file (default: print them)")
    parser.add_argument("--label", default="", help="the label to give every layout")
    parser.add_argument("--seconds", type=float, default=2.0, help="least time standing (2 s)")
    add_wiring(parser, absent=False)


def run(args: argparse.Namespace) -> int:
    check_seconds(args.seconds, SHORTEST, LONGEST)
    if args.out:
        check_output(args.out, "layouts")

    import numpy as np

    from ppd_ros.scene.scene_file import read_scene

    scene = read_scene(args.scene) if args.scene else None
    with opened(args.bag) as bag:
        recording = read_room(bag, scene, args) if scene else read_unknown_room(bag, args)

    from ppd_ros.evaluation.stills import find_stills
    from ppd_ros.scene.overlap import find_overlap
    from ppd_ros.scene.scene import Layouts
    from ppd_ros.scene.tables import write_layouts
    from ppd_ros.scene.text import to_word

    kept: list[np.ndarray] = []
    notes, overlap = [], None
    for still in find_stills(recording, args.seconds):
        when = f"{still.begin:.1f} to {still.end:.1f} s"
        if scene and (overlap := find_overlap(scene, still.poses)):
            notes.append(f"left out {when}, as {overlap}")
        else:
            notes.append(f"layout {len(kept)}: {when}")
            kept.append(still.poses)
    if overlap and not kept:
        raise PpdError(f"{args.bag}: whenever the room stands it is invalid, as when {overlap}")
    if not kept:
        raise PpdError(
            f"{args.bag}: never in its {recording.duration:.1f} s are all objects seen to stand "
            f"for {args.seconds:g} s; --seconds asks for less"
        )
    ids = tuple(map(str, range(len(kept))))
    layouts = Layouts(ids, (to_word(args.label),) * len(kept), np.array(kept))
    if args.out:
        write_layouts(args.out, recording.scene, layouts)
    else:
        with TemporaryDirectory() as folder:
            write_layouts(path := Path(folder, "layouts.csv"), recording.scene, layouts)
            print(path.read_text("utf-8"), end="")
    print(*notes, sep="\n", file=sys.stderr)
    return 0
