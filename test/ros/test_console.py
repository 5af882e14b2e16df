"""The page in headless Chromium, against the node, the simulated room and the console as processes.

What the room does is read through a client of the test's own. Set PPD_SCREENSHOTS to a folder to
keep a picture of each screen.
"""

import csv
import os
import re
import signal
import time
from contextlib import ExitStack
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("rclpy")
pytest.importorskip("playwright")

from bench import PATIENCE, Bench
from geometry_msgs.msg import Pose, PoseArray
from nav_msgs.msg import OccupancyGrid
from playwright.sync_api import expect

from ppd_ros.ros.client import Client
from ppd_ros.ros.isolation import simulated_namespace
from ppd_ros.scene.poses import rotated, wrap
from ppd_ros.scene.tables import read_layouts

SECRET = "sixteen characters or more"
SCREENS = {
    "phone": {"viewport": {"width": 375, "height": 700}, "has_touch": True, "is_mobile": True},
    "desk": {"viewport": {"width": 1280, "height": 800}},
}
# A link that goes silent without closing, as Wi-Fi does.
CUTTABLE = """
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (data) { if (!window.cut) send.call(this, data); };
"""
expect.set_options(timeout=1000 * PATIENCE)


@pytest.fixture(scope="module")
def room(browser, private_domain, dining, tmp_path_factory):
    folder, (scene, mess) = tmp_path_factory.mktemp("console"), dining
    rows = [["0", name, *pose] for name, pose in zip(scene.names, mess.tolist(), strict=True)]
    with (folder / "starts.csv").open("w") as file:
        csv.writer(file).writerows([["run", "object", "x", "y", "yaw"], *rows])
    with ExitStack() as stack:
        bench = Bench(stack, simulated_namespace(f"console_{os.getpid()}"))
        stack.enter_context(pytest.MonkeyPatch.context()).setenv("PPD_CONSOLE_SECRET", SECRET)
        room = SimpleNamespace(bench=bench, scene=scene, layouts=folder / "layouts.csv", poses=None)
        bench.start_node(
            "tidy_node", model="dining", layouts_file=room.layouts, people_timeout=3600
        )
        room.process = bench.start_node("room_node", model="dining", starts=folder / "starts.csv")
        console = bench.ppd(
            "console", "--namespace", bench.namespace, "--port", 0, "--minutes", 0.02
        )
        bench.wait(lambda: re.search(r"http://\S+\n", console.output()))
        room.link = re.search(r"http://\S+", console.output())[0]
        room.client = stack.enter_context(Client(bench.namespace, PATIENCE))
        room.client.watch(vars(room).update)
        yield room
        assert "Traceback" not in console.output()


class Page:
    """A person at one screen."""

    def __init__(self, page, screen, room):
        self.page, self.screen, self.room = page, screen, room
        self.headline = page.locator("#headline")

    def __call__(self, selector):
        return self.page.locator(selector)

    def press(self, name, within="body"):
        button = self(within).get_by_role("button", name=name, exact=True)
        button.tap() if self.screen == "phone" else button.click()

    def spot(self, name, plan="#live"):
        return self.middle(f'{plan} .objects [data-name="{name}"]')

    def middle(self, selector):
        box = self(selector).bounding_box()
        return np.array([box["x"] + box["width"] / 2, box["y"] + box["height"] / 2])

    def tap(self, name, plan="#live"):
        pointer = self.page.touchscreen.tap if self.screen == "phone" else self.page.mouse.click
        pointer(*self.spot(name, plan))

    def drag(self, start, end):
        way = np.linspace(start, end, 4).tolist()
        if self.screen == "desk":
            self.page.mouse.move(*way[0])
            self.page.mouse.down()
            self.page.mouse.move(*way[-1], steps=3)
            return self.page.mouse.up()
        touches = [("touchMove", [{"x": x, "y": y}]) for x, y in way]
        session = self.page.context.new_cdp_session(self.page)
        for kind, points in [("touchStart", touches[0][1]), *touches[1:], ("touchEnd", [])]:
            session.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    def enter(self, label, value):
        self.page.get_by_label(label, exact=True).fill(str(value))
        self.page.get_by_label(label, exact=True).blur()

    def until(self, condition, pressing=None):
        """On a loaded machine a start may be refused, or the page may stall and lose its run."""
        deadline = time.monotonic() + PATIENCE
        while not condition():
            assert time.monotonic() < deadline, (self.room.client.status, self("body").inner_text())
            if pressing:
                self(pressing).evaluate_all("all => all.forEach(b => b.hidden || b.click())")
            self.page.wait_for_timeout(100)

    def start(self):
        client, before = self.room.client, self.room.client.status.run
        self.press("Start")
        self.until(lambda: client.status.run != before, pressing="#start")
        self.until_moving()

    def until_moving(self):
        before = np.array(self.room.poses)[:, :2]
        self.until(
            lambda: np.abs(np.array(self.room.poses)[:, :2] - before).max() > 0.04, "#resume"
        )

    def stands(self):
        def still():
            before = np.array(self.room.poses)[:, :2]
            self.page.wait_for_timeout(300)
            return np.abs(np.array(self.room.poses)[:, :2] - before).max() < 0.01

        self.until(still)

    def look(self, name):
        """On every screen, Pause and Stop are in sight and nothing is too wide."""
        for button in ("#pause", "#stop"):
            expect(self(button)).to_be_in_viewport(ratio=1)
        assert self("aside").evaluate("panel => panel.scrollWidth <= panel.clientWidth")
        if folder := os.environ.get("PPD_SCREENSHOTS"):
            self.page.screenshot(path=f"{folder}/{self.screen}-{name}.png")


@pytest.fixture(params=SCREENS)
def page(request, browser, room):
    errors = []
    with browser.new_context(**SCREENS[request.param]) as context:
        context.set_default_timeout(1000 * PATIENCE)
        context.add_init_script(CUTTABLE)
        context.on("weberror", lambda error: errors.append(error.error))
        context.on("request", lambda asked: room.link[:20] in asked.url or errors.append(asked.url))
        page = Page(context.new_page(), request.param, room)
        page.page.goto(room.link)
        expect(page("#start")).to_be_enabled()
        yield page
    room.client.stop()
    assert errors == []


def test_a_layout_is_drawn_saved_learned_and_driven_to(page, room):
    """Each screen draws the chairs a little farther from the table than the last."""
    label = f"<b>Ring</b> & {page.screen}"
    radius = {"phone": 1.3, "desk": 1.45}[page.screen]
    page.press("Teach")
    page.look("teach")
    page.press("Draw a layout")
    table, chair = (page.spot(name, "#drawing") for name in ("table_1", "chair_1"))
    page.drag(chair, table)
    expect(page("#drawing .touching")).to_have_count(2)
    expect(page("#save-button")).to_be_disabled()
    page.look("overlap")
    page.press("Undo")
    expect(page("#drawing .touching")).to_have_count(0)
    assert page.spot("chair_1", "#drawing") == pytest.approx(chair, abs=2)

    page.press("Choose every chair")
    page.press("Rows")
    page.enter("In each row", 6)
    page.look("rows")
    spots = np.array([page.spot(f"chair_{k}", "#drawing") for k in range(1, 7)])
    assert np.linalg.svd(spots - spots.mean(axis=0))[1][1] < 3  # px from one line
    page.press("Undo")

    page.tap("table_1", "#drawing")
    expect(page("#drawing .handle")).to_be_visible()
    arm = (handle := page.middle("#drawing .handle")) - table
    page.drag(handle, table + rotated(arm, -np.radians(30)))  # y is down on a screen
    page.press("Turn right")
    page.press("Ring")
    page.enter("Radius (m)", radius)
    page.look("ring")
    turned = room.poses[0][2] + np.radians(15)
    page.page.reload()  # a crash of the browser loses no drawing
    page.press("Teach")
    page.press("Go on with your drawing")
    page.enter("Name of the drawn layout", label)
    page.press("Save")
    expect(page("#saved button").filter(has_text=label)).to_contain_text("not learned yet")
    saved = read_layouts(room.layouts, room.scene)
    drawn = saved.poses[saved.labels.index(label)]
    assert np.linalg.norm(drawn[1:, :2] - drawn[0, :2], axis=1) == pytest.approx(radius, abs=1e-3)
    assert abs(wrap(drawn[0, 2] - turned)) < 0.05

    page.press("Train")
    expect(page("#learning-progress")).to_be_visible()
    page.look("training")
    expect(page("#use")).to_be_visible()
    page.look("trained")
    page.press("Use it")
    expect(page("#subline")).to_contain_text(f"to tidy to {label}")
    assert {"around", "sides", label} <= room.client.room["layouts"].keys()
    expect(page("#live .places .object")).to_have_count(7)
    page.look("ready")

    page.start()
    page.until(lambda: not room.client.status.running, pressing="#resume")
    expect(page.headline).to_have_text(f"Tidy: {label}")
    page.look("tidy")
    apart = np.array(room.poses)[:, None, :2] - drawn[:, :2]
    assert np.linalg.norm(apart, axis=-1).min(axis=0).max() < 0.06


def test_pinning_pausing_losing_the_connection_and_stopping(page, room):
    client = room.client
    page.stands()
    before = np.array(room.poses)
    page.press("Make a mess of the simulated room")
    page.until(lambda: np.abs(np.array(room.poses) - before)[:, :2].max() > 0.5)
    page("#layouts").get_by_role("button", name="sides").click()
    for name, role in [("table_1", "Pinned"), ("chair_2", "Absent")]:
        page.stands()
        page.tap(name)
        page.press(role)
    page.look("pinned")
    page.press("table_1: pinned ✕")
    page.press("chair: less")
    page.press("chair: less")
    expect(page("#live .places .object")).to_have_count(6)
    page.look("numbers")
    page.start()
    asked = {"label": "sides", "absent": ["chair_2"], "pinned": [], "use": "chair=4"}
    assert client.status.request.items() >= asked.items() and client.status.total == 6
    page.look("tidying")
    page.press("Pause")
    page.until(lambda: client.status.held)
    expect(page.headline).to_have_text("Paused")
    page.stands()
    page.look("paused")
    page.press("Resume")
    page.until_moving()

    page.page.evaluate("window.cut = true")
    page.until(lambda: client.status.held)
    assert "lost contact" in client.status.reason
    expect(page.headline).to_have_text("No connection")
    expect(page("#stale")).to_be_visible()
    page.look("offline")
    page.page.reload()
    expect(page("#subline")).to_contain_text("lost contact")
    page.stands()
    assert client.status.held
    page.press("Resume")
    page.until_moving()
    page.press("Stop")
    page.until(lambda: client.status.state == "stopped")
    page.stands()
    page.look("stopped")


def test_trouble_and_people_are_shown_and_the_room_is_saved_as_it_stands(page, room):
    people = room.bench.node.create_publisher(PoseArray, "tidy/people", 1)
    crowd = PoseArray(poses=[Pose()])
    crowd.header.frame_id = "map"
    crowd.poses[0].position.x = crowd.poses[0].position.y = 0.6
    page.until(lambda: people.publish(crowd) or page("#live .people circle").count())
    room.process.send_signal(signal.SIGSTOP)
    try:
        expect(page("#troubles")).to_contain_text("Each is out of sight. Uncover its marker")
        expect(page("#live .badges .trouble")).to_have_count(7)
        expect(page("#start")).to_be_disabled()
        page.look("trouble")
    finally:
        room.process.send_signal(signal.SIGCONT)
    crowd.poses = []
    page.until(lambda: people.publish(crowd) or not page("#live .people circle").count())
    expect(page("#start")).to_be_enabled()

    before = room.layouts.read_bytes() if room.layouts.exists() else b""
    page.press("Teach")
    page.enter("Name of the room as it stands", page.screen)
    page.press("Save as it stands")
    page.until(lambda: not page("#capture-name").input_value(), pressing="#capture button")
    saved = read_layouts(room.layouts, room.scene)
    assert room.layouts.read_bytes().startswith(before) and saved.labels[-1] == page.screen
    assert saved.poses[-1, :, :2] == pytest.approx(np.array(room.poses)[:, :2], abs=0.02)


def test_a_zone_is_drawn_and_lifted_and_an_obstacle_is_shown(page, room):
    floor = page("#live .floor").bounding_box()
    corner, size = (np.array([floor[a], floor[b]]) for a, b in ("xy", ("width", "height")))
    page.press("Draw a keep-out zone")
    page.drag(corner + size * [0.2, 0.8], corner + size * [0.8, 0.2])
    page.until(lambda: room.floor["keep_out"])
    assert room.floor["zones"]["zone 1"] == pytest.approx([1.2, 1.0, 4.8, 4.0], abs=0.1)
    expect(page("#troubles")).to_contain_text("A keep-out zone is in the way. Lift it")
    grids = room.bench.node.create_publisher(OccupancyGrid, "tidy/grid", 1)
    bag = OccupancyGrid(data=[100] * 9)
    bag.header.frame_id, bag.info.resolution, bag.info.width, bag.info.height = "map", 0.1, 3, 3
    bag.info.origin.position.x, bag.info.origin.position.y = 5.5, 4.5
    page.until(lambda: grids.publish(bag) or page("#live .obstacles path").count())
    page.look("zone")
    page.press("Lift zone 1")
    page.until(lambda: grids.publish(OccupancyGrid()) or not any(room.floor.values()))
    expect(page("#live .keep-out path")).to_have_count(0)
    expect(page("#troubles")).not_to_contain_text("keep-out")


def test_without_the_secret_a_page_is_shown_nothing(browser, room):
    with browser.new_context() as context:
        page = Page(context.new_page(), "desk", room)
        page.page.goto(room.link.partition("#")[0] + "#not the secret at all")
        expect(page.headline).to_have_text("This page is locked")
        assert page("#live svg").count() == 0
        page.look("locked")
        page.page.goto("about:blank")
        page.page.goto(room.link)
        page.press("Open on a phone")
        assert page("#code").evaluate("code => code.decode().then(() => code.naturalWidth)") > 20
        page.look("invitation")
