"""The page in headless Chromium, against the node, the simulated room and the console as processes.

What the room does is read through a client of the test's own. Set PPD_SCREENSHOTS to a folder to
keep a picture of each screen.

The page and the client both lag the room by any amount, and a page that stalls pauses its run. So
every step waits for its effect, and presses Resume if it has to.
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
import yaml

pytest.importorskip("rclpy")
pytest.importorskip("playwright")

from bench import PATIENCE, Bench
from geometry_msgs.msg import Point, Pose, PoseArray
from nav_msgs.msg import OccupancyGrid
from playwright.sync_api import expect

from ppd_ros.ros.client import Client
from ppd_ros.ros.isolation import simulated_namespace
from ppd_ros.scene.poses import rotated, wrap
from ppd_ros.scene.tables import read_layouts

SECRET = "sixteen characters or more"
HELD = "on request|lost contact"
SCREENS = {
    "phone": {"viewport": {"width": 375, "height": 700}, "has_touch": True, "is_mobile": True},
    "desk": {"viewport": {"width": 1280, "height": 800}},
}
# A link that goes silent without closing, as Wi-Fi does.
CUTTABLE = """
const send = WebSocket.prototype.send;
WebSocket.prototype.send = function (data) { if (!window.cut) send.call(this, data); };
"""
# How many elements match once the page has handled an event, before any frame can come.
COUNT_AFTER = """([event, selector]) => void (window.counted = new Promise(done =>
  addEventListener(event, () => done(document.querySelectorAll(selector).length), {once: true})))"""
# Keeps every form that an element takes, however briefly.
WATCH = """element => new MutationObserver(() => (element.forms ??= []).push(element.outerHTML))
  .observe(element, {attributes: true, childList: true})"""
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
        room = SimpleNamespace(bench=bench, scene=scene, layouts=folder / "layouts.csv", views=0)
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
        room.client.watch(lambda view: vars(room).update(view, views=room.views + 1))
        room.crowd = bench.node.create_publisher(PoseArray, "tidy/people", 1)
        room.grid = bench.node.create_publisher(OccupancyGrid, "tidy/grid", 1)
        bench.wait(lambda: room.views)
        yield room
        assert "Traceback" not in console.output()


def clear(room):
    """Whatever a test has left behind, even one that failed."""
    room.client.stop()

    def cleared():
        room.crowd.publish(crowd_at())
        room.grid.publish(OccupancyGrid())
        return not (room.people or any(room.floor.values()))

    for zone in room.floor["zones"]:
        room.client.lift(zone)
    room.bench.wait(lambda: time.sleep(0.05) or cleared())


def crowd_at(*points):
    crowd = PoseArray(poses=[Pose(position=Point(x=x, y=y)) for x, y in points])
    crowd.header.frame_id = "map"
    return crowd


@pytest.fixture
def crawling(room, rooms, tmp_path):
    """The node gets a scene with slow bases, so that a run outlasts all that is done to it."""
    scene = yaml.safe_load((rooms / "dining" / "scene.yaml").read_text())
    for kind in scene["types"].values():
        kind["max_speed"] = 0.08
    (tmp_path / "scene.yaml").write_text(yaml.safe_dump(scene))
    room.client.load(scene=tmp_path / "scene.yaml")
    yield
    room.client.load(scene="")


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
        self.point_at(self.spot(name, plan))

    def point_at(self, spot):
        pointer = self.page.touchscreen.tap if self.screen == "phone" else self.page.mouse.click
        pointer(*spot)

    def forms(self, watched):
        return self(watched).evaluate("element => element.forms ?? []")

    def count_after(self, event, selector, act):
        self.page.evaluate(COUNT_AFTER, [event, selector])
        act()
        return self.page.evaluate("window.counted")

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

    def pause(self):
        """Where the run has paused by itself just before, the button is off."""
        client = self.room.client
        while client.status.reason != "on request":
            self.until_moving()
            self.point_at(self.middle("#pause"))
            self.until(lambda: client.status.held and re.search(HELD, client.status.reason))

    def stands(self):
        def still():
            before, views = np.array(self.room.poses)[:, :2], self.room.views
            self.until(lambda: self.room.views > views + 6)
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
    clear(room)
    assert errors == []


def test_input_is_drawn_at_once_and_no_button_is_replaced_while_it_is_pressed(page):
    page.press("Teach")
    expect(page("#draw")).to_be_visible()
    assert page.count_after("click", "#drawing .object", lambda: page.press("Draw a layout")) == 7
    chosen = "#drawing .chosen"
    assert page.count_after("click", chosen, lambda: page.press("Choose every chair")) == 6
    assert page.count_after("pointerup", chosen, lambda: page.tap("table_1", "#drawing")) == 1
    page("#tray").get_by_role("button", name="Choose every chair").hover()
    page.page.mouse.down()
    page.page.keyboard.press("Delete")  # which changes the tray
    expect(page("#drawing .object")).to_have_count(6)
    assert page.count_after("click", chosen, page.page.mouse.up) == 6
    expect(page("#tray")).to_contain_text("table: 0 of 1")


def test_a_layout_is_drawn_saved_learned_and_driven_to(page, room):
    """Each screen draws the chairs a little farther from the table than the last."""
    label = f"<b>Ring</b> & {page.screen}"
    radius = {"phone": 1.3, "desk": 1.45}[page.screen]
    page.press("Teach")
    page.look("teach")
    page.press("Draw a layout")
    expect(page("#save-button")).to_be_enabled()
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
    expect(page("#pattern")).to_be_hidden()

    page.tap("table_1", "#drawing")
    expect(page("#drawing .chosen")).to_have_count(1)
    arm = (handle := page.middle("#drawing .handle")) - table
    page.drag(handle, table + rotated(arm, -np.radians(30)))  # y is down on a screen
    page.press("Turn right")
    page.press("Ring")
    page.enter("Radius (m)", radius)
    page.look("ring")
    turned = np.radians(15) * (round(np.degrees(room.poses[0][2]) / 15) + 1)
    page.page.reload()  # a crash of the browser loses no drawing
    page.press("Teach")
    page.press("Go on with your drawing")
    page.enter("Name of the drawn layout", label)
    page.press("Save")
    expect(page("#saved button").filter(has_text=label)).to_contain_text("not learned yet")
    saved = read_layouts(room.layouts, room.scene)
    drawn = saved.poses[saved.labels.index(label)]
    assert np.linalg.norm(drawn[1:, :2] - drawn[0, :2], axis=1) == pytest.approx(radius, abs=1e-3)
    assert abs(wrap(drawn[0, 2] - turned)) < 1e-3

    page("#learning-progress").evaluate(WATCH)
    page.press("Train")
    page.until(lambda: any("hidden" not in form for form in page.forms("#learning-progress")))
    page.look("training")
    expect(page("#use")).to_be_visible()
    page.look("trained")
    page.press("Use it")
    expect(page("#subline")).to_contain_text(f"to tidy to {label}")
    page.until(lambda: {"around", "sides", label} <= room.client.room["layouts"].keys())
    expect(page("#live .places .object")).to_have_count(7)
    page.look("ready")

    page.start()
    page("#subline").evaluate(WATCH)
    page.until(lambda: not room.client.status.running, pressing="#resume")
    expect(page.headline).to_have_text(f"Tidy: {label}")
    page.stands()
    page.look("tidy")
    assert not any("coming to rest" in form for form in page.forms("#subline"))
    apart = np.array(room.poses)[:, None, :2] - drawn[:, :2]
    assert np.linalg.norm(apart, axis=-1).min(axis=0).max() < 0.06


def test_trouble_and_people_are_shown_and_the_room_is_saved_as_it_stands(page, room):
    people = page("#live .people circle")
    page.until(lambda: room.crowd.publish(crowd_at((0.6, 0.6))) or people.count())
    room.process.send_signal(signal.SIGSTOP)
    try:
        expect(page("#troubles")).to_contain_text("Each is out of sight. Uncover its marker")
        expect(page("#live .badges .trouble")).to_have_count(7)
        expect(page("#start")).to_be_disabled()
        page.look("trouble")
    finally:
        room.process.send_signal(signal.SIGCONT)
    page.until(lambda: room.crowd.publish(crowd_at()) or not people.count())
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
    expect(page.headline).to_have_text("Keep out")
    page.drag(corner + size * [0.2, 0.8], corner + size * [0.8, 0.2])
    page.until(lambda: room.floor["keep_out"])
    assert room.floor["zones"]["zone 1"] == pytest.approx([1.2, 1.0, 4.8, 4.0], abs=0.1)
    expect(page("#troubles")).to_contain_text("A keep-out zone is in the way. Lift it")
    bag = OccupancyGrid(data=[100] * 9)
    bag.header.frame_id, bag.info.resolution, bag.info.width, bag.info.height = "map", 0.1, 3, 3
    bag.info.origin.position.x, bag.info.origin.position.y = 5.5, 4.5
    page.until(lambda: room.grid.publish(bag) or page("#live .obstacles path").count())
    page.look("zone")
    page.press("Lift zone 1")
    page.until(lambda: room.grid.publish(OccupancyGrid()) or not any(room.floor.values()))
    expect(page("#live .keep-out path")).to_have_count(0)
    expect(page("#troubles")).not_to_contain_text("keep-out")


def test_pinning_pausing_losing_the_connection_and_stopping(crawling, page, room):
    """It leaves the objects wherever the run was stopped, so tests that need space come first."""
    client = room.client
    page.stands()
    before = np.array(room.poses)
    page.press("Make a mess of the simulated room")
    page.until(lambda: np.abs(np.array(room.poses) - before)[:, :2].max() > 0.5)
    page.press("sides", "#layouts")
    for name, role in [("table_1", "Pinned"), ("chair_2", "Absent")]:
        # The picture may still be that from before the mess.
        page.until(lambda name=name: page.tap(name) or page("#object-name").inner_text() == name)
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
    page.pause()
    expect(page("#subline")).to_contain_text("Press Resume")
    page.stands()
    page.look("paused")
    page.press("Resume")
    page.until_moving()

    page.page.evaluate("window.cut = true")
    page.until(lambda: client.status.held and "lost contact" in client.status.reason)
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


def test_without_the_secret_a_page_is_shown_nothing(browser, room):
    with browser.new_context() as context:
        context.set_default_timeout(1000 * PATIENCE)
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
