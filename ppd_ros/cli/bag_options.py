"""What the commands that read a room from a bag have in common."""

from __future__ import annotations

import argparse
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from ppd_ros.cli.arguments import add_objects
from ppd_ros.shipped import find_model

if TYPE_CHECKING:
    from ppd_ros.bags.reader import Bag
    from ppd_ros.bags.recording import Recording
    from ppd_ros.model.model import Model
    from ppd_ros.scene.scene import Scene

BAG_HELP = "a rosbag2 folder, or a .mcap, .db3 or .bag file"


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", metavar="BAG", help=BAG_HELP)
    parser.add_argument("--model", required=True, help="a model file, or a shipped model's name")
    parser.add_argument("--scene", help="take tolerances, obstacles and bases from this scene")
    parser.add_argument("--label", help="the layout that runs were to reach (default: as recorded)")
    parser.add_argument("--json", action="store_true", help="print JSON in place of tables")


def add_wiring(parser: argparse.ArgumentParser, absent: bool = True) -> None:
    group = parser.add_argument_group("for a bag that the node did not record itself")
    group.add_argument("--params-file", metavar="YAML", help="the node's parameters")
    group.add_argument("--namespace", help="the node's namespace, if the bag holds several")
    if absent:
        add_objects(group, "--absent", "were not in the room")
    parser.set_defaults(absent=[])


@contextmanager
def opened(path: str) -> Iterator[Bag]:
    """The bag, once the user has been told what damage has taken from it."""
    from ppd_ros.bags.reader import open_bag

    with open_bag(path) as bag:
        note(bag.losses)
        yield bag


@contextmanager
def room_with_model(args: argparse.Namespace) -> Iterator[tuple[Bag, Recording, Model]]:
    """For the options of `add_model`. Loading PyTorch comes last, so that refusals are quick."""
    from ppd_ros.model.stored import stored_scene
    from ppd_ros.scene.scene_file import read_scene

    path = find_model(args.model)
    stored = stored_scene(path)
    scene = read_scene(args.scene) if args.scene else None
    with opened(args.bag) as bag:
        recording = None if scene else read_room(bag, stored, args, args.label)

        from ppd_ros.model.file import load_model

        model = load_model(path).with_scene(scene) if scene else load_model(path)
        model.check_label(args.label)
        yield bag, recording or read_room(bag, model.scene, args, args.label), model


def read_room(
    bag: Bag, scene: Scene, args: argparse.Namespace, label: str | None = None
) -> Recording:
    """What `bag` holds of `scene`, under the options of `add_wiring`."""
    from ppd_ros.bags.recording import read_recording
    from ppd_ros.bags.wiring import find_wiring

    scene.mask(args.absent)  # refuses a name that the scene lacks
    namespace, values = _given(bag, args)
    values |= {} if label is None else {"label": label}
    return read_recording(bag, scene, find_wiring(bag, scene.names, scene.frame, namespace, values))


def read_unknown_room(bag: Bag, args: argparse.Namespace) -> Recording:
    """The same with no scene to go by."""
    from ppd_ros.bags.recording import read_recording
    from ppd_ros.bags.wiring import guess_room

    scene, wiring, left_out = guess_room(bag, *_given(bag, args))
    note(left_out)
    return read_recording(bag, scene, wiring)


def note(remarks: Iterable[object]) -> None:
    """On standard error, which leaves CSV and JSON clean."""
    for remark in remarks:
        print(remark, file=sys.stderr)


def _given(bag: Bag, args: argparse.Namespace) -> tuple[str, dict[str, Any]]:
    from ppd_ros.bags.wiring import find_namespace
    from ppd_ros.ros.params_file import read_params_file

    namespace = find_namespace(bag, args.namespace)
    values = read_params_file(args.params_file, namespace) if args.params_file else {}
    return namespace, values | ({"absent": args.absent} if args.absent else {})
