"""Fewer or more objects than the examples had, and layouts that are moved."""

import numpy as np
import pytest
import shapely
from small_rooms import kind, model_of, scene_of
from starts_file import write_starts

from ppd_ros.cli.main import main
from ppd_ros.control.controller import Options
from ppd_ros.errors import PpdError
from ppd_ros.model.file import load_model, save_model
from ppd_ros.scene.adaptation import read_adaptation
from ppd_ros.scene.overlap import least_gap
from ppd_ros.scene.tables import read_paths
from ppd_ros.simulation.messes import messes
from ppd_ros.simulation.runs import simulate, simulate_realistically

SEAT, TABLE = kind("seat", (0.4, 0.4)), kind("table", 0.4, symmetry=0)
# A hall, and a store behind a door in its east wall.
FLOOR = shapely.union_all(
    [shapely.box(0, 0, 9, 7), shapely.box(9, 2.8, 9.2, 4.2), shapely.box(9.2, 1.5, 12.5, 5.5)]
)
SCENE = scene_of(TABLE, TABLE, *[SEAT] * 8, floor=FLOOR)
TABLES_STORED = [[9.9, 2.1, 0], [9.9, 4.9, 0]]
AROUND = [[-0.8 * np.cos(a), -0.8 * np.sin(a), a] for a in np.arange(4) * np.pi / 2]
LAYOUTS = {
    "theatre": [*TABLES_STORED, *([x, y, np.pi] for y in (2.4, 3.1, 3.8, 4.5) for x in (3, 2))],
    "banquet": [
        [2, 3.5, 0],
        [5, 3.5, 0],
        *(np.add(s, [x, 3.5, 0]) for s in AROUND for x in (2, 5)),
    ],
    "stored": [
        *TABLES_STORED,
        *([x, y, np.pi] for y in (2.6, 3.2, 3.8, 4.4) for x in (11.5, 12.1)),
    ],
}
LAYOUTS = {label: np.array(poses, float) for label, poses in LAYOUTS.items()}
MODEL = model_of(SCENE, list(LAYOUTS.values()), list(LAYOUTS))
MESS = np.array([[0.8 + 0.8 * k, 1 + 5 * (k % 2), k] for k in range(10)], float)


def asked(**options):
    return MODEL.adapted(read_adaptation(SCENE, **options))


def goal(model, label, start=MESS):
    return model.sample(start, np.random.default_rng(0), label).places


def filled(places, label):
    """Which of the label's places for seats have a seat."""
    apart = np.linalg.norm(LAYOUTS[label][2:, None, :2] - places[2:, :2], axis=-1)
    return LAYOUTS[label][2:][(apart < 1e-6).any(axis=1)]


@pytest.mark.parametrize("count", range(9))
def test_rows_fill_from_the_front_with_no_holes_and_the_store_from_its_back(count):
    places = goal(asked(use=f"seat={count}", spare="stored"), "theatre")
    seats, stored = filled(places, "theatre"), filled(places, "stored")
    assert (len(seats), len(stored)) == (count, 8 - count)
    assert (seats[:, 0] == 2).sum() == min(count, 4)
    for x in (2, 3):
        np.testing.assert_allclose(np.diff(np.sort(seats[seats[:, 0] == x, 1])), 0.7)
    assert (stored[:, 0] == 12.1).sum() == min(8 - count, 4)


@pytest.mark.parametrize("count", range(9))
def test_one_table_is_whole_before_the_next_is_begun_and_the_rest_park_by_a_wall(count):
    places = goal(asked(use=f"seat={count}"), "banquet")
    seats = filled(places, "banquet")
    at_tables = sorted([(seats[:, 0] < 3.5).sum(), (seats[:, 0] > 3.5).sum()])
    assert at_tables == [max(count - 4, 0), min(count, 4)]
    by_a_wall = shapely.distance(FLOOR.boundary, shapely.points(places[:, :2])) < 0.5
    assert by_a_wall.sum() == 8 - count
    assert (np.linalg.norm(places[by_a_wall, :2] - [9, 3.5], axis=1) > 1.5).all()  # the door
    assert least_gap(SCENE, places[None]) > SCENE.clearance


def test_a_table_that_is_not_used_takes_its_seats_with_it():
    places = goal(asked(use="table=1", spare="stored"), "banquet")
    (table,) = places[:2][places[:2, 0] < 9]
    distances = np.linalg.norm(filled(places, "banquet")[:, :2] - table[:2], axis=1)
    np.testing.assert_allclose(distances, [0.8] * 4)


def test_absent_objects_leave_the_back_empty_and_are_the_first_to_be_spared():
    away = np.isin(np.arange(10), [2, 5, 6, 9])[:, None]
    seats = filled(goal(MODEL, "theatre", np.where(away, np.nan, MESS)), "theatre")
    assert seats[:, 0].tolist() == [2] * 4
    model = asked(use="seat=4", spare="stored")
    at_the_back = np.where(np.isin(np.arange(10), [2, 4, 6, 8])[:, None], np.nan, LAYOUTS["stored"])
    assert not model.judge(at_the_back, "theatre").tidy
    with pytest.raises(PpdError, match="seat=5, but only 4 are in the room"):
        goal(asked(use="seat=5"), "theatre", at_the_back)


def test_a_move_turns_about_the_middle_and_leaves_what_is_stored():
    model = asked(move=f"3,-0.5,{np.pi / 2}", spare="stored")
    places, seats = goal(model, "theatre"), LAYOUTS["theatre"][2:] @ [1, 1j, 0]
    due = (seats - seats.mean()) * 1j + seats.mean() + 3 - 0.5j
    found = np.sort_complex((places[2:] @ [1, 1j, 0]).round(6))
    np.testing.assert_allclose(found, np.sort_complex(due.round(6)))
    np.testing.assert_allclose(np.sin(places[2:, 2]), -1)
    assert sorted(places[:2].tolist()) == TABLES_STORED
    assert model.judge(places).tidy and not MODEL.judge(places).tidy
    assert not model.judge(LAYOUTS["theatre"], "theatre").tidy


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"move": "0,3,0"}, r"banquet does not fit: a place for seat at \(.*leaves the room"),
        ({"move": "-0.99,0,0"}, r"does not fit: a place for seat .* is only 1.0 cm from a wall"),
        ({"use": "seat=9"}, "valid: 0 to 8"),
        ({"use": "sear=2"}, "did you mean seat"),
        ({"use": "seat"}, "not a type and a count"),
        ({"use": "seat=1,SEAT=2"}, "stands twice"),
        ({"move": "1,2"}, "not DX,DY,TURN"),
        ({"move": "nan,0,0"}, "not DX,DY,TURN"),
        ({"move": "0,0,90"}, "looks like degrees"),
        ({"spare": "shed"}, "no label 'shed'"),
    ],
)
def test_a_request_that_cannot_be_met_says_why(options, message):
    with pytest.raises(PpdError, match=message):
        goal(asked(**options), "banquet")


@pytest.mark.parametrize("seats", [5, 11])
def test_a_scene_with_other_numbers_of_known_types_is_tidied_with_no_training(seats):
    model = MODEL.with_scene(scene_of(TABLE, TABLE, *[SEAT] * seats, floor=FLOOR))
    start = messes(model.scene, goal(model, "banquet", MESS[np.arange(seats + 2) % 10])[None], 0)
    (outcome,) = simulate(model, start, Options(period=0.1), "banquet")
    assert outcome.tidy, outcome.reason
    apart = np.linalg.norm(
        outcome.run.poses[-1, 2:, None, :2] - LAYOUTS["banquet"][:2, :2], axis=-1
    )
    assert sorted((np.abs(apart - 0.8) < 0.05).sum(axis=0)) == [min(seats - 4, 4), 4]


def test_an_example_that_leaves_objects_out_is_tidy_is_kept_and_serves_its_own_number(tmp_path):
    pair = np.full((10, 3), np.nan)
    pair[[1, 4, 8]] = [[7, 2, 0], [6.2, 2, 0], [7.8, 2, np.pi]]
    save_model(model_of(SCENE, [LAYOUTS["banquet"], pair], ["meal"] * 2), tmp_path / "model")
    model = load_model(tmp_path / "model")
    np.testing.assert_array_equal(model.examples.layouts.poses[1], pair)
    assert model.judge(pair).tidy
    assert len(filled(goal(model, "meal"), "banquet")) == 8
    places = goal(model.adapted(read_adaptation(SCENE, "table=1,seat=2")), "meal")
    assert np.isin(places[:, 0], [7, 6.2, 7.8]).sum() == 3


def test_the_commands_and_the_nodes_logic_take_a_request(tmp_path, capsys):
    model, starts, paths = (str(tmp_path / name) for name in ("m.safetensors", "s.csv", "p.csv"))
    save_model(MODEL, tmp_path / "m.safetensors")
    write_starts(starts, SCENE, {"0": LAYOUTS["banquet"]})
    request = ["--label", "banquet", "--use", "seat=6", "--move", "-0.5,0,0"]
    assert main(["show", model, "--out", str(tmp_path / "show.png"), *request]) == 0
    command = ["simulate", model, "--starts", starts, "--out", paths]
    assert main([*command, "--label", "banquet", "--move", "-2,0,0"]) == 2
    assert "does not fit" in capsys.readouterr().err and not (tmp_path / "p.csv").exists()
    assert main([*command, *request, "--absent", "seat_9"]) == 0
    wanted = asked(use="seat=6", move="-0.5,0,0")
    assert wanted.judge(read_paths(paths, SCENE)["0"].poses[-1], "banquet").tidy
    (outcome,) = simulate_realistically(wanted, LAYOUTS["banquet"][None], Options(), "banquet")
    assert outcome.tidy, outcome.reason
    np.testing.assert_allclose(np.sort(outcome.run.poses[-1, :2, 0]), [1.5, 4.5], atol=0.05)
