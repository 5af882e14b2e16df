"""Measures what programs and the page are told.

estimate JOB...   the estimated time of runs in the simulated room, against their true time
page MODEL...     frames a second, the pause after a lost connection, and the node's steps

A JOB is a MODEL, whose room starts as a mess, or MODEL:FROM:TO for a change between two labels.
"""

from __future__ import annotations

import argparse
import asyncio
import re
import shutil
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import aiohttp
import numpy as np

from benchmarks.product.sheets import print_rows
from ppd_ros.model.file import load_model
from ppd_ros.shipped import find_model
from ppd_ros.simulation.messes import messes
from ppd_ros.simulation.room import SimulatedRoom
from ppd_ros.simulation.room_settings import RoomSettings
from ppd_ros.simulation.trials import LONGEST_RUN, Loop
from ppd_ros.supervisor.monitor import Monitor
from ppd_ros.supervisor.supervisor import Supervisor

WITHIN, FROM = 0.2, 0.25  # of the true time
WATCHED, SECONDS = 5, 3.0  # bases whose commands are heard, and s for which each run is measured
BUSY_PAGES = 10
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
CUT = "(WebSocket.prototype.send = () => {}, Date.now() / 1000)"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.formatter_class, parser.epilog = argparse.RawDescriptionHelpFormatter, __doc__
    parser.add_argument("--trials", type=int, default=10)
    parser.add_argument("measure", choices=["estimate", "page"])
    parser.add_argument("jobs", nargs="+")
    parser.set_defaults(seed=9100)


def run(args: argparse.Namespace) -> None:
    seeds = range(args.seed, args.seed + (1 if args.quick else args.trials))
    if args.measure == "estimate":
        heads = ["Job", "Runs always within 20%", "Moments within 20%", "Worst error"]
        print_rows(heads, (_estimate_row(job, seeds) for job in args.jobs))
    else:
        heads = ["Room", "Pages", "Frames a second", "Pause, worst", "Step, 99%", "Step, longest"]
        print_rows(heads, (row for model in args.jobs for row in _page_rows(model, len(seeds))))


def _estimate_row(job: str, seeds: range) -> list[str]:
    name, before, after = [*job.split(":"), "", ""][:3]
    model, errors = load_model(find_model(name)), []
    supervisor = Supervisor(model.scene, model)
    supervisor.ask(after)
    for seed in seeds:
        start = messes(model.scene, model.example[None], seed)[0]
        if before:
            start = model.sample(start, np.random.default_rng(seed), before).places
        told = _told(Loop(supervisor, SimulatedRoom(model.scene, start, RoomSettings(seed=seed))))
        whole = told[-1, 0]
        errors.append(np.abs(told.sum(axis=1) / whole - 1)[told[:, 0] >= FROM * whole])
    always, moments = sum(each.max() <= WITHIN for each in errors), np.concatenate(errors)
    shares = [f"{share:.0%}" for share in ((moments <= WITHIN).mean(), moments.max())]
    return [Path(job).name.replace(".safetensors", ""), f"{always} of {len(seeds)}", *shares]


def _told(loop: Loop) -> np.ndarray:
    """The seconds so far and the seconds left (steps, 2) of one run."""
    supervisor, monitor, told = loop.supervisor, Monitor(loop.supervisor), []
    loop.wait(2.0)
    supervisor.start(loop.room.time)
    monitor.begin("", {}, loop.room.time)
    while not monitor.result:
        if monitor.status.seconds > LONGEST_RUN:
            supervisor.stop(loop.room.time)
        monitor.update(supervisor.state, loop.room.time)
        told.append((monitor.status.seconds, monitor.status.seconds_left))
        loop.tick()
    return np.array(told)


def _page_rows(model: str, trials: int) -> Iterator[list[str]]:
    """Times are those that the node stamps on its commands, so no listener's delay is in them."""
    from geometry_msgs.msg import TwistStamped
    from playwright.sync_api import sync_playwright

    from benchmarks.product.live import open_bench
    from ppd_ros.ros.client import Client
    from ppd_ros.ros.isolation import simulated_namespace
    from ppd_ros.sensing.messages import read_stamp, read_twist

    with (
        open_bench(simulated_namespace("page")) as bench,
        Client(bench.namespace, None) as client,
        sync_playwright() as playwright,
        ThreadPoolExecutor() as pool,
    ):
        for node in ("tidy_node", "room_node"):
            bench.start_node(node, model=model)
        console = bench.ppd("console", "--namespace", bench.namespace, "--port", 0)
        bench.wait(lambda: re.search(r"http://\S+\n", console.output()) and client.connected)
        link, names = console.output().split()[-1], load_model(find_model(model)).scene.names
        heard = [bench.collect(TwistStamped, f"{name}/cmd_vel", 1000) for name in names[-WATCHED:]]
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))

        def moved_at() -> float:
            return max(
                (read_stamp(m) for own in heard for m in own if any(read_twist(m))), default=0
            )

        def trial(pages: int) -> tuple[float, float, np.ndarray]:
            page, began, frames, pause = browser.new_page(), time.time(), np.nan, np.nan
            if pages:
                page.goto(link)
                while not client.status.running:
                    page.click("#start", timeout=120_000)
                    bench.session.spin(3.0, lambda: client.status.running)
            else:
                client.start(wait=120)
            bench.wait(lambda: moved_at() > began)
            began = time.time()
            busy = pool.submit(
                asyncio.run, _keep_busy(link, pages - 1, len(names), began + SECONDS)
            )
            if pages:
                frames, cut = page.evaluate(FRAMES, SECONDS), page.evaluate(CUT)
                bench.wait(lambda: client.status.held or not client.status.running)
            bench.session.spin(1.0 if pages else SECONDS)
            pause = moved_at() - cut if pages else pause
            stamps = np.array([read_stamp(each) for each in heard[0]])
            busy.result()
            page.close()
            client.stop()
            bench.session.spin(1.0)
            client.mess()
            bench.session.spin(2.0)
            return frames, pause, np.diff(stamps[(began < stamps) & (stamps < began + SECONDS)])

        kinds = {0: "None", 1: "One", 1 + BUSY_PAGES: f"One, and {BUSY_PAGES} busy ones"}
        found = [{pages: trial(pages) for pages in kinds} for _ in range(trials)]
    for pages, title in kinds.items():
        frames, pauses, steps = zip(*(each[pages] for each in found), strict=True)
        seen = [f"{np.mean(frames):.1f}", f"{max(pauses):.2f} s"] if pages else ["–", "–"]
        gaps = np.quantile(np.concatenate(steps), [0.99, 1])
        yield [model, title, *seen, *(f"{1000 * gap:.0f} ms" for gap in gaps)]


async def _keep_busy(link: str, pages: int, objects: int, until: float) -> None:
    """Pages that take every frame, and ask for a preview and a check of a drawing at each."""
    asked = {"preview": {}, "check": {"poses": [[k % 10, k // 10, 0] for k in range(objects)]}}

    async def page(session: aiohttp.ClientSession) -> None:
        async with session.ws_connect(f"{link}socket", origin=link.rstrip("/")) as socket:
            await socket.send_str("")
            while time.time() < until:
                if "frame" in await socket.receive_json():
                    await socket.send_str("seen")
                    for action, values in asked.items():
                        await socket.send_json({"id": 1, "do": action, "with": values})

    async with aiohttp.ClientSession() as session:
        await asyncio.gather(*(page(session) for _ in range(pages)))
