"""`ppd calibrate`: measure each base's gain, delay and lag from a bag, into the scene."""

from __future__ import annotations

import argparse
from pathlib import Path

from ppd_ros.cli.bag_options import BAG_HELP, add_wiring, opened, read_room
from ppd_ros.errors import PpdError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", metavar="BAG", help=f"{BAG_HELP}, with poses and commands")
    parser.add_argument("scene", metavar="SCENE.yaml", type=Path, help="its `bases:` is written")
    parser.add_argument("--dry-run", action="store_true", help="print the figures, write nothing")
    add_wiring(parser)


def run(args: argparse.Namespace) -> int:
    from ppd_ros.scene.bases_key import write_bases
    from ppd_ros.scene.scene_file import read_scene

    scene = read_scene(args.scene)
    with opened(args.bag) as bag:
        recording = read_room(bag, scene, args)

    import numpy as np

    from ppd_ros.evaluation.calibration import calibrated, measure_bases
    from ppd_ros.evaluation.summary import bases_sheet

    measured = measure_bases(recording)
    known = sum(not np.isnan([*each.gain, each.delay]).all() for each in measured)
    if not known:
        raise PpdError(
            f"{args.bag}: no base moved enough under its commands to be measured; "
            "drive each a few metres (a localised one ten), turn it, and stop it a few times"
        )
    if not args.dry_run:
        write_bases(args.scene, calibrated(recording, measured))
    print(bases_sheet(scene.names, measured).text())
    print("\nA dash: the base did not move enough in that way to tell, so that figure stays.")
    if not args.dry_run:
        print(
            f"{args.scene}: calibrated {known} of {len(measured)} bases; `ppd train` now uses them"
        )
    return 0
