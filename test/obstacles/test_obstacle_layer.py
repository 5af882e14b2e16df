"""Scans and grids to obstacles, in a room at rest. Shapely casts the rays."""

import math

import numpy as np
import pytest
import shapely
from plain_messages import grid, scan
from small_rooms import kind, scene_of

from ppd_ros.errors import PpdError
from ppd_ros.obstacles.alignment import align
from ppd_ros.obstacles.floor import free_floor
from ppd_ros.obstacles.outlines import outlines
from ppd_ros.obstacles.scans import read_scan
from ppd_ros.obstacles.settings import ObstacleSettings, ScanSettings, Senses
from ppd_ros.scene.poses import compose
from ppd_ros.sensing.messages import StampedPose
from ppd_ros.sensing.rigid import Rigid
from ppd_ros.supervisor.supervisor import Supervisor

FLOOR = shapely.Polygon([(0, 0), (6, 0), (6, 3), (4, 3), (4, 4), (0, 4)])
SCENE = scene_of(kind("cart", (0.6, 0.4)), kind("stool", 0.2), floor=FLOOR)
POSES = np.array([[1.0, 1.2, 0.4], [4.5, 1.0, -2.0]])
BAG = shapely.box(2.4, 2.0, 2.8, 2.3)
OWN = "cart_0/scan"


class Room:
    def __init__(self, room=None, **settings):
        senses = Senses(ObstacleSettings(**room or {}), (ScanSettings(**settings),) * 2)
        self.supervisor = Supervisor(SCENE, senses=senses)
        self.layer, self.time, self.rng = self.supervisor.obstacles, 1.0, np.random.default_rng(0)
        self.wait(1.0)

    def wait(self, seconds, messages=lambda: {}):
        for step in range(round(seconds / 0.05)):
            self.time += 0.05
            for index, pose in enumerate(POSES + self.rng.normal(0, 0.002, POSES.shape)):
                sensed = StampedPose(self.time, "map", Rigid.from_planar(*pose))
                self.supervisor.sources.accept(index, sensed, self.time)
            for topic, message in messages().items() if step % 2 == 0 else ():
                self.layer.receive(topic, message, self.time)
            self.supervisor.step(self.time)

    def cast(self, things, at=POSES[0], side=1, frame="cart_0"):
        angles = at[2] + side * np.linspace(-np.pi, np.pi, 180, endpoint=False)
        ends = at[:2] + 9 * np.column_stack([np.cos(angles), np.sin(angles)])
        rays = shapely.linestrings([[at[:2], end] for end in ends])
        stool = shapely.Point(POSES[1, :2]).buffer(0.2)
        hits = shapely.intersection(rays, shapely.union_all([FLOOR.boundary, stool, *things]))
        ranges = shapely.distance(shapely.Point(at[:2]), hits)
        return scan(ranges + self.rng.normal(0, 0.01, 180), frame, self.time)

    def link(self, parent, child, pose):
        self.supervisor.sources.each[0].tree.add(StampedPose(0.0, parent, pose, child), static=True)

    @property
    def found(self):
        return shapely.union_all([each.shape for each in self.layer.each])

    @property
    def fault(self):
        return self.supervisor.forbidden(self.time)

    def assert_sees(self, thing):
        assert self.found.intersects(thing) and self.found.within(thing.buffer(0.08))
        assert self.found.length > 0.5 * thing.length


def test_ranges_follow_rep_117():
    given = [1.0, math.inf, -math.inf, math.nan, 0.0, 0.05, 8.0, 9.0]
    wanted = [1.0, math.inf, 0.1, math.nan, math.nan, math.nan, math.inf, math.nan]
    np.testing.assert_allclose(read_scan(scan(given)).ranges, wanted)


def test_a_thing_is_marked_steadily_kept_while_hidden_and_forgotten_when_rays_pass():
    room = Room()
    room.wait(1.0, lambda: {OWN: room.cast([])})
    assert not room.layer.each
    room.wait(3.0, lambda: {OWN: room.cast([BAG])})
    room.assert_sees(BAG)
    before = room.layer.each
    room.wait(2.0, lambda: {OWN: room.cast([BAG])})
    assert room.layer.each is before and not len(room.supervisor.people)
    room.wait(1.0, lambda: {OWN: room.cast([shapely.box(1.7, 1.2, 1.8, 2.2)])})
    assert room.found.intersects(BAG)
    room.wait(2.0, lambda: {OWN: room.cast([])})
    assert not room.layer.each


@pytest.mark.parametrize("by", ["parameter", "tf"])
def test_a_lidar_that_is_off_centre_upside_down_and_sees_its_own_base(by):
    mount = (0.2, 0.05, 1.0)
    room = Room(mount=mount, upside_down=True) if by == "parameter" else Room()
    room.link("cart_0/base_link", "laser", Rigid.from_planar(*mount).compose(Rigid(qx=1.0, qw=0.0)))
    post = SCENE.types[0].footprint.outline(POSES[0]) & shapely.Point(0.8, 1.0).buffer(0.1)
    at = compose(POSES[0], np.array(mount))
    room.wait(1.0, lambda: {OWN: room.cast([BAG, post], at, -1, "laser")})
    room.assert_sees(BAG)


def test_a_fixed_lidar_is_awaited_and_a_higher_one_does_not_clear_what_it_saw():
    room, at = Room({"scan_topics": ("corner",)}), np.array([3.5, 3.8, 0.3])
    assert "no scan has come on corner" in room.fault
    room.link("map", "low", Rigid.from_planar(*at))
    room.link("cart_0/base_link", "high", Rigid(z=0.5))
    cart = SCENE.types[0].footprint.outline(POSES[0])
    room.wait(1.0, lambda: {"corner": room.cast([BAG, cart], at, frame="low")})
    assert not room.fault
    room.wait(1.0, lambda: {OWN: room.cast([], frame="high")})
    room.assert_sees(BAG)
    assert "the scans on corner have stopped" in room.fault


def test_a_thing_that_moves_is_a_person_and_leaves_no_trail():
    room, misses = Room(), []
    began = room.time

    def walking():
        at = np.array([2.5, 0.4 + 0.8 * (room.time - began)])
        if room.time > began + 1.0:
            ((*seen, _, speed, _),) = room.supervisor.people
            misses.append((math.dist(seen, at), speed))
            assert not room.layer.each
        return {OWN: room.cast([shapely.Point(at).buffer(0.2)])}

    room.wait(3.5, walking)
    assert np.max(misses, axis=0)[0] < 0.3 and np.median(misses, axis=0)[1] == pytest.approx(
        0.8, 0.2
    )


@pytest.mark.parametrize(
    ("topic", "message", "problem"),
    [
        (OWN, scan([1.0] * 9, frame=""), "empty frame_id"),
        (OWN, scan([1.0] * 9), "frame 'laser', which no static transform joins"),
        (OWN, scan([], "cart_0"), "has 0 rays"),
        (OWN, scan([1.0] * 360, "cart_0", angle_increment=1.0), "radians"),
        (OWN, scan([1.0] * 9, "cart_0", range_max=0.0), "range_max 0"),
        (OWN, scan([0.0] * 9, "cart_0"), "no valid range"),
        ("tidy/grid", grid([], width=40_000, height=25_000), "1,000,000,000 cells"),
        ("tidy/grid", grid([100], width=2), "1 values for 2 by 1"),
        ("tidy/keep_out", grid([100], resolution=0.0), "resolution of 0"),
        ("tidy/keep_out", grid([100], frame="odom"), "no transform joins"),
        ("tidy/keep_out", grid([100], origin=(math.nan, 0, 0)), "NaN"),
        ("tidy/keep_out", grid(np.indices((200, 200)).sum(0) % 2 * 100, resolution=0.01), "strips"),
    ],
)
def test_bad_input_forbids_motion_until_good_input_comes(topic, message, problem):
    room = Room()
    room.wait(0.1, lambda: {topic: message})
    assert problem in room.fault and topic in room.fault
    assert room.supervisor.state.word == "waiting"
    room.wait(0.1, lambda: {topic: room.cast([]) if topic == OWN else grid([])})
    assert not room.fault


def test_two_lidars_cannot_share_a_topic():
    with pytest.raises(PpdError, match="two lidars"):
        Room(topic="scan")


def test_a_costmap_gives_what_is_lethal_and_neither_a_wall_nor_an_object():
    room = Room({"grid_topics": ("costmap",)})
    assert "has not come" in room.fault
    cells = shapely.points((np.indices((90, 130))[::-1].transpose(1, 2, 0) + 0.5) * 0.05 - 0.25)
    lethal = shapely.union_all([FLOOR.boundary, BAG, shapely.Point(POSES[1, :2]).buffer(0.2)])
    away = shapely.distance(cells, lethal)
    values = np.select([away < 0.03, away < 0.3, away < 0.5], [100, 99, 70], -1)
    room.wait(0.1, lambda: {"costmap": grid(values, (-0.25, -0.25, 0.0))})
    assert not room.fault and room.found.buffer(1e-6).contains(BAG)
    assert room.found.within(BAG.buffer(0.12))


def test_a_zone_may_be_turned_has_a_way_out_and_is_lifted():
    room = Room()
    room.wait(0.1, lambda: {"tidy/keep_out": grid([[100, 100, 0]], (2, 0, np.pi / 2), 1.5)})
    assert room.found.hausdorff_distance(shapely.box(0.5, 0, 2, 3)) < 0.06
    floor, cut = free_floor(SCENE, room.layer.each, POSES)
    ways = shapely.get_parts(floor.buffer(-0.37))
    assert cut and floor.bounds == FLOOR.bounds and not floor.intersects(shapely.Point(1, 2.5))
    assert any(way.contains(shapely.multipoints(POSES[:, :2])) for way in ways)
    room.supervisor.load(SCENE, None)
    room.layer = room.supervisor.obstacles
    room.wait(0.1)
    assert room.layer.each, "it outlasts a change of scene"
    room.wait(0.1, lambda: {"tidy/keep_out": grid([])})
    assert not room.layer.each


@pytest.mark.parametrize("seed", range(10))
def test_outlines_hold_every_mark_and_leave_hollows_free(seed):
    rng = np.random.default_rng(seed)
    angles = rng.uniform(0, 5, 300)
    ring = 1.5 * np.column_stack([np.cos(angles), np.sin(angles)])
    points = np.vstack([ring, rng.uniform(2, 5, (rng.integers(1, 80), 2))])
    drawn = outlines(points, [])
    assert shapely.intersects_xy(shapely.union_all(drawn), *points.T).all()
    assert shapely.distance(shapely.Point(0, 0), drawn).min() > 1.25
    assert {*map(id, outlines(points + 0.002, drawn))} & {*map(id, drawn)}


@pytest.mark.parametrize(
    ("mount", "side"), [((0, 0, 0), 1), ((0, 0, 1.6), 1), ((0.25, -0.1, 0), 1), ((0, 0, 0), -1)]
)
def test_a_wrong_mount_is_found_from_the_walls(mount, side):
    room = Room()
    room.wait(0.1, lambda: {OWN: room.cast([BAG], compose(POSES[0], np.array(mount)), side)})
    fit = align(SCENE, POSES, room.layer.lidars[OWN])
    if any(mount) or side < 0:
        assert fit.better[:4] == pytest.approx((*mount, side), abs=0.03)
    else:
        assert fit.share > 0.9 and not fit.better
