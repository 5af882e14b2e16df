"""Scene files: what they mean, how they may be spelled, and what is refused."""

import re

import numpy as np
import pytest
import shapely

from ppd_ros.errors import PpdError
from ppd_ros.scene.scene import Response
from ppd_ros.scene.scene_file import read_scene, scene_from_text, scene_to_text

SCENE = """\
format: 1
frame: map
room: [[0, 0], [6.5, 0], [6.5, 4.25], [0, 4.25]]
clearance: 0.04
obstacles:
  - polygon: [[0, 0], [1, 0], [1, 2], [0, 2]]
  - circle: {center: [4, 2.5], radius: 0.25}
types:
  cart:
    footprint: {box: [0.7, 0.5]}
    drive: diff
    symmetry: 2
    max_speed: 0.5
    max_reverse_speed: 0
    max_turn_rate: 1.5
    max_accel: 1.25
    max_turn_accel: 3
    tolerance: {position: 0.1, yaw: 0.2}
  chair:
    footprint:
      parts:
        - {circle: 0.2, height: [0, 0.45]}
        - {box: [0.4, 0.1], offset: [-0.2, 0, 1.5708], height: [0.45, 0.9]}
    drive: omni
    max_speed: 0.4
    max_turn_rate: 1
    max_accel: 1
    max_turn_accel: 2
objects:
  cart_1: cart
  chair_1: chair
  chair_2: chair
bases:
  chair_2: {gain: [0.9, 1.1, 1], delay: 0.05, lag: 0.08}
"""


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "scene.yaml").write_bytes(text.encode())
        return read_scene(tmp_path / "scene.yaml")

    return read


def test_every_key_reaches_the_scene(read):
    scene = read(SCENE)
    cart, chair, twin = scene.types
    assert (scene.frame, scene.names, scene.clearance) == (
        "map",
        ("cart_1", "chair_1", "chair_2"),
        0.04,
    )
    assert chair is twin
    assert (cart.drive, cart.symmetry, cart.max_reverse_speed) == ("diff", 2, 0)
    assert (cart.max_speed, cart.max_turn_rate, cart.max_accel) == (0.5, 1.5, 1.25)
    assert (cart.max_turn_accel, cart.position_tolerance, cart.yaw_tolerance) == (3, 0.1, 0.2)
    assert (chair.symmetry, chair.max_reverse_speed, chair.position_tolerance) == (1, 0.4, 0.05)
    assert scene.responses == (Response(), Response(), Response((0.9, 1.1, 1.0), 0.05, 0.08))
    assert scene.floor.area == pytest.approx(6.5 * 4.25 - 2 - np.pi * 0.25**2, abs=0.005)


def test_a_part_is_turned_about_its_own_middle_and_then_moved(read):
    seat, back = read(SCENE).types[1].footprint.parts
    assert (seat.radius, seat.heights, back.heights) == (0.2, (0, 0.45), (0.45, 0.9))
    bounds = shapely.Polygon(back.vertices).bounds
    assert bounds == pytest.approx((-0.25, -0.2, -0.15, 0.2), abs=1e-5)


@pytest.mark.parametrize("radius", [0.002, 0.05, 0.25, 1.4])
def test_the_floor_keeps_out_of_a_round_obstacle_by_at_most_five_millimetres(read, radius):
    floor = read(SCENE.replace("radius: 0.25", f"radius: {radius}")).floor
    distances = np.linalg.norm(shapely.get_coordinates(floor.interiors[0]) - [4, 2.5], axis=1)
    assert floor.distance(shapely.Point(4, 2.5)) >= radius - 1e-12
    assert distances.max() <= radius + 0.005 + 1e-12


def decimal_commas(text):
    return re.sub(r"(\d)\.(\d)", r"\1,\2", text)


SPELLINGS = {
    "byte-order mark": lambda text: "\ufeff" + text,
    "Windows line ends": lambda text: text.replace("\n", "\r\n"),
    "title": lambda text: "The dining room, ground floor\n" + text,
    "fence": lambda text: f"```yaml\n{text}```\n",
    "empty lines": lambda text: text.replace("\n", "  \n\n"),
    "capital keys": lambda text: re.sub(r"max_\w+|room|box|drive", lambda m: m[0].upper(), text),
    "capital values": lambda text: text.replace("omni", "Omni").replace(": cart", ": CART"),
    "spaces in keys": lambda text: text.replace("max_speed:", "max speed :"),
    "no spaces in lists": lambda text: re.sub(r", (?=[-\d])", ",", text),
    "no-break spaces": lambda text: text.replace(": ", ":\xa0"),
    "exponents": lambda text: text.replace("0.04", "4e-2"),
    "decimal commas": decimal_commas,
    "semicolons": lambda text: decimal_commas(re.sub(r"(?<=\d), (?=[-\d])", "; ", text)),
    "closed outline": lambda text: text.replace("[0, 4.25]]", "[0, 4.25], [0, 0]]"),
    "leading slash": lambda text: text.replace("frame: map", "frame: /map"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_other_spellings_read_the_same(read, spelling):
    assert scene_to_text(read(SPELLINGS[spelling](SCENE))) == scene_to_text(read(SCENE))


def test_types_may_share_limits_through_an_anchor(read):
    text = SCENE.replace("  cart:\n", "  cart: &cart\n").replace(
        "objects:\n", "  fast: {<<: *cart, max_speed: 2}\nobjects:\n  no: fast\n"
    )
    scene = read(text)
    assert (scene.names[0], scene.types[0].max_speed, scene.types[0].max_accel) == ("no", 2, 1.25)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("max_speed: 0.5", "max_sped: 0.5", r"line 13, types.cart.max_sped: .*mean max_speed\?"),
        ("    drive: diff\n", "", "types.cart: lacks drive"),
        ("drive: diff", "drive: ackermann", "'ackermann' is unknown; valid: omni, diff, car"),
        ("drive: diff", "drive: car", "a car needs min_turning_radius"),
        ("drive: diff", "drive: car\n    min_turning_radius: 75", "centimetres"),
        ("drive: diff", "drive: diff\n    min_turning_radius: 1", "only a type with `drive: car`"),
        ("chair_2: chair", "chair_1: chair", "line 32, objects.chair_1: .*twice, first on line 31"),
        ("chair_2: chair", "CHAIR_1: chair", "given twice"),
        ("chair_2: chair", "chair_2: stool", "'stool' is unknown; valid: cart, chair"),
        ("cart_1: cart", "cart-1: cart", "'cart-1' cannot be part of a ROS topic"),
        ("  chair_2: {gain", "  sofa: {gain", "unknown object 'sofa'"),
        ("format: 1", "format: 2", "format: '2' is unknown; valid: 1"),
        ("max_speed: 0.5", "max_speed: .nan", "'.nan' is not a number"),
        ("max_speed: 0.5", "max_speed: -1", "-1 is out of range; valid: 0.001 to 10 m/s"),
        ("max_speed: 0.5", "max_speed:", "max_speed: '' is not a number"),
        ("max_speed: 0.5", "max_speed: 500", "500 looks like millimetres"),
        ("max_turn_rate: 1.5", "max_turn_rate: 90", "90 looks like degrees"),
        ("drive: diff", "drive: omni", "only a type with `drive: diff`"),
        ("max_reverse_speed: 0", "max_reverse_speed: 0.6", "valid: 0 to 0.5"),
        ("yaw: 0.2", "yaw: 5", "tolerance.yaw: 5 looks like degrees"),
        ("1.5708", "90", "yaw 90 looks like degrees"),
        ("[-0.2, 0, 1.5708]", "[-200, 0]", "looks like millimetres"),
        ("[-0.2, 0, 1.5708]", "[0,2, 1]", "can be read in two ways"),
        ("[0.7, 0.5]", "[700, 500]", "700 looks like millimetres"),
        ("[0.7, 0.5]", "[0.7]", r"expected \[length, width\], found a list of 1"),
        ("{box: [0.7, 0.5]}", "{box: [1, 1], circle: 1}", "exactly one of box, circle"),
        ("[0.45, 0.9]", "[0.9, 0.45]", "holds no height"),
        ("symmetry: 2", "symmetry: 1.5", "not a whole number"),
        ("delay: 0.05", "delay: 50", "50 looks like milliseconds"),
        ("[6.5, 0], [6.5, 4.25]", "[6.5, 4.25], [6.5, 0]", "room: the outline crosses"),
        ("[6.5, 0], [6.5, 4.25]", "[6500, 0], [6500, 4250]", "room: .*looks like millimetres"),
        ("[6.5, 0], [6.5, 4.25], ", "", "at least 3 different corners"),
        ("center: [4, 2.5]", "center: [4000, 2500]", r"obstacles\[1\]: .*millimetres"),
        ("[1, 0], [1, 2], [0, 2]", "[0, 20], [45, 20]", r"obstacles\[0\]: .*centimetres"),
        ("center: [4, 2.5]", "center: [8, 2.5]", r"obstacles\[1\]: .*outside the room"),
        ("clearance: 0.04", "units: cm", "'cm' is unknown; valid: SI"),
        ("clearance: 0.04", "clearance: &a [*a]", r"line 4: with \*a, aliases repeat"),
        ("radius: 0.25", "radius: 20", "cover the whole room"),
        ("clearance: 0.04", "map: map.yaml", "exactly one of room, map"),
        ("    drive: diff", "\tdrive: diff", "line 11: .*spaces, not tabs"),
        ("clearance: 0.04", "clearance: " + "[" * 50 + "]" * 50, "nested more than 20 deep"),
        ("clearance: 0.04", "#" * 4_000_001, "the limit for a file of this kind is 4 MB"),
        (SCENE, "", "is empty"),
        (SCENE, "- 1\n- 2\n", "expected lines of `key: value`, found a list of 2"),
    ],
    ids=lambda value: value[:24],
)
def test_a_mistake_is_named_with_its_file_and_place(read, old, new, message):
    assert old in SCENE
    with pytest.raises(PpdError, match=f"scene.yaml.*{message}"):
        read(SCENE.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "place"),
    [
        ("[6.5, 0], [6.5, 4.25], [0, 4.25]", "[650, 0], [650, 425], [0, 425]", "room: 650 m"),
        ("position: 0.1", "position: 1", "types.cart: a tolerance of 1 m"),
        ("clearance: 0.04", "clearance: 2", "clearance: 2 m"),
        ("max_speed: 0.5", "max_speed: 5", "types.cart: a max_speed of 5 m/s"),
    ],
)
def test_what_looks_like_centimetres_is_refused_unless_the_scene_means_it(read, old, new, place):
    with pytest.raises(PpdError, match=f"scene.yaml, line .*{place}.*centimetres.*units: SI"):
        read(SCENE.replace(old, new))
    assert scene_to_text(read(SCENE.replace(old, new) + "units: SI")) != scene_to_text(read(SCENE))


def test_a_warehouse_is_not_taken_for_a_room_in_centimetres(read):
    text = SCENE.replace("[6.5, 0], [6.5, 4.25], [0, 4.25]", "[120, 0], [120, 80], [0, 80]")
    assert read(text).bounds.tolist() == [[0, 0], [120, 80]]


def test_aliases_of_aliases_are_refused_before_they_multiply(read):
    merges = "".join(f"  t{k + 1}: &t{k + 1} {{<<: [{f'*t{k}, ' * 9}]}}\n" for k in range(9))
    text = SCENE.replace("  cart:\n", "  cart: &t0\n").replace("objects:\n", merges + "objects:\n")
    with pytest.raises(PpdError, match=r"scene.yaml, line \d+: .*limit of 250,000 values"):
        read(text)


def test_a_file_that_cannot_be_read_is_named(tmp_path):
    (tmp_path / "wide.yaml").write_text(SCENE, encoding="utf-16")
    for name, message in [("none", "No such file"), ("", "directory"), ("wide.yaml", "not UTF-8")]:
        with pytest.raises(PpdError, match=message):
            read_scene(tmp_path / name)


def test_a_damaged_scene_is_read_or_refused_in_one_line(read):
    rng = np.random.default_rng(0)
    tokens = re.findall(r"[\w.]+|\W", SCENE)
    intruders = ["", "[]", "{}", "~", "*a", "&a ", "<<", "1e999", "-0", "\0", "? ", "- ", ",", ";"]
    refusals = []
    for _ in range(1000):
        damaged = list(tokens)
        damaged[rng.integers(len(tokens))] = rng.choice(intruders + tokens[::8])
        try:
            assert read("".join(damaged)).floor.is_valid
        except PpdError as error:
            refusals.append(str(error))
    assert len(refusals) > 500
    assert [text for text in refusals if "scene.yaml" not in text or "\n" in text] == []


def test_the_stored_text_loses_nothing(read):
    scene = read(SCENE.replace("[1, 0], [1, 2], [0, 2]", "[2, 0], [2.1, 5], [1.9, 5], [1.9, 0.1]"))
    again = scene_from_text(scene_to_text(scene), "model")
    assert scene.floor.geom_type == "MultiPolygon"
    assert again.floor.equals_exact(scene.floor, 0)
    assert (again.frame, again.names, again.clearance) == (scene.frame, scene.names, 0.04)
    assert again.responses == scene.responses
    assert again.types[1] is again.types[2]
    for kind, other in zip(scene.types, again.types, strict=True):
        assert {**vars(kind), "footprint": None} == {**vars(other), "footprint": None}
        for part, copy in zip(kind.footprint.parts, other.footprint.parts, strict=True):
            assert (part.radius, part.heights) == (copy.radius, copy.heights)
            np.testing.assert_array_equal(part.vertices, copy.vertices)


@pytest.mark.parametrize("text", ["", "{}", "[]", '{"types": [1], "objects": []}'])
def test_damaged_stored_text_names_its_model(text):
    with pytest.raises(PpdError, match="room.safetensors: the scene in it is damaged"):
        scene_from_text(text, "room.safetensors")
