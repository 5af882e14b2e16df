"""Times `ppd evaluate` on a long bag of 24 objects at 30 Hz, against only decoding it.

One run of the classroom is simulated, and recorded over and over with fresh noise. Each side then
runs as a process of its own.
"""

from __future__ import annotations

import argparse
import json
import struct
import tempfile
from pathlib import Path

import numpy as np
from rosbags.typesys import Stores, get_typestore

from benchmarks.figures import markdown
from benchmarks.product.processes import ppd, python
from benchmarks.product.shipped_rooms import draw_mess
from ppd_ros.bags.recorder import Recorder
from ppd_ros.model.file import load_model
from ppd_ros.shipped import find_model
from ppd_ros.simulation.room import SimulatedRoom
from ppd_ros.simulation.trials import Loop
from ppd_ros.supervisor.supervisor import Supervisor

ROOM = "classroom"
EPOCH = 1.7e9  # s
PERIOD, POSE_RATE, LATENCY = 0.05, 30, 0.03  # s, Hz and s
NOISE = [0.002, 0.002, 0.005]  # m, m and rad
POSE, TWIST = "geometry_msgs/msg/PoseStamped", "geometry_msgs/msg/TwistStamped"
TEXT = "std_msgs/msg/String"
HEADER = struct.Struct("<4siII4s")  # CDR's preamble, a stamp, and the frame "map"

DECODE = """
import sys
from pathlib import Path
from rosbags.highlevel import AnyReader
with AnyReader([Path(sys.argv[1])]) as reader:
    for connection, _, data in reader.messages():
        reader.deserialize(data, connection.msgtype)
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--minutes", type=float, help="of recording; 60 by default")
    parser.add_argument("--poses-only", action="store_true", help="record no commands or state")
    parser.add_argument("--bag", type=Path, help="keep the bag here, or reuse the one that is")
    parser.set_defaults(seed=0)


def run(args: argparse.Namespace) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        bag = args.bag or Path(scratch, "bag")
        if not bag.exists():
            minutes = args.minutes or (0.3 if args.quick else 60.0)
            write_bag(bag, ROOM, minutes, args.seed, args.poses_only)
        decoding = python("-c", DECODE, bag)
        evaluating = ppd("evaluate", bag, "--model", ROOM, "--json")
    ratios = f"{evaluating.wall / decoding.wall:.2f} ({evaluating.cpu / decoding.cpu:.2f} in CPU)"
    print(markdown(["Decoding", "Evaluating", "Ratio"], [[decoding, evaluating, ratios]]))
    print(json.loads(evaluating.output)["summary"])


def simulate(name: str, seed: int) -> tuple[tuple[str, ...], list[tuple[np.ndarray, dict, str]]]:
    """The objects' names, and each step's true poses, commands and state."""
    model, (_, start) = load_model(find_model(name)), draw_mess(name, seed)
    supervisor, room = Supervisor(model.scene, model), SimulatedRoom(model.scene, start)
    loop, steps = Loop(supervisor, room), []

    def note() -> bool:
        steps.append((room.poses, loop.commands, str(supervisor.state)))
        return False

    loop.wait(1.5, note)
    supervisor.start(room.time)
    loop.wait(120.0, lambda: note() or not supervisor.running)
    loop.wait(2.0, note)
    return model.scene.names, steps


def write_bag(folder: Path, room: str, minutes: float, seed: int, poses_only: bool = False) -> None:
    names, steps = simulate(room, seed)
    types, rng = get_typestore(Stores.ROS2_JAZZY), np.random.default_rng(seed)
    recorder = Recorder(folder)
    frame, said = 0, ""
    for step in range(round(minutes * 60 / PERIOD)):
        now, own = step * PERIOD, step % len(steps)
        before, (poses, commands, state) = steps[max(own - 1, 0)][0], steps[own]
        while (taken := frame / POSE_RATE) <= now:
            frame += 1
            sensed = poses + (before - poses) * (now - taken) / PERIOD
            sensed += NOISE * rng.normal(size=poses.shape)
            head, logged = _header(taken), _nanoseconds(taken + LATENCY)
            for name, (x, y, yaw) in zip(names, sensed.tolist(), strict=True):
                body = struct.pack("<7d", x, y, 0, 0, 0, np.sin(yaw / 2), np.cos(yaw / 2))
                recorder.write(f"/{name}/pose", POSE, logged, head + body)
        if poses_only:
            continue
        for index, (forward, left, turn) in commands.items():
            data = _header(now) + struct.pack("<6d", forward, left, 0, 0, 0, turn)
            recorder.write(f"/{names[index]}/cmd_vel", TWIST, _nanoseconds(now), data)
        if state != said:
            said, data = state, bytes(types.serialize_cdr(types.types[TEXT](state), TEXT))
            recorder.write("/tidy/state", TEXT, _nanoseconds(now), data)
    recorder.close()


def _nanoseconds(seconds: float) -> int:
    return round((EPOCH + seconds) * 1e9)


def _header(seconds: float) -> bytes:
    return HEADER.pack(b"\0\1\0\0", *divmod(_nanoseconds(seconds), 10**9), 4, b"map")
