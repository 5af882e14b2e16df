"""`ppd demo`: the tidy node and a simulated room, as separate processes that talk over DDS."""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ppd_ros.cli import console
from ppd_ros.cli.arguments import seed
from ppd_ros.cli.tidy import interruptible, require_ros, tidy
from ppd_ros.errors import PpdError
from ppd_ros.ros.isolation import private_environment, simulated_namespace
from ppd_ros.scene.output import check_output
from ppd_ros.shipped import find_model

READY_WITHIN = 180.0  # s; the first start compiles the Warp kernels
EXIT_WITHIN, POLL = 10.0, 0.1  # s


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", nargs="?", default="dining", help="a file or a shipped name")
    parser.add_argument("--label", default="", help="the layout to tidy to")
    parser.add_argument("--seed", type=seed, default=0, help="chooses the mess")
    parser.add_argument("--out", type=Path, default=Path("demo.gif"), help="the animation")
    parser.add_argument(
        "--console", action="store_true", help="keep the room running, to be played with on a page"
    )
    console.add_page(parser.add_argument_group("with --console"), Path("demo-layouts.csv"))


def run(args: argparse.Namespace) -> int:
    model = find_model(args.model)
    if args.out.suffix.lower() != ".gif":
        raise PpdError(f"{args.out}: the animation is a GIF; end its name in .gif")
    check_output(args.out, "picture")
    os.environ.update(private_environment())
    require_ros()
    from ppd_ros.model.stored import stored_scene
    from ppd_ros.ros.client import Client
    from ppd_ros.scene.tables import Run

    scene, namespace = stored_scene(model), simulated_namespace(f"demo_{os.getpid()}")
    print(f"starting the tidy node and a simulated room of {len(scene.names)} objects", flush=True)
    with (
        interruptible(),
        _node("tidy_node", namespace, model=str(model), label=args.label) as node,
        _node("room_node", namespace, model=str(model), seed=args.seed) as room,
        Client(namespace, wait=None) as client,
    ):
        deadline = time.monotonic() + READY_WITHIN
        while not (client.connected and client.status and client.status.state == "ready"):
            if status := node.poll() or room.poll():
                return status  # it has said why
            if time.monotonic() > deadline:
                raise PpdError(f"the simulated room is not ready after {READY_WITHIN:g} s")
            time.sleep(POLL)
        if args.console:
            return console.serve(client, args)
        views: list[tuple[float, list]] = []
        client.watch(lambda view: views.append((time.monotonic(), view["poses"])))
        outcome = tidy(client, READY_WITHIN)

    import numpy as np

    from ppd_ros.evaluation.animation import animate

    times, poses = map(np.array, zip(*views, strict=True))
    poses[..., 2] = np.unwrap(poses[..., 2], axis=0)
    animate(scene, Run(times - times[0], poses), args.out)
    print(f"the run took {outcome.seconds:.1f} s; wrote {args.out}")
    return 0 if outcome.tidy else 1


@contextmanager
def _node(module: str, namespace: str, **parameters: object) -> Iterator[subprocess.Popen]:
    command = [sys.executable, "-m", f"ppd_ros.ros.{module}", "--ros-args"]
    command += ["-r", f"__ns:={namespace}", "--log-level", "warn"]
    for name, value in parameters.items():
        command += ["-p", f"{name}:={json.dumps(value, ensure_ascii=False)}"]
    with subprocess.Popen(command) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(EXIT_WITHIN)
            except subprocess.TimeoutExpired:
                process.kill()
