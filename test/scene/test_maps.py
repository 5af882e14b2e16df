"""Rooms from Nav2 maps."""

import numpy as np
import pytest
import shapely
import yaml
from PIL import Image, ImageDraw
from shapely import affinity

from ppd_ros.errors import PpdError
from ppd_ros.scene.scene_file import read_scene

FREE, UNKNOWN, OCCUPIED = 254, 205, 0
REST = """
format: 1
frame: map
types:
  robot: {footprint: {circle: 0.2}, drive: diff,
          max_speed: 1, max_turn_rate: 1, max_accel: 1, max_turn_accel: 1}
objects: {robot: robot}
"""


@pytest.fixture
def floor_of(tmp_path):
    def floor_of(pixels, entry="maps/map.yaml", **keys):
        (tmp_path / "maps").mkdir(exist_ok=True)
        Image.fromarray(pixels).save(tmp_path / "maps" / "map.png")
        usual = {"image": "map.png", "resolution": 0.1, "origin": [0, 0, 0], "free_thresh": 0.25}
        (tmp_path / "maps" / "map.yaml").write_text(yaml.safe_dump(usual | keys))
        (tmp_path / "scene.yaml").write_text(f"map: {entry}{REST}")
        return read_scene(tmp_path / "scene.yaml").floor

    return floor_of


def walled_room():
    """6 m by 4 m of map, with floor from (1, 0.5) to (5, 3)."""
    pixels = np.full((40, 60), UNKNOWN, np.uint8)
    pixels[9:36, 9:51] = OCCUPIED
    pixels[10:35, 10:50] = FREE
    return pixels


def cells(mask, resolution=0.1, origin=(0, 0)):
    rows, columns = np.nonzero(mask[::-1])
    x, y = origin[0] + columns * resolution, origin[1] + rows * resolution
    return shapely.box(x + 1e-9, y + 1e-9, x + resolution - 1e-9, y + resolution - 1e-9)


def same(one, other):
    return one.symmetric_difference(other).area < 1e-9


def test_straight_walls_are_kept_exactly_and_unknown_grey_is_not_floor(floor_of):
    floor = floor_of(walled_room())
    assert same(floor, shapely.box(1, 0.5, 5, 3))
    assert len(floor.exterior.coords) == 5


def test_the_origin_moves_and_turns_the_map(floor_of):
    turned = affinity.rotate(shapely.box(1, 0.5, 5, 3), 0.4, (0, 0), use_radians=True)
    expected = affinity.translate(turned, 100, -7)
    entry = "{file: maps/map.yaml, origin_yaw: apply}"
    assert same(floor_of(walled_room(), entry, origin=[100, -7, 0.4]), expected)
    entry = "{file: maps/map.yaml, origin_yaw: apply, crop: [[101, -6], [103, 0]]}"
    cropped = floor_of(walled_room(), entry, origin=[100, -7, 0.4])
    assert same(cropped, expected.intersection(shapely.box(101, -6, 103, 0)))


def test_a_turned_origin_is_refused_until_the_scene_says_what_the_localiser_does(floor_of):
    with pytest.raises(PpdError, match="map.yaml, line .*origin: has a yaw of 0.4.*origin_yaw"):
        floor_of(walled_room(), origin=[100, -7, 0.4])
    floor = floor_of(walled_room(), "{file: maps/map.yaml, origin_yaw: ignore}", origin=[9, 0, 0.4])
    assert same(floor, shapely.box(10, 0.5, 14, 3))


def test_an_obstacle_may_lie_on_the_part_of_a_map_that_is_cropped_away(floor_of):
    entry = "{file: maps/map.yaml, crop: [[1, 1], [2, 2]]}\nobstacles: "
    floor = floor_of(walled_room(), entry + "[circle: {center: [4.5, 2.5], radius: 0.2}]")
    assert same(floor, shapely.box(1, 1, 2, 2))


def test_every_encoding_gives_the_same_floor(floor_of):
    pixels = walled_room()
    white = np.where(pixels == OCCUPIED, 0, 255).astype(np.uint8)
    alpha = np.where(pixels == UNKNOWN, 0, 255).astype(np.uint8)
    raw = np.select([pixels == FREE, pixels == OCCUPIED], [0, 100], 255).astype(np.uint8)
    for image, keys in [
        (255 - pixels, {"negate": True}),
        (np.dstack([pixels] * 3), {"mode": "trinary"}),
        (np.dstack([white, alpha]), {"mode": "scale"}),
        (raw, {"mode": "raw"}),
        (pixels.astype(np.uint16) * 257, {}),
    ]:
        assert same(floor_of(image, **keys), shapely.box(1, 0.5, 5, 3))


def test_slanted_walls_have_no_staircases(floor_of):
    corners = [(30, 10), (190, 47), (160, 180), (5, 140)]
    image = Image.new("L", (200, 200), UNKNOWN)
    ImageDraw.Draw(image).polygon(corners, FREE)
    floor = floor_of(np.asarray(image))
    assert len(floor.exterior.coords) <= 24  # the cells themselves have over 250 corners
    assert floor.area > 0.98 * shapely.Polygon(corners).area * 0.01


def test_the_floor_never_enters_a_cell_that_is_not_free(floor_of):
    rng = np.random.default_rng(0)
    for _ in range(25):
        image = Image.new("L", (90, 70), FREE)
        for shade in rng.choice([UNKNOWN, OCCUPIED], 6):
            corners = rng.uniform(0, 80, 2) + rng.uniform(-14, 14, (4, 2))
            ImageDraw.Draw(image).polygon([tuple(corner) for corner in corners], int(shade))
        pixels = np.where(rng.random((70, 90)) < 0.01, OCCUPIED, image).astype(np.uint8)
        floor = floor_of(pixels)
        assert floor.is_valid
        assert not shapely.intersects(floor, cells(pixels != FREE)).any()
        assert floor.area > 0.85 * (pixels == FREE).sum() * 0.01


def test_specks_of_floor_are_dropped_and_a_second_room_is_not(floor_of):
    pixels = walled_room()
    pixels[1:6, 1:6] = FREE
    pixels[10:35, 35] = OCCUPIED
    assert same(floor_of(pixels), shapely.box(1, 0.5, 3.5, 3).union(shapely.box(3.6, 0.5, 5, 3)))


def test_clearing_takes_furniture_with_its_hidden_inside_but_no_other_unknown_cell(floor_of):
    pixels = walled_room()
    pixels[18:26, 18:28] = OCCUPIED
    pixels[19:25, 19:27] = UNKNOWN
    assert floor_of(pixels).area == pytest.approx(10 - 0.8)
    cupboard = "{circle: {center: [2.3, 1.8], radius: 0.8}}"
    across_the_wall = "{polygon: [[4, 1], [6, 1], [6, 2], [4, 2]]}"
    floor = floor_of(pixels, f"{{file: maps/map.yaml, clear: [{cupboard}, {across_the_wall}]}}")
    assert floor.contains(shapely.box(1.01, 0.51, 4.99, 2.99))
    assert floor.bounds[2] <= 5.1 + 1e-9


@pytest.mark.parametrize(
    ("entry", "keys", "message"),
    [
        ("none.yaml", {}, "scene.yaml, line 1, map: there is no file .*none.yaml"),
        ("scene.yaml", {}, "lacks image, .*expected a Nav2 map"),
        ("maps/map.png", {}, "map.png: is an image; name the map's YAML file"),
        ("maps/map.yaml", {"image": "gone.pgm"}, "map.yaml, line 2, image: there is no file"),
        ("maps/map.yaml", {"image": "map.yaml"}, "is not a whole PGM, PNG or BMP image"),
        ("maps/map.yaml", {"resolution": 50}, "50 looks like millimetres"),
        ("maps/map.yaml", {"free_thresh": 0}, "holds no cells that were seen to be free"),
        ("{file: maps/map.yaml, crop: [[20, 20], [30, 30]]}", {}, "map.crop: .*spans x 0 to 6"),
        ("{file: maps/map.yaml, crop: [[-9, -9], [-5, -5]]}", {}, "map.crop: .*spans x 0 to 6"),
        (
            "{file: maps/map.yaml, clear: [{circle: {center: [50, 1], radius: 1}}]}",
            {},
            r"map.clear\[0\]: covers no cell",
        ),
    ],
)
def test_a_mistake_in_a_map_is_named(floor_of, entry, keys, message):
    with pytest.raises(PpdError, match=message):
        floor_of(walled_room(), entry, **keys)


@pytest.mark.parametrize(
    ("header", "message"),
    [(b"P5 9000 9000 255\n", "too large"), (b"P5 100 100 255\n", "not a whole")],
)
def test_an_image_that_is_too_large_or_cut_short_is_refused(floor_of, tmp_path, header, message):
    (tmp_path / "cut.pgm").write_bytes(header + bytes(50))
    with pytest.raises(PpdError, match=message):
        floor_of(walled_room(), image="../cut.pgm")


@pytest.mark.parametrize("name", ["depot", "kobuki_lab", "small_house"])
def test_real_maps_give_most_of_their_white_cells_and_no_others(shared, tmp_path, name):
    (file,) = (shared / "data" / "maps" / name).glob("*.yaml")
    keys = yaml.safe_load(file.read_text())
    white = np.asarray(Image.open(file.parent / keys["image"])) >= FREE
    (tmp_path / "scene.yaml").write_text(f"map: {file}{REST}")
    floor = read_scene(tmp_path / "scene.yaml").floor
    shapely.prepare(floor)
    assert not shapely.intersects(floor, cells(~white, keys["resolution"], keys["origin"])).any()
    assert floor.area > 0.7 * white.sum() * keys["resolution"] ** 2
    assert shapely.get_num_coordinates(floor) < 600
