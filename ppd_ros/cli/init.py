"""`ppd init`: write a starter scene, from live poses or a bag if there are any."""

from __future__ import annotations

import argparse
import os
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from ppd_ros.cli.arguments import check_seconds
from ppd_ros.cli.bag_options import BAG_HELP, read_unknown_room
from ppd_ros.errors import PpdError
from ppd_ros.scene.output import check_output, new_file

if TYPE_CHECKING:
    import numpy as np

    Seen = tuple[str, Mapping[str, Sequence[float]], np.ndarray | None]

LONGEST = 600.0  # s of listening


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", metavar="BAG", nargs="?", help=f"{BAG_HELP} (default: live topics)")
    parser.add_argument("--out", default="scene.yaml", help="a new file (default: scene.yaml)")
    parser.add_argument("--namespace", help="look only at topics in this namespace")
    parser.add_argument("--params-file", metavar="YAML", help="the node's parameters, for a bag")
    parser.add_argument("--seconds", type=float, default=3.0, help="to listen for; 0 not to (3 s)")
    parser.set_defaults(absent=[])


def run(args: argparse.Namespace) -> int:
    check_seconds(args.seconds, 0, LONGEST)
    if args.params_file and not args.bag:
        raise PpdError("--params-file applies only to a bag; record the poses, and give that")
    if os.path.isfile(args.out) and os.path.getsize(args.out):
        raise PpdError(f"{args.out}: exists, and a scene is never replaced; choose another --out")
    check_output(args.out)

    from ppd_ros.scene.starter import in_counting_order, starter_scene
    from ppd_ros.scene.text import listed

    frame, poses, visited = _from_bag(args) if args.bag else _from_topics(args)
    text = starter_scene(frame or "map", poses, visited)
    with new_file(args.out) as draft:
        draft.write_text(text, "utf-8")
    names = listed(sorted(poses, key=in_counting_order))
    found = f"{names}, in frame {frame}" if poses else "an example, as no pose was heard"
    print(f"{args.out}: {found}")
    print(f"Correct the lines marked CHECK, then look at it: ppd show {args.out}")
    return 0


def _from_bag(args: argparse.Namespace) -> Seen:
    import numpy as np

    from ppd_ros.bags.reader import open_bag

    with open_bag(args.bag) as bag:
        recording = read_unknown_room(bag, args)
    name, source = recording.scene.names[0], recording.wiring.sources[0]
    if source.kind != "pose" or source.topic != recording.wiring.full_name(f"{name}/pose"):
        origin = f"frame {source.child_frame}" if source.kind == "tf" else source.topic
        print(f"The node will need its `source` parameters set: {name} is at {origin}.")
    tracks = dict(zip(recording.scene.names, recording.poses, strict=True))
    tracks = {name: track for name, track in tracks.items() if len(track.times)}
    # The extremes are left out, as one wild pose would stretch the room.
    corners = [np.percentile(track.values[:, :2], [0.5, 99.5], axis=0) for track in tracks.values()]
    last = {name: np.median(track.values[-5:], axis=0).tolist() for name, track in tracks.items()}
    return recording.scene.frame, last, np.concatenate(corners)


def _from_topics(args: argparse.Namespace) -> Seen:
    if not args.seconds:
        return "", {}, None
    try:
        from ppd_ros.ros.survey import live_poses
    except ImportError:
        print("ROS 2 is not sourced, so no topics were looked at.")
        return "", {}, None
    return *live_poses(args.seconds, args.namespace or ""), None
