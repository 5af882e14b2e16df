"""`ppd simulate`: tidies from given starts with no ROS, and writes every path."""

from __future__ import annotations

import argparse
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from ppd_ros.cli.arguments import add_adaptation, add_objects, open_device, seed
from ppd_ros.errors import PpdError

if TYPE_CHECKING:
    from ppd_ros.simulation.runs import Outcome

MOST_BOXES = 100
MOST_LISTED = 10  # failed runs


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a model file, or the name of a shipped one")
    parser.add_argument("--starts", type=Path, required=True, help="CSV: run,object,x,y,yaw")
    parser.add_argument("--out", type=Path, required=True, help="the paths, as CSV")
    parser.add_argument("--label", help="the layout to go to; by default one is drawn")
    parser.add_argument("--seed", type=seed, default=0)
    parser.add_argument(
        "--no-recovery", action="store_true", help="no timetable: M and the shield only"
    )
    parser.add_argument("--no-shield", action="store_true", help="contacts are not prevented")
    add_objects(parser, "--absent", "are not in the room")
    add_objects(parser, "--pinned", "stay where they stand")
    add_adaptation(parser)
    parser.add_argument("--scene", type=Path, help="other objects, limits or obstacles, as YAML")
    parser.add_argument(
        "--realistic",
        action="store_true",
        help="run the node's whole logic against late, noisy poses and sluggish bases",
    )
    parser.add_argument(
        "--clutter",
        type=int,
        default=0,
        metavar="N",
        help="with --realistic: boxes on the floor, which only the objects' lidars tell of",
    )


def run(args: argparse.Namespace) -> int:
    from ppd_ros.model.stored import stored_scene
    from ppd_ros.scene.adaptation import read_adaptation
    from ppd_ros.scene.output import check_output
    from ppd_ros.scene.overlap import first_overlap
    from ppd_ros.scene.scene_file import read_scene
    from ppd_ros.scene.tables import read_starts, write_paths
    from ppd_ros.shipped import find_model

    path = find_model(args.model)
    scene = read_scene(args.scene) if args.scene else stored_scene(path)
    asked = read_adaptation(scene, args.use, args.spare, args.move)
    scene.mask([*args.absent, *args.pinned])
    starts = read_starts(args.starts, scene, args.absent)
    check_output(args.out, "paths", [args.starts, path, args.scene or path])
    if args.realistic and args.no_shield:
        raise PpdError("--realistic runs the node's logic, which always has the shield")
    if not 0 <= args.clutter <= MOST_BOXES * args.realistic:
        raise PpdError(f"--clutter is {args.clutter}; it takes --realistic, and 0 to {MOST_BOXES}")

    import numpy as np
    from tqdm import tqdm

    from ppd_ros.control.controller import Options
    from ppd_ros.model.file import load_model
    from ppd_ros.simulation.runs import simulate, simulate_realistically

    open_device("cpu")
    model = load_model(path).adapted(asked)
    if args.scene:
        model = model.with_scene(scene)
        scene, starts = model.scene, read_starts(args.starts, model.scene, args.absent)
    model.check_label(args.label)
    options = Options(shield=not args.no_shield, recovery=not args.no_recovery, seed=args.seed)
    play = partial(simulate_realistically, clutter=args.clutter) if args.realistic else simulate
    runs = play(model, np.array([*starts.values()]), options, args.label, args.absent, args.pinned)
    results = dict(
        zip(starts, tqdm(runs, total=len(starts), unit="run", disable=None), strict=True)
    )
    write_paths(args.out, scene, {name: outcome.run for name, outcome in results.items()})
    print(_summary(results))
    if args.no_shield:  # bodies pass through each other here, so such a run may still end tidy
        touched = sum(bool(first_overlap(scene, each.run.poses)) for each in results.values())
        print(f"{touched} of {len(results)} runs had a contact.")
    return 0


def _summary(results: dict[str, Outcome]) -> str:
    efforts = [outcome.effort for outcome in results.values()]

    def share(part: str, whole: str) -> str:
        counts = [sum(getattr(effort, name) for effort in efforts) for name in (part, whole)]
        return f"{counts[0] / max(counts[1], 1):.1%}"

    failed = [f"run {name}: {each.reason}" for name, each in results.items() if not each.tidy]
    ordered = sum(effort.timetables > 0 for effort in efforts) / len(efforts)
    return "\n".join(
        [
            f"{len(results) - len(failed)} of {len(results)} runs ended tidy.",
            f"The shield changed {share('shielded', 'commands')} of the commands to move.",
            f"{ordered:.1%} of runs needed a timetable. Waiting for one took "
            f"{share('planning_steps', 'steps')} of the time, "
            f"and following one {share('following_steps', 'steps')}.",
            *failed[:MOST_LISTED],
        ]
    )
