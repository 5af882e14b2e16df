"""`ppd replay`: compare a model's commands with those recorded in a bag."""

from __future__ import annotations

import argparse
import json
from dataclasses import asdict

from ppd_ros.cli.bag_options import add_model, add_wiring, room_with_model

OPEN_LOOP = (
    "This is open loop: the room moves as it was recorded, whatever the model asks. It shows "
    "where the model differs, and not whether it would have tidied the room."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = OPEN_LOOP
    add_model(parser)
    add_wiring(parser)


def run(args: argparse.Namespace) -> int:
    with room_with_model(args) as (bag, recording, model):
        from ppd_ros.evaluation.replay import replay

        runs = replay(bag, recording, model)

    from ppd_ros.evaluation.data import plain
    from ppd_ros.evaluation.sheet import Sheet, number

    if args.json:
        print(json.dumps(plain({"open_loop": True, "runs": list(map(asdict, runs))}), indent=1))
        return 0
    heads = ["run", "at s", "steps", "label", "recorded m/s", "differs m/s", "differs rad/s"]
    rows = [
        [
            str(index),
            number(each.begin, 1),
            str(each.steps),
            each.label,
            number(each.speed, 3),
            number(each.speed_difference, 3),
            number(each.turn_difference, 3),
            number(each.same_way, 0, 100),
            number(each.destination_difference, 2),
            each.state,
        ]
        for index, each in enumerate(runs, 1)
    ]
    print(Sheet([*heads, "same way %", "aims off m", "the model's last word"], rows).text())
    print(f"\n{OPEN_LOOP}")
    return 0
