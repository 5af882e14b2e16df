"""`ppd doctor`: check each object's topics before a first run, and say how to fix what is wrong."""

from __future__ import annotations

import argparse
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ppd_ros.cli.arguments import check_seconds
from ppd_ros.cli.tidy import require_ros
from ppd_ros.errors import PpdError

if TYPE_CHECKING:
    from ppd_ros.ros.findings import Finding

SHORTEST, LONGEST = 1.0, 600.0  # s of listening


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "With no model, scene or parameter file, it takes a running node's parameters."
    parser.add_argument("--model", help="a model file, or a shipped model's name")
    parser.add_argument("--scene", help="a scene file")
    parser.add_argument("--params-file", type=Path, metavar="YAML", help="the node's parameters")
    parser.add_argument("--namespace", default="", help="the node's namespace")
    parser.add_argument("--seconds", type=float, default=4.0, help="how long to listen (4 s)")
    parser.add_argument(
        "--nudge", action="store_true", help="MOVE each object 4 cm each way, to check its wiring"
    )


def run(args: argparse.Namespace) -> int:
    check_seconds(args.seconds, SHORTEST, LONGEST)
    require_ros()
    from ppd_ros.ros.checkup import Checkup
    from ppd_ros.ros.nudge import Nudger
    from ppd_ros.ros.remote import Remote
    from ppd_ros.ros.session import DISCOVERY, connect
    from ppd_ros.ros.startup import read_configuration
    from ppd_ros.ros.survey import find_sources

    values = _given(args)
    with connect("tidy_doctor", args.namespace) as session:
        remote = Remote(session)
        if not values:
            try:
                remote.find(DISCOVERY)
            except PpdError as error:
                raise PpdError(f"{error} Without a node, give --model or --scene") from error
            values = remote.parameters()
        scene, parameters, values = read_configuration(session.node, values)
        if args.model or args.scene or args.params_file:  # a running node has found them already
            found = find_sources(session.node, scene, values, patience=DISCOVERY)
            _, parameters, _ = read_configuration(session.node, values | found)
        session.use_sim_time(values.get("use_sim_time") is True)
        checkup = Checkup(session, remote, scene, parameters)
        session.spin(DISCOVERY, checkup.observer.has_heard)
        checkup.watch(args.seconds * 0.75)
        checkup.connect_bases()  # in time for a publisher of another type to connect
        checkup.watch(args.seconds * 0.25)
        errors = sum(_show(*report) for report in checkup.reports())
        if args.nudge and errors:
            print("nothing is nudged until the errors above are fixed")
        elif args.nudge:
            with closing(Nudger(session, scene, parameters, checkup)) as nudger:
                for index, name in enumerate(scene.names):
                    if name not in (*parameters.node.absent, *parameters.node.pinned):
                        errors += _show(f"nudging {name}", [], nudger.nudge(index))
    print(f"{errors} to fix before a run" if errors else "nothing stands in the way of a run")
    return 1 if errors else 0


def _given(args: argparse.Namespace) -> dict[str, Any]:
    from ppd_ros.ros.params_file import read_params_file

    values = read_params_file(args.params_file, args.namespace) if args.params_file else {}
    return values | {
        name: getattr(args, name) for name in ("model", "scene") if getattr(args, name)
    }


def _show(subject: str, facts: list[str], findings: Iterable[Finding]) -> int:
    """Prints one report, and returns its number of errors."""
    from ppd_ros.supervisor.health import ERROR

    lines, errors = list(facts), 0
    for level, problem, fix in (findings := list(findings)):
        errors += level == ERROR
        lines.append(f"{'error' if level == ERROR else 'warning'}: {problem}")
        lines += [f"  fix: {fix}"] if fix else []
    print(f"{subject}{'' if findings else ': ok'}", *lines, sep="\n  ", flush=True)
    return errors
