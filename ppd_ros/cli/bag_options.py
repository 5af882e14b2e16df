"""What the commands that read a room from a bag have in common."""

from __future__ import annotations

import argparse
from typing import TYPE_CHECKING, Any

from ppd_ros.errors import PpdError

if TYPE_CHECKING:
    from ppd_ros.bags.reader import Bag
    from ppd_ros.bags.recording import Recording
    from ppd_ros.scene.scene import Scene

BAG_HELP = "a rosbag2 folder, or a .mcap, .db3 or .bag file"


def add_wiring(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("for a bag that the node did not record itself")
    group.add_argument("--params-file", metavar="YAML", help="the node's parameters")
    group.add_argument("--namespace", help="the node's namespace, if the bag holds several")
    group.add_argument(
        "--absent", nargs="+", metavar="OBJECT", help="objects that were not in the room"
    )


def given_parameters(args: argparse.Namespace, namespace: str) -> dict[str, Any]:
    from ppd_ros.ros.params_file import read_params_file

    values = read_params_file(args.params_file, namespace) if args.params_file else {}
    return values | ({"absent": args.absent} if args.absent else {})


def read_room(bag: Bag, scene: Scene, args: argparse.Namespace, **overrides: Any) -> Recording:
    """What `bag` holds of `scene`. `overrides` are parameters of the node, or None."""
    from ppd_ros.bags.recording import read_recording
    from ppd_ros.bags.wiring import find_namespace, find_wiring
    from ppd_ros.scene.text import alternatives, quoted

    namespace = find_namespace(bag, args.namespace)
    values = given_parameters(args, namespace)
    values |= {key: value for key, value in overrides.items() if value is not None}
    wiring = find_wiring(bag, scene.names, namespace, values)
    for name in (*wiring.parameters.node.absent, *wiring.parameters.node.pinned):
        if name not in scene.names:
            hint = alternatives(name, scene.names)
            raise PpdError(f"the scene has no object {quoted(name)} to be absent or pinned; {hint}")
    return read_recording(bag, scene, wiring)
