"""Measures what programs and the page are told.

estimate ROOM...   the estimated time of runs in the simulated room, against their true time
page ROOM          frames a second in headless Chromium, and the pause after a lost connection
"""

from __future__ import annotations

import argparse
import re
import shutil
import time
from collections.abc import Iterator

import numpy as np

from benchmarks.product.sheets import print_rows
from benchmarks.product.shipped_rooms import draw_mess
from ppd_ros.model.file import load_model
from ppd_ros.shipped import find_model
from ppd_ros.simulation.room import SimulatedRoom
from ppd_ros.simulation.room_settings import RoomSettings
from ppd_ros.simulation.trials import LONGEST_RUN, Loop
from ppd_ros.supervisor.monitor import Monitor
from ppd_ros.supervisor.supervisor import Supervisor

WITHIN, FROM = 0.2, 0.25  # of the true time
# Counts the painted frames in which an object has moved.
FRAMES = """seconds => new Promise(done => {
  const objects = document.querySelector("#live .objects"), began = performance.now();
  let frames = 0, changed = false;
  new MutationObserver(() => changed = true).observe(objects, {attributes: true, subtree: true});
  (function count() {
    [frames, changed] = [frames + changed, false];
    const passed = (performance.now() - began) / 1000;
    passed < seconds ? requestAnimationFrame(count) : done(frames / passed);
  })();
})"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class, parser.epilog = argparse.RawDescriptionHelpFormatter, __doc__
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("measure", choices=["estimate", "page"])
    parser.add_argument("rooms", nargs="+", help="names of shipped models")
    parser.set_defaults(seed=7000)


def run(args: argparse.Namespace) -> None:
    seeds = range(args.seed, args.seed + (1 if args.quick else args.trials))
    if args.measure == "estimate":
        heads = [
            "Room",
            "Runs always within 20%",
            "Moments within 20%",
            "Worst",
            "Median at the start",
        ]
        print_rows(heads, (_estimate_row(room, seeds) for room in args.rooms))
    else:
        heads = ["Room", "Frames a second", "Lost connection to pause, worst"]
        print_rows(heads, (_page_row(room, len(seeds)) for room in args.rooms))


def estimates(room: str, seeds: range) -> Iterator[np.ndarray]:
    """For each run, the seconds so far and the seconds left (steps, 2) that were told."""
    model = load_model(find_model(room))
    supervisor = Supervisor(model.scene, model)
    for seed in seeds:
        loop = Loop(supervisor, SimulatedRoom(*draw_mess(room, seed), RoomSettings(seed=seed)))
        loop.wait(2.0)
        supervisor.start(loop.room.time)
        monitor, told = Monitor(supervisor), []
        monitor.begin("", {}, loop.room.time)
        while not monitor.result:
            if monitor.status.seconds > LONGEST_RUN:
                supervisor.stop(loop.room.time)
            monitor.update(supervisor.state, loop.room.time)
            told.append((monitor.status.seconds, monitor.status.seconds_left))
            loop.tick()
        yield np.array(told)


def _estimate_row(room: str, seeds: range) -> list[str]:
    errors, first = [], []
    for told in estimates(room, seeds):
        whole = told[-1, 0]
        error = np.abs(told.sum(axis=1) / whole - 1)
        errors.append(error[told[:, 0] >= FROM * whole])
        first.append(error[0])
    always, moments = sum(each.max() <= WITHIN for each in errors), np.concatenate(errors)
    shares = [(moments <= WITHIN).mean(), moments.max(), np.median(first)]
    return [room, f"{always} of {len(seeds)}", *(f"{share:.0%}" for share in shares)]


def _page_row(room: str, trials: int) -> list[str]:
    from playwright.sync_api import sync_playwright

    from benchmarks.product.live import open_bench
    from ppd_ros.ros.client import Client
    from ppd_ros.ros.isolation import simulated_namespace

    with open_bench(simulated_namespace("page")) as bench, sync_playwright() as playwright:
        for node in ("tidy_node", "room_node"):
            bench.start_node(node, model=room)
        console = bench.ppd("console", "--namespace", bench.namespace, "--port", 0)
        bench.wait(lambda: re.search(r"http://\S+\n", console.output()))
        link = console.output().split()[-1]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.set_default_timeout(120_000)
        page.goto(link)
        page.click("#start")
        frames, delays = page.evaluate(FRAMES, 3.0), []
        with Client(bench.namespace) as client:
            for _ in range(trials):
                if client.status.held:
                    page.click("#resume")
                    bench.session.spin(2.0, lambda: not client.status.held)
                if client.status.running and not client.status.held:
                    page.evaluate("WebSocket.prototype.send = () => {}")
                    began = time.monotonic()
                    bench.wait(lambda: client.status.held or not client.status.running)
                    delays += [time.monotonic() - began] * client.status.held
                    page.reload()
    return [room, f"{frames:.1f}", f"{max(delays):.2f} s of {len(delays)}" if delays else "–"]
