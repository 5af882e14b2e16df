"""`ppd init`: write a starter scene, from live poses or a bag if there are any."""

from __future__ import annotations

import argparse
import os
from typing import TYPE_CHECKING

from ppd_ros.cli.arguments import check_seconds
from ppd_ros.cli.bag_options import BAG_HELP, note, opened, read_unknown_room
from ppd_ros.errors import PpdError
from ppd_ros.scene.output import check_output, new_file

if TYPE_CHECKING:
    from ppd_ros.scene.starter import Seen

LONGEST = 600.0  # s of listening


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bag", metavar="BAG", nargs="?", help=f"{BAG_HELP} (default: live topics)")
    parser.add_argument("--out", default="scene.yaml", help="a new file (default: scene.yaml)")
    parser.add_argument("--namespace", help="look only at topics in this namespace")
    parser.add_argument("--params-file", metavar="YAML", help="the node's parameters")
    parser.add_argument("--seconds", type=float, default=3.0, help="to listen for; 0 not to (3 s)")
    parser.set_defaults(absent=[])


def run(args: argparse.Namespace) -> int:
    check_seconds(args.seconds, 0, LONGEST)
    if args.params_file and not (args.bag or args.seconds):
        raise PpdError("--params-file applies only to a bag or live topics; --seconds 0 hears none")
    if os.path.isfile(args.out) and os.path.getsize(args.out):
        raise PpdError(f"{args.out}: exists, and a scene is never replaced; choose another --out")
    check_output(args.out)

    from ppd_ros.scene.starter import EXAMPLE, in_counting_order, starter_scene
    from ppd_ros.scene.text import listed

    seen = _from_bag(args) if args.bag else _from_topics(args)
    text = starter_scene(seen or EXAMPLE)
    with new_file(args.out) as draft:
        draft.write_text(text, "utf-8")
    if seen:
        note(seen.doubts())
        names = listed(sorted(seen.poses, key=in_counting_order))
        print(f"{args.out}: {names}, in frame {seen.frame}")
    else:
        print(f"{args.out}: an example, as no pose was heard")
    print(f"Correct the lines marked CHECK, then look at it: ppd show {args.out}")
    return 0


def _from_bag(args: argparse.Namespace) -> Seen:
    import numpy as np

    from ppd_ros.scene.starter import Seen

    with opened(args.bag) as bag:
        recording = read_unknown_room(bag, args)
    tracks = dict(zip(recording.scene.names, recording.poses, strict=True))
    note(f"left out {name}: it is absent" for name, track in tracks.items() if not len(track.times))
    tracks = {name: track for name, track in tracks.items() if len(track.times)}
    if not tracks:
        raise PpdError(f"{args.bag}: every object in it is absent")
    # The extremes are left out, as one wild pose would stretch the room.
    corners = [np.percentile(track.values[:, :2], [0.5, 99.5], axis=0) for track in tracks.values()]
    last = {name: np.median(track.values[-5:], axis=0).tolist() for name, track in tracks.items()}
    accuracy = dict(zip(recording.scene.names, recording.accuracy, strict=True))
    return Seen(recording.scene.frame, last, accuracy, np.concatenate(corners))


def _from_topics(args: argparse.Namespace) -> Seen | None:
    from ppd_ros.ros.params_file import read_params_file

    namespace = args.namespace or ""
    values = read_params_file(args.params_file, namespace) if args.params_file else {}
    if not args.seconds:
        return None
    try:
        from ppd_ros.ros.survey import live_room
    except ImportError:
        print("ROS 2 is not sourced, so no topics were looked at.")
        return None
    seen, remarks = live_room(args.seconds, namespace, values)
    if remarks and not seen:
        raise PpdError(f"poses were heard, but none can be used: {'; '.join(remarks[:3])}")
    note(remarks)
    return seen
