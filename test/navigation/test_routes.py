import numpy as np
import pytest
import shapely
from small_rooms import kind, scene_of

from ppd_ros.navigation.matching import match
from ppd_ros.navigation.places import survey
from ppd_ros.navigation.roadmap import Roadmap
from ppd_ros.physics.world import World

DISC = kind("disc", 0.2)


def lay_out(scene, places):
    roadmap = Roadmap(World([scene]))
    return roadmap, survey(roadmap, roadmap.world.local(np.array(places, float)))


def way_of(floor, start, end):
    roadmap, places = lay_out(scene_of(DISC, floor=floor), [end])
    corners = roadmap.follow(roadmap.world.local(np.array(start)), places.ends, places.to_go)
    return shapely.LineString([start[:2], *(roadmap.world.in_frame(c)[0, :2] for c in corners)])


@pytest.mark.parametrize("seed", range(8))
def test_a_way_keeps_the_body_off_every_obstacle_and_is_short(seed):
    centers = np.random.default_rng(seed).uniform([1.5, 1], [6.5, 5], (6, 2))
    floor = shapely.box(0, 0, 8, 6) - shapely.MultiPoint(centers).buffer(0.4, cap_style="square")
    way = way_of(floor, [0.5, 0.5, 0], [7.5, 5.5, 0])
    assert floor.contains(way.buffer(0.2))
    assert way.coords[-1] == pytest.approx((7.5, 5.5))
    assert way.length < 1.3 * np.hypot(7, 5)


def test_a_gap_that_the_shield_would_bar_is_passed_over_for_a_wider_one():
    doors = shapely.box(2, 0.78, 3, 1.22).union(shapely.box(2, 3, 3, 3.8))
    floor = shapely.box(0, 0, 5, 4) - (shapely.box(2.4, 0, 2.6, 4) - doors)
    assert way_of(floor, [1, 1, 0], [4, 1, 0]).bounds[3] > 3


def test_like_objects_are_matched_by_the_way_round_not_through_a_wall():
    scene = scene_of(DISC, DISC, floor=shapely.box(0, 0, 5, 4) - shapely.box(2.4, 0, 2.6, 3.2))
    roadmap, places = lay_out(scene, [[2.9, 0.4, 0], [2.1, 2.5, 0]])
    poses = roadmap.world.local(np.array([[2.1, 0.4, 0], [2.9, 2.5, 0]]))
    assert match(roadmap, poses, places).tolist() == [1, 0]


def test_carts_parked_side_by_side_are_entered_from_the_open_end():
    cart = kind("cart", (0.7, 0.5), "diff")
    _, places = lay_out(scene_of(*[cart] * 3), [[4.5, 1, np.pi], [4.5, 1.6, np.pi], [2, 3, 0]])
    assert (places.entries[:2, 0] < -0.5).all()
    assert places.entries[:2, 1].abs().max() < 1e-5
    assert not places.entries[2].any()


def test_matching_in_tiles_undoes_swaps_between_neighbours_in_a_large_room():
    grid = np.array([[1 + x, 1 + y, 0] for x in range(20) for y in range(16)], float)
    roadmap, places = lay_out(scene_of(*[DISC] * 320, floor=shapely.box(0, 0, 21, 17)), grid)
    swapped = np.arange(320) ^ 1
    order = match(roadmap, roadmap.world.local(grid[swapped]), places, tiled=True).numpy()
    assert sorted(order) == list(range(320))
    assert (order == swapped).mean() > 0.8


def test_routes_that_are_found_on_demand_are_the_same(monkeypatch):
    centers = np.random.default_rng(0).uniform([1.5, 1], [6.5, 5], (6, 2))
    floor = shapely.box(0, 0, 8, 6) - shapely.MultiPoint(centers).buffer(0.4, cap_style="square")
    at_once = way_of(floor, [0.5, 0.5, 0], [7.5, 5.5, 0])
    monkeypatch.setattr("ppd_ros.navigation.roadmap.EAGER", 0)
    assert way_of(floor, [0.5, 0.5, 0], [7.5, 5.5, 0]) == at_once and len(at_once.coords) > 2
