"""`ppd evaluate`: judge the runs recorded in a bag."""

from __future__ import annotations

import argparse
import json

from ppd_ros.cli.bag_options import add_model, add_wiring, room_with_model
from ppd_ros.scene.output import check_output


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_model(parser)
    parser.add_argument("--report", metavar="FILE.html", help="also write a page with the paths")
    add_wiring(parser)


def run(args: argparse.Namespace) -> int:
    if args.report:
        check_output(args.report, "report")
    with room_with_model(args) as (_, recording, model):
        from ppd_ros.evaluation import summary
        from ppd_ros.evaluation.data import as_data
        from ppd_ros.evaluation.scores import evaluate
        from ppd_ros.evaluation.sheet import printable

        evaluation = evaluate(recording, model)
    if args.report:
        from ppd_ros.evaluation.report import write_report

        write_report(args.report, evaluation)
    if args.json:
        print(json.dumps(as_data(evaluation), indent=1))
        return 0
    print(summary.runs_sheet(evaluation).text(), end="\n\n")
    if any(recording.wiring.commands):
        print(summary.bases_sheet(model.scene.names, evaluation.overall).text(), end="\n\n")
    failures = [
        f"Run {index}: {'; '.join(summary.remarks(score))}."
        for index, score in enumerate(evaluation.scores, 1)
        if score.faults
    ]
    print(*map(printable, [*failures, *summary.headline(evaluation)]), sep="\n")
    return 0
