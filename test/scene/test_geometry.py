"""Poses, footprints and overlap, against Shapely's own transforms and plain loops."""

from itertools import combinations

import numpy as np
import pytest
import shapely
from shapely import affinity

from ppd_ros.scene import overlap
from ppd_ros.scene.footprint import Footprint, Part, box, convex_pieces
from ppd_ros.scene.overlap import find_overlap, first_overlap, least_gap
from ppd_ros.scene.poses import difference, transform, wrap
from ppd_ros.scene.scene import ObjectType, Response, Scene
from ppd_ros.scene.scene_file import read_scene


def star(rng, size=1.0):
    """A simple polygon that is nearly always concave."""
    count = rng.integers(4, 14)
    angles = (np.arange(count) + rng.uniform(0, 0.8, count)) * 2 * np.pi / count
    radii = rng.uniform(0.2, 1, (count, 1)) * size
    return (np.column_stack([np.cos(angles), np.sin(angles)]) * radii)[:: rng.choice([1, -1])]


def moved(shape, pose):
    return affinity.translate(affinity.rotate(shape, pose[2], (0, 0), True), *pose[:2])


def test_wrapping_keeps_the_direction_and_lands_in_one_period():
    angles = np.random.default_rng(0).uniform(-50, 50, 1000)
    for symmetry in (1, 2, 4):
        wrapped = wrap(angles, 2 * np.pi / symmetry)
        assert np.abs(wrapped).max() <= np.pi / symmetry
        np.testing.assert_allclose(np.exp(1j * symmetry * wrapped), np.exp(1j * symmetry * angles))


def test_differences_turn_the_short_way():
    one, other = np.array([1.0, 2.0, 3.1]), np.array([0.5, 3.0, -3.1])
    np.testing.assert_allclose(difference(one, other), [0.5, -1, 6.2 - 2 * np.pi])
    assert difference(one, np.zeros(3), np.pi)[2] == pytest.approx(3.1 - np.pi)


def test_transform_agrees_with_shapely():
    rng = np.random.default_rng(1)
    for pose in rng.uniform(-7, 7, (50, 3)):
        points = star(rng)
        expected = shapely.get_coordinates(moved(shapely.multipoints(points), pose))
        np.testing.assert_allclose(transform(pose, points), expected, atol=1e-12)


def test_convex_pieces_tile_the_polygon_counter_clockwise():
    rng = np.random.default_rng(2)
    for _ in range(100):
        whole = shapely.Polygon(star(rng))
        pieces = [shapely.Polygon(each) for each in convex_pieces(shapely.get_coordinates(whole))]
        assert shapely.union_all(pieces).symmetric_difference(whole).area < 1e-8
        assert sum(piece.area for piece in pieces) == pytest.approx(whole.area)
        for piece in pieces:
            assert piece.exterior.is_ccw
            assert piece.convex_hull.area == pytest.approx(piece.area)


def test_reach_and_outline_agree_with_the_shape():
    rng = np.random.default_rng(3)
    for pose in rng.uniform(-7, 7, (30, 3)):
        corners, center = star(rng), rng.uniform(-1, 1, (1, 2))
        footprint = Footprint((*map(Part, convex_pieces(corners)), Part(center, 0.3)))
        shape = shapely.Polygon(corners).union(shapely.Point(center[0]).buffer(0.3, 64))
        farthest = np.linalg.norm(shapely.get_coordinates(shape), axis=1).max()
        assert footprint.reach == pytest.approx(farthest, abs=1e-4)
        assert footprint.outline(pose).symmetric_difference(moved(shape, pose)).area < 2e-3


def random_scene(rng):
    footprints = [
        [Part(np.zeros((1, 2)), 0.3)],
        [Part(piece) for piece in convex_pieces(star(rng, 0.8))],
        [Part(box(1.6, 0.9), 0, (0.6, 0.7)), Part(np.array([[0.5, 0.2]]), 0.1, (0, 0.6))],
        [Part(box(0.5, 0.5), 0, (0, 0.6))],
    ]
    kinds = [ObjectType("", Footprint(tuple(p)), "omni", 1, 1, 1, 1, 1) for p in footprints]
    types = tuple(kinds[index] for index in rng.integers(4, size=5))
    floor = shapely.box(95, -5, 105, 5).difference(shapely.box(99, -1, 101, 1))
    return Scene("map", floor, tuple("abcde"), types, (Response(),) * 5)


def gap_by_loops(scene, poses):
    shapes = [
        (index, part, moved(shapely.multipoints(part.vertices).convex_hull, pose))
        for index, (kind, pose) in enumerate(zip(scene.types, poses, strict=True))
        for part in kind.footprint.parts
        if not np.isnan(pose[0])
    ]
    solid = shapely.box(0, -100, 200, 100).difference(scene.floor)
    gaps = [solid.distance(shape) - part.radius for _, part, shape in shapes]
    for (i, one, shape), (j, other, second) in combinations(shapes, 2):
        if i != j and max(one.heights[0], other.heights[0]) < min(one.heights[1], other.heights[1]):
            gaps.append(shape.distance(second) - one.radius - other.radius)
    return min(gaps, default=np.inf)


def test_gaps_and_overlaps_agree_with_plain_loops(monkeypatch):
    monkeypatch.setattr(overlap, "BATCH", 35)
    rng = np.random.default_rng(4)
    for _ in range(12):
        scene = random_scene(rng)
        poses = rng.uniform(-4.7, 4.7, (40, 5, 3)) + [100, 0, 0]
        poses[rng.random((40, 5)) < 0.2] = np.nan
        gaps = np.array([gap_by_loops(scene, sample) for sample in poses])
        assert [find_overlap(scene, sample) is None for sample in poses] == list(gaps > 0)
        assert least_gap(scene, poses[gaps > 0]) == pytest.approx(gaps[gaps > 0].min())
        assert least_gap(scene, poses) <= 0
        order = np.argsort(gaps <= 0, kind="stable")
        assert first_overlap(scene, poses[order])[0] == (gaps > 0).sum()


def test_a_seat_passes_under_a_table_top_but_not_its_back_nor_through_a_leg(rooms):
    scene = read_scene(rooms / "kitchen" / "scene.yaml")

    def with_chair_at(x, y):
        return find_overlap(scene, np.array([[3, 2, 0], [x, y, np.pi / 2], *[[np.nan] * 3] * 3]))

    assert with_chair_at(3, 1.7) is None
    assert "table" in with_chair_at(3, 1.8)
    assert "chair_1" in with_chair_at(3.5, 1.7)
