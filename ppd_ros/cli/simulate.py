"""`ppd simulate`: tidies with no ROS, from given starts or from messes of its own."""

from __future__ import annotations

import argparse
import sys
import time
from pathlib import Path
from typing import TYPE_CHECKING

from ppd_ros.cli.arguments import add_adaptation, add_objects, open_device, seed
from ppd_ros.errors import PpdError

if TYPE_CHECKING:
    import numpy as np

    from ppd_ros.model.model import Model
    from ppd_ros.simulation.runs import Outcome

RUNS, MOST_DRAWN = 10, 100_000  # by default; and objects in all the starts that are drawn
MOST_BOXES = 100
REPORT_EVERY = 5.0  # s


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", help="a model file, or the name of a shipped one")
    parser.add_argument("--starts", type=Path, help="CSV: run,object,x,y,yaw; by default, messes")
    parser.add_argument("--runs", type=int, help=f"how many starts to draw; {RUNS} by default")
    parser.add_argument("--from", dest="before", metavar="LABEL", help="start from this layout")
    parser.add_argument("--out", type=Path, help="writes the paths, as CSV")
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
    if args.starts and (args.runs is not None or args.before):
        raise PpdError("--starts gives the starts, so leave out --runs and --from, which draw them")
    most = MOST_DRAWN // len(scene.names)
    if args.runs is not None and not 1 <= args.runs <= most:
        raise PpdError(f"--runs is {args.runs}; valid for this room: 1 to {most}")
    starts = read_starts(args.starts, scene, args.absent) if args.starts else {}
    if args.out:
        check_output(args.out, "paths", [path, args.starts or path, args.scene or path])
    if args.realistic and args.no_shield:
        raise PpdError("--realistic runs the node's logic, which always has the shield")
    if not 0 <= args.clutter <= MOST_BOXES * args.realistic:
        raise PpdError(f"--clutter is {args.clutter}; it takes --realistic, and 0 to {MOST_BOXES}")

    import numpy as np

    from ppd_ros.control.controller import Options
    from ppd_ros.model.file import load_model
    from ppd_ros.simulation.runs import simulate, simulate_realistically

    open_device("cpu")
    model = load_model(path)
    if args.scene:
        model = model.with_scene(scene)
        scene = model.scene  # which may have put the objects in another order
        starts = starts and read_starts(args.starts, scene, args.absent)
    model.check_label(args.label)
    starts = starts or _drawn(model, args.runs or RUNS, args.before, args.seed)
    options = Options(shield=not args.no_shield, recovery=not args.no_recovery, seed=args.seed)
    results: dict[str, Outcome] = {}
    reported = time.monotonic()

    def report(seconds: float, ended: int) -> None:
        nonlocal reported
        if time.monotonic() > reported + REPORT_EVERY:
            reported, over = time.monotonic(), min(len(results) + ended, len(starts))
            print(f"{over} of {len(starts)} runs are over, at {seconds:.0f} s", file=sys.stderr)

    task = model.adapted(asked), np.array([*starts.values()]), options, args.label
    if args.realistic:
        runs = simulate_realistically(*task, args.absent, args.pinned, args.clutter)
    else:
        runs = simulate(*task, args.absent, args.pinned, report=report)
    for name, outcome in zip(starts, runs, strict=True):
        results[name] = outcome
        print(f"run {name}: {_verdict(outcome)}", flush=True)
    if args.out:
        write_paths(args.out, scene, {name: outcome.run for name, outcome in results.items()})
    print(_summary(results))
    if args.no_shield:  # bodies pass through each other here, so such a run may still end tidy
        touched = sum(bool(first_overlap(scene, each.run.poses)) for each in results.values())
        print(f"{touched} of {len(results)} runs had a contact.")
    return 0


def _drawn(model: Model, count: int, label: str | None, seed: int) -> dict[str, np.ndarray]:
    """Messes; or the layouts of `label` that those messes would be tidied to."""
    import numpy as np

    from ppd_ros.simulation.messes import messes

    model.labelled(label)
    rng, starts = (
        np.random.default_rng(seed),
        messes(model.scene, np.array([model.example] * count), seed),
    )
    return {
        str(k): model.sample(mess, rng, label).places if label else mess
        for k, mess in enumerate(starts)
    }


def _verdict(outcome: Outcome) -> str:
    seconds = f"{outcome.run.times[-1]:.1f} s"
    if not outcome.tidy:
        return f"failed after {seconds}: {outcome.reason}"
    return f"tidy in {seconds}" + f", as {outcome.label}" * bool(outcome.label)


def _summary(results: dict[str, Outcome]) -> str:
    efforts = [outcome.effort for outcome in results.values()]

    def share(part: str, whole: str) -> str:
        counts = [sum(getattr(effort, name) for effort in efforts) for name in (part, whole)]
        return f"{counts[0] / max(counts[1], 1):.1%}"

    tidy = sum(each.tidy for each in results.values())
    ordered = sum(effort.timetables > 0 for effort in efforts) / len(efforts)
    return "\n".join(
        [
            f"{tidy} of {len(results)} runs ended tidy.",
            f"The shield changed {share('shielded', 'commands')} of the commands to move.",
            f"{ordered:.1%} of runs needed a timetable. Waiting for one took "
            f"{share('planning_steps', 'steps')} of the time, "
            f"and following one {share('following_steps', 'steps')}.",
        ]
    )
