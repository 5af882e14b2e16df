"""Times `ppd evaluate` on a long bag of 24 objects at 30 Hz, against only decoding it.

    python benchmarks/evaluate.py [--minutes 60] [--poses-only]

One run of the classroom is simulated, and recorded over and over with fresh noise. Each side then
runs as a process of its own.
"""

from __future__ import annotations

import argparse
import json
import os
import struct
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from rosbags.typesys import Stores, get_typestore

from ppd_ros.bags.recorder import Recorder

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


def simulate() -> tuple[tuple[str, ...], list[tuple[np.ndarray, dict, str]]]:
    """The objects' names, and each step's true poses, commands and state."""
    from ppd_ros.control.supervision.supervisor import Supervisor
    from ppd_ros.model.file import load_model
    from ppd_ros.scene.tables import read_layouts
    from ppd_ros.shipped import find_model, shipped
    from ppd_ros.simulation.messes import messes
    from ppd_ros.simulation.room import SimulatedRoom
    from ppd_ros.simulation.trials import Loop

    model = load_model(find_model(ROOM))
    layouts = read_layouts(shipped(f"config/rooms/{ROOM}/layouts.csv"), model.scene)
    start = messes(model.scene, layouts.poses[:1], 0)[0]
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


def write_bag(folder: Path, minutes: float, poses_only: bool) -> None:
    names, steps = simulate()
    types, rng, recorder = (
        get_typestore(Stores.ROS2_JAZZY),
        np.random.default_rng(0),
        Recorder(folder),
    )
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


def measure(*arguments: str | Path) -> tuple[float, float, float, str]:
    """A Python process's wall time [s], CPU time [s], peak memory [MB] and output."""
    began = time.perf_counter()
    with subprocess.Popen([sys.executable, *arguments], stdout=subprocess.PIPE, text=True) as child:
        output = child.stdout.read() if child.stdout else ""
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {arguments}")
    cpu = usage.ru_utime + usage.ru_stime
    return time.perf_counter() - began, cpu, usage.ru_maxrss / 1000, output


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--minutes", type=float, default=60.0)
    parser.add_argument("--poses-only", action="store_true", help="record no commands or state")
    parser.add_argument("--bag", type=Path, help="keep the bag here, or reuse the one that is")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bag = args.bag or Path(scratch, "bag")
        if not bag.exists():
            # In another process, as a child's peak memory starts from that of its parent.
            with ProcessPoolExecutor(1) as pool:
                pool.submit(write_bag, bag, args.minutes, args.poses_only).result()
        decoding = measure("-c", DECODE, bag)
        evaluating = measure("-m", "ppd_ros.cli.main", "evaluate", bag, "--model", ROOM, "--json")
    for name, (wall, cpu, memory, _) in (("decoding", decoding), ("evaluating", evaluating)):
        print(f"{name:10}  {wall:6.1f} s  {cpu:6.1f} s of CPU  {memory:5.0f} MB")
    print(f"{'ratio':10}  {evaluating[0] / decoding[0]:6.2f}    {evaluating[1] / decoding[1]:6.2f}")
    print(json.loads(evaluating[3])["summary"])


def _nanoseconds(seconds: float) -> int:
    return round((EPOCH + seconds) * 1e9)


def _header(seconds: float) -> bytes:
    return HEADER.pack(b"\0\1\0\0", *divmod(_nanoseconds(seconds), 10**9), 4, b"map")


if __name__ == "__main__":
    main()
